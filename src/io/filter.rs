//! The options that choose packets or flows.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::anyhow;
use ibforge_capture::{Captured, other};
use ibforge_model::address::{Gid, OpaLid, QpNumber};
use ibforge_model::header::Syndrome;
use ibforge_model::mad::Mad;
use ibforge_model::{Catalog, Format, Link, Opcode, Packet, Parsed, Verdict};

use crate::hardware::parse_range;

/// An address in any header. An IPv4 address is held as its GID.
#[derive(Clone, Copy, PartialEq)]
enum Host {
    Lid(u32),
    Gid(u128),
    Mac(u64),
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Gid(match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
            IpAddr::V6(address) => address.to_bits(),
        })
    }
}

fn parse_host(text: &str) -> Result<Host, &'static str> {
    let text = text.trim();
    let octets: Vec<_> = text.split([':', '-']).collect();
    let is_mac = octets.len() == 6 && octets.iter().all(|octet| octet.len() == 2);
    let mac = u64::from_str_radix(&octets.concat(), 16)
        .ok()
        .filter(|_| is_mac);
    (mac.map(Host::Mac))
        .or(text.parse::<IpAddr>().ok().map(Host::from))
        .or(text.parse::<OpaLid>().ok().map(|lid| Host::Lid(lid.0)))
        .or(text.parse::<Gid>().ok().map(|gid| Host::Gid(gid.0)))
        .ok_or("expected an IP address, a GID, a LID or a MAC address")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (each may list several, with commas)")]
pub struct Ends {
    /// Only from or to this IP address, GID, LID or MAC address
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = parse_host)]
    host: Vec<Host>,
    /// Only this queue pair
    #[arg(long, value_name = "NUMBER", value_delimiter = ',', value_parser = QpNumber::from_str)]
    qp: Vec<QpNumber>,
}

/// An empty list asks for nothing.
fn allows<T>(wanted: &[T], is_met: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(is_met)
}

impl Ends {
    pub fn admit_hosts(&self, captured: &Captured, packet: &Packet) -> bool {
        allows(&self.host, |host| has_host(captured, packet, host))
    }

    pub fn admit_qps(&self, qps: [Option<u32>; 2]) -> bool {
        allows(&self.qp, |qp| qps.contains(&Some(qp.0)))
    }
}

fn has_host(captured: &Captured, packet: &Packet, host: &Host) -> bool {
    let is_ethernet = captured.frame.format == Format::Roce;
    let ip = is_ethernet.then(|| other::ip_addresses(&captured.frame));
    let pairs = [
        packet
            .lrh
            .map(|lrh| [lrh.slid, lrh.dlid].map(|lid| Host::Lid(lid.into()))),
        packet.opa16b.map(|own| [own.slid, own.dlid].map(Host::Lid)),
        packet.grh.map(|grh| [grh.sgid, grh.dgid].map(Host::Gid)),
        packet.eth.map(|eth| [eth.src, eth.dst].map(Host::Mac)),
        ip.flatten().map(|pair| pair.map(Host::from)),
    ];
    pairs.iter().flatten().any(|pair| pair.contains(host))
}

#[derive(Clone)]
enum Kind {
    Opcodes(Vec<Opcode>),
    Nak,
    Mad,
}

fn parse_kind(text: &str, catalogs: &[Catalog]) -> Result<Kind, &'static str> {
    let text = text.trim().to_ascii_uppercase().replace([' ', '-'], "_");
    let number = match text.strip_prefix("0X") {
        Some(hex) => u8::from_str_radix(hex, 16),
        None => text.parse(),
    };
    let dialects = || {
        let links = |&catalog| [Link::Ib, Link::Roce].map(|link| (catalog, link));
        catalogs.iter().flat_map(links)
    };
    let named = dialects().filter_map(|(catalog, link): (Catalog, _)| catalog.find(&text, link));
    let named = Vec::from_iter(named);
    let partly = |(catalog, link): (Catalog, Link)| {
        let defined = (0..=u8::MAX)
            .map(Opcode)
            .filter(|&own| catalog.defines(own, link));
        Vec::from_iter(defined.filter(|&own| catalog.name(own, link).contains(&text)))
    };
    let opcodes = match (text.as_str(), number) {
        ("NAK", _) => return Ok(Kind::Nak),
        ("MAD", _) => return Ok(Kind::Mad),
        ("", _) => Vec::new(),
        (_, Ok(number)) => vec![Opcode(number)],
        _ if !named.is_empty() => named,
        _ => dialects().flat_map(partly).collect(),
    };
    match opcodes.is_empty() {
        true => {
            Err("expected an opcode's number or name, a part of a name such as write, nak or mad")
        }
        false => Ok(Kind::Opcodes(opcodes)),
    }
}

impl Kind {
    fn fits(&self, packet: &Packet) -> bool {
        match self {
            Self::Opcodes(opcodes) => packet.bth.is_some_and(|bth| opcodes.contains(&bth.opcode)),
            Self::Nak => packet
                .aeth
                .is_some_and(|aeth| !matches!(aeth.syndrome.into(), Syndrome::Ack(_))),
            Self::Mad => Mad::of(packet).is_some(),
        }
    }
}

#[derive(Clone)]
struct Verdicts(Vec<Verdict>);

fn parse_verdicts(text: &str) -> Result<Verdicts, String> {
    let (text, all) = (text.trim(), Verdict::ALL.iter().copied());
    if text.eq_ignore_ascii_case("bad") {
        let harmless = [Verdict::Ok, Verdict::NotRdma, Verdict::Snapped];
        return Ok(Verdicts(
            all.filter(|own| !harmless.contains(own)).collect(),
        ));
    }
    let names: Vec<_> = all.map(Verdict::name).collect();
    let verdict = text
        .parse()
        .map_err(|_| format!("expected bad, {}", names.join(", ")))?;
    Ok(Verdicts(vec![verdict]))
}

#[derive(clap::Args)]
pub struct Filter {
    #[command(flatten)]
    ends: Ends,
    /// Only this opcode, or those with this in their names (write, uc_); or nak, or mad
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    opcode: Vec<String>,
    /// Those, once the description is known.
    #[arg(skip)]
    kinds: Vec<Kind>,
    /// Only this verdict; bad is any but ok, not_rdma and snapped
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_verdicts)]
    verdict: Vec<Verdicts>,
    /// Only the packets with these numbers
    #[arg(long, value_name = "FIRST-LAST", value_delimiter = ',', value_parser = parse_range)]
    range: Vec<RangeInclusive<u64>>,
}

impl Filter {
    /// Looks up the names of opcodes in the descriptions that may be used.
    pub fn resolve(&mut self, catalogs: &[Catalog]) -> anyhow::Result<()> {
        for name in &self.opcode {
            let kind = parse_kind(name, catalogs);
            let refuse = |reason| anyhow!("--opcode {}: {reason}", name.escape_debug());
            self.kinds.push(kind.map_err(refuse)?);
        }
        Ok(())
    }

    pub fn admits(&self, captured: &Captured, parsed: &Parsed) -> bool {
        let packet = &parsed.packet;
        let qps = match packet.opa_fm {
            Some(fm) => [Some(fm.dest_qp), Some(fm.src_qp)],
            None => [
                packet.bth.map(|bth| bth.dest_qp),
                packet.deth.map(|deth| deth.src_qp),
            ],
        };
        allows(&self.range, |range| range.contains(&captured.index))
            && allows(&self.verdict, |verdicts| {
                verdicts.0.contains(&parsed.verdict)
            })
            && allows(&self.kinds, |kind| kind.fits(packet))
            && self.ends.admit_hosts(captured, packet)
            && self.ends.admit_qps(qps)
    }

    /// Whether no packet after this one can be wanted.
    pub fn is_done_at(&self, index: u64) -> bool {
        !allows(&self.range, |range| *range.end() > index)
    }
}
