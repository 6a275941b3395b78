//! What a port file says.

use super::{Attributes, Congestion, Fabric, Gateway, Listener, Patience, Region, Services};
use crate::address::{Gid, Lid, Mtu, PKey, Psn, QKey, QpNumber};
use crate::{Link, Transport};

/// The sizes of the tables that a port was generated with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Entries in the QP table, which the low bits of a QP number index.
    pub qps: usize,
    /// Entries in the GID table; 0 for a port without the GRH.
    pub gids: usize,
    /// Entries in the group table.
    pub groups: usize,
    /// Entries in the P_Key table.
    pub p_keys: usize,
    /// Entries in an RDMA engine's region table.
    pub regions: usize,
    /// Reads and atomics that each QP of an RDMA engine keeps as a responder.
    pub reads: usize,
    /// The data VLs of a link layer.
    pub vls: usize,
    /// An RDMA engine's services. By default it has none.
    pub services: Services,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            qps: 16,
            gids: 4,
            groups: 8,
            p_keys: 8,
            regions: 16,
            reads: 16,
            vls: 2,
            services: Services::default(),
        }
    }
}

impl Limits {
    /// The entry of the QP table for a QP other than QP0 and QP1.
    pub fn qp_index(&self, number: QpNumber) -> usize {
        number.0 as usize % self.qps.max(1)
    }
}

/// A port's addresses, keys and queue pairs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// InfiniBand or RoCE.
    pub link: Link,
    /// Without this, only QP0 works.
    pub active: bool,
    /// Packets are delivered whatever their verdict.
    pub promiscuous: bool,
    /// A congestion notification is delivered to its QP.
    pub accept_cnp: bool,
    /// The base LID; 0 until a subnet manager gives it one.
    pub lid: Lid,
    /// The number of path bits.
    pub lmc: u8,
    /// The MAC address, with its first byte in bits 47 to 40.
    pub mac: u64,
    /// The largest payload.
    pub mtu: Mtu,
    /// The number of operational data lanes: 1, 2, 4, 8 or 15.
    pub vls: u8,
    /// The lane on which each service level is sent.
    pub sl_to_vl: [u8; 16],
    /// The keys that QP1 uses.
    pub p_keys: Vec<PKey>,
    /// The port's GIDs or IP addresses.
    pub gids: Vec<Gid>,
    /// The queue pairs other than QP0 and QP1.
    pub qps: Vec<Qp>,
    /// The memory that peers of an RDMA engine may reach.
    pub regions: Vec<Region>,
    /// Where its connection manager listens.
    pub listeners: Vec<Listener>,
    /// Its routers, at most one for each IP version.
    pub gateways: Vec<Gateway>,
    /// How it asks for a neighbour.
    pub arp: Patience,
    /// How it sends a REQ or a DREQ.
    pub cm: Patience,
    /// How it meets congestion.
    pub congestion: Congestion,
    /// Its link layer and its agents.
    pub fabric: Fabric,
}

impl Settings {
    /// An active port in the default partition, with no address and no QPs.
    pub fn new(link: Link) -> Self {
        Self {
            link,
            active: true,
            promiscuous: false,
            accept_cnp: false,
            lid: Lid(0),
            lmc: 0,
            mac: 0,
            mtu: Mtu::MAX_INFINIBAND,
            vls: 15,
            sl_to_vl: [0; 16],
            p_keys: vec![PKey::DEFAULT],
            gids: Vec::new(),
            qps: Vec::new(),
            regions: Vec::new(),
            listeners: Vec::new(),
            gateways: Vec::new(),
            arp: Patience::ARP,
            cm: Patience::CM,
            congestion: Congestion::default(),
            fabric: Fabric::default(),
        }
    }

    /// The group table. QPs that join a group with the same keys share an entry.
    pub fn groups(&self) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for qp in self.qps.iter().filter(|qp| qp.receive) {
            for &gid in &qp.groups {
                let is_twin = |group: &Group| {
                    (group.gid, group.p_key, group.q_key) == (gid, qp.p_key, qp.q_key)
                };
                if !groups.iter().any(is_twin) {
                    groups.push(Group {
                        gid,
                        p_key: qp.p_key,
                        q_key: qp.q_key,
                        qp: qp.number,
                    });
                }
            }
        }
        groups
    }
}

/// An entry of the group table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// The multicast GID or IP address.
    pub gid: Gid,
    /// The P_Key of the QPs that joined.
    pub p_key: PKey,
    /// Their Q_Key.
    pub q_key: QKey,
    /// The first of them.
    pub qp: QpNumber,
}

/// A queue pair.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Qp {
    /// Its number.
    pub number: QpNumber,
    /// Any with a BTH may receive; UD and UC also send.
    pub transport: Transport,
    /// Whether it receives.
    pub receive: bool,
    /// Whether it sends.
    pub send: bool,
    /// Its partition key.
    pub p_key: PKey,
    /// Its queue key.
    pub q_key: QKey,
    /// Its path MTU, if that is less than the port's.
    pub mtu: Option<Mtu>,
    /// The multicast groups that it has joined.
    pub groups: Vec<Gid>,
    /// The PSN of the first packet that it sends.
    pub send_psn: Psn,
    /// The PSN that it expects first; `None` for any.
    pub recv_psn: Option<Psn>,
    /// The other end of a connected QP.
    pub peer: Peer,
    /// What an RDMA engine needs besides.
    pub attributes: Attributes,
}

impl Qp {
    /// A QP in the default partition that sends and receives, with no peer.
    pub fn new(number: QpNumber, transport: Transport) -> Self {
        Self {
            number,
            transport,
            receive: true,
            send: true,
            p_key: PKey::DEFAULT,
            q_key: QKey(0),
            mtu: None,
            groups: Vec::new(),
            send_psn: Psn(0),
            recv_psn: None,
            peer: Peer::default(),
            attributes: Attributes::default(),
        }
    }

    /// Whether it has one peer.
    pub fn is_connected(&self) -> bool {
        matches!(
            self.transport,
            Transport::Rc | Transport::Uc | Transport::Xrc
        )
    }
}

/// What lies between the Ethernet header and the BTH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Network {
    /// RoCE v2 over IPv4.
    #[default]
    Ipv4,
    /// RoCE v2 over IPv6.
    Ipv6,
    /// RoCE v1.
    V1,
}

/// A remote QP and the path to it. Each link reads its own fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// Its QP number.
    pub qp: QpNumber,
    /// Its LID. A connected QP whose peer has LID 0 receives from any.
    pub lid: Lid,
    /// The service level.
    pub sl: u8,
    /// The low bits of the source LID.
    pub path_bits: u8,
    /// Its GID or IP address. On InfiniBand, packets have a GRH if this is set.
    pub gid: Option<Gid>,
    /// Which of the port's GIDs is the source.
    pub gid_index: u8,
    /// The traffic class: DSCP, then ECN.
    pub tclass: u8,
    /// The flow label.
    pub flow_label: u32,
    /// The hop limit or TTL.
    pub hop_lmt: u8,
    /// Its MAC address, or its router's.
    pub mac: u64,
    /// The VLAN ID, if frames are tagged.
    pub vid: Option<u16>,
    /// The VLAN priority.
    pub pcp: u8,
    /// The kind of RoCE.
    pub network: Network,
    /// The UDP source port.
    pub udp_port: u16,
}
