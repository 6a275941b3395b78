//! Corundum's transmit engine waits for a completion of each frame, which the MAC gives. A frame that
//! is too large for the port's transmit buffer never reaches the MAC, so it is completed here.

use crate::blocks::arbiter::round_robin;
use crate::blocks::axis::Framed;
use crate::config::Config;
use crate::rtl::{Bundle, Design, Expr, Module, Stream, bits_for, bundle, ones, zeros};

bundle! {
    struct Completion {
        /// The frame's tag.
        tag: Expr,
        /// When it left.
        ts: Expr,
    }
}

impl Framed for Completion {
    fn last(&self) -> Expr {
        ones(1)
    }
}

pub fn design(config: &Config, timestamp_bits: usize) -> Design<()> {
    let purpose = "Completes each frame of the host that is larger than the transmit buffer.";
    let m = &Module::new(&format!("{}_completions", config.name), purpose);
    let offered = m.input("frame_valid", 1, "The host offers a beat");
    let ready = m.input("frame_ready", 1, "The port takes it");
    let last = m.input("frame_last", 1, "It is the last of its frame");
    let tag = m.input("frame_tag", config.sideband, "Its tag, in its first beat");
    let from_mac = Stream {
        payload: Completion {
            tag: zeros(config.sideband),
            ts: zeros(timestamp_bits),
        }
        .inputs(m, "s_cpl"),
        valid: m.input("s_cpl_valid", 1, "The MAC offers a completion"),
        ready: m.later_output("s_cpl_ready", 1, "It is taken"),
    };

    let mut sources = vec![from_mac];
    let room = config.tx_buffer_bytes() / (config.width / 8);
    if room > 0 {
        m.section("A frame is dropped if it has a beat after those that fill the buffer.");
        let moves = m.wire("moves", offered & ready);
        let beats = m.state("beats", zeros(bits_for(room)));
        m.next_if(
            &beats,
            &moves & (&last | !beats.msb()),
            beats.plus(1).gate(!&last),
        );
        let dropped = m.wire("dropped", moves & last & beats.msb());
        let (due, taken) = (m.state("due", zeros(1)), m.later_wire("taken", 1));
        m.next(&due, &dropped | &due & !&taken);
        // The port reads a frame's sideband with its first beat, so no other beat need carry the tag.
        let tag = m.reg_if("first_tag", beats.is(0), tag);
        let own = Completion {
            tag: m.reg_if("dropped_tag", dropped, tag),
            ts: zeros(timestamp_bits),
        };
        sources.push(Stream::new(m, "own", due, &taken, own));
    }
    m.section("The completions, to the host.");
    let merged = round_robin(m, "merged", sources);
    m.output("m_cpl_valid", &merged.valid, "A completion is offered");
    merged
        .take(m, m.input("m_cpl_ready", 1, "It is taken"))
        .outputs(m, "m_cpl");
    m.finish(())
}
