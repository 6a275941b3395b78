//! The address of a remote QP. The QP table, `m_recv_peer_` and `s_send_peer_` all have this shape.

use crate::config::Config;
use crate::protocol::headers::{BTH, ETH, GRH, LRH, UDP, VLANS};
use crate::protocol::keywords::Link;
use crate::rtl::{Expr, bits_for, bundle, zeros};

/// The most low bits of a LID that choose a path.
pub const PATH_BITS: usize = 7;
/// The bits of a `Network`'s code.
pub const NETWORK_BITS: usize = 2;

bundle! {
    pub struct Peer {
        pub gid: Option<Expr>,
        pub qp: Expr,
        pub subnet: Option<SubnetPath> as "",
        pub route: Option<Route> as "",
        pub ethernet: Option<EthernetPath> as "",
    }
}

bundle! {
    /// On InfiniBand.
    pub struct SubnetPath {
        pub lid: Expr,
        pub sl: Expr,
        pub path_bits: Expr,
        pub has_gid: Expr,
    }
}

bundle! {
    /// What a GRH or an IP header has besides the peer's GID.
    pub struct Route {
        pub flow_label: Expr,
        pub tclass: Expr,
        pub hop_lmt: Expr,
        pub gid_index: Expr,
    }
}

bundle! {
    /// On RoCE.
    pub struct EthernetPath {
        pub network: Expr,
        pub mac: Expr,
        pub vid: Expr,
        pub pcp: Expr,
        pub has_vlan: Expr,
        pub udp_port: Expr,
    }
}

impl Peer {
    pub fn zeros(config: &Config) -> Self {
        let is_roce = config.link == Link::Roce;
        Self {
            gid: config.has_gids().then(|| GRH.dgid.constant(0)),
            qp: BTH.dest_qp.constant(0),
            subnet: (!is_roce).then(|| SubnetPath {
                lid: LRH.dlid.constant(0),
                sl: LRH.sl.constant(0),
                path_bits: zeros(PATH_BITS),
                has_gid: zeros(1),
            }),
            route: config.has_gids().then(|| Route::zeros(config.gids)),
            ethernet: is_roce.then(|| EthernetPath {
                network: zeros(NETWORK_BITS),
                mac: ETH.dst.constant(0),
                vid: VLANS[0].vid.constant(0),
                pcp: VLANS[0].pcp.constant(0),
                has_vlan: zeros(1),
                udp_port: UDP.src_port.constant(0),
            }),
        }
    }

    /// Zeros in a port without GIDs.
    pub fn gid(&self) -> Expr {
        self.gid.clone().unwrap_or_else(|| GRH.dgid.constant(0))
    }

    /// Zeros in a port without GIDs.
    pub fn route(&self) -> Route {
        self.route.clone().unwrap_or_else(|| Route::zeros(1))
    }

    pub fn subnet(&self) -> &SubnetPath {
        self.subnet.as_ref().expect("an InfiniBand peer")
    }

    pub fn ethernet(&self) -> &EthernetPath {
        self.ethernet.as_ref().expect("a RoCE peer")
    }
}

impl Route {
    fn zeros(gids: usize) -> Self {
        Self {
            flow_label: GRH.flow_label.constant(0),
            tclass: GRH.tclass.constant(0),
            hop_lmt: GRH.hop_lmt.constant(0),
            gid_index: zeros(bits_for(gids - 1)),
        }
    }
}
