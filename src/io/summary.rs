//! The last line of a list of packets.

use std::collections::BTreeMap;
use std::fmt;

use ibforge_model::header::Syndrome;
use ibforge_model::mad::Mad;
use ibforge_model::{Parsed, Verdict};

/// It displays as `25 packets: 24 ok, 1 bad_vcrc; 2 NAKs (PSN sequence error)`.
#[derive(Default)]
pub struct Summary {
    verdicts: BTreeMap<Verdict, u64>,
    /// Sound packets that bring bad news, by their kind and reason.
    refusals: BTreeMap<(&'static str, String), u64>,
    /// Packets that a filter left out.
    pub hidden: u64,
    /// The rest of the capture was not read.
    pub is_partial: bool,
}

impl Summary {
    pub fn count(&mut self, parsed: &Parsed) {
        *self.verdicts.entry(parsed.verdict).or_default() += 1;
        let packet = &parsed.packet;
        let nak = packet.aeth.and_then(|aeth| match aeth.syndrome.into() {
            Syndrome::Nak(nak) => Some(("NAK", nak.to_string())),
            Syndrome::RnrNak(_) => Some(("RNR NAK", "receiver not ready".into())),
            _ => None,
        });
        let reason = Mad::of(packet).and_then(|mad| mad.get("reason"));
        let rej = reason.map(|reason| ("CM REJ", reason.meaning().unwrap_or("unknown".into())));
        if let Some(refusal) = nak.or(rej) {
            *self.refusals.entry(refusal).or_default() += 1;
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let shown = self.verdicts.values().sum::<u64>();
        match (self.hidden, self.is_partial) {
            (0, _) => {}
            (_, false) => write!(f, "{shown} of ")?,
            (_, true) => write!(f, "{shown} of the first ")?,
        }
        let all = shown + self.hidden;
        write!(f, "{all} packet{}", plural(all))?;
        for (position, (verdict, count)) in self.verdicts.iter().enumerate() {
            write!(
                f,
                "{} {count} {verdict}",
                if position == 0 { ":" } else { "," }
            )?;
        }
        for (position, ((kind, reason), &count)) in self.refusals.iter().enumerate() {
            let before = if position == 0 { ";" } else { "," };
            write!(f, "{before} {count} {kind}{} ({reason})", plural(count))?;
        }
        Ok(())
    }
}
