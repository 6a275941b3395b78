//! A list of packets with the way to drive them: all that it takes to repeat a run.

use std::path::Path;
use std::sync::Arc;

use crate::case::Stimulus;
use crate::cores::{CoreBench, Interrupted, Passed};
use crate::dut::Dut;
use crate::scoreboard::Setup;
use crate::{Error, foreign};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub setup: Setup,
    pub packets: Vec<Stimulus>,
}

pub enum Event {
    Passed(Passed),
    Reset(Interrupted),
}

impl Scenario {
    /// Runs the packets through a new instance of the core, and returns the cycles taken.
    pub fn run(
        &self,
        dut: &Dut,
        waves: Option<&Path>,
        mut observe: impl FnMut(Event),
    ) -> Result<u64, Error> {
        let mut board = CoreBench::start(dut, self.setup, waves)?;
        for (stimulus, index) in self.packets.iter().zip(1..) {
            let case = foreign::case(&dut.target, dut.side, stimulus.clone());
            board.push(index, Arc::new(case))?;
            let reset = stimulus
                .reset_after
                .map(|cycles| board.run_into_last(cycles));
            let interrupted = reset.transpose()?;
            while let Some(passed) = board.pop() {
                observe(Event::Passed(passed));
            }
            if let Some(interrupted) = interrupted {
                board.reset()?;
                observe(Event::Reset(interrupted));
            }
        }
        board.drain()?;
        while let Some(passed) = board.pop() {
            observe(Event::Passed(passed));
        }
        Ok(board.cycle())
    }
}
