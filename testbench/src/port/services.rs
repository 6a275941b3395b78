//! From the settings of an engine's services to register writes.

use std::net::Ipv6Addr;

use ibforge_hdl::registers::RegisterMap;
use ibforge_model::port::{Congestion, Pause, Settings};
use ibforge_sim::bench::{Fields, fields};

use super::entry::{Write, entry, words};
use crate::Error;

/// The words that each listener has for its private data.
const PRIVATE_WORDS: usize = 64;

fn of_congestion(own: &Congestion) -> Fields {
    let share = |mbps: u32| {
        let share = (u128::from(mbps) << 16).div_ceil(own.bus_mbps.into());
        share.clamp(1, 0xffff)
    };
    fields([
        ("ecn", own.ecn.into()),
        ("obey_pause", own.obey_pause.into()),
        ("send_pause", (own.pause != Pause::Off).into()),
        ("pfc", (own.pause == Pause::Pfc).into()),
        ("priority", own.priority.into()),
        ("cnp_dscp", own.cnp_dscp.into()),
        ("line_rate", share(own.line_mbps)),
        ("least_rate", share(own.least_mbps)),
        ("step", share(own.step_mbps)),
        ("hyper_step", share(own.hyper_step_mbps)),
        ("cnp_period", own.cnp_period.into()),
        ("cut_period", own.cut_period.into()),
        ("rate_period", own.rate_period.into()),
        ("gain", own.gain.into()),
        ("rounds", own.rounds.into()),
        ("rate_blocks", (own.rate_bytes / 64).into()),
    ])
}

/// None, for what the map has no block.
pub fn program_services(map: &RegisterMap, settings: &Settings) -> Result<Vec<Write>, Error> {
    let timers = fields([
        ("arp_timeout", settings.arp.timeout.into()),
        ("arp_retries", settings.arp.retries.into()),
        ("cm_timeout", settings.cm.timeout.into()),
        ("cm_retries", settings.cm.retries.into()),
    ]);
    let mut entries = vec![
        ("services", 0, timers),
        ("congestion", 0, of_congestion(&settings.congestion)),
    ];
    for gateway in &settings.gateways {
        let values = fields([
            ("gid", gateway.address.0),
            ("prefix", gateway.prefix.into()),
            ("enable", 1),
        ]);
        let is_ipv6 = Ipv6Addr::from(gateway.address).to_ipv4_mapped().is_none();
        entries.push(("gateway", is_ipv6.into(), values));
    }
    for (index, listener) in settings.listeners.iter().enumerate() {
        let first = index * PRIVATE_WORDS;
        entries
            .extend(words(&listener.private_data).map(|(at, word)| ("private", first + at, word)));
        let length = listener.private_data.len() as u128;
        let values = fields([
            ("port", listener.port.into()),
            ("private_length", length),
            ("has_service", listener.service_id.is_some().into()),
            (
                "service",
                listener.service_id.map_or(0, |id| id.0 >> 16).into(),
            ),
            ("enable", 1),
        ]);
        entries.push(("listener", index, values));
    }
    entries.extend(super::fabric::entries(settings));
    entries.retain(|(block, ..)| map.block(block).is_some());
    let writes = entries
        .iter()
        .map(|(block, index, values)| entry(map, block, *index, values));
    Ok(writes.collect::<Result<Vec<_>, _>>()?.concat())
}
