//! What the port asks of a link.

use crate::config::Config;
use crate::port::peer::Peer;
use crate::port::settings::{Gid, Settings};
use crate::protocol::fields::Fields;
use crate::protocol::grh;
use crate::protocol::headers::GRH;
use crate::rtl::{Expr, Module, bundle, named};

bundle! {
    /// What the outer headers of a received packet come to.
    pub struct Arrival {
        /// The LID or MAC address is this port's or a group's.
        pub addressed: Expr,
        pub to_group: Expr,
        /// The link allows the packet on its VL.
        pub vl_usable: Expr,
        pub on_vl15: Expr,
        /// Either LID is the permissive one.
        pub permissive: Expr,
    }
}

bundle! {
    /// Which of the port's addresses a reply comes from.
    pub struct LocalEnd {
        pub gid_index: Expr,
        pub path_bits: Option<Expr>,
    }
}

bundle! {
    /// Whether a connected QP takes packets from a sender.
    pub struct Admission {
        /// As far as all but the GID goes.
        pub link_ok: Expr,
        pub any_gid: Expr,
    }
}

/// The outer headers of a packet to send.
pub struct Departure {
    pub fields: Fields,
    /// Whether the packet may leave.
    pub routable: Expr,
    /// The words before the BTH that the data counter includes.
    pub words: Expr,
}

/// The source of a packet to send.
pub struct Source<'a> {
    pub config: &'a Config,
    pub settings: &'a Settings,
    /// The chosen entry of the GID table.
    pub gid: &'a Gid,
    pub is_ecn_capable: &'a Expr,
    pub is_qp0: &'a Expr,
}

/// `headers` are those of a received packet.
pub trait Addressing {
    fn has_qp0(&self) -> bool;
    fn arrival(&self, m: &Module, settings: &Settings, headers: &Fields) -> Arrival;
    /// Whether the packet has a destination GID, and that GID.
    fn destination(&self, headers: &Fields) -> (Expr, Expr);
    /// The entry of the GID table from which to answer a packet that was sent to none of them.
    fn fallback_gid(&self, gids: &[Gid], headers: &Fields) -> Expr;
    /// The low bits of the LID that the packet was sent to.
    fn path_bits(&self, settings: &Settings, headers: &Fields) -> Option<Expr>;
    /// The peer to which a reply goes.
    fn sender(&self, config: &Config, headers: &Fields, local: &LocalEnd) -> Peer;
    fn admission(&self, sender: &Peer, peer: &Peer) -> Admission;
    /// The packet's length for the data counter.
    fn words(&self, m: &Module, headers: &Fields) -> Expr;
    fn departure(&self, m: &Module, source: &Source, peer: &Peer) -> Departure;
}

/// The hop limit of a reply: the sender's is not known.
pub fn most_hops() -> Expr {
    named("most_hops", GRH.hop_lmt.width(), 0xff)
}

/// The GRH of a packet to `peer`.
pub fn grh(source: &Source, peer: &Peer) -> Fields {
    let route = peer.route();
    let required = grh::required().into_iter();
    required
        .fold(Fields::default(), |all, (field, value)| {
            all.with(field, value)
        })
        .with(&GRH.tclass, route.tclass)
        .with(&GRH.flow_label, route.flow_label)
        .with(&GRH.hop_lmt, route.hop_lmt)
        .with(&GRH.sgid, &source.gid.gid)
        .with(&GRH.dgid, peer.gid())
        .with_zeros(&[&GRH.pay_len])
}
