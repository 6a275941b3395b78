//! A soak's connections are halted after a failure, and used again.

use super::super::dice::Dice;
use super::super::end::Outcome;
use super::ledger::{Connection, Half, Phase};
use super::soak::Soak;

impl Soak<'_> {
    /// Takes each connection that has failed one step towards its reuse. Says whether any moved.
    pub fn recover(&mut self, is_quiet: bool) -> Outcome<bool> {
        let mut has_moved = false;
        for index in 0..self.connections.len() {
            let Connection { halves, phase, .. } = &self.connections[index];
            let has_sends = halves.iter().any(|it| !it.sends.is_empty());
            let has_receives = halves.iter().any(|it| !it.receives.is_empty());
            // An event may come later than the completions, and would be taken for the next failure's.
            let has_events = halves.iter().all(|it| it.event.is_some());
            match phase {
                Phase::Failing if !has_sends || is_quiet && self.noise.one_in(4) => {
                    self.halt(index)?
                }
                Phase::Halted if !has_sends && !has_receives && (is_quiet || has_events) => {
                    self.restart(index)?
                }
                _ => continue,
            }
            has_moved = true;
        }
        Ok(has_moved)
    }

    fn halt(&mut self, index: usize) -> Outcome {
        self.connections[index].phase = Phase::Halted;
        for (side, half) in self.connections[index].halves.iter_mut().enumerate() {
            for receive in half.receives.iter().filter(|it| it.due.is_some()) {
                self.places[side]
                    .at(receive.request.local_addr)
                    .is_undefined = true;
                self.open[side].1 -= 1;
            }
            half.receives.retain(|it| it.due.is_none());
            self.ends[side].end.halt_qp(&half.qp)?;
        }
        Ok(())
    }

    fn restart(&mut self, index: usize) -> Outcome {
        for side in [0, 1] {
            self.check_failure(index, side)?;
        }
        let connection = &mut self.connections[index];
        for (side, half) in connection.halves.iter_mut().enumerate() {
            // What is still on the cable is far behind these.
            let mut qp = half.qp.clone();
            (qp.send_psn, qp.recv_psn) =
                (qp.send_psn + 0x4000, qp.recv_psn.map(|psn| psn + 0x4000));
            self.ends[side].end.start_qp(&qp)?;
            self.oracle.0[side].start(qp.clone());
            *half = Half::new(qp);
        }
        (connection.phase, connection.doom) = (Phase::Running, None);
        self.ends[0].hits.add("soak", "QP reused", 1);
        Ok(())
    }
}
