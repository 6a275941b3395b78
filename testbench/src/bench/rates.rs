//! The clock that a bus needs to hold a link's rate at every packet size.

use ibforge_model::Link;
use serde::Serialize;

use super::Row;
use crate::bus;
use crate::dut::Target;

/// Data rates of four lanes, in Gb/s.
pub const LINKS: &[(&str, f64)] = &[
    ("SDR", 8.0),
    ("DDR", 16.0),
    ("QDR", 32.0),
    ("FDR", 54.545),
    ("EDR", 100.0),
    ("HDR", 200.0),
    ("NDR", 400.0),
    ("XDR", 800.0),
];

#[rustfmt::skip]
const BUSES: &[(usize, bool)] = &[
    (64, false), (128, false), (256, false), (512, false), (1024, false),
    (512, true), (1024, true), (2048, true),
];

/// The clock of AMD's hard MAC that has this bus: the CMAC's, or the DCMAC's.
fn mac_mhz(bus: (usize, bool)) -> Option<f64> {
    match bus {
        (512, false) => Some(322.265625),
        (512 | 1024, true) => Some(390.625),
        _ => None,
    }
}

/// The bytes of link time that a packet takes beyond its own: on Ethernet the FCS, preamble and
/// gap. For the other links, none is the safe assumption.
pub fn framing_bytes(link: Link) -> usize {
    if link == Link::Roce { 4 + 8 + 12 } else { 0 }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub width: usize,
    pub segmented: bool,
    /// `simulated` for the core that was measured, `computed` from the bus's shape for the others.
    pub basis: &'static str,
    pub worst_packet_bytes: usize,
    pub link: &'static str,
    pub link_gbps: f64,
    pub clock_mhz: f64,
    /// The clock that a hard MAC gives this bus.
    pub mac_mhz: Option<f64>,
}

/// The cycles per packet that a bus needs at best.
pub fn ideal_cycles(width: usize, segmented: bool, bytes: usize) -> f64 {
    // A whole number of beats for any size.
    const PACKETS: usize = 16;
    bus::least_cycles(width, segmented, [bytes; PACKETS]) as f64 / PACKETS as f64
}

/// For each bus, one entry for each link, over the sizes in `rows`.
pub fn table(target: &Target, rows: &[Row]) -> Vec<Rate> {
    let mut rates = Vec::new();
    for &(width, segmented) in BUSES {
        let simulated = (width, segmented) == (target.config.width, target.config.segmented);
        let demands = rows.iter().filter_map(|row| {
            let bytes = row.packet_bytes?;
            let stalls = if simulated { row.stalls() } else { 0 };
            let cycles = ideal_cycles(width, segmented, bytes) + stalls as f64 / row.packets as f64;
            Some((
                cycles / (8 * (bytes + framing_bytes(target.link))) as f64,
                bytes,
            ))
        });
        let Some((cycles_per_bit, worst)) = demands.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            continue;
        };
        rates.extend(LINKS.iter().map(|&(link, link_gbps)| Rate {
            width,
            segmented,
            basis: if simulated { "simulated" } else { "computed" },
            worst_packet_bytes: worst,
            link,
            link_gbps,
            clock_mhz: (link_gbps * 1000.0 * cycles_per_bit * 10.0).ceil() / 10.0,
            mac_mhz: mac_mhz((width, segmented)),
        }));
    }
    rates
}
