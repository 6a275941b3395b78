//! The rules of the InfiniBand link layer.

use super::grh;
use super::headers::{BTH, GRH, RWH};
use super::layouts::{Layouts, Presence};
use super::limits::{IB_MAX_WORDS, IB_MIN_BYTES, ICRC_BYTES, VCRC_BYTES};
use crate::rtl::{Expr, concat, flag, ones};

/// What an LRH's LNH comes to in one core.
pub struct Lnh {
    /// A bit that would choose a framing which the core lacks is ignored here, so that the flags
    /// always describe one of its layouts.
    pub outer: Presence,
    /// It asks for a raw packet, which the core does not know.
    pub lacks_raw: Expr,
    /// Or else for a GRH, which the core does not know.
    pub lacks_grh: Expr,
    pub has_icrc: Expr,
}

impl Lnh {
    pub fn read(layouts: &Layouts, lnh: &Expr) -> Self {
        let (knows_raw, knows_grh) = (flag(layouts.dialect.raw), flag(layouts.dialect.grh));
        let (is_global, has_bth) = (lnh.bit(0), lnh.bit(1));
        let lacks_raw = !&has_bth & !&knows_raw;
        let lacks_grh = &is_global & !&knows_grh & !&lacks_raw;
        let (global, transport) = (is_global & knows_grh, &has_bth | !knows_raw);
        Self {
            outer: layouts.flags(&[
                (&RWH, !&transport & !&global),
                (&GRH, global),
                (&BTH, transport),
            ]),
            has_icrc: has_bth & !&lacks_grh,
            lacks_raw,
            lacks_grh,
        }
    }

    /// The LNH of a packet with a BTH.
    pub fn for_transport(has_grh: &Expr) -> Expr {
        concat([has_grh.clone(), ones(1)])
    }

    pub fn is_lacking(&self) -> Expr {
        &self.lacks_raw | &self.lacks_grh
    }
}

pub fn is_bad_lver(lver: &Expr) -> Expr {
    lver.any()
}

/// Whether a PktLen is over the limit.
pub fn is_too_long(words: &Expr) -> Expr {
    !words.below(IB_MAX_WORDS + 1)
}

/// Whether no packet can have this PktLen.
pub fn is_impossible(words: &Expr) -> Expr {
    words.below(IB_MIN_BYTES / 4) | is_too_long(words)
}

/// The words that a GRH's PayLen states in a packet of this PktLen.
pub fn pay_words(layouts: &Layouts, pkt_len: &Expr) -> Expr {
    pkt_len.minus(grh::uncounted_words(&layouts.framings[0]))
}

/// Whether a packet that is long enough to be judged by its CRCs can have its ICRC in this word.
pub fn may_be_icrc(word: usize) -> bool {
    4 * word + ICRC_BYTES + VCRC_BYTES >= IB_MIN_BYTES
}

/// Whether a core builds raw IPv6 packets, whose PayLen is the user's.
pub fn has_raw_ipv6(layouts: &Layouts) -> bool {
    layouts.has(&RWH) && layouts.has(&GRH)
}
