//! From the filter to the transport.

mod arrival;
mod check;
mod packet;

pub use self::arrival::{Fill, Operands, Word};
pub use self::packet::{Packet, Response};
use super::engine::Engine;
use super::parts::INBOX;
use super::regions::Regions;
use crate::port::Peer;
use crate::port::counters::Received;
use crate::port::filter::Filtered;
use crate::rtl::Stream;

/// A packet's parts wait in queues of their own, since each is needed at another time.
pub struct Inbox {
    pub packets: Stream<Packet>,
    pub payloads: Stream<Word>,
    pub operands: Stream<Operands>,
    pub senders: Option<Stream<Peer>>,
    pub fill: Fill,
    pub counts: Received,
}

pub fn inbox(engine: &Engine, regions: &Regions, filtered: &Filtered) -> Inbox {
    let scope = engine.m.enter(INBOX);
    scope.timing("8 cycles from a packet's last beat");
    let arrived = arrival::arrive(engine, filtered);
    Inbox {
        packets: check::check(engine, regions, arrived.descriptors),
        payloads: arrived.payloads,
        operands: arrived.operands,
        senders: arrived.senders,
        fill: arrived.fill,
        counts: arrived.counts,
    }
}
