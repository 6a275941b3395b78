//! How each link wraps its packets: the headers up to the BTH, and what the CRCs cover.

use super::headers::{
    BTH, BTH_9B, BTH_16B, ETH, ETHER_TYPE, GRH, Header, IPV4, IPV6, LRH, LRH_9B, OPA_16B, OPA_ETHR,
    OPA_FM, RWH, UDP, VLANS,
};
use super::layouts::{bytes_of, offset_in};
use super::limits::{ICRC_BYTES, VCRC_BYTES};
use crate::{Config, Link, Transport};

/// One way in which a link wraps its packets.
#[derive(Debug, PartialEq, Eq)]
pub struct Framing {
    pub name: &'static str,
    /// Through the BTH, if there is one.
    pub headers: Vec<&'static Header>,
    /// The bits that the ICRC counts as ones, as indices into the packet.
    pub variant: Vec<usize>,
    /// The first byte that the ICRC covers. If that is not byte 0, eight bytes of ones come first.
    pub covered_from: usize,
    /// The bytes of CRCs after the pad; `None` where pad, ICRC and a tail byte fill an 8-byte flit.
    pub crc_bytes: Option<usize>,
}

/// Fields that may change on the way, wherever their header occurs.
static VARIANT: &[(&Header, &[&str])] = &[
    (&LRH, &["vl"]),
    (&LRH_9B, &["vl"]),
    (&GRH, &["tclass", "flow_label", "hop_lmt"]),
    (&IPV4, &["dscp", "ecn", "ttl", "checksum"]),
    (&IPV6, &["tclass", "flow_label", "hop_lmt"]),
    (&UDP, &["checksum"]),
];

/// The byte of the BTH that holds FECN and BECN. All of it may change.
const CONGESTION_BYTE: usize = 4;

impl Framing {
    fn new(name: &'static str, headers: &[&'static Header], crc_bytes: Option<usize>) -> Self {
        let mut framing = Self {
            name,
            headers: headers.to_vec(),
            variant: Vec::new(),
            covered_from: 0,
            crc_bytes,
        };
        let Some((bth, _)) = framing.bth().filter(|_| framing.has_icrc()) else {
            return framing;
        };
        let mut variant: Vec<usize> = (0..8)
            .map(|bit| 8 * (bth + CONGESTION_BYTE) + bit)
            .collect();
        for (header, fields) in VARIANT {
            if let Some(offset) = framing.offset(header) {
                variant.extend(
                    fields
                        .iter()
                        .flat_map(|field| header.bits(field))
                        .map(|bit| 8 * offset + bit),
                );
            }
        }
        match (framing.offset(&ETHER_TYPE), framing.offset(&GRH)) {
            (Some(offset), _) => framing.covered_from = offset + ETHER_TYPE.bytes,
            // A router replaces all that comes before the GRH.
            (None, Some(grh)) => variant.extend(0..8 * grh),
            (None, None) => {}
        }
        variant.sort_unstable();
        variant.dedup();
        Self { variant, ..framing }
    }

    pub fn bytes(&self) -> usize {
        bytes_of(&self.headers)
    }

    pub fn offset(&self, header: &Header) -> Option<usize> {
        offset_in(&self.headers, header)
    }

    /// The BTH and its offset.
    pub fn bth(&self) -> Option<(usize, &'static Header)> {
        let last = *self.headers.last().filter(|header| header.key == BTH.key)?;
        Some((self.bytes() - last.bytes, last))
    }

    /// Whether it has an ICRC whose rule is known.
    pub fn has_icrc(&self) -> bool {
        self.bth().is_some() && self.crc_bytes.is_some()
    }
}

/// The framings of one core.
pub fn framings(config: &Config) -> Vec<Framing> {
    let (raw, grh) = (config.has(Transport::Raw), config.grh);
    let (vcrc, icrc, both) = (
        Some(VCRC_BYTES),
        Some(ICRC_BYTES),
        Some(ICRC_BYTES + VCRC_BYTES),
    );
    let table = match config.link {
        Link::Ib => vec![
            (raw, Framing::new("raw", &[&LRH, &RWH], vcrc)),
            (raw && grh, Framing::new("raw_ipv6", &[&LRH, &GRH], vcrc)),
            (true, Framing::new("local", &[&LRH, &BTH], both)),
            (grh, Framing::new("global", &[&LRH, &GRH, &BTH], both)),
        ],
        Link::Opa => vec![
            (true, Framing::new("9b_local", &[&LRH_9B, &BTH_9B], icrc)),
            (
                grh,
                Framing::new("9b_global", &[&LRH_9B, &GRH, &BTH_9B], icrc),
            ),
            (true, Framing::new("16b_local", &[&OPA_16B, &BTH_16B], None)),
            (
                grh,
                Framing::new("16b_global", &[&OPA_16B, &GRH, &BTH_16B], None),
            ),
            (true, Framing::new("16b_fm", &[&OPA_16B, &OPA_FM], None)),
            (true, Framing::new("16b_ethr", &[&OPA_16B, &OPA_ETHR], None)),
        ],
        Link::Roce => {
            let networks: [(_, _, &[&Header]); 3] = [
                (grh, "v1", &[&GRH]),
                (config.ipv4, "v2_ipv4", &[&IPV4, &UDP]),
                (config.ipv6, "v2_ipv6", &[&IPV6, &UDP]),
            ];
            let tagged = |tags: usize| {
                networks.map(|(included, name, network)| {
                    let headers =
                        [&[&ETH], &VLANS[..tags], &[&ETHER_TYPE], network, &[&BTH]].concat();
                    (included, Framing::new(name, &headers, icrc))
                })
            };
            (0..=config.vlan_tags).flat_map(tagged).collect()
        }
    };
    table
        .into_iter()
        .filter_map(|(included, framing)| included.then_some(framing))
        .collect()
}
