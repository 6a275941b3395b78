//! From beats to RGMII. A frame starts only when all of it is stored, so it never runs dry.

use super::fcs;
use crate::blocks::axis::{Beat, Frames};
use crate::blocks::buffer::{self, Input, buffer};
use crate::blocks::crossing::cross;
use crate::rtl::{
    Domain, Expr, Module, Part, Stream, bits_for, bundle, concat, first_of, lit, ones, zeros,
};

pub const PART: Part = Part {
    name: "transmitter",
    purpose: "On the transmit clock: preamble, bytes, padding, FCS and the gap.",
};
/// In bytes, the start delimiter included.
const PREAMBLE: usize = 8;
const GAP: usize = 12;

bundle! {
    pub struct Departures {
        /// High for a cycle: a frame is stored, and will be sent.
        good: Expr,
        /// The same for one that is dropped: it is marked, too long, or the speed is not 1 Gb/s.
        dropped: Expr,
    }
}

pub fn transmitter(m: &Module, bytes: usize, from: &Frames, is_gigabit: &Expr) -> Departures {
    let tx = Domain {
        clk: m.input("rgmii_tx_clk", 1, "125 MHz. It must run during reset"),
        rst: m.later_wire("tx_rst", 1),
    };
    let scope = m.nest("buffer", "Whole frames wait here.");
    scope.timing(buffer::TIMING);
    let moves = m.wire("moves", from.stream().moves());
    let input = Input::<_, ()> {
        valid: &moves,
        beat: &from.axis.beat(),
        wanted: &(is_gigabit & !&from.error),
        descriptor: None,
    };
    let buffer = buffer(m, "frames", bytes / from.axis.keep.width(), &input);
    m.assign(&from.axis.ready, &buffer.has_room);
    let departures = Departures {
        dropped: m.control("drops", moves & &from.axis.last & !&buffer.stored),
        good: m.control("stores", buffer.stored),
    };
    drop(scope);

    let scope = m.enter(PART);
    scope.timing("about 6 cycles from a frame's first beat to its preamble");
    let (core_rst, beats) = (m.rst(), cross(m, "beats", buffer.output, &tx));
    let on_tx = m.on(&tx);
    m.assign(&tx.rst, m.synchronise("reset", core_rst));
    let (data, is_enabled) = serialise(m, beats);
    drop((on_tx, scope));
    let _on_tx = m.on(&tx);
    m.section("To the PHY.");
    m.output(
        "rgmii_txd",
        data,
        "For the rising edge in bits 3:0, and then for the falling edge",
    );
    m.output("rgmii_tx_ctl", is_enabled, "For both edges");
    departures
}

/// The byte for the wire, and whether there is one.
fn serialise(m: &Module, beats: Stream<Beat>) -> (Expr, Expr) {
    m.section("The start of a frame. Its first beat is loaded as the preamble ends.");
    let is_offered = m.control("is_offered", &beats.valid);
    let (is_free, starts) = (m.state("is_free", ones(1)), m.state("starts", zeros(1)));
    m.next(&starts, &is_free & is_offered & !&starts);
    let after_start = |cycles| m.delay_control("starts", &starts, cycles);
    let is_preamble = m.state("is_preamble", zeros(1));
    m.next(
        &is_preamble,
        &starts | &is_preamble & !after_start(PREAMBLE),
    );

    m.section("The bytes, with zeros up to the shortest frame.");
    let loads = m.state("loads", zeros(1));
    m.assert(
        "never_underruns",
        !&loads | &beats.valid,
        "The core's clock is fast enough.",
    );
    let beat = beats.take(m, &loads);
    let lanes = beat.keep.width();
    let is_due =
        m.delay_control("loads", &loads, lanes - 1) & !m.reg_if("is_last", &loads, beat.last);
    m.next(&loads, after_start(PREAMBLE - 2) | is_due);
    let (data, keep) = (
        m.later_reg("shifter", 8 * lanes),
        m.state("keep", zeros(lanes)),
    );
    m.next(&data, loads.mux(beat.data, data.above(8).resize(8 * lanes)));
    m.next(&keep, loads.mux(beat.keep, keep.above(1).resize(lanes)));
    let least = fcs::LEAST_FRAME - fcs::BYTES;
    let (is_short, length) = (
        m.state("is_short", zeros(1)),
        m.later_reg("length", bits_for(least)),
    );
    m.next(&length, length.plus(1).gate(&is_short));
    let is_enough = m.reg("is_enough", length.is(least - 2));
    m.next(
        &is_short,
        after_start(PREAMBLE - 1) | &is_short & !is_enough,
    );
    let byte = m.reg("octet", data.byte(0).gate(keep.bit(0)));
    let is_body = m.control("is_body", keep.bit(0) | is_short);

    m.section("The FCS. As it is shifted out, the ones for the next frame come in.");
    let crc = m.state("crc", ones(8 * fcs::BYTES));
    let low = (crc.byte(0) ^ &byte).gate(&is_body);
    m.next(&crc, fcs::step(m, &crc, low, (!&is_body).repeat(8)));
    let was_body = |cycles| m.delay_control("is_body", &is_body, cycles);
    let has_rested = m.delay_control("has_ended", was_body(1) & !&is_body, fcs::BYTES + GAP - 3);
    m.next(&is_free, has_rested | &is_free & !&starts);
    let is_sent = m.wire("is_sent", &is_preamble | &is_body | was_body(fcs::BYTES));
    let preamble = concat([lit(7, 0x55), after_start(PREAMBLE)]);
    let wire = first_of([(is_body, byte), (is_preamble, preamble)], !crc.byte(0));
    (m.reg("txd", wire), m.control("tx_en", is_sent))
}
