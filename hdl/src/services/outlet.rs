//! From the sequencer's bytes to whole frames, and their checksums.

use super::isa::{Check, Input, Pulse, Sink};
use super::sequencer::Orders;
use crate::blocks::axis::{Beat, FrameBeat};
use crate::blocks::buffer;
use crate::blocks::crc::{Crc, ICRC, VCRC};
use crate::config::Config;
use crate::port::wire::{Passing, frames};
use crate::rtl::{Expr, Module, Stream, concat, ones, zeros};

/// Holds the sum of the longest frame's words.
const SUM_BITS: usize = 30;

/// The bytes in a buffer of the services' frames: a jumbo frame's, unless the design is short of memory.
pub fn buffer_bytes(config: &Config) -> usize {
    config.rx_buffer.min(16384)
}

pub struct Outlet {
    pub frames: Stream<FrameBeat>,
    pub is_stored: Expr,
    pub overflows: Expr,
    pub inputs: [(Input, Expr); 3],
}

/// The CRC of the bytes since `clears`, in the order of the wire.
fn crc(m: &Module, name: &str, crc: &Crc, byte: &Expr, [clears, takes]: [Expr; 2]) -> Expr {
    let state = m.state(name, ones(crc.bits));
    let low = m.wire(&format!("{name}_low"), state.byte(0) ^ byte);
    let matrix = crc.data(1);
    let feedback = concat((0..crc.bits).map(|bit| {
        let terms = (0..8).filter(|&term| matrix.columns[term] >> bit & 1 == 1);
        terms.fold(zeros(1), |sum, term| sum ^ low.bit(term))
    }));
    let next = state.above(8).resize(crc.bits) ^ feedback;
    m.next_if(&state, &clears | takes, next | clears.repeat(crc.bits));
    !state.swap_bytes()
}

pub fn outlet(m: &Module, config: &Config, orders: &Orders) -> Outlet {
    let scope = m.nest(
        "outlet",
        "Gathers the sequencer's bytes into frames, which wait here until they are whole.",
    );
    scope.timing(buffer::TIMING);
    let (byte, writes, lanes) = (&orders.byte, orders.writes(Sink::Wire), config.width / 8);

    m.section(
        "A full beat leaves with the next byte, since only then it is known not to be the last.",
    );
    let ends = m.wire(
        "ends",
        orders.pulse(Pulse::Send) | orders.pulse(Pulse::Discard),
    );
    let keep = m.state("keep", zeros(lanes));
    let next = concat([ones(1), keep.resize(lanes - 1).gate(!keep.msb())]);
    m.next_if(&keep, &writes | &ends, next.gate(!&ends));
    let lane = |lane: usize| {
        let is_open = !keep.bit(lane) | keep.msb();
        m.reg_if(&format!("lane{lane}"), &writes & is_open, byte)
    };
    let passing = Passing {
        valid: m.wire("pushes", &ends | &writes & keep.msb()),
        beat: FrameBeat {
            beat: Beat {
                data: concat((0..lanes).map(lane)),
                keep: keep.clone(),
                last: ends.clone(),
            },
            error: zeros(1),
            sideband: (config.sideband > 0).then(|| zeros(config.sideband)),
        },
        wanted: orders.pulse(Pulse::Send),
    };
    let buffer = frames(m, "sent", buffer_bytes(config), &passing);

    m.section("The checks.");
    let (clears, adds) = (orders.pulse(Pulse::ClearSum), orders.checks(Check::Sum));
    let (sum, is_low) = (m.later_reg("sum", SUM_BITS), m.later_reg("is_low_byte", 1));
    let word = concat([byte.gate(&is_low), byte.gate(!&is_low)]).resize(SUM_BITS);
    m.next_if(&sum, &clears | &adds, (&sum + word).gate(!&clears));
    m.next_if(&is_low, &clears | adds, !&is_low & !&clears);
    let icrc = [orders.pulse(Pulse::ClearIcrc), orders.checks(Check::Icrc)];
    Outlet {
        frames: buffer.output,
        is_stored: buffer.stored,
        overflows: buffer.overflow,
        inputs: [
            (Input::Sum, sum),
            (Input::Icrc, crc(m, "icrc", &ICRC, byte, icrc)),
            (Input::Vcrc, crc(m, "vcrc", &VCRC, byte, [ends, writes])),
        ],
    }
}
