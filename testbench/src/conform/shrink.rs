//! Makes a failing scenario as small and as plain as it can be while it still fails.

use ibforge_sim::stream::Pace;

use crate::dut::Dut;
use crate::scenario::Scenario;
use crate::scoreboard::Setup;
use crate::{Disagreement, Error};

/// Bounds the work, since a fault that needs many packets shrinks slowly.
const PACKET_BUDGET: usize = 30_000;
/// Removing a packet moves every later pause, so a candidate gets several seeds.
const SEEDS: u64 = 4;

struct Shrinker<'a> {
    dut: &'a Dut,
    best: Scenario,
    fault: Disagreement,
    budget: usize,
}

pub fn shrink(dut: &Dut, scenario: Scenario, fault: Disagreement) -> (Scenario, Disagreement) {
    let mut shrinker = Shrinker {
        dut,
        best: scenario,
        fault,
        budget: PACKET_BUDGET,
    };
    shrinker.zoom_in();
    shrinker.drop_pauses();
    shrinker.drop_packets();
    shrinker.drop_pauses();
    (shrinker.best, shrinker.fault)
}

impl Shrinker<'_> {
    /// Keeps the candidate if it fails.
    fn attempt(&mut self, mut candidate: Scenario) -> bool {
        for _ in 0..SEEDS {
            // Every run costs a reset and a drain, however short it is.
            self.budget = self.budget.saturating_sub(candidate.packets.len() + 20);
            if self.budget == 0 {
                return false;
            }
            if let Err(Error::Disagreement(fault)) = candidate.run(self.dut, None, drop) {
                (self.best, self.fault) = (candidate, *fault);
                return true;
            }
            candidate.setup.seed += 1;
        }
        false
    }

    fn keeping(&self, keep: impl Fn(usize) -> bool) -> Scenario {
        let packets = self.best.packets.iter().enumerate();
        let packets = packets.filter(|&(at, _)| keep(at));
        Scenario {
            setup: self.best.setup,
            packets: packets.map(|(_, packet)| packet.clone()).collect(),
        }
    }

    /// Tries the packet that was blamed, with more and more of its neighbours.
    fn zoom_in(&mut self) {
        let blamed = self.fault.packet.unwrap_or(self.best.packets.len() as u64);
        let blamed = (blamed as usize).saturating_sub(1);
        for reach in [0, 1, 4, 16, 64, 256] {
            if self.attempt(self.keeping(|at| at.abs_diff(blamed) <= reach)) {
                return;
            }
        }
        self.attempt(self.keeping(|at| at <= blamed + 64));
    }

    fn drop_pauses(&mut self) {
        let calm: [fn(&mut Setup); 2] = [
            |setup| setup.source = Pace::FULL,
            |setup| setup.sink = Pace::FULL,
        ];
        for calm in calm {
            let mut candidate = self.best.clone();
            calm(&mut candidate.setup);
            if candidate.setup != self.best.setup {
                self.attempt(candidate);
            }
        }
    }

    /// Removes runs of packets, halving their length down to one.
    fn drop_packets(&mut self) {
        let mut run = self.best.packets.len() / 2;
        while run > 0 {
            let (before, mut start) = (self.best.packets.len(), 0);
            while self.budget > 0 && start.max(run) < self.best.packets.len() {
                let gone = start..start + run;
                if !self.attempt(self.keeping(|at| !gone.contains(&at))) {
                    start += run;
                }
            }
            if run > 1 || self.best.packets.len() == before {
                run /= 2;
            }
        }
    }
}
