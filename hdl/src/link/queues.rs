//! A queue of whole packets for each data VL. They lie in one memory, so no wide multiplexer joins them.

use super::packets::{Lrh, lanes_of};
use crate::blocks::axis::FrameBeat;
use crate::blocks::compare::index_of_first;
use crate::blocks::fifo::fifo;
use crate::blocks::ram::{At, ram};
use crate::blocks::stage::{Refill, stage};
use crate::config::Config;
use crate::protocol::limits::{IB_MAX_WORDS, IB_MIN_BYTES};
use crate::rtl::{Bundle, Expr, Module, Stream, bits_for, bundle, concat, one_hot, ones, zeros};

/// What may be written after the room was last looked at.
const LATE: usize = 4;

bundle! {
    pub struct Queued {
        /// PktLen.
        pub words: Expr,
        /// The beats after the first.
        pub more_beats: Expr,
        /// It is spoiled, or for no data VL.
        pub is_dropped: Expr,
    }
}

pub struct Queues {
    pub heads: Vec<Stream<Queued>>,
    /// The beats in each.
    pub levels: Vec<Expr>,
    /// What was last read.
    pub beat: FrameBeat,
}

/// Holds the beats of the longest packet, spoiled or not.
pub fn beat_bits(config: &Config) -> usize {
    bits_for(2 * 4 * IB_MAX_WORDS / (config.width / 8))
}

/// Each queue holds `bytes`. `reads` has a bit for each, which takes its next beat.
pub fn queues(
    m: &Module,
    config: &Config,
    bytes: usize,
    built: Stream<FrameBeat>,
    reads: &Expr,
) -> Queues {
    let scope = m.nest("queues", "A packet waits here for its VL's credits.");
    scope.timing("3 cycles from a packet's last beat in to its offer");
    let (lanes, beats) = (config.vls, bytes / (config.width / 8));
    let (lane_bits, bits) = (lanes.ilog2() as usize, beats.ilog2() as usize);
    let (opens, comes) = (m.state("opens", ones(1)), m.wire("comes", built.moves()));
    m.next_if(&opens, &comes, &built.payload.beat.last);
    let (lrh, starts) = (Lrh::of(&built.payload.beat.data), &comes & &opens);
    let starts = m.wire("starts", starts);
    let target = match lanes {
        1 => ones(1),
        _ => m.reg_if(
            "target",
            &starts,
            lanes_of(&lrh.vl.resize(lane_bits), lanes),
        ),
    };
    let is_foreign = m.reg_if("is_foreign", &starts, !lrh.vl.below(lanes));
    let words = m.reg_if("words", &starts, lrh.words);
    let count = m.later_reg("more_beats", beat_bits(config));
    m.next_if(&count, &comes, count.plus(1).gate(!opens));

    let entering = stage(m, "entering", Refill::AtOnce, built);
    let rooms = m.later_wire("rooms", lanes);
    let writes = m.wire("writes", entering.moves());
    let beat = entering.take(m, (&rooms & &target).any());
    let packet = Queued {
        is_dropped: is_foreign | &beat.error,
        more_beats: count,
        words,
    };
    let depth = beats / IB_MIN_BYTES.div_ceil(config.width / 8).next_power_of_two();
    let (mut heads, mut levels, mut has_room) = (vec![], vec![], vec![]);
    let (mut write_at, mut read_at) = (vec![], vec![]);
    for lane in 0..lanes {
        m.section(&format!("VL {lane}."));
        let name = |part: &str| format!("vl{lane}_{part}");
        let [write, read] = ["tail", "head"].map(|end| m.state(&name(end), zeros(bits + 1)));
        let writes = m.wire(&name("writes"), &writes & target.bit(lane));
        m.next_if(&write, &writes, write.plus(1));
        m.next_if(&read, reads.bit(lane), read.plus(1));
        let used = m.control(&name("used"), &write - &read);
        let ends = m.wire(&name("ends"), writes & &beat.beat.last);
        let (head, level) = fifo(m, &name("packets"), depth, &ends, &packet);
        let fits = used.below(beats - LATE) & level.used.below(depth - LATE);
        has_room.push(m.control(&name("has_room"), fits));
        write_at.push((target.bit(lane), write.resize(bits)));
        read_at.push((reads.bit(lane), read.resize(bits)));
        heads.push(head);
        levels.push(used);
    }
    m.assign(&rooms, concat(has_room));

    m.section("The memory.");
    let address = |name: &str, places: Vec<(Expr, Expr)>| {
        let lanes = Vec::from_iter(places.iter().map(|place| place.0.clone()));
        let lane = index_of_first(&lanes).resize(lane_bits);
        m.wire(name, concat([one_hot(bits, places), lane]))
    };
    let stored = FrameBeat {
        error: zeros(1),
        ..beat
    };
    let beat = ram(
        m,
        "queued",
        At::new(&writes, &address("write_address", write_at)),
        &stored,
        At::new(&reads.any(), &address("read_address", read_at)),
    );
    Queues {
        heads,
        levels,
        beat: beat.wired(m, "queued"),
    }
}
