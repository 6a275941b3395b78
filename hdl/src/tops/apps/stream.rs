//! Cuts a stream into blocks, and writes each into the next slot of a ring in a host's memory.
//!
//! The host describes the ring in the private data of its REQ. It counts the blocks that it is done
//! with in the immediate data of empty Sends. A block stays here until its Write has completed, so a
//! later connection starts with the first one that an earlier one did not get.

use super::engine::{Receive, Verb, Work, connection};
use super::memory::{self, Write};
use crate::blocks::axis::{Axis, End};
use crate::blocks::extent::top_lane;
use crate::blocks::ram::{At, ram};
use crate::config::Config;
use crate::rtl::{Expr, Module, concat, lit, ones, zeros};

/// A block has up to 2 to this power bytes.
const BLOCK_BITS: usize = 12;
/// The receives that wait for the host's counts.
const RECEIVES: usize = 4;
/// A ring has fewer than 2 to this power slots.
const SLOT_BITS: usize = 16;

/// Fills the buffer. Returns the blocks so far, and of the block `posted` its last byte and whether it ends a packet.
fn gather(m: &Module, width: usize, [posted, freed]: [&Expr; 2]) -> (Expr, Expr) {
    let input = Axis::declare(m, End::Sink, "s", width, "The data");
    m.section("The blocks. One ends when it is full, or with tlast.");
    let buffer_bits = posted.width() - 1;
    let filled = m.state("filled", zeros(buffer_bits + 1));
    let beat = m.state("beat", zeros(BLOCK_BITS - (width / 8).ilog2() as usize));
    m.assign(&input.ready, !m.wire("in_use", &filled - freed).msb());
    let enable = m.wire("takes", &input.valid & &input.ready);
    let ends = m.wire("ends_block", &enable & (beat.all() | &input.last));
    m.next_if(&beat, &enable, beat.plus(1).gate(!&ends));
    m.next_if(&filled, &ends, filled.plus(1));
    let (block, next) = (filled.resize(buffer_bits), posted.resize(buffer_bits));
    let end = concat([top_lane(&input.keep), beat.clone(), input.last]);
    let end = ram(
        m,
        "ending",
        At::new(&ends, &block),
        &end,
        At::new(&ones(1), &next),
    );
    let (word, data) = (concat([beat, block]), input.data);
    memory::reads(m, &Write { enable, word, data });
    (filled, end)
}

pub fn stream(m: &Module, config: &Config, port: u16, memory_bits: usize) {
    let buffer_bits = memory_bits - BLOCK_BITS;
    let connection = connection(m, port);
    let (begins, is_up) = (&connection.begins, &connection.is_up);
    let private = m.input(
        "s_event_private_data",
        8 * 196,
        "The ring: its address, its key and its slots, big-endian",
    );
    let field = |offset: usize, bytes: usize| private.slice(8 * offset, 8 * bytes).swap_bytes();
    let (ring, r_key) = (
        m.reg_if("ring", begins, field(0, 8)),
        m.reg_if("r_key", begins, field(8, 4)),
    );
    let slots = m.reg_if("slots", begins, field(12, SLOT_BITS / 8));
    let [posted, freed] = ["posted", "freed"].map(|name| m.state(name, zeros(buffer_bits + 1)));
    let (filled, end) = gather(m, config.width, [&posted, &freed]);
    m.next_if(&freed, &connection.has_sent, freed.plus(1));

    m.section("The host's counts.");
    let (number, done) = (m.later_reg("number", 31), m.later_reg("done", SLOT_BITS));
    let count = m
        .input("s_wc_imm", 32, "The blocks that the host is done with")
        .resize(SLOT_BITS);
    m.next_if(
        &done,
        begins | &connection.has_received,
        count.gate(!begins),
    );
    let owed = m.state("receives_owed", zeros(3));
    let rearms = Receive {
        valid: owed.any(),
        qp: connection.qp.clone(),
        local_addr: zeros(64),
        length: zeros(32),
    }
    .post(m);
    let left = &owed + connection.has_received.resize(3) - rearms.resize(3);
    m.next(&owed, begins.mux(lit(3, RECEIVES), left));

    m.section("The Writes. Whether there may be another takes three cycles to settle after each.");
    let (valid, calm) = (m.state("offers", zeros(1)), m.state("calm", zeros(3)));
    let open = m.reg("open", number.resize(SLOT_BITS) - done);
    let may_post = m.reg("may_post", filled.differs(&posted) & open.less(&slots));
    let slot = m.later_reg("slot", SLOT_BITS);
    let posts = Work {
        valid: valid.clone(),
        qp: connection.qp,
        opcode: Verb::WriteImm.code(),
        local_addr: concat([zeros(BLOCK_BITS), posted.resize(buffer_bits)]).resize(64),
        length: m
            .wire(
                "length",
                end.resize(BLOCK_BITS).resize(BLOCK_BITS + 1).plus(1),
            )
            .resize(32),
        remote_addr: m.reg(
            "remote_addr",
            ring + concat([zeros(BLOCK_BITS), slot.clone()]).resize(64),
        ),
        r_key,
        imm: Some(concat([number.clone(), end.msb()])),
        signaled: Some(ones(1)),
        fence: None,
    }
    .post(m);
    let changes = m.wire("changes", begins | &posts);
    m.next(
        &calm,
        concat([ones(1), calm.resize(2)]).gate(is_up & !&changes),
    );
    m.next(&valid, valid.mux(!&posts, calm.msb() & may_post));
    m.next_if(&posted, &changes, begins.mux(&freed, posted.plus(1)));
    m.next_if(&number, &changes, number.plus(1).gate(!begins));
    let following = m.wire("following_slot", slot.plus(1));
    m.next_if(
        &slot,
        changes,
        following.gate(!begins & following.differs(slots)),
    );
}
