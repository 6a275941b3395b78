//! The Omni-Path link layer: 9B and 16B, told apart by a sideband.

use super::beats::{Beats, Flags};
use super::check::{Span, bad_icrc};
use super::link::{OmniPath, Reading};
use super::transport::Transport;
use crate::blocks::timed::Timed;
use crate::protocol::grh;
use crate::protocol::headers::{GRH, LRH_9B, OPA_16B, OPA_ETHR, OPA_FM};
use crate::protocol::limits::{
    FLIT_BYTES, FLIT_TRAILER_BYTES, FM_PAD, ICRC_BYTES, L2_16B, OPA_MIN_BYTES,
};
use crate::protocol::omnipath::{self, Format};
use crate::protocol::verdicts::Faults;
use crate::rtl::{Expr, Module, concat, select, zeros};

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
        beats.field(0, &LRH_9B.lnh).value,
        beats.field(0, &OPA_16B.l4).value,
    );
    let read = Format::read(layouts, &is_16b, &lnh, &l4);
    let has = read
        .outer
        .map(|name, flag| Timed::reg(m, &format!("has_{name}"), 2, flag).value);
    let outer = Flags::new(has, 2);
    let unknown = Timed::reg(m, "unknown_l4", 2, &read.is_unknown);
    let lacks_grh = Timed::reg(m, "lacks_grh", 2, &read.lacks_grh);
    let known = unknown.map("known_l4", |unknown| !(unknown | &lacks_grh.value));

    let flits = concat([zeros(1), beats.field(0, &OPA_16B.length).value]);
    let words = Timed::reg(
        m,
        "stated_words",
        2,
        is_16b.mux(flits, beats.field(0, &LRH_9B.pkt_len).value),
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
    let misshapen = Timed::reg(m, "misshapen", 2, end.below(OPA_MIN_BYTES - 1) | !is_whole);
    let is_version = is_16b.mux(
        beats
            .field_is(0, &OPA_16B.l2, &OPA_16B.l2.constant(L2_16B))
            .value,
        beats
            .field_is(0, &LRH_9B.lver, &LRH_9B.lver.constant(0))
            .value,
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
    let bad_tver = transport.tver.map("bad_tver", |tver| {
        omnipath::is_bad_tver(
            layouts,
            &format.at(m, transport.tver.stage),
            &transport.opcode.value,
            tver,
        )
    });
    let bad_icrc = config.opa_icrc.then(|| {
        let may_be_icrc = |word: usize| 4 * word + ICRC_BYTES >= OPA_MIN_BYTES;
        let has_icrc = Timed::reg(m, "has_icrc", 2, &read.is_known_9b);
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

    let faults = Faults {
        phy_error: beats.phy_error.clone(),
        bad_keep: beats.bad_keep.clone(),
        misshapen,
        bad_ip: None,
        unframed: None,
        bad_vcrc: None,
        bad_icrc,
        bad_lver: Some(Timed::new("bad_lver", 1, !is_version)),
        miscounted: Some(miscounted),
        too_short: transport.too_short().only_if(m, &known),
        bad_grh: Some(bad_grh),
        bad_tver: bad_tver.only_if(m, &known),
        bad_opcode: transport.bad_opcode.clone(),
        unknown_framing: Some(unknown),
    };
    let omnipath = OmniPath {
        format,
        sc4: beats.hold("sc4", &inputs.sc4),
        icrc,
        late_pad: Timed::reg(m, "tail_pad", 3, tail_pad),
    };
    Reading {
        omnipath: Some(omnipath),
        ..Reading::new(transport, faults)
    }
}

/// `words`, in stage 2, is the packet's stated length.
fn bad_grh(beats: &Beats, outer: &Flags, words: &Expr) -> Timed {
    let (m, layouts) = (beats.m, beats.layouts);
    let read = |offset: usize| {
        let fields = concat([
            beats.grh_is_foreign(offset),
            beats.field(offset, &GRH.pay_len).value,
        ]);
        Timed::new("grh_fields", 1, fields).at(m, 2)
    };
    let fields = layouts
        .choose(&outer.has, |framing| framing.offset(&GRH).map(read))
        .expect("a GRH");
    let fields = Timed::reg(m, "grh_fields", 3, fields).value;
    let before_bth = layouts.constant(&outer.has, WORD_BITS, grh::uncounted_words);
    let expected = Timed::reg(m, "pay_len_words", 3, words - before_bth).value;
    let wrong = fields.above(1).differs(grh::length_field(&expected));
    Timed::reg(
        m,
        "bad_grh",
        4,
        (fields.bit(0) | wrong) & outer.at(m, 3).of(&GRH),
    )
}
