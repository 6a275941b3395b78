//! From wide beats to the sequencer's bytes.

use super::isa::{Pulse, Source};
use super::sequencer::Orders;
use crate::blocks::axis::Beat;
use crate::blocks::buffer::{self, Input, buffer};
use crate::blocks::registers::{Block, ENTRY_BYTES, word_of};
use crate::port::Peer;
use crate::port::filter::Filtered;
use crate::protocol::headers::BTH;
use crate::rdma::engine::Engine;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, ones, select, zeros};

/// Holds 32 management packets.
const MAD_BUFFER: usize = 8192;
/// The least that go into block memory.
const SENDERS: usize = 128;

pub struct Inlet {
    pub is_offered: Expr,
    pub byte: Expr,
    /// More bytes have been read than there are.
    pub is_short: Expr,
}

/// Gives the oldest packet's next byte when `source` is read, and drops the rest at the pulse `done`.
pub fn inlet(
    m: &Module,
    packets: Stream<Beat>,
    orders: &Orders,
    source: Source,
    done: Pulse,
) -> Inlet {
    let (reads, done, beat) = (orders.reads(source), orders.pulse(done), &packets.payload);
    let lane = m.state("lane", zeros(beat.keep.width().ilog2() as usize));
    let [is_over, is_short, drops] =
        ["is_over", "is_short", "drops"].map(|name| m.state(name, zeros(1)));
    let ends_beat = m.wire("ends_beat", &reads & lane.all());
    let is_lacking = &is_over | !select(&lane, &beat.keep.chunks(1));
    m.next_if(&lane, &reads | &done, lane.plus(1).gate(!&done));
    m.next(&is_over, !&done & (&is_over | &ends_beat & &beat.last));
    m.next(&is_short, !&done & (&is_short | &reads & is_lacking));
    m.next(&drops, done | &drops & !&beat.last);
    let inlet = Inlet {
        is_offered: &packets.valid & !&drops,
        byte: m.reg("next_byte", select(&lane, &beat.data.chunks(8))),
        is_short,
    };
    let ready = drops | ends_beat & !&beat.last;
    packets.take(m, ready);
    inlet
}

bundle! {
    /// The registers of a QP's entry that a sender or a command stands for. Others read as zeros.
    pub struct Entry {
        pub number: Option<Expr>,
        pub send: Option<Expr>,
        pub p_key: Expr,
        pub peer: Peer,
    }
}

impl Entry {
    /// Its bytes, with each word big-endian.
    pub fn bytes(&self, qp: &Block) -> Vec<Expr> {
        let mut bytes = vec![zeros(8); ENTRY_BYTES];
        for register in &qp.registers {
            let word = word_of(register, self).swap_bytes().chunks(8);
            bytes[register.offset..][..4].clone_from_slice(&word);
        }
        bytes
    }
}

pub struct Mads {
    pub inlet: Inlet,
    /// A byte of the oldest one's sender, with the index of its P_Key in place of that key.
    pub sender: Expr,
    pub overflows: Expr,
}

/// The packets for QP1.
pub fn mads(engine: &Engine, qp: &Block, packet: &Filtered, orders: &Orders) -> Mads {
    let &Engine {
        m, config, port, ..
    } = engine;
    let scope = m.nest("mads", "Management packets wait here, with their senders.");
    scope.timing(buffer::TIMING);
    let (checks, index) = (&packet.checks, &packet.checks.target.qp_index);
    let is_good = &packet.sound & !checks.refusals.packed().any();
    let sender = Entry {
        number: None,
        send: None,
        p_key: checks.target.p_key_index.resize(BTH.p_key.width()),
        peer: port
            .link
            .sender(config, &packet.parsed.fields, &checks.local),
    };
    let beats = Beat {
        keep: ones(config.width / 8),
        ..packet.beat.clone()
    };
    let input = Input {
        valid: &packet.valid,
        beat: &beats,
        wanted: &m.wire("is_for_qp1", is_good & index.msb() & index.bit(0)),
        descriptor: Some((&sender, SENDERS)),
    };
    let buffer = buffer(m, "mads", MAD_BUFFER / (config.width / 8), &input);
    m.section("A byte at a time.");
    let sender = buffer.descriptor.expect("as given").bytes(qp);
    Mads {
        inlet: inlet(m, buffer.output, orders, Source::Mad, Pulse::Mad),
        sender: m.reg("sender_byte", select(&orders.offset, &sender)),
        overflows: buffer.overflow,
    }
}
