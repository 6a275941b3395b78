//! A packet against every entry of the GID, group and P_Key tables at once, from stage 0 to stage 2.

use super::stages::{Stages, p_keys_match};
use crate::blocks::compare::{first_or_zero, index_of_first, same_pieces};
use crate::port::context::Context;
use crate::port::settings::Gid;
use crate::protocol::fields::Fields;
use crate::protocol::headers::{BTH, DETH};
use crate::rtl::{Bundle, Expr, any, bundle};

bundle! {
    /// What a table makes of a packet.
    pub struct Found {
        pub found: Expr,
        /// The first entry that matches.
        pub index: Expr,
    }
}

bundle! {
    /// What the groups make of it. Several entries may hold one group, with other keys.
    pub struct Membership {
        pub joined: Expr,
        pub p_key_ok: Expr,
        pub keys_ok: Expr,
        pub index: Expr,
        pub qp_index: Expr,
    }
}

/// Without a match, `index` is the entry from which to reply.
pub fn gids(context: &Context, to: &Stages, headers: &Fields, dgid: &Expr) -> Found {
    let scope =
        to.m.nest("gids", "Looks for the destination among the port's GIDs.");
    scope.latency(2);
    let gids = &context.tables.gids;
    let hit = |(i, entry): (usize, &Gid)| {
        to.holds_gid(&format!("gid{i}_hit"), &entry.enable, &entry.gid, dgid)
    };
    let hits: Vec<Expr> = gids.iter().enumerate().map(hit).collect();
    let fallback = to.both("fallback_gid", context.link.fallback_gid(gids, headers));
    let index = index_of_first(&hits) | fallback.gate(!any(&hits));
    Found {
        found: any(&hits),
        index,
    }
    .wired(to.m, "rx2_gid")
}

pub fn p_keys(context: &Context, to: &Stages, headers: &Fields) -> Found {
    let scope = to.m.nest(
        "p_keys",
        "Looks for the packet's partition in the P_Key table.",
    );
    scope.latency(2);
    let hit = |(i, own)| {
        to.all_of(
            &format!("p_key{i}_hit"),
            p_keys_match(own, &headers.get(&BTH.p_key)),
        )
    };
    let hits: Vec<Expr> = context.tables.p_keys.iter().enumerate().map(hit).collect();
    Found {
        found: any(&hits),
        index: index_of_first(&hits),
    }
    .wired(to.m, "rx2_p_key")
}

pub fn groups(context: &Context, to: &Stages, headers: &Fields, dgid: &Expr) -> Membership {
    let scope = to.m.nest(
        "groups",
        "Looks for the destination and its keys among the multicast groups.",
    );
    scope.latency(2);
    let (mut joined, mut p_key_ok, mut keys_ok, mut qps) = (vec![], vec![], vec![], vec![]);
    for (i, group) in context.tables.groups.iter().enumerate() {
        to.m.section(&format!("Entry {i}."));
        let name = |part: &str| format!("group{i}_{part}");
        let p_key = p_keys_match(&group.p_key, &headers.get(&BTH.p_key));
        let q_key = same_pieces(&group.q_key, &headers.or_zeros(&DETH.q_key));
        joined.push(to.holds_gid(&name("hit"), &group.enable, &group.gid, dgid));
        let [p_key, q_key] = [("p_key_terms", p_key), ("q_key_terms", q_key)]
            .map(|(part, terms)| to.one(&name(part), terms).all());
        p_key_ok.push(&joined[i] & to.two(&name("p_key_ok"), &p_key));
        let has_keys = to.two(&name("keys_ok"), p_key & q_key);
        keys_ok.push(to.m.wire(&name("takes"), &joined[i] & has_keys));
        qps.push(to.both(&name("qp_index"), &group.qp_index));
    }
    to.m.section("The first entry that takes the packet.");
    let index = to.m.wire("first_group", index_of_first(&keys_ok));
    let takers = Vec::from_iter(keys_ok.iter().cloned().zip(qps));
    let membership = Membership {
        joined: any(joined),
        p_key_ok: any(p_key_ok),
        qp_index: first_or_zero(context.config.qp_bits(), &takers),
        index,
        keys_ok: any(keys_ok),
    };
    membership.wired(to.m, "rx2_group")
}
