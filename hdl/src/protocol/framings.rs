//! How each link wraps its packets: the headers up to the BTH, and what the CRCs cover.

use super::header::{Field, Header};
use super::headers::{
    BTH, BTH_9B, BTH_16B, ETH, ETHER_TYPE, GRH, IPV4, IPV6, LRH, LRH_9B, OPA_16B, OPA_ETHR, OPA_FM,
    RWH, UDP, VLANS,
};
use super::keywords::Link;
use super::limits::{ICRC_BYTES, VCRC_BYTES};
use crate::lists::those;

/// A link, and which of its framings a core knows.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub link: Link,
    pub raw: bool,
    pub grh: bool,
    pub ipv4: bool,
    pub ipv6: bool,
    pub vlan_tags: usize,
    /// An unknown opcode is no fault, and has no headers after its BTH.
    pub pass_unknown: bool,
}

/// One way in which a link wraps its packets.
#[derive(Debug, PartialEq, Eq)]
pub struct Framing {
    /// Through the BTH, if there is one.
    pub headers: Vec<Header>,
    /// The bits that the ICRC counts as ones, as indices into the packet.
    pub variant: Vec<usize>,
    /// The first byte that the ICRC covers. If that is not byte 0, eight bytes of ones come first.
    pub covered_from: usize,
    /// The bytes of CRCs after the pad; `None` where pad, ICRC and a tail byte fill an 8-byte flit.
    pub crc_bytes: Option<usize>,
}

pub fn bytes_of(headers: &[Header]) -> usize {
    headers.iter().map(|header| header.bytes).sum()
}

pub(super) fn offset_in(headers: &[Header], header: &Header) -> Option<usize> {
    let position = headers.iter().position(|known| known == header)?;
    Some(bytes_of(&headers[..position]))
}

/// Fields that may change on the way, wherever they occur.
#[rustfmt::skip]
fn variant_fields() -> [&'static Field; 12] {
    [
        &LRH.vl,
        &GRH.tclass, &GRH.flow_label, &GRH.hop_lmt,
        &IPV4.dscp, &IPV4.ecn, &IPV4.ttl, &IPV4.checksum,
        &IPV6.tclass, &IPV6.flow_label, &IPV6.hop_lmt,
        &UDP.checksum,
    ]
}

impl Framing {
    fn new(headers: &[&Header], crc_bytes: Option<usize>) -> Self {
        let mut framing = Self {
            headers: headers.iter().map(|&header| header.clone()).collect(),
            variant: Vec::new(),
            covered_from: 0,
            crc_bytes,
        };
        let Some(bth) = framing.bth().filter(|_| framing.has_icrc()) else {
            return framing;
        };
        // All of the byte that holds FECN and BECN may change.
        let congestion = 8 * (bth + BTH.fecn.bytes().start);
        let fields = variant_fields()
            .into_iter()
            .filter_map(|field| framing.find(field));
        let fields = fields.flat_map(|(offset, field)| field.place(offset));
        let mut variant: Vec<usize> = fields.chain(congestion..congestion + 8).collect();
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

    pub fn has(&self, header: &Header) -> bool {
        self.headers.contains(header)
    }

    /// The offset of the header that has a field, and that header's own place for it.
    pub fn find(&self, field: &Field) -> Option<(usize, &Field)> {
        let mut headers = self.headers.iter();
        headers.find_map(|header| Some((self.offset(header)?, header.own(field)?)))
    }

    /// Its first header with any VLAN tags, and the rest. Framings that differ in one part share
    /// the other, so a multiplexer for each part is smaller than one for the whole.
    pub fn parts(&self) -> (&[Header], &[Header]) {
        let tags = VLANS.iter().filter(|tag| self.has(tag)).count();
        self.headers.split_at(1 + tags)
    }

    /// The offset of the BTH.
    pub fn bth(&self) -> Option<usize> {
        Some(self.find(&BTH.opcode)?.0)
    }

    /// Whether it has an ICRC whose rule is known.
    pub fn has_icrc(&self) -> bool {
        self.bth().is_some() && self.crc_bytes.is_some()
    }

    /// The bytes of its headers and of that ICRC.
    pub fn overhead(&self) -> usize {
        self.bytes() + if self.has_icrc() { ICRC_BYTES } else { 0 }
    }
}

impl Dialect {
    pub fn framings(self) -> Vec<Framing> {
        let Self { raw, grh, .. } = self;
        let [vcrc, icrc, both] = [VCRC_BYTES, ICRC_BYTES, ICRC_BYTES + VCRC_BYTES].map(Some);
        match self.link {
            Link::Ib => those([
                (raw, Framing::new(&[&LRH, &RWH], vcrc)),
                (raw && grh, Framing::new(&[&LRH, &GRH], vcrc)),
                (true, Framing::new(&[&LRH, &BTH], both)),
                (grh, Framing::new(&[&LRH, &GRH, &BTH], both)),
            ]),
            Link::Opa => those([
                (true, Framing::new(&[&LRH_9B, &BTH_9B], icrc)),
                (grh, Framing::new(&[&LRH_9B, &GRH, &BTH_9B], icrc)),
                (true, Framing::new(&[&OPA_16B, &BTH_16B], None)),
                (grh, Framing::new(&[&OPA_16B, &GRH, &BTH_16B], None)),
                (true, Framing::new(&[&OPA_16B, &OPA_FM], None)),
                (true, Framing::new(&[&OPA_16B, &OPA_ETHR], None)),
            ]),
            Link::Roce => {
                let networks: [(_, &[&Header]); 3] = [
                    (grh, &[&GRH]),
                    (self.ipv4, &[&IPV4, &UDP]),
                    (self.ipv6, &[&IPV6, &UDP]),
                ];
                let tagged = |tags: usize| {
                    let tags: Vec<&Header> = VLANS[..tags].iter().map(|tag| &**tag).collect();
                    networks.map(|(is_known, network)| {
                        let headers: [&[&Header]; 5] =
                            [&[&ETH], &tags, &[&ETHER_TYPE], network, &[&BTH]];
                        (is_known, Framing::new(&headers.concat(), icrc))
                    })
                };
                those((0..=self.vlan_tags).flat_map(tagged))
            }
        }
    }
}
