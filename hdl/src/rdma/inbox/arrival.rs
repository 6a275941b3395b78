//! Which packets the transport gets, and the queues in which they wait.

use crate::blocks::axis::Framed;
use crate::blocks::buffer::{Input, buffer};
use crate::blocks::fifo::{Level, fifo};
use crate::port::counters::Received;
use crate::port::dispatch::{Fate, report};
use crate::port::filter::Filtered;
use crate::port::{BYTES_PER_PACKET, Peer, blocks_in};
use crate::protocol::header::Field;
use crate::protocol::headers::{
    AETH, ATOMIC_ACK_ETH, ATOMIC_ETH, BTH, FETH, IETH, IMMDT, LRH, RETH,
};
use crate::protocol::infiniband::Lnh;
use crate::protocol::keywords::Transport::Ud;
use crate::protocol::mtu::Mtu;
use crate::protocol::opcodes::{Opcode, Operation, service};
use crate::protocol::reliable::{Syndrome, precedes};
use crate::protocol::verdicts::{Refusals, Verdict};
use crate::rdma::engine::{Engine, PAYLOAD_BITS};
use crate::rtl::{Bundle, Expr, Stream, bundle, ones, zeros};

/// The packets that may be accepted after the queues have been asked for room.
const LATE: usize = 4;

bundle! {
    /// A beat of a payload.
    pub struct Word {
        pub data: Expr,
        pub last: Expr,
    }
}

impl Framed for Word {
    fn last(&self) -> Expr {
        self.last.clone()
    }
}

bundle! {
    pub struct Operands {
        /// What to swap in or to add, or what an atomic has returned.
        pub value: Expr,
        pub compare: Expr,
    }
}

bundle! {
    pub struct Descriptor {
        pub qp: Expr,
        pub opcode: Expr,
        pub psn: Expr,
        pub following: Expr,
        pub length: Expr,
        pub mtu: Mtu,
        pub ack_req: Expr,
        pub solicited: Expr,
        /// Its size contradicts its opcode or the MTU.
        pub is_misshapen: Expr,
        pub has_payload: Expr,
        pub has_operands: Expr,
        pub is_datagram: Expr,
        pub va: Expr,
        /// The R_Key, or the key to invalidate.
        pub key: Expr,
        pub dma_len: Expr,
        pub imm: Expr,
        pub syndrome: Expr,
        pub selectivity: Expr,
        pub placement: Expr,
    }
}

bundle! {
    /// How full the payloads' buffer or the descriptors' queue is, whichever is fuller.
    pub struct Fill {
        pub is_over_half: Expr,
        pub is_over_quarter: Expr,
        /// The same for each buffer and queue, in blocks.
        pub levels: Vec<Expr>,
    }
}

pub struct Arrived {
    pub descriptors: Stream<Descriptor>,
    pub payloads: Stream<Word>,
    pub operands: Stream<Operands>,
    pub senders: Option<Stream<Peer>>,
    pub fill: Fill,
    pub counts: Received,
}

/// The packet in the filter's last stage.
fn describe(engine: &Engine, packet: &Filtered) -> (Descriptor, Operands) {
    let (m, fields, checks) = (engine.m, &packet.parsed.fields, &packet.checks);
    let either = |rare: &Field, has: Expr, usual: Expr| has.mux(fields.get(rare), usual);
    let (opcode, length) = (fields.get(&BTH.opcode), &packet.parsed.payload_len);
    let is_misshapen = m.wire(
        "is_misshapen",
        &checks.refusals.over_mtu | &checks.refusals.bad_length,
    );
    let key = either(
        &ATOMIC_ETH.r_key,
        fields.has(&ATOMIC_ETH),
        fields.get(&RETH.r_key),
    );
    let descriptor = Descriptor {
        qp: checks.target.qp_index.resize(engine.config.qp_bits()),
        psn: fields.get(&BTH.psn),
        following: checks.notes.following_psn.clone(),
        length: length.resize(PAYLOAD_BITS),
        mtu: checks.notes.path_mtu.clone(),
        ack_req: fields.get(&BTH.ack_req),
        solicited: fields.get(&BTH.se),
        has_payload: m.wire("has_payload", &packet.sound & !&is_misshapen & length.any()),
        has_operands: fields.has(&ATOMIC_ETH) | fields.has(&ATOMIC_ACK_ETH),
        is_datagram: engine.serves(&service(&opcode), Ud),
        va: either(
            &ATOMIC_ETH.va,
            fields.has(&ATOMIC_ETH),
            fields.get(&RETH.va),
        ),
        key: either(&IETH.r_key, fields.has(&IETH), key),
        dma_len: fields.get(&RETH.dma_len),
        imm: either(&IETH.r_key, fields.has(&IETH), fields.get(&IMMDT.data)),
        syndrome: fields.get(&AETH.syndrome),
        selectivity: fields.get(&FETH.selectivity),
        placement: fields.get(&FETH.placement),
        is_misshapen,
        opcode,
    };
    let operands = Operands {
        value: either(
            &ATOMIC_ACK_ETH.original,
            fields.has(&ATOMIC_ACK_ETH),
            fields.get(&ATOMIC_ETH.swap_add),
        ),
        compare: fields.get(&ATOMIC_ETH.compare),
    };
    (descriptor, operands)
}

/// A wrong size and an unknown opcode are the responder's to answer, so those packets pass.
fn is_wanted(engine: &Engine, packet: &Filtered) -> Expr {
    let (m, checks) = (engine.m, &packet.checks);
    let refusals = Refusals {
        over_mtu: zeros(1),
        bad_length: zeros(1),
        ..checks.refusals.clone()
    };
    let fields = &packet.parsed.fields;
    // A parser that knows no raw packets gives them that verdict too, and reads a BTH from their bytes.
    let lnh = fields.find(&LRH.lnh);
    let is_raw = lnh.map_or(zeros(1), |lnh| {
        Lnh::read(&engine.port.layouts, &lnh).lacks_raw
    });
    let is_unknown = packet.judgement.verdict.equals(Verdict::BadOpcode.code()) & !is_raw;
    let is_intact = &packet.sound | is_unknown;
    let service = service(&fields.get(&BTH.opcode));
    let is_served = engine.serves_any(&service);
    let is_managed = checks.target.qp_index.msb();
    m.wire(
        "is_wanted",
        is_intact & !refusals.packed().any() & is_served & !is_managed,
    )
}

/// Queues each descriptor that `arrives`. Once the queue is half full, an ACK gives way to a later
/// one of its QP that comes next, so that a flood of them overflows nothing.
fn queue(
    engine: &Engine,
    depth: usize,
    arrives: &Expr,
    new: &Descriptor,
) -> (Stream<Descriptor>, Level) {
    let (m, opcodes) = (engine.m, &engine.port.layouts.opcodes);
    let acknowledges = |opcode: &Opcode| opcode.operation == Operation::Acknowledge;
    let is_ack = opcodes.test(m, "acknowledges", &new.opcode, acknowledges)
        & Syndrome(&new.syndrome).is_ack();
    let is_ack = m.wire("is_ack", is_ack & !&new.is_misshapen);
    let (held, holds_ack) = (
        new.registered(m, "held", arrives),
        m.reg_if("holds_ack", arrives, &is_ack),
    );
    let (valid, is_crowded) = (
        m.state("held_valid", zeros(1)),
        m.later_wire("is_crowded", 1),
    );
    let may_yield = m.wire("may_yield", holds_ack & &is_crowded);
    let supersedes = is_ack & new.qp.equals(&held.qp) & !precedes(m, &new.psn, &held.psn);
    m.next(&valid, arrives | &valid & &may_yield);
    let push = m.wire("pushes", &valid & !(may_yield & (!arrives | supersedes)));
    let (descriptors, level) = fifo(m, "descriptors", depth, &push, &held);
    m.assign(&is_crowded, !level.has_room(m, depth / 2));
    (descriptors, level)
}

pub fn arrive(engine: &Engine, packet: &Filtered) -> Arrived {
    let &Engine {
        m, config, port, ..
    } = engine;
    let scope = m.nest("arrival", "A packet waits here, whole or not at all.");
    scope.latency(4);
    let (descriptor, operands) = describe(engine, packet);
    let (is_wanted, has_room) = (is_wanted(engine, packet), m.later_wire("has_room", 1));
    let input = Input {
        valid: &packet.valid,
        beat: &Word {
            data: packet.beat.data.clone(),
            last: packet.beat.last.clone(),
        },
        wanted: &(&is_wanted & &has_room & &descriptor.has_payload),
        descriptor: None::<(&(), usize)>,
    };
    let beats = config.rx_buffer / (config.width / 8);
    let payloads = buffer(m, "payloads", beats, &input);
    let ends = m.wire("wanted_ends", &packet.valid & &packet.beat.last & is_wanted);
    let fits = m.wire(
        "fits",
        descriptor.has_payload.mux(&payloads.stored, &has_room),
    );

    m.section("The queues of what the headers say.");
    let arrives = m.control("arrives", &ends & &fits);
    let descriptor = descriptor.registered(m, "rx4", &ones(1));
    let depth = config.rx_buffer / BYTES_PER_PACKET;
    let (descriptors, level) = queue(engine, depth, &arrives, &descriptor);
    let operands = operands.registered(m, "rx4", &ones(1));
    let (operands, operand_level) = fifo(
        m,
        "operands",
        depth,
        &(&arrives & &descriptor.has_operands),
        &operands,
    );
    let mut room = level.has_room(m, LATE) & operand_level.has_room(m, LATE);
    let mut levels = vec![
        blocks_in(config, &payloads.used),
        level.used.clone(),
        operand_level.used,
    ];
    let senders = config.has(Ud).then(|| {
        let sender = port
            .link
            .sender(config, &packet.parsed.fields, &packet.checks.local);
        let sender = sender.registered(m, "rx4_sender", &ones(1));
        let (senders, level) = fifo(
            m,
            "senders",
            depth,
            &(&arrives & &descriptor.is_datagram),
            &sender,
        );
        room = &room & level.has_room(m, LATE);
        levels.push(level.used);
        senders
    });
    m.assign(&has_room, room);
    let is_over = |name: &str, part: usize| {
        let has_many = !level.used.below(depth / part);
        m.control(name, has_many | !payloads.used.below(beats / part))
    };
    let fill = Fill {
        is_over_half: is_over("is_over_half", 2),
        is_over_quarter: is_over("is_over_quarter", 4),
        levels,
    };

    let fate = Fate {
        delivered: &ends & &fits,
        overflow: ends & !fits,
        psn_gap: zeros(1),
    };
    Arrived {
        counts: report(port, packet, fate).1,
        payloads: payloads.output,
        descriptors,
        operands,
        senders,
        fill,
    }
}
