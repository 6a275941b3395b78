//! The InfiniBand link layer: PktLen, PayLen and PadCnt, and what cannot be built.

use super::Segments;
use super::headers::{Inputs, Request};
use crate::netlist::{Expr, Module, concat, lit, zeros};
use crate::segmented::PAIR;

use crate::tables::headers::{BTH, GRH, LRH};
use crate::tables::layouts::{Framing, Layouts};
use crate::tables::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES};
use crate::{Config, Transport};

/// Bits of a length that may be within the limit.
const LENGTH_BITS: usize = 13;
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
    m.section("The layout of each pair's packet.");
    let decoded = inputs.read(p, "decoded", |port| {
        let lnh = port("lrh_lnh");
        let has = layouts.by_lnh(&lnh);
        let (tail, known) = kinds.decode(m, &port("bth_opcode"));
        let lacks_grh = lnh.bit(0) & lit(1, usize::from(!config.grh));
        let lacks_raw = !lnh.bit(1) & lit(1, usize::from(!config.has(Transport::Raw)));
        let too_long = port("payload_len").above(LENGTH_BITS).any();
        let refused = lacks_grh | lacks_raw | too_long | !known & has.of(&BTH);
        concat([refused, tail, kinds.framing(&has)])
    });
    let [refused, kind] = decoded.parts([("refused", 1), ("kind", decoded.width() - 1)]);
    let [_, framing] = kind.parts([
        ("tail", kinds.tail_bits()),
        ("framing", kind.width() - kinds.tail_bits()),
    ]);
    let payload_len = inputs.read(p, "payload_len", |port| {
        port("payload_len").resize(LENGTH_BITS)
    });

    m.section("PktLen, PayLen and PadCnt.");
    let extended = inputs.read(p, "extended_words", |port| {
        let words = layouts.decode(m, "extended_row", &port("bth_opcode")).words;
        words.gate(layouts.by_lnh(&port("lrh_lnh")).of(&BTH))
    });
    // The words through the ICRC, from `skipped` bytes into the packet.
    let words = |name: &str, skipped: usize| {
        let rest = inputs.read(p, &format!("{name}_rest"), |port| {
            let overhead = |framing: &Framing| {
                (framing.bytes() + framing.bth().map_or(0, |_| ICRC_BYTES)).saturating_sub(skipped)
                    + 3
            };
            let overhead =
                layouts.constant(&layouts.by_lnh(&port("lrh_lnh")), LENGTH_BITS + 1, overhead);
            let length = port("payload_len")
                .resize(LENGTH_BITS)
                .resize(LENGTH_BITS + 1);
            m.wire(&format!("{name}_bytes"), length + overhead).above(2)
        });
        p.groups(name, 0, PAIR, |lane| {
            m.wire(
                name,
                lane.get(&rest) + lane.get(&extended).resize(rest.width()),
            )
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
            .outer(&lane.get(&framing))
            .of(&BTH)
            .mux(derived, given)
    });
    let pad = p.reg_per("pad_cnt", 0, PAIR, |lane| {
        zeros(2) - lane.get(&payload_len).slice(0, 2)
    });
    let impossible = p.reg_per("impossible", pkt_len.stage, PAIR, |lane| {
        let words = lane.get(&pkt_len);
        lane.get(&refused) | words.below(IB_MIN_BYTES / 4) | !words.below(IB_MAX_WORDS + 1)
    });
    let derived = vec![
        (&LRH, "pkt_len", pkt_len),
        (&GRH, "pay_len", pay_len),
        (&BTH, "pad_cnt", pad),
    ];
    Request {
        kind,
        framing,
        payload_len,
        derived,
        impossible,
    }
}
