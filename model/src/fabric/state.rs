//! The link's state, and what each lets through.

use std::fmt;

use crate::port::Port;
use crate::{Packet, Parsed, Verdict};

/// The state of a link. The numbers are those of PortInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkState {
    /// Nothing passes.
    Down = 1,
    /// Only VL 15 and flow control pass.
    Initialize,
    /// Data packets are received too, and the first makes the link Active.
    Armed,
    /// Everything passes.
    Active,
}

impl LinkState {
    /// The state with this number.
    pub fn from_code(code: u8) -> Option<Self> {
        let all = [Self::Down, Self::Initialize, Self::Armed, Self::Active];
        all.into_iter().find(|&state| state as u8 == code)
    }
}

impl fmt::Display for LinkState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

fn is_data(packet: &Packet) -> bool {
    packet.lrh.is_none_or(|lrh| lrh.vl != 15)
}

impl Port {
    /// The link's state. Without a link layer it is always Active.
    pub fn link_state(&self) -> LinkState {
        self.managed.state
    }

    /// Tells the link layer whether the PHY is up, as it is at first.
    pub fn set_phy(&mut self, is_up: bool) {
        match (self.link_state(), is_up && !self.managed.is_disabled) {
            _ if !self.limits().services.link => {}
            (LinkState::Down, true) => self.managed.retrain(),
            (LinkState::Down, false) | (_, true) => {}
            (_, false) => {
                self.managed.state = LinkState::Down;
                self.count_one("link_downed");
            }
        }
    }

    /// Whether the state lets a packet reach the port's checks. One that it does not is counted.
    pub fn lets_in(&mut self, parsed: &Parsed) -> bool {
        let is_data = is_data(&parsed.packet);
        let least = [LinkState::Initialize, LinkState::Armed][usize::from(is_data)];
        if self.link_state() < least {
            self.count_one("link_refusals");
            return false;
        }
        if is_data && parsed.verdict == Verdict::Ok {
            self.managed.state = LinkState::Active;
        }
        true
    }

    /// Whether it lets a packet leave.
    pub(crate) fn lets_out(&self, packet: &Packet) -> bool {
        self.link_state()
            >= [LinkState::Initialize, LinkState::Active][usize::from(is_data(packet))]
    }
}
