//! The InfiniBand link layer: PktLen, PayLen and PadCnt, and what cannot be built.

use super::headers::{Decoded, Inputs, Request};
use super::segments::Segments;
use crate::codec::ports::Order;
use crate::codec::segmented::sizes::PAIR;
use crate::protocol::framings::Framing;
use crate::protocol::grh;
use crate::protocol::headers::{BTH, GRH, LRH};
use crate::protocol::infiniband::{self, Lnh};

pub fn request(segments: &Segments, inputs: &Inputs) -> Request {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    let lnh = |order: &Order| Lnh::read(layouts, &order.fields.get(&LRH.lnh));
    let decoded = Decoded::new(segments, inputs, |order| {
        (lnh(order).outer, lnh(order).is_lacking())
    });

    m.section("PktLen and PayLen.");
    // The words through the ICRC, but for the first `skipped`.
    let words = |name: &str, skipped: usize| {
        let overhead = |framing: &Framing| framing.overhead().saturating_sub(4 * skipped) + 3;
        decoded.words(p, inputs, name, |order, bits| {
            layouts.constant(&lnh(order).outer, bits, overhead)
        })
    };
    let pkt_len = p.register(&words("pkt_len", 0));
    let global = words("global_words", grh::uncounted_words(&layouts.framings[0]));
    let pay_len = p.reg_per("pay_len", 0, PAIR, |lane| {
        let derived = grh::length_field(&lane.get(&global));
        if !infiniband::has_raw_ipv6(layouts) {
            return derived;
        }
        let has_bth = kinds.outer(m, &lane.get(&decoded.framing)).of(&BTH);
        has_bth.mux(derived, lane.get(&inputs.take(p, &GRH.pay_len)))
    });
    let impossible = p.reg_per("impossible", pkt_len.stage, PAIR, |lane| {
        lane.get(&decoded.refused) | infiniband::is_impossible(&lane.get(&pkt_len))
    });
    decoded.request(
        p,
        vec![(&LRH.pkt_len, pkt_len), (&GRH.pay_len, pay_len)],
        impossible,
    )
}
