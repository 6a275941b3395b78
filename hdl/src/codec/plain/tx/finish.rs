//! The builder's CRCs.
//!
//! Each is summed over whole beats, through the one in which it is due, and the zeros from its own
//! place on are then undone. In the accumulator's basis that is a plain shift of a bit sequence.
//! The VCRC also covers the ICRC; as both are linear, that is added last, by one more matrix.

use super::builder::Builder;
use super::frame::Frame;
use super::front::SEQUENCER;
use super::parts;
use crate::blocks::crc::xor::Sharing;
use crate::blocks::crc::{Accumulator, Crc, ICRC, Matrix, VCRC, constant, xor};
use crate::blocks::timed::Timed;
use crate::codec::icrc_mask::{cleared, masks};
use crate::protocol::headers::BTH;
use crate::protocol::limits::ICRC_BYTES;
use crate::rtl::{Expr, concat, lit, select};

/// Bits of the lane that the last step of the shift acts on.
const FINE_BITS: usize = 3;

/// The register of one CRC at its place in the packet, but for a last matrix.
struct Unwound {
    /// Not yet registered.
    window: Timed,
    to_plain: Matrix,
}

fn unwind(
    builder: &Builder,
    (crc, sharing): (Crc, Sharing),
    matrix: &Matrix,
    start: u128,
    input: &Timed,
    lane: &Timed,
) -> Unwound {
    let Builder {
        m,
        sequencer,
        bytes,
        layouts,
        ..
    } = builder;
    let (name, accumulator) = (crc.name, Accumulator::sliding(crc, *bytes, sharing));
    let sum = accumulator.sum(m, matrix, start, input, &sequencer.valid, &sequencer.ends);

    // The last matrix undoes the whole beat, so the window slides forward to the lane.
    let extend = crc
        .sequence(crc.bits + bytes / 4 - 1)
        .after(&accumulator.to_plain);
    let sequence = m.wire(&format!("{name}_sequence"), xor::plain(&extend, &sum));
    let mut window = Timed::new(
        &format!("{name}_window"),
        input.stage + Accumulator::LATENCY,
        sequence,
    );
    let lane_bits = lane.value.width();
    let fine_bits = if lane_bits == 1 {
        0
    } else {
        FINE_BITS.min(lane_bits - 1)
    };
    for (i, (lsb, bits)) in [(fine_bits, lane_bits - fine_bits), (0, fine_bits)]
        .into_iter()
        .enumerate()
    {
        if bits > 0 {
            let stage = window.stage + i;
            let (source, digit) = (
                window.at(m, stage),
                lane.map(&format!("{name}_slide"), |lane| lane.slice(lsb, bits)),
            );
            let options: Vec<Expr> = (0..1 << bits)
                .map(|by| source.slice(by << lsb, crc.bits + (1 << lsb) - 1))
                .collect();
            window = Timed::new(
                &format!("{name}_window"),
                stage,
                select(
                    &m.copy(&format!("{name}_slide"), digit.at(m, stage - 1)),
                    &options,
                ),
            );
        }
    }
    let to_plain = crc
        .zeros(layouts.phase() as isize - *bytes as isize)
        .after(&accumulator.to_plain);
    Unwound { window, to_plain }
}

/// The ICRC's register, zero unless `present`, and held until the next packet's.
fn unwound_icrc(
    builder: &Builder,
    frame: &Frame,
    present: &Timed,
    sharing: Sharing,
) -> (Timed, Matrix) {
    let Builder {
        m,
        layouts,
        sequencer,
        bytes,
        ..
    } = builder;
    let scope = m.enter(parts::ICRC);
    m.section("Variant fields are cleared, and the ones that replace them added as constants.");
    // A wide matrix starts with a register, whose reset pins can mask. A narrow one gets a masked
    // copy of the frame's.
    let is_wide = 8 * bytes >= xor::CROWDED;
    let data = if is_wide { &frame.data } else { &frame.next };
    let at = |beat: usize| sequencer.is_beat(beat).at(m, data.stage - 1);
    let masks = masks(layouts, &builder.has(data.stage - 1), *bytes, at, |_| {
        lit(1, 1)
    });
    let clear = Vec::from_iter(masks.clear.iter().map(|clear| m.reg("icrc_clear", clear)));
    let (stage, mut masked) = (frame.data.stage, cleared(&data.value, &clear));
    if !is_wide {
        // Synthesis merges the bits that are never masked with the frame's.
        masked = Timed::reg(m, "icrc_masked", stage, masked).value;
    }
    let extra = Timed::reg(m, "icrc_constants", data.stage, &masks.extra).at(m, stage);
    let input = Timed::new(
        "icrc_input",
        stage,
        m.wire("icrc_input", concat([masked, extra])),
    );
    let Unwound { window, to_plain } = unwind(
        builder,
        (ICRC, sharing),
        &masks.matrix,
        masks.start,
        &input,
        &sequencer.trailer_lane,
    );
    let stage = window.stage;
    let due = Timed::reg(
        m,
        "icrc_due",
        stage,
        sequencer.valid.at(m, stage - 1) & sequencer.has_trailer.at(m, stage - 1),
    );
    let held = m.reg_if(
        "icrc_held",
        due.value,
        window.value.gate(present.at(m, stage)),
    );
    scope.timing(&format!(
        "{} cycles from the frame to icrc_held",
        stage + 1 - frame.data.stage
    ));
    (Timed::new("icrc_held", stage + 1, held), to_plain)
}

/// The ICRC, on a link without a VCRC.
pub fn icrc(builder: &Builder, frame: &Frame) -> Timed {
    let m = builder.m;
    let (held, to_plain) = unwound_icrc(
        builder,
        frame,
        &Timed::new("has_icrc", 0, lit(1, 1)),
        Sharing::Usual,
    );
    let _scope = m.enter(parts::ICRC);
    let inverts = !builder.spoiled.at(m, held.stage);
    Timed::reg(
        m,
        "icrc",
        held.stage + 1,
        xor::shared(m, "plain_icrc", &to_plain, &held.value) ^ inverts.repeat(ICRC.bits),
    )
}

/// The ICRC, which is zero for a raw packet, and the VCRC.
pub fn both_crcs(builder: &Builder, frame: &Frame) -> (Timed, Timed) {
    let Builder {
        m,
        sequencer,
        bytes,
        ..
    } = builder;
    let has_icrc = Timed::new("has_bth", SEQUENCER, builder.has(SEQUENCER).of(&BTH));
    // With two matrices on one frame, their sums are the longest path.
    let (icrc, icrc_to_plain) = unwound_icrc(builder, frame, &has_icrc, Sharing::Little);
    let scope = m.enter(parts::VCRC);
    scope.latency(icrc.stage + 1 - frame.data.stage);
    let vcrc = unwind(
        builder,
        (VCRC, Sharing::Little),
        &VCRC.data(*bytes),
        VCRC.ones(),
        &frame.data,
        &sequencer.end_lane,
    );

    m.section("Both CRCs as they are sent: inverted, unless the packet is to be spoiled.");
    let (stage, covers) = (icrc.stage, VCRC.data(ICRC_BYTES));
    let from_icrc = icrc_to_plain.stack(&covers.after(&icrc_to_plain));
    let from_vcrc = Matrix::from_fn(ICRC.bits, VCRC.bits, |_| 0).stack(&vcrc.to_plain);
    let plain = xor::shared(
        m,
        "plain_crcs",
        &from_icrc.beside(&from_vcrc),
        &concat([icrc.value, vcrc.window.at(m, stage)]),
    );
    // The VCRC has covered the ICRC's inversion too.
    let (is_good, has_icrc) = (!builder.spoiled.at(m, stage - 1), has_icrc.at(m, stage - 1));
    let inversion = concat([
        (&is_good & &has_icrc).repeat(ICRC.bits),
        is_good.repeat(VCRC.bits),
    ]);
    let covered = constant(
        ICRC.bits + VCRC.bits,
        covers.apply(ICRC.ones()) << ICRC.bits,
    )
    .gate(has_icrc);
    let inversion = concat(
        (inversion ^ covered)
            .chunks(1)
            .iter()
            .map(|bit| Timed::reg(m, "invert", stage, bit).value),
    );
    let both = Timed::reg(m, "crcs", stage + 1, plain ^ inversion);
    (
        both.map("icrc", |both| both.slice(0, ICRC.bits)),
        both.map("vcrc", |both| both.above(ICRC.bits)),
    )
}
