//! What InfiniBand and RoCE do differently: everything before the BTH.

use super::signals::Signals;
use crate::Config;
use crate::rtl::{Expr, Module, all, any, concat, lit, ones, select, zeros};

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

/// The outer headers of a packet to send.
pub struct Departure {
    /// By the builder's port names, without `s_`.
    pub fields: Signals,
    /// Whether the packet may leave.
    pub routable: Expr,
    /// The words before the BTH that the data counter includes.
    pub words: Expr,
}

/// The source of a packet to send.
pub struct Source<'a> {
    pub config: &'a Config,
    pub settings: &'a Signals,
    /// The chosen entry of the GID table.
    pub gid: &'a Signals,
    pub is_qp0: &'a Expr,
}

/// `headers` are the parser's outputs. A `peer` has the fields of the QP table's peer registers.
pub trait Addressing {
    fn has_qp0(&self) -> bool;
    fn arrival(&self, m: &Module, settings: &Signals, headers: &Signals) -> Arrival;
    /// Whether the packet has a destination GID, and that GID.
    fn destination(&self, headers: &Signals) -> (Expr, Expr);
    /// The peer to which a reply goes.
    fn sender(&self, headers: &Signals) -> Signals;
    /// The parts of that peer which depend on the port's settings.
    fn local_path(&self, settings: &Signals, headers: &Signals) -> Signals;
    /// Whether a connected QP takes packets from `sender`, GIDs aside (`link_ok`), and whether it
    /// takes any GID (`any_gid`).
    fn is_peer(&self, sender: &Signals, peer: &Signals) -> Signals;
    /// The packet's length for the data counter.
    fn words(&self, m: &Module, headers: &Signals) -> Expr;
    fn departure(&self, m: &Module, source: &Source, peer: &Signals) -> Departure;
}

/// The hop limit of a reply: the sender's is not known.
const MAX_HOPS: usize = 0xff;

fn grh(source: &Source, peer: &Signals) -> [(&'static str, Expr); 7] {
    [
        ("grh_ip_ver", lit(4, 6)),
        ("grh_tclass", peer.or_zeros("tclass", 8)),
        ("grh_flow_label", peer.or_zeros("flow_label", 20)),
        ("grh_nxt_hdr", lit(8, 0x1b)),
        ("grh_hop_lmt", peer.or_zeros("hop_lmt", 8)),
        ("grh_sgid", source.gid.or_zeros("gid", 128)),
        ("grh_dgid", peer.or_zeros("gid", 128)),
    ]
}

pub struct InfiniBand;

impl InfiniBand {
    /// The path bits of a LID.
    fn lmc_mask(settings: &Signals) -> Expr {
        let lmc = settings.get("lmc");
        concat((0..7).map(|bit| !lmc.below(bit + 1)))
    }

    fn is_operational(settings: &Signals, vl: &Expr) -> Expr {
        let vls = settings.get("vls");
        let needs = |(code, lanes)| !vls.below(code) | vl.below(lanes);
        !vl.all() & all([(2, 1), (3, 2), (4, 4), (5, 8)].map(needs))
    }
}

impl Addressing for InfiniBand {
    fn has_qp0(&self) -> bool {
        true
    }

    fn arrival(&self, m: &Module, settings: &Signals, headers: &Signals) -> Arrival {
        let (dlid, vl) = (headers.get("lrh_dlid"), headers.get("lrh_vl"));
        let on_vl15 = m.wire("rx_on_vl15", vl.all());
        let permissive = m.wire("rx_dlid_permissive", dlid.all());
        let to_group = m.wire("rx_dlid_multicast", dlid.above(14).all() & !&permissive);
        let base = &dlid & !Self::lmc_mask(settings).resize(16);
        let ours = m.wire(
            "rx_dlid_ours",
            base.equals(settings.get("lid")) & dlid.any(),
        );
        let management = !&to_group & !headers.has("grh");
        let data = settings.get("active") & Self::is_operational(settings, &vl);
        Arrival {
            addressed: permissive.mux(&on_vl15, ours | &to_group),
            vl_usable: on_vl15.mux(management, data),
            permissive: permissive | headers.get("lrh_slid").all(),
            to_group,
            on_vl15,
        }
    }

    fn destination(&self, headers: &Signals) -> (Expr, Expr) {
        (headers.has("grh"), headers.or_zeros("grh_dgid", 128))
    }

    fn sender(&self, headers: &Signals) -> Signals {
        Signals::from_iter([
            ("lid", headers.get("lrh_slid")),
            ("sl", headers.get("lrh_sl")),
            ("has_gid", headers.has("grh")),
            ("gid", headers.or_zeros("grh_sgid", 128)),
            ("tclass", headers.or_zeros("grh_tclass", 8)),
            ("flow_label", headers.or_zeros("grh_flow_label", 20)),
            ("hop_lmt", lit(8, MAX_HOPS)),
        ])
    }

    fn local_path(&self, settings: &Signals, headers: &Signals) -> Signals {
        let dlid = headers.get("lrh_dlid");
        let bits = dlid.resize(7) & Self::lmc_mask(settings);
        Signals::from_iter([("path_bits", bits.gate(!dlid.above(14).all()))])
    }

    fn is_peer(&self, sender: &Signals, peer: &Signals) -> Signals {
        let (lid, any_gid) = (peer.get("lid"), !peer.get("has_gid"));
        let link_ok =
            (!lid.any() | lid.equals(sender.get("lid"))) & (&any_gid | sender.get("has_gid"));
        Signals::from_iter([("link_ok", link_ok), ("any_gid", any_gid)])
    }

    fn words(&self, _: &Module, headers: &Signals) -> Expr {
        headers.get("lrh_pkt_len")
    }

    fn departure(&self, m: &Module, source: &Source, peer: &Signals) -> Departure {
        let &Source {
            settings, is_qp0, ..
        } = source;
        let (dlid, sl, has_gid) = (peer.get("lid"), peer.get("sl"), peer.get("has_gid"));
        let vls = settings.get("sl_to_vl").chunks(4);
        let usable = vls.iter().map(|vl| Self::is_operational(settings, vl));
        let usable = m.reg("tx_usable_sls", concat(usable)).chunks(1);
        let vls = m.reg("tx_sl_to_vl", concat(vls)).chunks(4);
        let path = peer.get("path_bits") & Self::lmc_mask(settings);
        let directed = m.wire("tx_directed", dlid.all());
        let slid = settings.get("lid") | path.resize(16) | directed.repeat(16);
        let management = !&has_gid & (!dlid.above(14).all() | &directed);
        let data = all([
            settings.get("active"),
            select(&sl, &usable),
            !directed,
            !&has_gid | source.gid.flag("enable"),
        ]);
        let mut fields = Signals::from_iter([
            ("lrh_vl", select(&sl, &vls) | is_qp0.repeat(4)),
            ("lrh_sl", sl),
            ("lrh_lnh", concat([has_gid.clone(), ones(1)])),
            ("lrh_dlid", dlid.clone()),
            ("lrh_slid", slid),
        ]);
        fields.extend(grh(source, peer));
        Departure {
            fields,
            routable: dlid.any() & is_qp0.mux(management, data),
            words: has_gid.mux(lit(4, 12), lit(4, 2)),
        }
    }
}

pub struct Roce;

/// The codes of `peer_network`.
const IPV4: usize = 0;
const IPV6: usize = 1;
const V1: usize = 2;
const ROCE_PORT: usize = 4791;

impl Roce {
    /// A field of whichever network header the packet has.
    fn either(headers: &Signals, ipv4: Expr, ipv6: &str, grh: &str) -> Expr {
        let width = ipv4.width();
        let others = headers
            .has("grh")
            .mux(headers.or_zeros(grh, width), headers.or_zeros(ipv6, width));
        headers.has("ipv4").mux(ipv4, others)
    }

    /// An IPv4 address as a GID.
    fn mapped(address: Expr) -> Expr {
        concat([address, ones(16)]).resize(128)
    }
}

impl Addressing for Roce {
    fn has_qp0(&self) -> bool {
        false
    }

    fn arrival(&self, _: &Module, settings: &Signals, headers: &Signals) -> Arrival {
        let mac = headers.get("eth_dst");
        let to_group = mac.bit(40);
        Arrival {
            addressed: settings.get("active") & (mac.equals(settings.get("mac")) | &to_group),
            to_group,
            vl_usable: ones(1),
            on_vl15: zeros(1),
            permissive: zeros(1),
        }
    }

    fn destination(&self, headers: &Signals) -> (Expr, Expr) {
        let ipv4 = Self::mapped(headers.or_zeros("ipv4_dst", 32));
        (ones(1), Self::either(headers, ipv4, "ipv6_dst", "grh_dgid"))
    }

    fn sender(&self, headers: &Signals) -> Signals {
        let either = |ipv4, ipv6, grh| Self::either(headers, ipv4, ipv6, grh);
        let gid = Self::mapped(headers.or_zeros("ipv4_src", 32));
        let tos = concat([
            headers.or_zeros("ipv4_ecn", 2),
            headers.or_zeros("ipv4_dscp", 6),
        ]);
        let tclass = either(tos, "ipv6_tclass", "grh_tclass");
        let v2 = headers.has("ipv4").mux(lit(2, IPV4), lit(2, IPV6));
        Signals::from_iter([
            ("mac", headers.get("eth_src")),
            ("has_vlan", headers.has("vlan0")),
            ("vid", headers.or_zeros("vlan0_vid", 12)),
            ("pcp", headers.or_zeros("vlan0_pcp", 3)),
            ("network", headers.has("grh").mux(lit(2, V1), v2)),
            ("gid", either(gid, "ipv6_src", "grh_sgid")),
            // A reply must not echo a congestion mark.
            ("tclass", concat([zeros(2), tclass.above(2)])),
            (
                "flow_label",
                either(zeros(20), "ipv6_flow_label", "grh_flow_label"),
            ),
            ("hop_lmt", lit(8, MAX_HOPS)),
            ("udp_port", headers.or_zeros("udp_src_port", 16)),
        ])
    }

    fn local_path(&self, _: &Signals, _: &Signals) -> Signals {
        Signals::default()
    }

    fn is_peer(&self, _: &Signals, peer: &Signals) -> Signals {
        Signals::from_iter([("link_ok", ones(1)), ("any_gid", !peer.get("gid").any())])
    }

    fn words(&self, m: &Module, headers: &Signals) -> Expr {
        let words = |name| headers.or_zeros(name, 16).slice(2, 11);
        let after_udp = m.wire("rx_words_after_udp", words("udp_length").minus(2));
        headers.has("grh").mux(words("grh_pay_len"), after_udp)
    }

    fn departure(&self, _: &Module, source: &Source, peer: &Signals) -> Departure {
        let network = peer.get("network");
        let (own, gid) = (source.gid.get("gid"), peer.get("gid"));
        let tclass = peer.get("tclass");
        let config = source.config;
        let networks = [(IPV4, config.ipv4), (IPV6, config.ipv6), (V1, config.grh)];
        let included = networks.iter().filter(|(_, is_included)| *is_included);
        let ether_types = [0x0800, 0x86dd, 0x8915].map(|ether_type| lit(16, ether_type));
        let mut fields = Signals::from_iter([
            ("eth_dst", peer.get("mac")),
            ("eth_src", source.settings.get("mac")),
            ("eth_ether_type", select(&network, &ether_types)),
            ("has_vlan0", peer.get("has_vlan")),
            ("vlan0_tpid", lit(16, 0x8100)),
            ("vlan0_pcp", peer.get("pcp")),
            ("vlan0_vid", peer.get("vid")),
            ("ipv4_dscp", tclass.above(2)),
            ("ipv4_ecn", tclass.resize(2)),
            ("ipv4_flags", lit(3, 2)),
            ("ipv4_ttl", peer.get("hop_lmt")),
            ("ipv4_src", own.resize(32)),
            ("ipv4_dst", gid.resize(32)),
            ("ipv6_tclass", tclass),
            ("ipv6_flow_label", peer.get("flow_label")),
            ("ipv6_hop_lmt", peer.get("hop_lmt")),
            ("ipv6_src", own),
            ("ipv6_dst", gid),
            ("udp_src_port", peer.get("udp_port")),
            ("udp_dst_port", lit(16, ROCE_PORT)),
        ]);
        fields.extend(grh(source, peer));
        Departure {
            fields,
            routable: all([
                source.settings.get("active"),
                source.gid.get("enable"),
                peer.get("mac").any(),
                any(included.map(|&(code, _)| network.is(code))),
                !peer.get("has_vlan") | lit(1, (config.vlan_tags > 0).into()),
            ]),
            words: zeros(4),
        }
    }
}
