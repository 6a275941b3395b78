//! From the user's ports to the transport. What a request says stays in its slot until it completes.

use super::engine::{Cut, Engine, Entries, Extent, LENGTH_BITS, PAYLOAD_BITS, TRANSPORTS};
use super::parts::POST;
use super::ports::{ReceiveRequest, WorkRequest, channel};
use super::settings::Settings;
use super::verbs::{Status, Verb};
use crate::blocks::axis::End;
use crate::blocks::fifo::pool;
use crate::blocks::stage::Refill::{AtOnce, WhenEmpty};
use crate::blocks::stage::Stage;
use crate::port::Qp;
use crate::protocol::keywords::Transport::Ud;
use crate::protocol::mtu::{MOST_BITS, Mtu};
use crate::protocol::opcodes::{Operation, Position};
use crate::protocol::transport::{ATOMIC_BYTES, PSN_BITS};
use crate::rtl::{Bundle, Expr, Module, Stream, any, bundle, lit};

/// A Read of 2 to this power PSNs goes alone, so that no two open PSNs are half a circle apart.
const HUGE_BITS: usize = PSN_BITS - 2;

bundle! {
    /// Where a request joins its QP.
    pub struct Ticket {
        pub qp: Expr,
        pub slot: Expr,
        /// There is no such QP, or it may not send.
        pub is_stray: Expr,
    }
}

bundle! {
    /// What the transport needs to send a work request.
    pub struct Asking {
        pub mtu: Mtu,
        /// The payload of its last packet.
        pub tail: Expr,
        pub is_read: Expr,
        /// Only a response of its own completes it.
        pub awaits: Expr,
        pub is_huge: Expr,
        pub fence: Expr,
        pub is_refused: Expr,
    }
}

bundle! {
    /// What it needs to see one through.
    pub struct Expecting {
        pub mtu: Mtu,
        /// The payload of its last response.
        pub tail: Expr,
        pub awaits: Expr,
        pub is_atomic: Expr,
        /// The status with which it fails in its turn, or zero.
        pub refusal: Expr,
    }
}

bundle! {
    pub struct Work {
        pub ticket: Ticket as "",
        /// The PSNs that it takes.
        pub span: Expr,
        pub asking: Asking,
        pub expecting: Expecting,
    }
}

/// One kind of request.
pub struct Posted<B, R> {
    pub queue: Stream<B>,
    pub slots: Entries<R>,
    /// Wires to drive: a slot is free again, and which.
    pub frees: Expr,
    pub freed: Expr,
}

/// Takes a request when there is a slot for it.
fn admit<B: Bundle>(engine: &Engine, ports: Stream<B>) -> Posted<Expr, B> {
    let m = engine.m;
    let frees = m.later_wire("frees", 1);
    let freed = m.later_wire("freed", engine.any_slot().width());
    let free = pool(m, "free", &frees, &freed);
    let has_slot = m.wire("has_slot", &free.valid & !&engine.port.clearing);
    let (valid, ready) = (&ports.valid & &has_slot, m.later_wire("has_room", 1));
    let takes = m.wire("takes", &valid & &ready);
    let slot = free.take(m, &takes);
    Posted {
        slots: Entries {
            data: ports.take(m, has_slot & &ready),
            enable: takes,
            index: slot.clone(),
        },
        queue: Stream::new(m, "admitted", valid, &ready, slot),
        frees,
        freed,
    }
}

/// Whether `qp` is the entry of QP `number`, and one that the engine serves.
fn is_entry(engine: &Engine, qp: &Qp, number: &Expr) -> Expr {
    let is_served = engine.serves_any(&qp.transport);
    qp.number.equals(number) & !number.below(2) & is_served
}

fn is(m: &Module, name: &str, verb: &Expr, holds: impl Fn(Operation) -> bool) -> Expr {
    Verb::test(m, name, verb, |verb| holds(verb.operation))
}

pub fn work(engine: &Engine) -> Posted<Work, WorkRequest> {
    let &Engine {
        m, config, port, ..
    } = engine;
    let post = m.enter(POST);
    post.timing("3 cycles for a work request, and 2 for a receive");
    let scope = m.nest("work", "Work requests.");
    scope.latency(3);
    let ports = channel(
        m,
        End::Sink,
        (
            "s_wr",
            "A work request",
            "UD: the destination, as in the QP table",
        ),
        &WorkRequest::zeros(config),
    );
    let mut posted = admit(engine, ports);
    let given = posted.slots.data.clone();
    let is_word =
        |operation: Operation| operation.is_atomic() || operation == Operation::AtomicWrite;
    let word = lit(LENGTH_BITS, ATOMIC_BYTES);
    posted.slots.data.length = is(m, "is_word", &given.opcode, is_word).mux(word, &given.length);

    m.section("Stage 1: the request's QP.");
    let (one, slot) = Stage::after(m, "post1", WhenEmpty, posted.queue);
    let index = given.qp.resize(config.qp_bits());
    let qp = port.qps.look_up("post1_qp", one.at(&index));
    let settings = Settings::look_up(port, "post1_qp", one.at(&index));
    let (slot, number) = (one.reg("slot", slot), one.reg("qp", &given.qp));
    let (verb, fence) = (
        one.reg("verb", &given.opcode),
        one.reg("fence", &given.fence),
    );
    let extent = one.hold(&Extent::of(&given.length));

    m.section("Stage 2: whether the QP can do it.");
    let two = one.then("post2", WhenEmpty);
    let exists = any(TRANSPORTS.map(|transport| {
        let has = |verb: Verb| {
            verb.opcode(&port.layouts.opcodes, transport, Position::Only)
                .is_some()
        };
        Verb::test(m, &format!("is_{transport}_verb"), &verb, has)
            & engine.serves(&qp.transport, transport)
    }));
    let awaits = is(m, "awaits", &verb, Operation::has_own_response);
    let is_possible = two.reg(
        "is_possible",
        exists & !(&awaits & settings.max_rd_atomic.is(0)),
    );
    let ticket = two.hold(&Ticket {
        qp: number.resize(config.qp_bits()),
        is_stray: !(is_entry(engine, &qp, &number) & &qp.send),
        slot,
    });
    let mtu = Mtu::of_port(&port.tables.settings.general.mtu).limited(&qp.mtu);
    let mtu = Mtu(two.reg("mtu", mtu.0));
    let is_datagram = m.wire(
        "is_full_datagram",
        engine.serves(&qp.transport, Ud) & !&extent.is_empty,
    );
    let is_over_limit = is(m, "is_cut", &verb, Operation::is_cut) & extent.is_too_long()
        | &is_datagram & extent.last.above(MOST_BITS).any();
    let (is_datagram, is_over_limit) = (
        two.reg("is_full_datagram", is_datagram),
        two.reg("is_over_limit", is_over_limit),
    );
    let is =
        |name: &str, holds: &dyn Fn(Operation) -> bool| two.reg(name, is(m, name, &verb, holds));
    let (is_cut, is_atomic) = (
        is("is_cut", &Operation::is_cut),
        is("is_atomic", &Operation::is_atomic),
    );
    let is_read = is("is_read", &|operation| operation == Operation::Read);
    let writes_word = is("writes_word", &|operation| {
        operation == Operation::AtomicWrite
    });
    let (extent, awaits, fence) = (
        two.hold(&extent),
        two.reg("awaits", awaits),
        two.reg("fence", fence),
    );

    m.section("Stage 3: its packets.");
    let Cut { more, tail } = Cut::of(m, &extent, &mtu, &is_cut).wired(m, "cut");
    let is_too_long =
        is_over_limit | is_datagram & (extent.last.resize(MOST_BITS) & !mtu.mask()).any();
    let is_refused = m.wire("is_refused", !&is_possible | &is_too_long);
    let work = Work {
        ticket,
        span: more.plus(1).gate(!&is_refused),
        asking: Asking {
            mtu: mtu.clone(),
            tail: tail.gate(!&is_read) | lit(PAYLOAD_BITS, ATOMIC_BYTES).gate(writes_word),
            is_huge: more.above(HUGE_BITS).any(),
            awaits: awaits.clone(),
            is_read,
            fence,
            is_refused,
        },
        expecting: Expecting {
            refusal: Status::of([
                (!&is_possible, Status::Operation),
                (is_possible & is_too_long, Status::Length),
            ]),
            mtu,
            tail,
            awaits,
            is_atomic,
        },
    };
    let three = two.then("post3", AtOnce);
    let work = three.hold(&work);
    Posted {
        queue: three.offer(work),
        slots: posted.slots,
        frees: posted.frees,
        freed: posted.freed,
    }
}

pub fn receives(engine: &Engine) -> Posted<Ticket, ReceiveRequest> {
    let &Engine {
        m, config, port, ..
    } = engine;
    let _post = m.enter(POST);
    let scope = m.nest("receives", "Receives.");
    scope.latency(2);
    let ports = channel(
        m,
        End::Sink,
        ("s_rr", "A receive request", ""),
        &ReceiveRequest::zeros(),
    );
    let posted = admit(engine, ports);
    let (one, slot) = Stage::after(m, "receive1", WhenEmpty, posted.queue);
    let given = &posted.slots.data.qp;
    let qp = port
        .qps
        .look_up("receive1_qp", one.at(&given.resize(config.qp_bits())));
    let (slot, number) = (one.reg("slot", slot), one.reg("qp", given));
    let two = one.then("receive2", AtOnce);
    let ticket = two.hold(&Ticket {
        qp: number.resize(config.qp_bits()),
        is_stray: !is_entry(engine, &qp, &number),
        slot,
    });
    Posted {
        queue: two.offer(ticket),
        slots: posted.slots,
        frees: posted.frees,
        freed: posted.freed,
    }
}
