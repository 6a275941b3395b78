//! From the settings of InfiniBand's link layer and agents to register writes.

use ibforge_model::port::Settings;
use ibforge_sim::bench::{Fields, fields};

use super::entry::words;

const DESCRIPTION_LEN: usize = 64;

/// Each block, its entry and the values. The link's own come last, as they may make it Active.
pub fn entries(settings: &Settings) -> Vec<(&'static str, usize, Fields)> {
    let (own, mut entries) = (&settings.fabric, Vec::new());
    if let Some(text) = &own.description {
        let mut bytes = text.clone().into_bytes();
        bytes.resize(DESCRIPTION_LEN, 0);
        entries.extend(words(&bytes).map(|(index, word)| ("description", index, word)));
    }
    let agent = fields([
        ("guid", settings.guid().0.into()),
        ("width", own.width.into()),
        ("speed", own.speed.into()),
        ("mtu_cap", settings.mtu.code().into()),
        ("has_description", own.description.is_some().into()),
    ]);
    entries.push(("agent", 0, agent));
    let turns = &own.arbitration;
    for (block, table) in [("vl_high", turns.high), ("vl_low", turns.low)] {
        let used = table.iter().enumerate().filter(|(_, turn)| turn.weight > 0);
        entries.extend(used.map(|(index, turn)| {
            let values = fields([("vl", turn.vl.into()), ("weight", turn.weight.into())]);
            (block, index, values)
        }));
    }
    let mut link = fields([
        ("unmanaged", (settings.lid.0 != 0).into()),
        ("high_limit", turns.high_limit.into()),
    ]);
    link.extend(
        own.credit_period
            .map(|it| ("credit_period".into(), it.into())),
    );
    entries.push(("link", 0, link));
    entries
}
