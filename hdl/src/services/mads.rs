//! The management packets, which wait in one buffer for the connection manager and for the agents.

use super::inlet::{Inlet, inlet};
use super::isa::{Pulse, Source};
use super::registers::Features;
use super::sequencer::Orders;
use crate::blocks::axis::Beat;
use crate::blocks::buffer::{self, Input, buffer};
use crate::blocks::registers::{Block, ENTRY_BYTES, word_of};
use crate::port::filter::Filtered;
use crate::port::{Context, Peer};
use crate::protocol::headers::BTH;
use crate::protocol::transport::MAD_BYTES;
use crate::rtl::{Expr, bits_for, bundle, flag, ones, select, zeros};

/// Holds 32 management packets.
const BUFFER_BYTES: usize = 8192;
/// The least that go into block memory.
const SENDERS: usize = 128;
/// The management class of the performance agent, in byte 1 of a MAD.
pub const PERFORMANCE: usize = 0x04;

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
    /// A byte of the oldest one's sender, with the index of its P_Key in place of that key. With
    /// agents, its number is that of the QP that the packet is for, and `send` says that it is theirs.
    pub sender: Expr,
    pub overflows: Expr,
    /// A cycle later, if that was on VL 15.
    pub vl15_dropped: Expr,
    /// Some packet is for the agents; the oldest is.
    pub has_agents: Expr,
    pub is_agents: Expr,
}

bundle! {
    /// With a packet's last beat: whose it is, if the parser passes it.
    pub struct Sorted {
        pub for_agents: Expr,
        pub for_cm: Expr,
    }
}

/// In an engine nobody else would answer a Get or a Set, so the agents get those of every class.
pub fn sort(port: &Context, has: Features, packet: &Filtered) -> Sorted {
    let (m, scope) = (port.m, port.m.nest("sort", "Finds the management packets."));
    scope.timing("1 cycle from a packet's first beat, which is never the last of a MAD");
    let (checks, beat) = (&packet.checks, &packet.beat);
    let is_first = m.state("is_first", ones(1));
    m.next_if(&is_first, &packet.valid, &beat.last);
    let (class, method) = (beat.data.byte(1), beat.data.byte(3));
    let asks = method.below(3) & method.any() & flag(has.engine);
    let index = &checks.target.qp_index;
    let is_theirs = (!index.bit(0) | class.is(PERFORMANCE) | asks) & flag(has.agents);
    let is_managed = m.wire(
        "is_managed",
        !&packet.is_refused & index.msb() & !&beat.last,
    );
    let loads = m.wire("sorts", &packet.valid & (is_first | &beat.last));
    let hold = |name: &str, exists: bool, is_it: Expr| match exists {
        true => m.control_if(name, &loads, &is_managed & is_it),
        false => zeros(1),
    };
    Sorted {
        for_cm: hold("is_for_cm", has.cm, index.bit(0) & !&is_theirs),
        for_agents: hold("is_for_agents", has.agents, is_theirs),
    }
}

pub fn mads(
    port: &Context,
    has: Features,
    qp: &Block,
    (packet, sorted): (&Filtered, &Sorted),
    orders: &Orders,
) -> Mads {
    let (m, config, checks) = (port.m, port.config, &packet.checks);
    let scope = m.nest("mads", "Management packets wait here, with their senders.");
    scope.timing(buffer::TIMING_WITH_DESCRIPTORS);
    let is_for_agents = &sorted.for_agents;
    let is_qp1 = checks.target.qp_index.bit(0);
    let sender = Entry {
        number: has.agents.then(|| is_qp1.resize(BTH.dest_qp.width())),
        send: has.agents.then(|| is_for_agents.clone()),
        p_key: checks.target.p_key_index.resize(BTH.p_key.width()),
        peer: port
            .link
            .sender(config, &packet.parsed.fields, &checks.local),
    };
    let beats = Beat {
        keep: ones(config.width / 8),
        ..packet.beat.clone()
    };
    let is_wanted = &packet.sound & (&sorted.for_cm | is_for_agents);
    let input = Input {
        valid: &packet.valid,
        beat: &beats,
        wanted: &m.wire("is_wanted", is_wanted),
        descriptor: Some((&sender, SENDERS)),
    };
    let buffer = buffer(m, "mads", BUFFER_BYTES / (config.width / 8), &input);
    m.section("A byte at a time.");
    let sender = buffer.descriptor.expect("as given");
    let inlet = inlet(m, buffer.output, orders, Source::Mad, Pulse::Mad);
    let is_agents = sender.send.clone().unwrap_or(zeros(1));
    let waiting = m.state("for_agents", zeros(bits_for(2 * BUFFER_BYTES / MAD_BYTES)));
    let [comes, goes] = [
        m.control("agents_gain", &buffer.stored & is_for_agents),
        orders.pulse(Pulse::Mad) & &is_agents,
    ]
    .map(|step| step.resize(waiting.width()));
    let stays = waiting.above(1).any() | waiting.bit(0) & !goes.bit(0);
    m.next(&waiting, &waiting + comes - goes);
    Mads {
        sender: m.reg("sender_byte", select(&orders.offset, &sender.bytes(qp))),
        has_agents: &inlet.is_offered & m.control("one_stays", stays) & flag(has.agents),
        vl15_dropped: m.control("drops_vl15", &buffer.overflow & !is_qp1),
        overflows: buffer.overflow,
        is_agents,
        inlet,
    }
}
