//! MAC addresses, VLAN tags, and the three network headers.

use super::addressing::{
    Addressing, Admission, Arrival, Departure, LocalEnd, Source, grh, most_hops,
};
use crate::blocks::compare::index_of_first;
use crate::config::Config;
use crate::port::peer::{EthernetPath, NETWORK_BITS, Peer, Route};
use crate::port::settings::{Gid, Settings};
use crate::protocol::fields::Fields;
use crate::protocol::header::Field;
use crate::protocol::headers::{DETH, ETH, ETHER_TYPE, GRH, IPV4, IPV6, UDP, VLANS};
use crate::protocol::ipv4::mapped;
use crate::protocol::roce::{Network, tpids, udp_port};
use crate::rtl::{Expr, Module, all, any, concat, flag, named, ones, select, zeros};

pub struct Roce;

/// The bit of a MAC address that marks a group's.
const GROUP_BIT: usize = 40;

/// Its code in `peer_network`.
fn code(network: Network) -> Expr {
    named(
        &format!("network_{}", network.header().name),
        NETWORK_BITS,
        network as usize,
    )
}

/// A field of whichever network header the packet has.
fn of_network(headers: &Fields, ipv4: Expr, ipv6: &Field, grh: &Field) -> Expr {
    let others = headers
        .has(&GRH)
        .mux(headers.or_zeros(grh), headers.or_zeros(ipv6));
    headers.has(&IPV4).mux(ipv4, others)
}

fn is_ipv4(gid: &Gid) -> &Expr {
    gid.is_ipv4.as_ref().expect("a RoCE port")
}

impl Addressing for Roce {
    fn has_qp0(&self) -> bool {
        false
    }

    fn arrival(&self, _: &Module, settings: &Settings, headers: &Fields) -> Arrival {
        let mac = headers.get(&ETH.dst);
        let to_group = mac.bit(GROUP_BIT);
        Arrival {
            addressed: &settings.general.active & (mac.equals(settings.mac()) | &to_group),
            to_group,
            vl_usable: ones(1),
            on_vl15: zeros(1),
            permissive: zeros(1),
        }
    }

    fn destination(&self, headers: &Fields) -> (Expr, Expr) {
        (
            ones(1),
            of_network(
                headers,
                mapped(&headers.or_zeros(&IPV4.dst)),
                &IPV6.dst,
                &GRH.dgid,
            ),
        )
    }

    /// The first of the packet's family.
    fn fallback_gid(&self, gids: &[Gid], headers: &Fields) -> Expr {
        index_of_first(&Vec::from_iter(
            gids.iter()
                .map(|gid| &gid.enable & is_ipv4(gid).equals(headers.has(&IPV4))),
        ))
    }

    fn path_bits(&self, _: &Settings, _: &Fields) -> Option<Expr> {
        None
    }

    fn sender(&self, _: &Config, headers: &Fields, local: &LocalEnd) -> Peer {
        let tos = concat([headers.or_zeros(&IPV4.ecn), headers.or_zeros(&IPV4.dscp)]);
        let tclass = of_network(headers, tos, &IPV6.tclass, &GRH.tclass);
        let v2 = headers
            .has(&IPV4)
            .mux(code(Network::Ipv4), code(Network::Ipv6));
        let tag = &VLANS[0];
        Peer {
            gid: Some(of_network(
                headers,
                mapped(&headers.or_zeros(&IPV4.src)),
                &IPV6.src,
                &GRH.sgid,
            )),
            qp: headers.or_zeros(&DETH.src_qp),
            subnet: None,
            route: Some(Route {
                flow_label: of_network(
                    headers,
                    GRH.flow_label.constant(0),
                    &IPV6.flow_label,
                    &GRH.flow_label,
                ),
                // A reply must not echo a congestion mark.
                tclass: concat([IPV4.ecn.constant(0), tclass.above(IPV4.ecn.width())]),
                hop_lmt: most_hops(),
                gid_index: local.gid_index.clone(),
            }),
            ethernet: Some(EthernetPath {
                network: headers.has(&GRH).mux(code(Network::V1), v2),
                mac: headers.get(&ETH.src),
                vid: headers.or_zeros(&tag.vid),
                pcp: headers.or_zeros(&tag.pcp),
                has_vlan: headers.has(tag),
                udp_port: headers.or_zeros(&UDP.src_port),
            }),
        }
    }

    fn admission(&self, _: &Peer, peer: &Peer) -> Admission {
        Admission {
            link_ok: ones(1),
            any_gid: !peer.gid().any(),
        }
    }

    fn words(&self, m: &Module, headers: &Fields) -> Expr {
        let words = |field| headers.or_zeros(field).slice(2, 11);
        let after_udp = m.wire("words_after_udp", words(&UDP.length).minus(UDP.bytes / 4));
        headers.has(&GRH).mux(words(&GRH.pay_len), after_udp)
    }

    fn departure(&self, m: &Module, source: &Source, peer: &Peer) -> Departure {
        let (config, own, gid) = (source.config, &source.gid.gid, peer.gid());
        let (path, route, [outer, inner]) = (peer.ethernet(), peer.route(), &*VLANS);
        let [customer, _] = tpids();
        let ect = concat([zeros(1), source.is_ecn_capable & !route.tclass.bit(0)]);
        let tclass = match ect.is_constant() {
            true => route.tclass.clone(),
            false => m.wire("tclass", &route.tclass | ect.resize(route.tclass.width())),
        };
        let fields = grh(source, peer)
            .with(&ETH.dst, &path.mac)
            .with(&ETH.src, source.settings.mac())
            .with(
                &ETHER_TYPE.ether_type,
                select(&path.network, &Network::ALL.map(Network::ether_type)),
            )
            .with_flag(outer, &path.has_vlan)
            .with(&outer.tpid, customer)
            .with(&outer.pcp, &path.pcp)
            .with(&outer.vid, &path.vid)
            .with(&IPV4.dscp, route.tclass.above(IPV4.ecn.width()))
            .with(&IPV4.ecn, tclass.resize(IPV4.ecn.width()))
            .with(&IPV4.flags, named("dont_fragment", IPV4.flags.width(), 2))
            .with(&IPV4.ttl, &route.hop_lmt)
            .with(&IPV4.src, own.resize(IPV4.src.width()))
            .with(&IPV4.dst, gid.resize(IPV4.dst.width()))
            .with(&IPV6.tclass, tclass)
            .with(&IPV6.flow_label, &route.flow_label)
            .with(&IPV6.hop_lmt, &route.hop_lmt)
            .with(&IPV6.src, own)
            .with(&IPV6.dst, gid)
            .with(&UDP.src_port, &path.udp_port)
            .with(&UDP.dst_port, udp_port())
            .with_zeros(&[&outer.dei, &IPV4.id, &UDP.checksum])
            .with_flag(inner, zeros(1))
            .without(&[inner]);
        // RoCE v1 carries a GID of either family.
        let networks = [
            (Network::Ipv4, flag(config.ipv4) & is_ipv4(source.gid)),
            (Network::Ipv6, flag(config.ipv6) & !is_ipv4(source.gid)),
            (Network::V1, flag(config.grh)),
        ];
        Departure {
            fields,
            routable: all([
                &source.settings.general.active & &source.gid.enable,
                path.mac.any(),
                any(networks
                    .map(|(network, is_usable)| path.network.equals(code(network)) & is_usable)),
                !&path.has_vlan | flag(config.vlan_tags > 0),
            ]),
            words: zeros(4),
        }
    }
}
