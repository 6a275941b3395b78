//! The InfiniBand link layer: PktLen, PayLen and PadCnt, and what cannot be built.

use super::Segments;
use super::headers::{Decoded, Inputs, Request};
use crate::codec::segmented::PAIR;
use crate::rtl::{Expr, Module, concat, lit, zeros};

use crate::protocol::headers::{BTH, GRH, LRH};
use crate::protocol::layouts::{Framing, Layouts};
use crate::protocol::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES};
use crate::{Config, Transport};

const RAW_PAY_LEN: &str = "grh_pay_len";

pub fn declare(m: &Module, layouts: &Layouts, inputs: &mut Inputs) {
    if layouts.framing("raw_ipv6").is_some() {
        let description = "GRH: payload length, for raw IPv6 only; before a BTH it is derived";
        inputs.add(m, RAW_PAY_LEN, GRH.bits("pay_len").len(), description);
    }
}

pub(super) fn request(segments: &Segments, config: &Config, inputs: &Inputs) -> Request {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    let decoded = Decoded::new(segments, inputs, |port| {
        let lnh = port("lrh_lnh");
        let has = layouts.by_lnh(&lnh);
        let lacks_grh = lnh.bit(0) & lit(1, usize::from(!config.grh));
        let lacks_raw = !lnh.bit(1) & lit(1, usize::from(!config.has(Transport::Raw)));
        [kinds.framing(&has), has.of(&BTH), lacks_grh | lacks_raw]
    });

    m.section("PktLen and PayLen.");
    // The words through the ICRC, from `skipped` bytes into the packet.
    let words = |name: &str, skipped: usize| {
        let overhead = |framing: &Framing| {
            (framing.bytes() + framing.bth().map_or(0, |_| ICRC_BYTES)).saturating_sub(skipped) + 3
        };
        decoded.words(p, inputs, name, |port, bits| {
            layouts.constant(&layouts.by_lnh(&port("lrh_lnh")), bits, overhead)
        })
    };
    let pkt_len = p.register(&words("pkt_len", 0));
    let global = words("global_words", LRH.bytes + GRH.bytes);
    let pay_len = p.reg_per("pay_len", 0, PAIR, |lane| {
        let words = lane.get(&global);
        let derived = concat([zeros(2), words]).resize(GRH.bits("pay_len").len());
        let given = |_| lane.get(&inputs.take(p, RAW_PAY_LEN));
        let given: Expr = layouts.framing("raw_ipv6").map_or(derived.clone(), given);
        kinds
            .outer(m, &lane.get(&decoded.framing))
            .of(&BTH)
            .mux(derived, given)
    });
    let impossible = p.reg_per("impossible", pkt_len.stage, PAIR, |lane| {
        let words = lane.get(&pkt_len);
        lane.get(&decoded.refused) | words.below(IB_MIN_BYTES / 4) | !words.below(IB_MAX_WORDS + 1)
    });
    let derived = vec![(&LRH, "pkt_len", pkt_len), (&GRH, "pay_len", pay_len)];
    decoded.request(p, derived, impossible)
}
