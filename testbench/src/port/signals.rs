//! Between the model's peers and messages and the port's signals and register fields.

use ibforge_model::Link;
use ibforge_model::address::{Gid, Lid, QpNumber};
use ibforge_model::port::{Message, Network, Peer};
use ibforge_sim::bench::{Fields, fields};
use ibforge_sim::stream::Frame;

const NETWORKS: [Network; 3] = [Network::Ipv4, Network::Ipv6, Network::V1];

/// A peer under the names that the QP table and both user streams share.
pub fn of_peer(peer: &Peer) -> Fields {
    let network = NETWORKS.iter().position(|&known| known == peer.network);
    fields([
        ("peer_qp", peer.qp.0.into()),
        ("peer_lid", peer.lid.0.into()),
        ("peer_sl", peer.sl.into()),
        ("peer_path_bits", peer.path_bits.into()),
        ("peer_has_gid", peer.gid.is_some().into()),
        ("peer_gid", peer.gid.unwrap_or_default().0),
        ("peer_gid_index", peer.gid_index.into()),
        ("peer_tclass", peer.tclass.into()),
        ("peer_flow_label", peer.flow_label.into()),
        ("peer_hop_lmt", peer.hop_lmt.into()),
        ("peer_mac", peer.mac.into()),
        ("peer_has_vlan", peer.vid.is_some().into()),
        ("peer_vid", peer.vid.unwrap_or(0).into()),
        ("peer_pcp", peer.pcp.into()),
        ("peer_network", network.unwrap_or(NETWORKS.len()) as u128),
        ("peer_udp_port", peer.udp_port.into()),
    ])
}

/// The sender of a delivered packet. What the packet leaves undefined is at its default.
/// There is none if the code of its network means nothing.
pub fn peer_of(link: Link, user: &Frame) -> Option<Peer> {
    peer_in(link, &user.fields)
}

/// The same among any signals.
pub fn peer_in(link: Link, values: &Fields) -> Option<Peer> {
    let get = |name: &str| values.get(name).copied().unwrap_or(0);
    // A header that every packet has comes without a flag.
    let when = |flag: &str, name: &str| {
        if values.get(flag) == Some(&0) {
            0
        } else {
            get(name)
        }
    };
    let mut peer = Peer::default();
    peer.qp = QpNumber(when("has_deth", "peer_qp") as u32);
    (peer.lid, peer.sl) = (Lid(get("peer_lid") as u16), get("peer_sl") as u8);
    peer.path_bits = get("peer_path_bits") as u8;
    peer.hop_lmt = values
        .get("peer_hop_lmt")
        .map_or(u8::MAX, |&hops| hops as u8);
    if link == Link::Roce || get("peer_has_gid") == 1 {
        (peer.gid, peer.gid_index) = (Some(Gid(get("peer_gid"))), get("peer_gid_index") as u8);
        (peer.tclass, peer.flow_label) = (get("peer_tclass") as u8, get("peer_flow_label") as u32);
    }
    peer.mac = get("peer_mac") as u64;
    peer.vid = (get("peer_has_vlan") == 1).then(|| get("peer_vid") as u16);
    peer.pcp = when("peer_has_vlan", "peer_pcp") as u8;
    peer.network = *NETWORKS.get(get("peer_network") as usize)?;
    peer.udp_port = when("has_udp", "peer_udp_port") as u16;
    Some(peer)
}

/// A message as the port's input. The ports that it does not need get random bits.
pub fn request(message: &Message) -> Frame {
    let mut values = of_peer(&message.peer);
    values.extend(fields([
        ("qp", message.qp.0.into()),
        ("length", message.data.len() as u128),
        ("write", message.write.is_some().into()),
        ("solicited", message.solicited.into()),
        ("has_imm", message.immediate.is_some().into()),
        ("q_key", message.q_key.0.into()),
        ("p_key_index", message.p_key_index as u128),
        ("opcode", message.opcode.map_or(0, |own| own.0.into())),
    ]));
    let described = message.fields.iter();
    values.extend(described.map(|((key, name), &value)| (format!("{key}_{name}").into(), value)));
    // A described opcode may have these headers whatever the message is.
    let immediate = message.immediate.or(message.opcode.map(|_| 0));
    values.extend(immediate.map(|data| ("imm".into(), data.into())));
    if let Some((va, r_key)) = message.write.or(message.opcode.map(|_| (0, 0))) {
        values.extend(fields([("va", va.into()), ("r_key", r_key.into())]));
    }
    Frame {
        fields: values,
        ..Frame::new(message.data.clone())
    }
}
