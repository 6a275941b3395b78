//! The frames of the services, which have a buffer of their own and so pass the queues by.

use super::packets::{Lrh, lanes_of};
use super::queues::{Queued, beat_bits};
use crate::blocks::axis::FrameBeat;
use crate::config::Config;
use crate::rtl::{Expr, Module, Stream, zeros};

/// Holds the number of frames in their buffer.
const COUNT_BITS: usize = 7;

/// Whole frames, with no gaps.
pub struct Own {
    pub frames: Stream<FrameBeat>,
    /// Another has come into their buffer.
    pub is_stored: Expr,
}

/// The oldest, until it is picked.
pub struct Waiting {
    pub valid: Expr,
    pub packet: Queued,
    /// A bit for its VL, if that is a data VL in use.
    pub lanes: Expr,
    pub is_vl15: Expr,
    /// Others wait behind it.
    pub is_followed: Expr,
    /// It has been picked, and the next cannot be seen until it has left.
    pub has_more: Expr,
}

/// `operational` has a bit for each data VL that is in use.
pub fn describe(
    m: &Module,
    config: &Config,
    own: Option<&Own>,
    operational: &Expr,
    is_picked: &Expr,
) -> Waiting {
    let packet = |words: Expr| Queued {
        more_beats: words
            .above((config.width / 32).ilog2() as usize)
            .resize(beat_bits(config)),
        is_dropped: zeros(1),
        words,
    };
    let Some(Own { frames, is_stored }) = own else {
        return Waiting {
            valid: zeros(1),
            packet: packet(Lrh::of(&zeros(config.width)).words),
            lanes: zeros(config.vls),
            is_vl15: zeros(1),
            is_followed: zeros(1),
            has_more: zeros(1),
        };
    };
    let scope = m.nest("own", "Looks at the services' oldest frame.");
    scope.latency(1);
    let (is_known, valid) = (
        m.state("is_known", zeros(1)),
        m.state("own_waits", zeros(1)),
    );
    let looks = m.wire("looks", &frames.valid & !&is_known);
    let ends = m.wire("own_ends", frames.moves() & &frames.payload.beat.last);
    m.next(&is_known, &looks | &is_known & !&ends);
    m.next(&valid, &looks | &valid & !is_picked);
    let lrh = Lrh::of(&frames.payload.beat.data);
    let lanes = lanes_of(&lrh.vl, config.vls) & operational;
    let count = m.state("own_frames", zeros(COUNT_BITS));
    let has_ended = m.control("own_has_ended", ends);
    m.next(
        &count,
        &count + is_stored.resize(COUNT_BITS) - has_ended.resize(COUNT_BITS),
    );
    let is_followed = m.control("own_is_followed", !count.below(2));
    Waiting {
        has_more: m.control("own_has_more", &is_followed & !&valid),
        lanes: m.control_if("own_lanes", &looks | is_picked, lanes.gate(&looks)),
        is_vl15: m.reg_if("own_is_vl15", &looks, lrh.vl.all()),
        packet: packet(m.reg_if("own_words", &looks, lrh.words)),
        is_followed,
        valid,
    }
}
