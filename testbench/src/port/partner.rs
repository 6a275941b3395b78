//! The far end of an InfiniBand link, for tests that are about something else.

use ibforge_model::fabric::{Arrival, LinkLayer};
use ibforge_sim::bench::Bench;
use ibforge_sim::{Error, Signal, Simulator};

/// The most that a receiver may offer, and how much of it is used before it is offered again.
const BLOCKS: u16 = 2048;
const STEP: u16 = 512;

/// The inputs from the PHY of a design that has a link layer.
#[derive(Clone, Copy)]
pub struct Phy {
    pub up: Signal,
    pub state: Signal,
}

impl Phy {
    /// One that is down, and meets no errors.
    pub fn find(bench: &mut Bench) -> Result<Option<Self>, Error> {
        let Ok(up) = bench.sim.signal("phy_up") else {
            return Ok(None);
        };
        for input in ["phy_up", "phy_recovered", "phy_symbol_error"] {
            bench.set(input, 0)?;
        }
        let state = bench.sim.signal("link_state")?;
        Ok(Some(Self { up, state }))
    }
}

/// It always has room, and checks that the design keeps to its credits. It keeps to none itself.
pub struct Partner {
    link: LinkLayer,
    vls: u8,
}

impl Partner {
    pub fn new(vls: usize) -> Self {
        Self {
            link: LinkLayer::new(vls, BLOCKS),
            vls: vls as u8,
        }
    }

    /// Takes a frame that has left the design, and says whether it is more than flow control.
    pub fn take(&mut self, sim: &Simulator, frame: &[u8]) -> Result<bool, Error> {
        match self.link.receive(frame) {
            Arrival::FlowControl => return Ok(false),
            Arrival::Data { vl, blocks } => self.link.release(vl, blocks),
            Arrival::Management => {}
            Arrival::Overrun => return Err(sim.violation("m_tx: a packet had no credits")),
            _ => return Err(sim.violation("m_tx: a packet has a wrong LPCRC or VL")),
        }
        Ok(true)
    }

    /// The next flow-control packet for the design.
    pub fn grant(&mut self) -> Option<Vec<u8>> {
        let vl = (0..self.vls).find(|&vl| self.link.untold(vl) >= STEP)?;
        Some(self.link.flow_control(vl))
    }
}
