//! The port file.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use super::section::{FileError, Item, Section};
use super::{Attributes, Congestion, Limits, Network, Peer, Qp, Settings, fabric, rdma};
use crate::address::{Gid, Lid, LidKind, Mtu, PKey, QpNumber, grouped};
use crate::{Link, Transport};

/// The keys of a table: those of both links, of InfiniBand alone, and of RoCE alone.
type Keys<'a> = [&'a [&'static str]; 3];

const PORT: Keys = [
    &[
        "mtu",
        "p_keys",
        "gids",
        "active",
        "promiscuous",
        "accept_cnp",
        "cm_timeout",
        "cm_retries",
    ],
    &["lid", "lmc", "vls", "sl_to_vl"],
    &["mac", "gateways", "arp_timeout", "arp_retries"],
];
const QP: &[&str] = &[
    "number",
    "transport",
    "p_key",
    "q_key",
    "mtu",
    "groups",
    "send",
    "receive",
    "send_psn",
];
const CONNECTED: Keys = [
    &[
        "recv_psn",
        "peer_qp",
        "peer_gid",
        "peer_gid_index",
        "peer_tclass",
        "peer_flow_label",
        "peer_hop_lmt",
    ],
    &["peer_lid", "peer_sl", "peer_path_bits"],
    &[
        "peer_mac",
        "peer_vid",
        "peer_pcp",
        "peer_network",
        "peer_udp_port",
    ],
];

const DEFAULT_HOP_LIMIT: u8 = 64;
const DEFAULT_UDP_PORT: u16 = 0xC000;

fn section<'a>(
    item: &Item<'a>,
    link: Link,
    more: &[&str],
    [both, ib, roce]: Keys,
) -> Result<Section<'a>, FileError> {
    let section = item.section(&[more, both, ib, roce].concat())?;
    let others = if link == Link::Roce { ib } else { roce };
    section.forbid(
        others,
        &format!("this port's link is {link}, which has no such setting"),
    )?;
    Ok(section)
}

fn mtu(item: &Item) -> Result<Mtu, FileError> {
    let mtu = item.value().ok().filter(|&mtu| mtu <= Mtu::MAX_INFINIBAND);
    mtu.ok_or_else(|| item.error("an MTU is 256, 512, 1024, 2048 or 4096"))
}

fn p_key(item: &Item) -> Result<PKey, FileError> {
    let key: PKey = item.value()?;
    item.require(
        key.is_valid(),
        format!("{key} is invalid: its low 15 bits are zero"),
    )?;
    Ok(key)
}

fn unicast_lid(item: &Item) -> Result<Lid, FileError> {
    let lid: Lid = item.value()?;
    item.require(
        lid.kind() == LidKind::Unicast,
        format!("{lid} is {}; a unicast LID is 1 to 0xbfff", lid.kind()),
    )?;
    Ok(lid)
}

fn unicast_mac(item: &Item) -> Result<u64, FileError> {
    let text = item.text()?;
    let mac = grouped(&text.replace('.', ":"), 6).map(|mac| mac as u64);
    let mac = mac.ok_or_else(|| {
        item.error(format!(
            "{text:?} is not a MAC address such as 02:00:00:00:00:01"
        ))
    })?;
    item.require(
        mac != 0 && mac >> 40 & 1 == 0,
        format!("{text} is not a unicast address"),
    )?;
    Ok(mac)
}

fn gid(item: &Item, limits: &Limits, of_group: bool) -> Result<Gid, FileError> {
    item.require(limits.gids > 0, "a port without the GRH has no GIDs")?;
    let gid: Gid = item.value()?;
    let ipv4 = Ipv6Addr::from(gid).to_ipv4_mapped();
    let is_group =
        gid.is_multicast() || ipv4.is_some_and(|ip| ip.is_multicast() || ip.is_broadcast());
    let kind = if of_group { "multicast" } else { "unicast" };
    item.require(
        gid.0 != 0 && is_group == of_group,
        format!("{} is not a {kind} address", item.text()?),
    )?;
    Ok(gid)
}

pub(super) fn too_many(entries: usize, flag: &str) -> String {
    format!("the table is full at {entries}; {flag} makes it larger")
}

fn table<T>(
    list: &Item,
    entries: usize,
    flag: &str,
    read: impl Fn(&Item) -> Result<T, FileError>,
) -> Result<Vec<T>, FileError> {
    let entry = |(index, item): (usize, &Item)| {
        let value = read(item)?;
        item.require(index < entries, too_many(entries, flag))
            .map(|()| value)
    };
    list.list().iter().enumerate().map(entry).collect()
}

impl Settings {
    /// Reads a port file for a port on `link` whose tables have these sizes.
    pub fn from_toml(text: &str, link: Link, limits: &Limits) -> Result<Self, FileError> {
        let file = Item::parse(text.trim_start_matches('\u{feff}'))?.section(&[
            "port",
            "qp",
            "region",
            "listen",
            "congestion",
        ])?;
        let head = file.get("port")?;
        head.require(link != Link::Opa, "there is no port for Omni-Path")?;
        let mut settings = Self::new(link);
        let on_ib = [PORT[1], &fabric::KEYS].concat();
        let port = section(head, link, &[], [PORT[0], &on_ib, PORT[2]])?;
        settings.read_port(&port, limits)?;
        settings.read_services(&port)?;
        settings.read_fabric(&port, limits)?;
        file.read("congestion", &mut settings.congestion, |item| {
            item.require(link == Link::Roce, "only a RoCE port has this")?;
            Congestion::read(item)
        })?;

        let mut entries: HashMap<usize, (QpNumber, Item)> = HashMap::new();
        for item in file.list("qp") {
            let section = section(&item, link, &[QP, rdma::QP_KEYS].concat(), CONNECTED)?;
            let qp = settings.read_qp(&section, limits)?;
            let (number, item) = (qp.number, section.get("number")?);
            if let Some((other, earlier)) =
                entries.insert(limits.qp_index(number), (number, item.clone()))
            {
                return Err(item.error(collision(number, other, earlier.line(), limits)));
            }
            let has_groups = !qp.groups.is_empty();
            settings.qps.push(qp);
            if has_groups {
                let fits = settings.groups().len() <= limits.groups;
                section
                    .get("groups")?
                    .require(fits, too_many(limits.groups, "--groups"))?;
            }
        }
        settings.read_regions(&file.list("region"), limits)?;
        settings.read_listeners(&file.list("listen"), limits)?;
        Ok(settings)
    }

    fn read_port(&mut self, port: &Section, limits: &Limits) -> Result<(), FileError> {
        port.read("active", &mut self.active, Item::flag)?;
        port.read("promiscuous", &mut self.promiscuous, Item::flag)?;
        port.read("accept_cnp", &mut self.accept_cnp, Item::flag)?;
        port.read("mtu", &mut self.mtu, mtu)?;
        port.read("p_keys", &mut self.p_keys, |list| {
            table(list, limits.p_keys, "--p-keys", p_key)
        })?;
        port.read("gids", &mut self.gids, |list| {
            table(list, limits.gids, "--gids", |item| gid(item, limits, false))
        })?;
        if self.link == Link::Roce {
            self.mac = unicast_mac(port.get("mac")?)?;
            return port.get("gids")?.require(
                !self.gids.is_empty(),
                "a RoCE port needs an IP address or a GID",
            );
        }
        port.read("lmc", &mut self.lmc, |item| item.number(7))?;
        if port.find("lid").is_some() || !limits.services.agents {
            let item = port.get("lid")?;
            self.lid = unicast_lid(item)?;
            let (lid, lmc) = (self.lid, self.lmc);
            item.require(
                lid.path_bits(lmc) == 0,
                format!(
                    "with LMC {lmc}, the base LID is a multiple of {}; {lid} is not",
                    1 << lmc
                ),
            )?;
        }
        port.read("vls", &mut self.vls, |item| {
            let lanes = item
                .number(15)
                .ok()
                .filter(|lanes| [1, 2, 4, 8, 15].contains(lanes));
            lanes.ok_or_else(|| item.error("the number of data lanes is 1, 2, 4, 8 or 15"))
        })?;
        for (sl, item) in port.list("sl_to_vl").iter().enumerate() {
            let vl = self.sl_to_vl.get_mut(sl);
            *vl.ok_or_else(|| item.error("there are 16 service levels"))? = item.number(15)?;
        }
        Ok(())
    }

    fn read_qp(&self, section: &Section, limits: &Limits) -> Result<Qp, FileError> {
        let item = section.get("number")?;
        let number: QpNumber = item.value()?;
        if let Some(role) = number.role() {
            return Err(item.error(format!(
                "{number} is reserved for {role}, and needs no entry"
            )));
        }
        let item = section.get("transport")?;
        let transport = item
            .value()
            .ok()
            .filter(|transport| !matches!(transport, Transport::Cnp | Transport::Raw));
        let reason = format!("{:?} is not one of ud, uc, rc, rd, xrc", item.text()?);
        let transport = transport.ok_or_else(|| item.error(reason))?;

        let mut qp = Qp::new(number, transport);
        qp.p_key = self.p_keys.first().copied().unwrap_or_default();
        qp.attributes = Attributes::read(section)?;
        section.read("p_key", &mut qp.p_key, p_key)?;
        section.read("q_key", &mut qp.q_key, Item::value)?;
        section.read("send", &mut qp.send, Item::flag)?;
        section.read("receive", &mut qp.receive, Item::flag)?;
        section.read("send_psn", &mut qp.send_psn, Item::value)?;
        section.read("recv_psn", &mut qp.recv_psn, |item| item.value().map(Some))?;
        section.read("mtu", &mut qp.mtu, |item| {
            let own = mtu(item)?;
            item.require(
                own <= self.mtu,
                format!("{own} is over the port's MTU of {}", self.mtu),
            )?;
            Ok(Some(own))
        })?;
        for item in section.list("groups") {
            item.require(transport == Transport::Ud, "only a UD QP joins groups")?;
            qp.groups.push(gid(&item, limits, true)?);
        }
        if qp.is_connected() {
            qp.peer = self.read_peer(section, limits)?;
        } else {
            section.forbid(
                &CONNECTED.concat(),
                "only a connected QP (uc, rc, xrc) has this",
            )?;
        }
        Ok(qp)
    }

    fn read_peer(&self, section: &Section, limits: &Limits) -> Result<Peer, FileError> {
        let mut peer = Peer {
            hop_lmt: DEFAULT_HOP_LIMIT,
            udp_port: DEFAULT_UDP_PORT,
            ..Peer::default()
        };
        section.read("peer_qp", &mut peer.qp, Item::value)?;
        section.read("peer_lid", &mut peer.lid, unicast_lid)?;
        section.read("peer_sl", &mut peer.sl, |item| item.number(15))?;
        section.read("peer_path_bits", &mut peer.path_bits, |item| {
            item.number((1 << self.lmc) - 1)
        })?;
        section.read("peer_gid", &mut peer.gid, |item| {
            gid(item, limits, false).map(Some)
        })?;
        section.read("peer_tclass", &mut peer.tclass, |item| item.number(0xFF))?;
        section.read("peer_flow_label", &mut peer.flow_label, |item| {
            item.number(0xF_FFFF)
        })?;
        section.read("peer_hop_lmt", &mut peer.hop_lmt, |item| item.number(0xFF))?;
        section.read("peer_mac", &mut peer.mac, unicast_mac)?;
        section.read("peer_vid", &mut peer.vid, |item| {
            item.number(0xFFF).map(Some)
        })?;
        section.read("peer_pcp", &mut peer.pcp, |item| item.number(7))?;
        section.read("peer_udp_port", &mut peer.udp_port, |item| {
            item.number(0xFFFF)
        })?;
        let Some(address) = peer.gid else {
            let need_gid = [
                "peer_gid_index",
                "peer_tclass",
                "peer_flow_label",
                "peer_hop_lmt",
                "peer_mac",
                "peer_network",
            ];
            return section
                .forbid(&need_gid, "it needs peer_gid")
                .map(|()| peer);
        };

        if self.link == Link::Roce {
            peer.network = if address.is_ipv4() {
                Network::Ipv4
            } else {
                Network::Ipv6
            };
            let natural = peer.network;
            section.read("peer_network", &mut peer.network, |item| {
                network(item, natural)
            })?;
        }
        // A subnet manager will give the port its GIDs.
        if self.link == Link::Ib && self.lid.0 == 0 && self.gids.is_empty() {
            let index = |item: &Item| item.number(limits.gids as u64 - 1);
            return section
                .read("peer_gid_index", &mut peer.gid_index, index)
                .map(|()| peer);
        }
        let suits = |own: &Gid| own.is_ipv4() == address.is_ipv4();
        let first = self.gids.iter().position(suits);
        let lacking = "port.gids has no address of the same family";
        peer.gid_index = first.ok_or(section.get("peer_gid")?.error(lacking))? as u8;
        section.read("peer_gid_index", &mut peer.gid_index, |item| {
            let index: u8 = item.number(self.gids.len() as u64 - 1)?;
            item.require(
                suits(&self.gids[usize::from(index)]),
                "that address and peer_gid differ in family",
            )?;
            Ok(index)
        })?;
        Ok(peer)
    }
}

/// `v2` is the network that RoCE v2 has for the peer's address.
fn network(item: &Item, v2: Network) -> Result<Network, FileError> {
    let network = match item.text()?.to_ascii_lowercase().as_str() {
        "v1" => Network::V1,
        "v2" => v2,
        "ipv4" => Network::Ipv4,
        "ipv6" => Network::Ipv6,
        _ => return Err(item.error("expected one of v1, v2, ipv4, ipv6")),
    };
    item.require(
        [v2, Network::V1].contains(&network),
        "peer_gid is of the other IP version",
    )?;
    Ok(network)
}

fn collision(number: QpNumber, other: QpNumber, line: usize, limits: &Limits) -> String {
    if number == other {
        return format!("QP {number} is already on line {line}");
    }
    let apart = 2u32 << (number.0 ^ other.0).trailing_zeros();
    format!(
        "QP {number} collides with QP {other} on line {line}: their low bits choose the same one of {} entries; \
         renumber one, or give the table {apart} or more with --qps",
        limits.qps
    )
}
