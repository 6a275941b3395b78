//! What the suite needs of an engine. The hardware and the model both offer it.

use std::path::Path;

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Qp, Region, Settings};
use ibforge_model::rdma::{Completion, ConnectRequest, Event, ReceiveRequest, Status, WorkRequest};
use ibforge_sim::axi::Contents;

use crate::Error;
use crate::dut::Target;

pub type Outcome<T = ()> = Result<T, Error>;

/// A bus that its far end can hold up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bus {
    Memory,
    Wire,
    Completions,
    Events,
}

impl Bus {
    pub const ALL: [Self; 4] = [Self::Memory, Self::Wire, Self::Completions, Self::Events];
}

pub enum Output {
    Frame {
        bytes: Vec<u8>,
        is_spoiled: bool,
    },
    Completion(Completion),
    Event(Box<Event>),
    /// A frame from the wire, on the bypass.
    Bypassed(Vec<u8>),
}

/// A running engine with its memory.
pub trait End {
    fn post(&mut self, request: &WorkRequest) -> Outcome;
    /// Posts it with an opcode that means nothing, and says whether this end can be given one.
    fn post_undefined(&mut self, request: &WorkRequest, opcode: u8) -> Outcome<bool>;
    fn post_receive(&mut self, request: &ReceiveRequest) -> Outcome;
    fn connect(&mut self, request: &ConnectRequest) -> Outcome;
    fn disconnect(&mut self, qp: QpNumber) -> Outcome;
    fn arrive(&mut self, frame: Vec<u8>);
    /// Gives the bypass a frame for the wire, and says whether this end can be given one.
    fn offer(&mut self, frame: Vec<u8>) -> bool;
    fn output(&mut self) -> Option<Output>;
    fn memory(&mut self) -> &mut Contents;

    fn set_time(&mut self, time_us: u32);
    fn stall(&mut self, bus: Bus, is_stalled: bool);
    fn step(&mut self) -> Outcome;
    fn cycle(&self) -> u64;
    /// Whether frames take cycles and buffers fill.
    fn has_timing(&self) -> bool;
    /// Whether nothing more will happen until an input changes, time moves or a stall ends.
    fn is_quiet(&self) -> bool;

    fn start_qp(&mut self, qp: &Qp) -> Outcome;
    /// The same, leaving out the register of one PSN. Says whether this end has such registers.
    fn start_qp_without(&mut self, qp: &Qp, register: &str) -> Outcome<bool>;
    fn halt_qp(&mut self, qp: &Qp) -> Outcome;
    fn set_region(&mut self, index: usize, region: Option<&Region>) -> Outcome;
    /// What an entry's `VALIDITY` shows, if this end has that register.
    fn is_region_valid(&mut self, _index: usize) -> Outcome<Option<bool>> {
        Ok(None)
    }
    /// The cause, if the QP is in error.
    fn failure(&mut self, qp: QpNumber) -> Outcome<Option<Status>>;
    /// As a part of the bus's, if it is limited.
    fn rate(&mut self, qp: QpNumber) -> Outcome<Option<f64>>;
    fn counters(&mut self) -> Outcome<Vec<(&'static str, u32)>>;
}

/// What is under test.
pub trait Subject: Sync {
    fn target(&self) -> &Target;
    fn module(&self) -> &str;
    fn fingerprint(&self) -> String;
    /// A fresh engine. With `pauses`, its buses idle and stall at random.
    fn start(
        &self,
        settings: &Settings,
        seed: u64,
        pauses: bool,
        waves: Option<&Path>,
    ) -> Outcome<Box<dyn End + '_>>;
}
