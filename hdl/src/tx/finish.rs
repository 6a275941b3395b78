//! The builder's CRCs.
//!
//! Both are summed over whole beats, through the one in which the trailer starts, and the zeros
//! from there on are then undone. The VCRC also covers the ICRC; as both are linear, that is one
//! more matrix, folded into the last step of undoing.

use super::Builder;
use super::frame::Frame;
use crate::crc::{Accumulator, Crc, ICRC, Matrix, VCRC, constant, xor};
use crate::netlist::{Expr, concat, lit, zeros};
use crate::parts::icrc_mask::{cleared, masks};
use crate::parts::timed::Timed;
use crate::tables::headers::BTH;
use crate::tables::limits::ICRC_BYTES;

/// The register of one CRC, on its way back to the start of the trailer.
struct Unwinding {
    crc: Crc,
    value: Timed,
    /// What is still to be applied, beside the undoing of whole words.
    pending: Matrix,
    /// The lowest bit of the trailer's lane that has not been acted on.
    lane_bit: usize,
}

/// One of several results, of which the rest are zero; and when it is the one.
type Variant = (Expr, Expr);

/// Registers each variant apart, so that choosing costs only reset pins, and sums them.
fn choose(builder: &Builder, name: &str, stage: usize, variants: Vec<Variant>) -> Timed {
    let width = variants[0].0.width();
    let register = |(i, (value, when)): (usize, Variant)| {
        Timed::reg(
            builder.m,
            &format!("{name}_case{i}"),
            stage,
            value.gate(when),
        )
        .value
    };
    let sum = variants
        .into_iter()
        .enumerate()
        .map(register)
        .fold(zeros(width), |sum, case| sum ^ case);
    Timed::new(
        name,
        stage,
        builder.m.wire(&format!("{name}_s{stage}"), sum),
    )
}

/// Each of `matrices` times `input`, with terms shared across as many as fit one matrix.
fn products(builder: &Builder, name: &str, matrices: &[Matrix], input: &Expr) -> Vec<Expr> {
    let rows = matrices[0].rows;
    let stacked = |group: &[Matrix]| {
        let matrix = group[1..]
            .iter()
            .fold(group[0].clone(), |low, high| low.stack(high));
        xor::shared(builder.m, name, &matrix, input).chunks(rows)
    };
    matrices
        .chunks(u128::BITS as usize / rows)
        .flat_map(stacked)
        .collect()
}

impl Unwinding {
    fn new(builder: &Builder, crc: Crc, matrix: &Matrix, start: u128, input: &Timed) -> Self {
        let Builder {
            m,
            sequencer,
            bytes,
            layouts,
            ..
        } = builder;
        let accumulator = Accumulator::new(crc, *bytes);
        let (valid, ends) = (
            sequencer.valid.at(m, input.stage),
            sequencer.ends.at(m, input.stage),
        );
        let sum = accumulator.sum(m, matrix, start, &input.value, &valid, &ends);
        // A trailer in the top lane has this many bytes to undo; each lane lower has 4 more.
        let least = 4 - layouts.phase() as isize;
        let pending = crc.zeros(-least).after(&accumulator.to_plain);
        let value = Timed::new(crc.name, input.stage + Accumulator::LATENCY, sum);
        Self {
            crc,
            value,
            pending,
            lane_bit: 0,
        }
    }

    /// The bits of the lane that the next step acts on.
    fn digit_bits(&self, builder: &Builder) -> usize {
        (builder.sequencer.trailer_lane.value.width() - self.lane_bit).min(2)
    }

    /// For each value of that digit, the matrix of the step.
    fn matrices(&self, builder: &Builder) -> Vec<Matrix> {
        let undo = |words: usize| {
            self.crc
                .zeros(-4 * (words << self.lane_bit) as isize)
                .after(&self.pending)
        };
        (0..1 << self.digit_bits(builder)).rev().map(undo).collect()
    }

    /// A register that says whether the digit has `value` and `also` holds, a stage before.
    fn is_digit(&self, builder: &Builder, value: usize, also: &Expr) -> Expr {
        let (m, stage) = (builder.m, self.value.stage);
        let digit = builder.sequencer.trailer_lane.map("trailer_digit", |lane| {
            lane.slice(self.lane_bit, self.digit_bits(builder))
        });
        !Timed::reg(
            m,
            &format!("skip_case{value}"),
            stage,
            !(digit.at(m, stage - 1).is(value) & also),
        )
        .value
    }

    fn variants(&self, builder: &Builder, also: &Expr) -> Vec<Variant> {
        let name = format!("{}_undone", self.crc.name);
        let values = products(builder, &name, &self.matrices(builder), &self.value.value);
        values
            .into_iter()
            .enumerate()
            .map(|(digit, value)| (value, self.is_digit(builder, digit, also)))
            .collect()
    }

    /// Takes every step but the last.
    fn until_last_step(mut self, builder: &Builder) -> Self {
        while self.lane_bit + self.digit_bits(builder)
            < builder.sequencer.trailer_lane.value.width()
        {
            self.value = choose(
                builder,
                self.crc.name,
                self.value.stage + 1,
                self.variants(builder, &lit(1, 1)),
            );
            self.lane_bit += self.digit_bits(builder);
            self.pending = Matrix::identity(self.crc.bits);
        }
        self
    }
}

fn start_icrc(builder: &Builder, frame: &Frame) -> Unwinding {
    let Builder {
        m,
        layouts,
        sequencer,
        bytes,
        ..
    } = builder;
    m.section(
        "The ICRC. Variant fields are cleared, and the ones that replace them added as constants.",
    );
    let stage = frame.next.stage;
    let at = |beat: usize| sequencer.is_beat(beat).at(m, stage - 1);
    let masks = masks(layouts, &builder.has(stage - 1), *bytes, at, |_| lit(1, 1));
    let clear: Vec<Expr> = masks
        .clear
        .iter()
        .map(|clear| m.reg("icrc_clear", clear))
        .collect();
    let is_masked = |bit: &usize| !clear[*bit].is_constant();
    let masked = cleared(&frame.next.value, &clear);
    let masked = concat(
        (0..clear.len())
            .filter(is_masked)
            .map(|bit| masked.bit(bit)),
    );
    let mut masked = Timed::reg(m, "icrc_masked", stage + 1, masked)
        .value
        .chunks(1)
        .into_iter();
    let bit = |bit: usize| {
        if is_masked(&bit) {
            masked.next().expect("one for each")
        } else {
            frame.data.value.bit(bit)
        }
    };
    let extra = Timed::reg(m, "icrc_constants", stage, &masks.extra).at(m, stage + 1);
    let input = m.wire(
        "icrc_input",
        concat((0..clear.len()).map(bit).chain([extra])),
    );
    Unwinding::new(
        builder,
        ICRC,
        &masks.matrix,
        masks.start,
        &Timed::new("icrc_input", stage + 1, input),
    )
}

/// Loads a trailer word, inverted if the packet is to be spoiled.
fn seal(builder: &Builder, name: &str, value: &Timed, spoil: &Expr) -> Timed {
    let Builder { m, sequencer, .. } = builder;
    let due = sequencer.valid.at(m, value.stage - 1) & sequencer.has_trailer.at(m, value.stage - 1);
    let due = Timed::reg(m, "trailer_due", value.stage, due).value;
    let sealed = m.reg_if(name, due, &value.value ^ spoil.repeat(value.value.width()));
    Timed::new(name, value.stage + 1, sealed)
}

/// The ICRC, on a link without a VCRC.
pub fn icrc(builder: &Builder, frame: &Frame) -> Timed {
    let icrc = start_icrc(builder, frame).until_last_step(builder);
    let done = choose(
        builder,
        "icrc",
        icrc.value.stage + 1,
        icrc.variants(builder, &lit(1, 1)),
    );
    seal(
        builder,
        "icrc",
        &done,
        &!builder.spoiled.at(builder.m, done.stage),
    )
}

/// The ICRC, which is zero for a raw packet, and the VCRC.
pub fn both_crcs(builder: &Builder, frame: &Frame) -> (Timed, Timed) {
    let m = builder.m;
    let icrc = start_icrc(builder, frame).until_last_step(builder);
    m.section("The VCRC, and the last step for both.");
    let vcrc = Unwinding::new(
        builder,
        VCRC,
        &VCRC.data(builder.bytes),
        VCRC.ones(),
        &frame.data,
    )
    .until_last_step(builder);
    let stage = icrc.value.stage;
    let has_icrc = Timed::new("has_icrc", stage - 1, builder.has(stage - 1).of(&BTH));
    let icrc_done = choose(
        builder,
        "icrc",
        stage + 1,
        icrc.variants(builder, &has_icrc.value),
    );

    // The VCRC runs on over the ICRC's word. A raw packet has none, so it undoes that word again.
    let (over_word, of_icrc) = (VCRC.zeros(ICRC_BYTES as isize), VCRC.data(ICRC_BYTES));
    let own = vcrc.matrices(builder);
    let folded =
        |(icrc, own): (&Matrix, &Matrix)| of_icrc.after(icrc).beside(&over_word.after(own));
    let mut matrices: Vec<Matrix> = icrc
        .matrices(builder)
        .iter()
        .zip(&own)
        .map(folded)
        .collect();
    let mut conditions: Vec<Expr> = (0..own.len())
        .map(|digit| vcrc.is_digit(builder, digit, &has_icrc.value))
        .collect();
    if !has_icrc.value.is_constant() {
        matrices.extend(
            own.iter()
                .map(|own| Matrix::from_fn(VCRC.bits, ICRC.bits, |_| 0).beside(own)),
        );
        conditions
            .extend((0..own.len()).map(|digit| vcrc.is_digit(builder, digit, &!&has_icrc.value)));
    }
    let values = products(
        builder,
        "vcrc_undone",
        &matrices,
        &concat([&icrc.value.value, &vcrc.value.value]),
    );
    let vcrc_done = choose(
        builder,
        "vcrc",
        stage + 1,
        values.into_iter().zip(conditions).collect(),
    );

    // Both go out inverted, and the VCRC has covered the ICRC as it goes out.
    let (has_icrc, spoiled) = (has_icrc.at(m, stage + 1), builder.spoiled.at(m, stage + 1));
    let inversion = constant(VCRC.bits, of_icrc.apply(ICRC.ones())).gate(&has_icrc);
    let vcrc_done = vcrc_done.map("vcrc", |vcrc| vcrc ^ inversion);
    (
        seal(builder, "icrc", &icrc_done, &(!&spoiled & has_icrc)),
        seal(builder, "vcrc", &vcrc_done, &!spoiled),
    )
}
