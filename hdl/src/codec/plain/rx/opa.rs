//! The Omni-Path link layer: 9B and 16B, told apart by a sideband.

use super::beats::{Beats, Flags};
use super::check::{Span, bad_icrc};
use super::ib::grh_is_foreign;
use super::link::{Output, Reading, icrc_ok};
use super::transport::Transport;
use crate::blocks::timed::Timed;
use crate::protocol::headers::{GRH, LRH_9B, OPA_16B, OPA_ETHR, OPA_FM};
use crate::protocol::limits::{
    FLIT_BYTES, FLIT_TRAILER_BYTES, FM_PAD, ICRC_BYTES, L2_16B, L4_ETHR, L4_FM, L4_IB_GLOBAL,
    L4_IB_LOCAL, OPA_MIN_BYTES,
};
use crate::protocol::opcodes::cnp;
use crate::protocol::verdicts::Verdict;
use crate::rtl::{Expr, Module, any, concat, lit, select, zeros};
use crate::{Link, Transport::Cnp};

/// Bits of the words that either length field can state.
const WORD_BITS: usize = 12;

/// What comes beside the packet's bytes.
pub struct Inputs {
    is_16b: Expr,
    sc4: Expr,
}

impl Inputs {
    pub fn declare(m: &Module) -> Self {
        Self {
            is_16b: m.input("s_format", 1, "With the first beat: 0 for 9B, 1 for 16B"),
            sc4: m.input(
                "s_sc4",
                1,
                "With the first beat: bit 4 of a 9B service channel",
            ),
        }
    }
}

pub fn read(beats: &Beats, inputs: &Inputs) -> Reading {
    let (m, layouts, config) = (beats.m, beats.layouts, beats.config);
    m.section("The LRH or the 16B header.");
    let format = beats.hold("is_16b", &inputs.is_16b);
    let is_16b = format.at(m, 1);
    let (lnh, l4) = (
        beats.field(0, &LRH_9B, "lnh").value,
        beats.field(0, &OPA_16B, "l4").value,
    );
    let has = layouts
        .by_format(&is_16b, &lnh, &l4)
        .map(|name, flag| Timed::reg(m, &format!("has_{name}"), 2, flag).value);
    let outer = Flags { has, stage: 2 };
    let is_known = is_16b.mux(
        any([L4_FM, L4_IB_LOCAL, L4_IB_GLOBAL, L4_ETHR].map(|code| l4.is(code))),
        lnh.bit(1),
    );
    let unknown = Timed::reg(m, "unknown_l4", 2, !is_known);
    let lacks_grh = if config.grh {
        zeros(1)
    } else {
        is_16b.mux(l4.is(L4_IB_GLOBAL), lnh.all())
    };
    let lacks_grh = Timed::reg(m, "lacks_grh", 2, lacks_grh);
    let known = unknown.map("known_l4", |unknown| !(unknown | &lacks_grh.value));

    let flits = concat([zeros(1), beats.field(0, &OPA_16B, "length").value]);
    let words = Timed::reg(
        m,
        "stated_words",
        2,
        is_16b.mux(flits, beats.field(0, &LRH_9B, "pkt_len").value),
    )
    .value;
    let overhead = layouts.constant(&outer.has, WORD_BITS + 3, |framing| {
        framing.bytes()
            + framing.crc_bytes.unwrap_or(FLIT_TRAILER_BYTES)
            + framing.offset(&OPA_FM).map_or(0, |_| FM_PAD)
    });
    let room = Timed::reg(
        m,
        "room",
        3,
        concat([zeros(2), words.clone(), zeros(1)]) - overhead,
    );
    let end = &beats.end.value;
    let is_whole = end.slice(0, 2).all() & (end.bit(2) | !&is_16b);
    let unframed = Timed::reg(m, "unframed", 2, end.below(OPA_MIN_BYTES - 1) | !is_whole);
    let is_version = is_16b.mux(
        beats.field_is(0, &OPA_16B, "l2", L2_16B).value,
        beats.field_is(0, &LRH_9B, "lver", 0).value,
    );
    let counted = Timed::reg(m, "counted_words", 2, end.above(2).plus(1)).value;
    let overflowed = beats.end.map("overflowed", Expr::msb).at(m, 2);
    let miscounted = Timed::reg(
        m,
        "miscounted",
        3,
        counted.differs(words.resize(counted.width())) | overflowed,
    );
    let bad_grh = if config.grh {
        bad_grh(beats, &outer, &words).only_if(m, &known)
    } else {
        lacks_grh
    };

    let transport = Transport::decode(beats, &outer, &room);
    // The vendor's driver sends a 16B CNP with TVer 1.
    let (opcode, stage) = (&transport.opcode.value, transport.tver.stage);
    let may_be_one =
        format.at(m, stage) & opcode.is(cnp(Link::Opa).into()) & lit(1, config.has(Cnp).into());
    let bad_tver = transport.tver.map("bad_tver", |tver| {
        tver.above(1).any() | (tver.bit(0) & !may_be_one)
    });
    let bad_icrc = config.opa_icrc.then(|| {
        let may_be_icrc = |word: usize| 4 * word + ICRC_BYTES >= OPA_MIN_BYTES;
        let has_icrc = Timed::reg(
            m,
            "has_icrc",
            2,
            !&is_16b & lnh.bit(1) & (!lnh.bit(0) | lit(1, config.grh.into())),
        );
        bad_icrc(
            beats,
            &outer,
            &Span::whole_words(beats, outer.stage, 4),
            may_be_icrc,
        )
        .only_if(m, &has_icrc)
    });

    m.section("The last flit, with the ICRC and the tail byte.");
    let flit_index = end.slice(0, beats.bytes.ilog2() as usize).above(3);
    let flit = Timed::reg(
        m,
        "last_flit",
        2,
        select(&flit_index, &beats.data.value.chunks(8 * FLIT_BYTES)),
    )
    .value;
    let word = select(
        &beats.end.map("odd_words", |end| end.bit(2)).at(m, 2),
        &flit.chunks(32),
    );
    let in_16b = flit.slice(8 * (FLIT_BYTES - FLIT_TRAILER_BYTES), 32);
    let icrc = Timed::reg(m, "icrc", 3, format.at(m, 2).mux(in_16b, word));
    let tail_pad = flit
        .byte(FLIT_BYTES - 1)
        .slice(0, 3)
        .gate(outer.has.of(&OPA_ETHR) & &known.value);

    let mut faults = vec![
        (Verdict::PhyError, beats.phy_error.clone()),
        (Verdict::BadKeep, beats.bad_keep.clone()),
        (Verdict::BadLength, unframed),
    ];
    faults.extend(bad_icrc.clone().map(|fault| (Verdict::BadIcrc, fault)));
    faults.extend([
        (Verdict::BadLver, Timed::new("bad_lver", 1, !is_version)),
        (Verdict::BadLength, miscounted),
        (Verdict::BadLength, transport.too_short().only_if(m, &known)),
        (Verdict::BadGrh, bad_grh),
        (Verdict::BadTver, bad_tver.only_if(m, &known)),
        (Verdict::BadOpcode, transport.bad_opcode.clone()),
        (Verdict::BadOpcode, unknown),
    ]);
    let icrc = Output {
        name: "m_icrc",
        value: icrc,
        description: "With the last beat: the ICRC, first byte in bits 7:0",
    };
    let sc4 = Output {
        name: "m_lrh_sc4",
        value: beats.hold("sc4", &inputs.sc4),
        description: "LRH: service channel, bit 4",
    };
    let format = Output {
        name: "m_format",
        value: format,
        description: "With the first beat: 0 for 9B, 1 for 16B",
    };
    Reading {
        with_first_beat: vec![format, sc4],
        with_last_beat: [icrc]
            .into_iter()
            .chain(bad_icrc.as_ref().map(icrc_ok))
            .collect(),
        late_pad: Some(Timed::reg(m, "tail_pad", 3, tail_pad)),
        ..Reading::new(transport, faults)
    }
}

/// `words`, in stage 2, is the packet's stated length.
fn bad_grh(beats: &Beats, outer: &Flags, words: &Expr) -> Timed {
    let (m, layouts) = (beats.m, beats.layouts);
    let read = |offset: usize| {
        let fields = concat([
            grh_is_foreign(beats, offset),
            beats.field(offset, &GRH, "pay_len").value,
        ]);
        Timed::new("grh_fields", 1, fields).at(m, 2)
    };
    let fields = layouts
        .choose(&outer.has, |framing| framing.offset(&GRH).map(read))
        .expect("a GRH");
    let fields = Timed::reg(m, "grh_fields", 3, fields).value;
    let before_bth = layouts.constant(&outer.has, WORD_BITS, |framing| {
        (framing.headers[0].bytes + GRH.bytes) / 4
    });
    let expected = Timed::reg(m, "pay_len_words", 3, words - before_bth).value;
    let wrong = fields
        .above(1)
        .differs(concat([zeros(2), expected]).resize(16));
    Timed::reg(
        m,
        "bad_grh",
        4,
        (fields.bit(0) | wrong) & outer.at(m, 3).of(&GRH),
    )
}
