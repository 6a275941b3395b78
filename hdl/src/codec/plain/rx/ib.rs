//! The InfiniBand link layer: the LRH, and the checks in their order.

use super::beats::{Beats, Flags, place};
use super::check::{Span, bad_icrc, bad_vcrc};
use super::link::{Output, Reading, icrc_ok};
use super::transport::Transport;
use crate::Transport::Raw;
use crate::blocks::timed::Timed;
use crate::protocol::headers::{GRH, LRH};
use crate::protocol::limits::{
    IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES, NEXT_HEADER_BTH, VCRC_BYTES,
};
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, concat, lit, zeros};

/// Enough for the most that PktLen can state.
const OFFSET_BITS: usize = 13;

/// Whether the GRH at `offset` has the wrong version or next header.
pub fn grh_is_foreign(beats: &Beats, offset: usize) -> Expr {
    !(beats.field_is(offset, &GRH, "ip_ver", 6).value
        & beats
            .field_is(offset, &GRH, "nxt_hdr", NEXT_HEADER_BTH)
            .value)
}

pub fn read(beats: &Beats) -> Reading {
    let (m, layouts, config) = (beats.m, beats.layouts, beats.config);
    m.section("The LRH.");
    let lnh_bits = place(0, &LRH, "lnh");
    let flag = |name: &str, read: &dyn Fn(Expr) -> Expr| beats.grab(name, &lnh_bits, read);
    let has = layouts
        .by_lnh(&beats.lanes(&lnh_bits).1)
        .map(|name, has| flag(&format!("has_{name}"), &|_| has.clone()).value);
    let outer = Flags { has, stage: 1 };
    let lacks_raw = flag("lacks_raw", &|lnh| {
        (!lnh.bit(1)).gate(lit(1, usize::from(!config.has(Raw))))
    });
    let lacks_grh = flag("lacks_grh", &|lnh| {
        lnh.bit(0).gate(lit(1, usize::from(!config.grh)))
    });
    let lacks_grh = lacks_grh.map("lacks_grh", |lacks| lacks & !&lacks_raw.value);
    let known = lacks_raw.map("known_lnh", |lacks| !(lacks | &lacks_grh.value));
    let has_icrc = flag("has_icrc", &|lnh| lnh.bit(1)).map("has_icrc", |has| has & &known.value);
    let pkt_len = beats.field(0, &LRH, "pkt_len").value;
    let overhead = layouts.constant(&outer.has, OFFSET_BITS + 1, |framing| {
        framing.bytes() + framing.bth().map_or(0, |_| ICRC_BYTES)
    });
    let room = m.reg(
        "room_words_s2",
        pkt_len.resize(OFFSET_BITS - 1) - overhead.above(2),
    );
    let room = Timed::new("room", 2, concat([zeros(2), room]));

    let end = &beats.end.value;
    let unframed = Timed::reg(
        m,
        "unframed",
        2,
        end.below(IB_MIN_BYTES - 1) | !end.slice(0, 2).is(1),
    );
    let bad_lver = beats.field_is(0, &LRH, "lver", 0).map("bad_lver", |ok| !ok);
    let miscounted = end.above(2).differs(pkt_len.resize(OFFSET_BITS - 1));
    let bad_pkt_len = Timed::reg(
        m,
        "bad_pkt_len",
        2,
        miscounted | !pkt_len.below(IB_MAX_WORDS + 1),
    );
    let bad_grh = match layouts.framing("global") {
        None => lacks_grh,
        Some(_) => {
            let stated = beats.field(LRH.bytes, &GRH, "pay_len").at(m, 2);
            let expected = m.reg(
                "pay_len_words_s2",
                pkt_len.minus((LRH.bytes + GRH.bytes) / 4),
            );
            let foreign = m.reg("grh_foreign_s2", grh_is_foreign(beats, LRH.bytes));
            let applies = m.reg("has_global_s2", outer.has.of(&GRH) & &has_icrc.value);
            let wrong = stated.differs(concat([zeros(2), expected]).resize(stated.width()));
            Timed::reg(m, "bad_grh", 3, (foreign | wrong) & applies)
        }
    };

    let transport = Transport::decode(beats, &outer, &room);

    let bad_vcrc = bad_vcrc(beats);
    let may_be_icrc = |word: usize| 4 * word + ICRC_BYTES + VCRC_BYTES >= IB_MIN_BYTES;
    let bad_icrc =
        bad_icrc(beats, &outer, &Span::whole_words(beats, 1, 0), may_be_icrc).only_if(m, &has_icrc);
    let faults = vec![
        (Verdict::PhyError, beats.phy_error.clone()),
        (Verdict::BadKeep, beats.bad_keep.clone()),
        (Verdict::BadLength, unframed),
        (Verdict::BadVcrc, bad_vcrc.clone()),
        (Verdict::BadIcrc, bad_icrc.clone()),
        (Verdict::BadLver, bad_lver),
        (Verdict::BadLength, bad_pkt_len),
        (Verdict::BadLength, transport.too_short().only_if(m, &known)),
        (Verdict::BadGrh, bad_grh),
        (Verdict::BadTver, transport.bad_tver().only_if(m, &known)),
        (Verdict::BadOpcode, transport.bad_opcode.clone()),
        (Verdict::BadOpcode, lacks_raw),
    ];
    let vcrc_ok = bad_vcrc.map("vcrc_ok", |bad| !bad);
    let vcrc_ok = Output {
        name: "m_vcrc_ok",
        value: vcrc_ok,
        description: "With the last beat: the VCRC is right",
    };
    Reading {
        with_last_beat: vec![icrc_ok(&bad_icrc), vcrc_ok],
        ..Reading::new(transport, faults)
    }
}
