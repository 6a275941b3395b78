//! What the packets of a soak show.

use ibforge_model::address::{Psn, QpNumber};
use ibforge_model::rc::{Event, Rule, Seen};
use ibforge_model::{Packet, Transport};

use super::super::end::Outcome;
use super::soak::Soak;

/// What the monitor can judge although the cable repeats and reorders, and pipelines lag.
const RULES: [Rule; 9] = [
    Rule::OpcodeSequence,
    Rule::PayloadSize,
    Rule::DmaLength,
    Rule::StartingPsn,
    Rule::PsnSkipped,
    Rule::ResendDiffers,
    Rule::Syndrome,
    Rule::ResponseKind,
    Rule::AtomicReplay,
];

impl Soak<'_> {
    pub fn watch(&mut self, side: usize, packet: &Packet) -> Outcome {
        let bth = packet.bth.unwrap_or_default();
        let index = self.connection(1 - side, QpNumber(bth.dest_qp))?;
        let Some(seen) = Seen::new(self.ends[side].hits.packets, 0, packet) else {
            return Ok(());
        };
        let connection = &mut self.connections[index];
        let is_sound = connection
            .halves
            .iter()
            .all(|it| !it.memory_has_failed && it.qp.transport == Transport::Rc);
        let is_response = seen.operation.is_response();
        let half = &mut connection.halves[side ^ usize::from(is_response)];
        // Before the first PSN lie the packets from before a restart.
        if Psn(bth.psn).since(half.qp.send_psn) < 0 {
            return Ok(());
        }
        half.rnr_naks += u64::from(seen.aeth.is_some_and(|it| it.0.rnr_wait().is_some()));
        if !is_response {
            *half.copies.entry(bth.psn).or_default() += 1;
            if bth.psn == 0 {
                self.ends[side].hits.add("soak", "PSN wrap", 1);
            }
        }
        let mut events = Vec::new();
        half.monitor.watch(&seen, &mut events);
        for event in events {
            if let Event::Breach { rule, what, .. } = event
                && is_sound
                && RULES.contains(&rule)
            {
                let rule = format!("rule {} of QP {}", rule.name(), half.qp.number);
                return Err(self.ends[side].breach(rule, what));
            }
        }
        Ok(())
    }
}
