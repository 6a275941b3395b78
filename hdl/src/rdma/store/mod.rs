//! The write side of the AXI master. Each command that writes gets one answer, in order.

mod atomic;

use super::decision::{Command, Probed};
use super::engine::{DECISIONS, Engine, PAYLOAD_BITS};
use super::inbox::{Operands, Word};
use super::parts::STORE;
use crate::blocks::axi::{ADDRESS_BITS, Span, Writes, burst_bits, is_error};
use crate::blocks::fifo::fifo;
use crate::blocks::realign::{Move, Walk, latency, reach};
use crate::blocks::stage::Refill::{AtOnce, WhenEmpty};
use crate::blocks::stage::{Stage, stage};
use crate::protocol::transport::ATOMIC_BYTES;
use crate::rtl::{Bundle, Expr, Stream, bits_for, bundle, concat, lit, zeros};

/// The beats that wait for `wready`.
const BEATS: usize = 32;
/// A payload takes at most three.
const BURSTS: usize = 4 * DECISIONS;

bundle! {
    pub struct Answer {
        pub failed: Expr,
        /// What an atomic has found.
        pub original: Expr,
    }
}

bundle! {
    /// A command in the stage that moves its bytes.
    struct Transfer {
        run: Move as "",
        writes: Expr,
        /// Its bytes are those of `word`, and not a payload.
        is_word: Expr,
        word: Expr,
        /// The place of its first beat between two boundaries of bursts.
        place: Expr,
    }
}

pub struct Stored {
    pub answers: Stream<Answer>,
    /// The addresses of atomics' targets, to be read.
    pub probes: Stream<Expr>,
    pub has_failed: Expr,
}

pub struct Sources {
    pub commands: Stream<Command>,
    pub payloads: Stream<Word>,
    pub operands: Stream<Operands>,
    pub probed: Probed,
}

/// Turns the bytes of each transfer into beats of `m_axi_w`.
fn write(engine: &Engine, axi: &Writes, transfers: Stream<Transfer>, payloads: Stream<Word>) {
    let m = engine.m;
    let scope = m.nest("data", "Moves each payload to the lanes of its address.");
    scope.latency(latency(engine.lane_bits()) + 2);
    let (transfer, has_room) = (transfers.payload.clone(), m.later_wire("has_room", 1));
    let walk = Walk::new(
        m,
        transfers,
        &transfer.run,
        &(&transfer.is_word | &payloads.valid),
        &has_room,
    );
    let data = payloads.take(m, &walk.takes & !&transfer.is_word).data;
    let low = transfer
        .is_word
        .mux(&transfer.word, data.resize(transfer.word.width()));
    let aligned = walk.align(m, &concat([low, data.above(transfer.word.width())]));

    m.section("A burst ends with the transfer, or at a boundary.");
    let given = m.state("beats_given", zeros(transfer.place.width()));
    m.next_if(&given, &walk.gives, given.plus(1).gate(!&walk.ends));
    let at_boundary = m.wire("place", &transfer.place + given).all();
    let mut beat = aligned.beat;
    beat.last = beat.last | walk.beside(m, "at_boundary", at_boundary);
    let push = m.wire(
        "pushes",
        aligned.valid & walk.beside(m, "writes", &transfer.writes),
    );
    let (beats, level) = fifo(m, "beats", BEATS, &push, &beat);
    m.assign(
        &has_room,
        level.has_room(m, latency(engine.lane_bits()) + 2),
    );
    beats.assert_steady(m, "beat");
    m.assign(&axi.valid, &beats.valid);
    let beat = beats.take(m, &axi.ready);
    m.assign(&axi.data, beat.data);
    m.assign(&axi.strb, beat.keep);
    m.assign(&axi.last, beat.last);
}

/// Issues the bursts of each span. Returns that all of one have been answered, and that any has failed.
fn address(engine: &Engine, axi: &Writes, spans: Stream<Span>) -> (Expr, Expr) {
    let m = engine.m;
    let (issues, is_last) = axi.addresses.issue(m, engine.lane_bits(), spans);
    m.section("Memory answers the bursts in order.");
    let (bursts, _) = fifo(m, "open_bursts", BURSTS, &issues, &is_last);
    m.assign(&axi.bready, &bursts.valid);
    let answered = m.wire("burst_answered", &axi.bvalid & &bursts.valid);
    let is_last = bursts.take(m, &axi.bvalid);
    let failing = m.state("failing", zeros(1));
    let fails = m.wire("fails", &failing | is_error(&axi.bresp));
    m.next_if(&failing, &answered, &fails & !&is_last);
    (
        m.control("answered", answered & is_last),
        m.reg("answer_failed", fails),
    )
}

pub fn store(engine: &Engine, axi: &Writes, from: Sources) -> Stored {
    let (m, lane_bits) = (engine.m, engine.lane_bits());
    let scope = m.enter(STORE);
    scope.timing(&format!(
        "{} cycles from a command to its first beat",
        latency(lane_bits) + 5
    ));

    m.section("Stage 1: the address. An atomic stays here until its new value is known.");
    let (one, command) = Stage::after(m, "store1", WhenEmpty, from.commands);
    let target = one.reg(
        "address",
        &command.base + command.offset.resize(ADDRESS_BITS),
    );
    let word_bytes = lit(PAYLOAD_BITS, ATOMIC_BYTES).gate(&command.writes);
    let length = one.reg(
        "bytes",
        command.has_payload.mux(&command.length, word_bytes),
    );
    let command = one.hold(&command);
    let commands = one.offer(());
    let open = m.state("open_writes", zeros(bits_for(2 * DECISIONS)));
    let is_atomic = m.wire(
        "is_atomic",
        &commands.valid & &command.is_atomic & &command.writes,
    );
    let leaves = m.later_wire("leaves", 1);
    let operands = from.operands.take(m, &leaves & &command.has_operands);
    let situation = atomic::Situation {
        wanted: &is_atomic,
        is_idle: &open.is(0),
        leaves: &leaves,
        swaps: &command.swaps,
        target: &target,
    };
    let atomic = atomic::perform(m, &situation, &operands, &from.probed);

    m.section("Stage 2: the bytes and the bursts go their own ways.");
    let offered = m.wire("offered", &commands.valid & (!&is_atomic | &atomic.writes));
    let (transfer_ready, span_ready) = (
        m.later_wire("transfer_ready", 1),
        m.later_wire("span_ready", 1),
    );
    let passes = m.wire("passes", &offered & &transfer_ready & &span_ready);
    m.assign(&leaves, &passes | &atomic.is_void);
    commands.take(m, &leaves);
    let lane = target.resize(lane_bits);
    let transfer = Transfer {
        run: Move::new(m, &zeros(lane_bits), &lane, &length),
        writes: command.writes.clone(),
        is_word: !&command.has_payload,
        word: operands.value + atomic.addend,
        place: target.slice(lane_bits, burst_bits(lane_bits) - lane_bits),
    };
    let transfers = Stream::new(
        m,
        "transfer",
        offered & &span_ready,
        &transfer_ready,
        transfer,
    );
    let transfers = stage(
        m,
        "store3",
        AtOnce,
        stage(m, "store2", WhenEmpty, transfers),
    );
    write(engine, axi, transfers, from.payloads);
    let span = Span {
        more: reach(m, "output_reach", &lane, &length).above(lane_bits),
        address: target,
    };
    let opens = m.wire("opens", passes & &command.writes);
    let (answered, failed) = address(
        engine,
        axi,
        Stream::new(m, "span", &opens, &span_ready, span),
    );

    m.section("The answers.");
    let step = concat([
        &opens ^ &answered,
        (&answered & !opens).repeat(open.width() - 1),
    ]);
    m.next(&open, &open + step);
    let answer = Answer {
        failed: answered.mux(failed, atomic.failed),
        original: atomic.original,
    };
    let push = m.wire("answers", answered | atomic.is_void);
    Stored {
        has_failed: m.wire("has_failed", &push & &answer.failed),
        answers: fifo(
            m,
            "answer",
            DECISIONS,
            &push,
            &answer.wired(m, "new_answer"),
        )
        .0,
        probes: atomic.probes,
    }
}
