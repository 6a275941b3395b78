//! The little of an AXI4 slave that the engine needs: bursts of whole beats that never fail.

use crate::blocks::axi::ADDRESS_BITS;
use crate::blocks::ram::{At, ram};
use crate::blocks::stage::{Refill, stage};
use crate::rtl::{Expr, Module, Stream, bundle, zeros};

bundle! {
    struct Burst {
        word: Expr,
        more: Expr,
    }
}

/// A beat for the memory.
pub struct Write {
    pub enable: Expr,
    pub word: Expr,
    pub data: Expr,
}

/// The number of the beat that holds the address on this channel.
fn word(m: &Module, channel: &str, width: usize, word_bits: usize) -> Expr {
    let address = m.input(
        &format!("s_axi_{channel}addr"),
        ADDRESS_BITS,
        "The address of a burst",
    );
    address.slice((width / 8).ilog2() as usize, word_bits)
}

/// The beats that the engine writes. Strobes are ignored, so a buffer must end with its beat.
pub fn writes(m: &Module, width: usize, word_bits: usize) -> Write {
    m.section("AXI writes, one burst at a time.");
    let input = |name: &str, width, what| m.input(&format!("s_axi_{name}"), width, what);
    let [is_open, is_done] = ["is_writing", "has_written"].map(|name| m.state(name, zeros(1)));
    let is_free = m.output(
        "s_axi_awready",
        !&is_open & !&is_done,
        "The address is taken",
    );
    let starts = m.wire(
        "starts_writing",
        input("awvalid", 1, "It is offered") & is_free,
    );
    m.output("s_axi_wready", &is_open, "The beat is taken");
    let enable = m.wire("writes", input("wvalid", 1, "A beat is offered") & &is_open);
    let ends = m.wire(
        "ends_writing",
        input("wlast", 1, "It ends its burst") & &enable,
    );
    m.output("s_axi_bvalid", &is_done, "The burst is written");
    m.next(
        &is_done,
        &ends | &is_done & !input("bready", 1, "That is taken"),
    );
    m.next(&is_open, &starts | &is_open & !ends);
    let next = m.later_reg("write_word", word_bits);
    m.next_if(
        &next,
        &starts | &enable,
        starts.mux(word(m, "aw", width, word_bits), next.plus(1)),
    );
    Write {
        data: input("wdata", width, "Its bytes"),
        word: next,
        enable,
    }
}

/// A memory that `write` fills, and that the engine reads with no gap between bursts.
pub fn reads(m: &Module, write: &Write) {
    m.section("AXI reads.");
    let asked = Stream {
        valid: m.input("s_axi_arvalid", 1, "A burst is asked for"),
        ready: m.later_output("s_axi_arready", 1, "That is taken"),
        payload: Burst {
            word: word(m, "ar", write.data.width(), write.word.width()),
            more: m.input("s_axi_arlen", 8, "Its beats, less one"),
        },
    };
    let bursts = stage(m, "burst", Refill::WhenEmpty, asked);
    let [is_open, valid] = ["is_reading", "has_read"].map(|name| m.state(name, zeros(1)));
    let advances = m.wire(
        "advances",
        !&valid | m.input("s_axi_rready", 1, "The beat is taken"),
    );
    let (next, more) = (
        m.later_reg("read_word", write.word.width()),
        m.later_reg("beats_left", 8),
    );
    let is_last = m.wire("is_last_beat", more.is(0));
    let loads = m.wire("loads", !&is_open | &advances & &is_last);
    m.next_if(&is_open, &loads, &bursts.valid);
    let burst = bursts.take(m, &loads);
    m.next_if(
        &next,
        &loads | &advances,
        loads.mux(burst.word, next.plus(1)),
    );
    m.next_if(
        &more,
        &loads | &advances,
        loads.mux(burst.more, more.minus(1)),
    );
    m.next_if(&valid, &advances, is_open);
    let data = ram(
        m,
        "buffer",
        At::new(&write.enable, &write.word),
        &write.data,
        At::new(&advances, &next),
    );
    m.output("s_axi_rvalid", valid, "A beat is offered");
    m.output("s_axi_rdata", data, "Its bytes");
    m.output(
        "s_axi_rlast",
        m.reg_if("was_last_beat", advances, is_last),
        "It ends its burst",
    );
}
