//! From a job and its payload to the builder, and the news of how that went.

use super::decision::{Notice, Probed};
use super::engine::{Engine, Entries, JOBS, LATE};
use super::fetch::{Fetched, Payload};
use super::headers::address;
use super::parts::DEPART;
use super::ports::WorkRequest;
use super::retire::SERIAL_BITS;
use super::verbs::Status;
use crate::blocks::axis::Beat;
use crate::blocks::fifo::fifo;
use crate::blocks::stage::Refill::{AtOnce, WhenEmpty};
use crate::blocks::stage::Stage;
use crate::port::Outgoing;
use crate::protocol::reliable::Syndrome;
use crate::protocol::transport::ATOMIC_BYTES;
use crate::rtl::{Bundle, Expr, Stream, bundle, concat, lit, ones, zeros};

bundle! {
    /// How far the jobs have come, a cycle late.
    pub struct Departures {
        /// The serial number of the next job to be done with.
        pub serial: Expr,
        /// A job starts to leave, with a payload of this length.
        pub starts: Expr,
        pub length: Expr,
        /// The queue of notices has room for all the jobs that may be open.
        pub has_room: Expr,
    }
}

bundle! {
    pub struct Counts {
        pub naks_sent: Expr,
        pub rnr_naks_sent: Expr,
    }
}

pub struct Departed {
    pub packets: Stream<Outgoing>,
    pub notices: Stream<Notice>,
    pub probed: Probed,
    pub departures: Departures,
    pub counts: Counts,
    pub has_no_route: Expr,
    pub has_failed: Expr,
}

pub fn depart(
    engine: &Engine,
    slots: &Entries<WorkRequest>,
    jobs: Stream<Fetched>,
    payloads: Stream<Payload>,
) -> Departed {
    let &Engine {
        m, config, port, ..
    } = engine;
    let scope = m.enter(DEPART);
    scope.timing("2 cycles for the headers, and none for the payload");

    m.section("Stage 1: the QP and the work request.");
    let (one, fetched) = Stage::after(m, "depart1", WhenEmpty, jobs);
    let qp = port.qps.look_up("depart1_qp", one.at(&fetched.released.qp));
    let request = slots.columns(m, "slot", one.at(&fetched.released.job.slot));
    let fetched = one.hold(&fetched);

    m.section("Stage 2: the headers.");
    let two = one.then("depart2", AtOnce);
    let addressed = {
        let scope = m.nest("headers", "Addresses a packet, and chooses its opcode.");
        scope.latency(1);
        two.hold(&address(engine, &fetched, &qp, &request))
    };
    let Fetched {
        released, is_probe, ..
    } = two.hold(&fetched);
    let (job, headers) = (&released.job, two.offer(()));

    m.section("The beats. A hole in tkeep makes the builder spoil a packet whose bytes memory has not given.");
    let is_meant = m.wire("is_meant", !&is_probe & !&released.is_cancelled);
    let is_routable = m.wire(
        "is_routable",
        &addressed.has_route & &addressed.has_partition,
    );
    let is_sent = m.wire("is_sent", &is_meant & &is_routable);
    let (offered, ready) = (
        m.wire("offered", &headers.valid & &payloads.valid),
        m.later_wire("beat_ready", 1),
    );
    let moves = m.wire("moves", &offered & (&ready | !&is_sent));
    let Payload { beat, failed } = payloads.take(m, &moves);
    let ends = m.wire("ends", &moves & &beat.last);
    headers.take(m, &ends);
    let is_first = m.state("is_first_beat", ones(1));
    m.next_if(&is_first, &moves, &beat.last);
    let low = (&failed & &beat.last).mux(lit(2, 0b10), beat.keep.resize(2));
    let packet = Outgoing {
        beat: Beat {
            keep: concat([low, beat.keep.above(2)]),
            ..beat.clone()
        },
        first: is_first.clone(),
        order: addressed.order,
        sideband: (config.sideband > 0).then(|| zeros(config.sideband)),
        header_words: m.wire("header_words", addressed.link_words + addressed.own_words),
    };
    let packets = Stream::new(m, "departing", offered & &is_sent, &ready, packet);

    m.section("What the transport is told.");
    let has_no_route = m.wire("has_no_route", &is_meant & !&is_routable);
    let is_spoilt = m.wire("is_spoilt", &is_sent & &failed);
    let has_left = is_meant & !&addressed.is_reliable & &job.is_last;
    let tells = &ends & (&is_spoilt | &job.is_request & (&has_no_route | has_left));
    let notice = Notice {
        qp: released.qp.clone(),
        psn: job.psn.clone(),
        following: job.psn.plus(1),
        is_responder: !&job.is_request,
        is_reliable: addressed.is_reliable,
        status: has_no_route.mux(
            Status::Operation.code(),
            Status::of_fault(&!&job.is_request).gate(&is_spoilt),
        ),
    };
    let notice = notice.registered(m, "notice", &ones(1));
    let (notices, level) = fifo(m, "notices", 2 * JOBS, &m.control("tells", tells), &notice);
    let serial = m.state("departed", zeros(SERIAL_BITS));
    m.next_if(&serial, &ends & !&is_probe, serial.plus(1));
    let answers = m.wire("answers", &ends & is_sent & &job.is_ack);
    let kind = Syndrome(&job.syndrome);
    Departed {
        departures: Departures {
            starts: m.control("job_starts", moves & is_first & !&is_probe),
            length: m.reg("job_length", &job.length),
            has_room: level.has_room(m, JOBS + LATE),
            serial,
        },
        probed: Probed {
            valid: &ends & is_probe,
            value: beat.data.resize(8 * ATOMIC_BYTES),
            failed,
        },
        counts: Counts {
            naks_sent: &answers & !kind.is_ack() & !kind.is_rnr(),
            rnr_naks_sent: answers & kind.is_rnr(),
        }
        .wired(m, "counts"),
        has_no_route: m.wire("counts_no_route", &ends & has_no_route),
        has_failed: m.wire("counts_failed", ends & is_spoilt),
        packets,
        notices,
    }
}
