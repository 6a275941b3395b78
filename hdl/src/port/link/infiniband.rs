//! LIDs, virtual lanes and the GRH.

use super::addressing::{
    Addressing, Admission, Arrival, Departure, LocalEnd, Source, grh, most_hops,
};
use crate::config::Config;
use crate::port::peer::{PATH_BITS, Peer, Route, SubnetPath};
use crate::port::settings::{Gid, Settings, Subnet};
use crate::protocol::fields::Fields;
use crate::protocol::headers::{DETH, GRH, LRH, RWH};
use crate::protocol::infiniband::Lnh;
use crate::rtl::{Expr, Module, all, bits_for, concat, lit, select, zeros};

pub struct InfiniBand;

/// The path bits of a LID.
fn lmc_mask(subnet: &Subnet) -> Expr {
    concat((0..PATH_BITS).map(|bit| !subnet.lmc.below(bit + 1)))
}

/// Whether a LID is a multicast one or the permissive one.
fn is_not_unicast(lid: &Expr) -> Expr {
    lid.above(14).all()
}

impl Addressing for InfiniBand {
    fn has_qp0(&self) -> bool {
        true
    }

    fn arrival(&self, m: &Module, settings: &Settings, headers: &Fields) -> Arrival {
        let (subnet, dlid, vl) = (
            settings.subnet(),
            headers.get(&LRH.dlid),
            headers.get(&LRH.vl),
        );
        let on_vl15 = m.wire("on_vl15", vl.all());
        let permissive = m.wire("dlid_is_permissive", dlid.all());
        let to_group = m.wire("dlid_is_multicast", is_not_unicast(&dlid) & !&permissive);
        let base = &dlid & !lmc_mask(subnet).resize(dlid.width());
        let ours = m.wire("dlid_is_ours", base.equals(&subnet.lid) & dlid.any());
        let management = !&to_group & !headers.has(&GRH);
        let data = &settings.general.active & subnet.is_operational(&vl);
        Arrival {
            addressed: permissive.mux(&on_vl15, ours | &to_group),
            vl_usable: on_vl15.mux(management, data),
            permissive: permissive | headers.get(&LRH.slid).all(),
            to_group,
            on_vl15,
        }
    }

    fn destination(&self, headers: &Fields) -> (Expr, Expr) {
        (headers.has(&GRH), headers.or_zeros(&GRH.dgid))
    }

    fn fallback_gid(&self, gids: &[Gid], _: &Fields) -> Expr {
        zeros(bits_for(gids.len().saturating_sub(1)))
    }

    fn path_bits(&self, settings: &Settings, headers: &Fields) -> Option<Expr> {
        let dlid = headers.get(&LRH.dlid);
        Some((dlid.resize(PATH_BITS) & lmc_mask(settings.subnet())).gate(!is_not_unicast(&dlid)))
    }

    fn sender(&self, config: &Config, headers: &Fields, local: &LocalEnd) -> Peer {
        Peer {
            gid: config.grh.then(|| headers.get(&GRH.sgid)),
            qp: headers.or_zeros(&DETH.src_qp),
            subnet: Some(SubnetPath {
                lid: headers.get(&LRH.slid),
                sl: headers.get(&LRH.sl),
                path_bits: local.path_bits.clone().expect("an InfiniBand port"),
                has_gid: headers.has(&GRH),
            }),
            route: config.grh.then(|| Route {
                flow_label: headers.get(&GRH.flow_label),
                tclass: headers.get(&GRH.tclass),
                hop_lmt: most_hops(),
                gid_index: local.gid_index.clone(),
            }),
            ethernet: None,
        }
    }

    fn admission(&self, sender: &Peer, peer: &Peer) -> Admission {
        let (sender, peer) = (sender.subnet(), peer.subnet());
        let any_gid = !&peer.has_gid;
        Admission {
            link_ok: (!peer.lid.any() | peer.lid.equals(&sender.lid))
                & (&any_gid | &sender.has_gid),
            any_gid,
        }
    }

    fn words(&self, _: &Module, headers: &Fields) -> Expr {
        headers.get(&LRH.pkt_len)
    }

    fn departure(&self, m: &Module, source: &Source, peer: &Peer) -> Departure {
        let &Source {
            settings, is_qp0, ..
        } = source;
        let (
            subnet,
            SubnetPath {
                lid,
                sl,
                path_bits,
                has_gid,
            },
        ) = (settings.subnet(), peer.subnet());
        let vls = subnet.sl_to_vl.chunks(LRH.vl.width());
        let usable = m
            .reg(
                "usable_sls",
                concat(vls.iter().map(|vl| subnet.is_operational(vl))),
            )
            .chunks(1);
        let vls = m.reg("vl_of_sl", concat(vls)).chunks(LRH.vl.width());
        let directed = m.wire("directed", lid.all());
        let slid = &subnet.lid
            | (path_bits & lmc_mask(subnet)).resize(lid.width())
            | directed.repeat(lid.width());
        let management = !has_gid & (!is_not_unicast(lid) | &directed);
        let data = all([
            settings.general.active.clone(),
            select(sl, &usable),
            !directed,
            !has_gid | &source.gid.enable,
        ]);
        let fields = grh(source, peer)
            .with(&LRH.vl, select(sl, &vls) | is_qp0.repeat(LRH.vl.width()))
            .with(&LRH.sl, sl)
            .with(&LRH.lnh, Lnh::for_transport(has_gid))
            .with(&LRH.dlid, lid)
            .with(&LRH.slid, slid)
            .with_zeros(&[&LRH.lver])
            .without(&[&RWH]);
        Departure {
            fields,
            routable: lid.any() & is_qp0.mux(management, data),
            words: has_gid.mux(lit(4, (LRH.bytes + GRH.bytes) / 4), lit(4, LRH.bytes / 4)),
        }
    }
}
