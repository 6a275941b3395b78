//! What the services work with.

use std::collections::VecDeque;

use crate::address::QpNumber;
use crate::port::{Port, Qp};
use crate::rdma::{Event, EventKind, Status};
use crate::{Format, Frame, Packet, emit};

/// Bounds what a flood leaves behind in an engine that is never asked to transmit.
const MAX_WAITING_FRAMES: usize = 1024;

/// What the services have the transport do.
#[derive(Clone, Debug)]
pub enum Order {
    Start(Qp),
    Halt(QpNumber),
    /// This is the MAC address of its peer.
    Address(QpNumber, u64),
    /// Its rate may let it send again.
    Wake(QpNumber),
    Tell(Box<Event>),
}

/// The services' view of their engine.
pub struct Desk<'a> {
    pub port: &'a mut Port,
    /// In microseconds, and it does not wrap.
    pub now: u64,
    pub orders: Vec<Order>,
    pub outbox: &'a mut VecDeque<Frame>,
}

impl Desk<'_> {
    pub fn count(&mut self, name: &'static str) {
        self.port.count_one(name);
    }

    /// Returns whether there was room.
    pub fn queue(&mut self, frame: Frame) -> bool {
        let has_room = self.outbox.len() < MAX_WAITING_FRAMES;
        match has_room {
            true => self.outbox.push_back(frame),
            false => self.count("service_overflows"),
        }
        has_room
    }

    pub fn send_frame(&mut self, bytes: Vec<u8>, counter: &'static str) {
        if self.queue(Frame::new(Format::Roce, bytes)) {
            self.count(counter);
        }
    }

    /// Returns whether it will leave.
    pub fn send_packet(&mut self, packet: Packet) -> bool {
        let packet = self.port.finish_unmarked(packet);
        packet.is_some_and(|packet| self.port.lets_out(&packet) && self.queue(emit(&packet)))
    }

    pub fn start(&mut self, qp: Qp) {
        self.port.set_qp(qp.clone());
        self.orders.push(Order::Start(qp));
    }

    pub fn halt(&mut self, qp: QpNumber) {
        self.orders.push(Order::Halt(qp));
    }

    /// Gives an event, whose other fields `fill` sets.
    pub fn tell(&mut self, kind: EventKind, qp: QpNumber, fill: impl FnOnce(&mut Event)) {
        let mut event = Event::new(kind, qp, Status::Success);
        fill(&mut event);
        self.orders.push(Order::Tell(event.into()));
    }
}
