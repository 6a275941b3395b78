//! The InfiniBand link layer: the LRH, the lengths and both CRCs.

use super::beats::{Beats, Flags};
use super::check::{Span, bad_icrc, bad_vcrc};
use super::link::Reading;
use super::transport::Transport;
use crate::blocks::timed::Timed;
use crate::protocol::framings::Framing;
use crate::protocol::grh;
use crate::protocol::headers::{GRH, LRH};
use crate::protocol::infiniband::{self, Lnh};
use crate::protocol::limits::IB_MIN_BYTES;
use crate::protocol::verdicts::Faults;
use crate::rtl::{Expr, concat, zeros};

/// Enough for the most that PktLen can state.
const OFFSET_BITS: usize = 13;

pub fn read(beats: &Beats) -> Reading {
    let (m, layouts) = (beats.m, beats.layouts);
    m.section("The LRH.");
    let lnh_bits = LRH.lnh.place(0);
    let lnh = Lnh::read(layouts, &beats.lanes(&lnh_bits).1);
    let hold = |name: &str, flag: &Expr| beats.grab(name, &lnh_bits, |_| flag.clone());
    let has = lnh
        .outer
        .map(|name, has| hold(&format!("has_{name}"), has).value);
    let outer = Flags::new(has, 1);
    let (lacks_raw, lacks_grh) = (
        hold("lacks_raw", &lnh.lacks_raw),
        hold("lacks_grh", &lnh.lacks_grh),
    );
    let known = lacks_raw.map("known_lnh", |lacks| !(lacks | &lacks_grh.value));
    let has_icrc = hold("has_icrc", &lnh.has_icrc);
    let pkt_len = beats.field(0, &LRH.pkt_len).value;
    let overhead = layouts.constant(&outer.has, OFFSET_BITS + 1, Framing::overhead);
    let room = m.reg(
        "room_words_s2",
        pkt_len.resize(OFFSET_BITS - 1) - overhead.above(2),
    );
    let room = Timed::new("room", 2, concat([zeros(2), room]));

    let end = &beats.end.value;
    let misshapen = Timed::reg(
        m,
        "misshapen",
        2,
        end.below(IB_MIN_BYTES - 1) | !end.slice(0, 2).is(1),
    );
    let bad_lver = beats.grab("bad_lver", &LRH.lver.place(0), |lver| {
        infiniband::is_bad_lver(&lver)
    });
    let miscounted = end.above(2).differs(pkt_len.resize(OFFSET_BITS - 1));
    let bad_pkt_len = Timed::reg(
        m,
        "bad_pkt_len",
        2,
        miscounted | infiniband::is_too_long(&pkt_len),
    );
    let bad_grh = if layouts.dialect.grh {
        let stated = beats.field(LRH.bytes, &GRH.pay_len).at(m, 2);
        let expected = m.reg("pay_len_words_s2", infiniband::pay_words(layouts, &pkt_len));
        let foreign = m.reg("grh_foreign_s2", beats.grh_is_foreign(LRH.bytes));
        let applies = m.reg("has_global_s2", outer.has.of(&GRH) & &has_icrc.value);
        let wrong = stated.differs(grh::length_field(&expected));
        Timed::reg(m, "bad_grh", 3, (foreign | wrong) & applies)
    } else {
        lacks_grh
    };

    let transport = Transport::decode(beats, &outer, &room);
    let bad_vcrc = bad_vcrc(beats);
    let bad_icrc = bad_icrc(
        beats,
        &outer,
        &Span::whole_words(beats, 1, 0),
        infiniband::may_be_icrc,
    );
    let faults = Faults {
        phy_error: beats.phy_error.clone(),
        bad_keep: beats.bad_keep.clone(),
        misshapen,
        bad_ip: None,
        unframed: None,
        bad_vcrc: Some(bad_vcrc),
        bad_icrc: Some(bad_icrc.only_if(m, &has_icrc)),
        bad_lver: Some(bad_lver),
        miscounted: Some(bad_pkt_len),
        too_short: transport.too_short().only_if(m, &known),
        bad_grh: Some(bad_grh),
        bad_tver: transport.bad_tver().only_if(m, &known),
        bad_opcode: transport.bad_opcode.clone(),
        unknown_framing: Some(lacks_raw),
    };
    Reading::new(transport, faults)
}
