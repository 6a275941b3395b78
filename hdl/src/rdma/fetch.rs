//! The read side of the AXI master. Data that the wire cannot take yet waits in memory, not here.

use super::engine::{Engine, Entries, JOBS, LENGTH_BITS, PAYLOAD_BITS};
use super::parts::FETCH;
use super::ports::WorkRequest;
use super::retire::Released;
use crate::blocks::axi::{ADDRESS_BITS, Reads, Span, is_error};
use crate::blocks::axis::Beat;
use crate::blocks::fifo::fifo;
use crate::blocks::realign::{Move, Walk, latency, reach};
use crate::blocks::stage::Refill::WhenEmpty;
use crate::blocks::stage::Stage;
use crate::protocol::transport::ATOMIC_BYTES;
use crate::rtl::{Expr, Stream, bundle, concat, lit, select, zeros};

/// The beats that wait for the builder.
const BEATS: usize = 32;

bundle! {
    /// A job whose payload has been asked for.
    pub struct Fetched {
        /// Its word is now the address from which a Read asks, or still an atomic's result.
        pub released: Released as "",
        /// The bytes of its message from this packet on.
        pub remaining: Expr,
        /// It is no packet, but the read of an atomic's target.
        pub is_probe: Expr,
    }
}

bundle! {
    /// Each job has at least one, if only an empty one.
    pub struct Payload {
        pub beat: Beat as "",
        /// With the last beat: memory has failed.
        pub failed: Expr,
    }
}

/// Turns the beats of `m_axi_r` into payloads that start in lane 0.
fn read(engine: &Engine, axi: &Reads, runs: Stream<Move>) -> Stream<Payload> {
    let m = engine.m;
    let scope = m.nest("data", "Moves each payload to lane 0.");
    scope.latency(latency(engine.lane_bits()) + 2);
    let (run, has_room) = (runs.payload.clone(), m.later_wire("has_room", 1));
    let walk = Walk::new(m, runs, &run, &axi.valid, &has_room);
    m.assign(&axi.ready, &walk.takes);
    let failing = m.state("failing", zeros(1));
    let fails = m.wire(
        "fails",
        &failing | &walk.takes & &axi.valid & is_error(&axi.resp),
    );
    m.next(&failing, &fails & !&walk.ends);
    let aligned = walk.align(m, &axi.data);
    let payload = Payload {
        beat: aligned.beat,
        failed: walk.beside(m, "failed", fails),
    };
    let (payloads, level) = fifo(m, "beats", BEATS, &aligned.valid, &payload);
    m.assign(
        &has_room,
        level.has_room(m, latency(engine.lane_bits()) + 2),
    );
    payloads
}

pub fn fetch(
    engine: &Engine,
    axi: &Reads,
    slots: &Entries<WorkRequest>,
    jobs: Stream<Released>,
    probes: Stream<Expr>,
) -> (Stream<Fetched>, Stream<Payload>) {
    let (m, lane_bits) = (engine.m, engine.lane_bits());
    let scope = m.enter(FETCH);
    scope.timing("5 cycles from a job to its first burst");

    m.section("Stage 1: the work request's buffer.");
    let (one, released) = Stage::after(m, "fetch1", WhenEmpty, jobs);
    let request = slots.columns(m, "slot", one.at(&released.job.slot));
    let released = one.hold(&released);

    m.section(
        "Stage 2: the packet's offset. The read of an atomic's target goes ahead of any job.",
    );
    let (jobs, ready, is_probe) = (
        one.offer(()),
        m.later_wire("merged_ready", 1),
        probes.valid.clone(),
    );
    let merged = Stream::new(m, "merged", &jobs.valid | &is_probe, &ready, ());
    jobs.take(m, &ready & !&is_probe);
    let (target, job) = (probes.take(m, &ready), &released.job);
    let (two, ()) = Stage::after(m, "fetch2", WhenEmpty, merged);
    let source = m.wire(
        "source",
        concat([&is_probe | &job.is_read, &is_probe | !&job.is_request]),
    );
    let base = two.reg(
        "base",
        select(
            &source,
            &[
                request.local_addr,
                request.remote_addr,
                released.word.clone(),
                target,
            ],
        ),
    );
    let offset = two.reg(
        "offset",
        job.mtu.times(&job.count, LENGTH_BITS).gate(!&is_probe),
    );
    let bytes = is_probe.mux(
        lit(PAYLOAD_BITS, ATOMIC_BYTES),
        job.length.gate(!&released.is_cancelled),
    );
    let bytes = two.reg("bytes", bytes);
    let mut fetched = two.hold(&Fetched {
        released,
        remaining: request.length,
        is_probe,
    });

    m.section("Stage 3: its address.");
    let three = two.then("fetch3", WhenEmpty);
    fetched.released.word = base + offset.resize(ADDRESS_BITS);
    fetched.remaining = fetched.remaining - offset;
    let (reads, bytes) = (three.reg("reads", bytes.any()), three.reg("bytes", bytes));
    let fetched = three.hold(&fetched);

    m.section("The bursts. The queues have room for every job that the transport may have open.");
    let (asked, span_ready) = (three.offer(()), m.later_wire("span_ready", 1));
    let (address, leaves) = (&fetched.released.word, m.wire("leaves", asked.moves()));
    let lane = address.resize(lane_bits);
    let span = Span {
        address: address.clone(),
        more: reach(m, "input_reach", &lane, &bytes).above(lane_bits),
    };
    let spans = Stream::new(m, "span", &asked.valid & &reads, &span_ready, span);
    asked.take(m, span_ready | !reads);
    axi.addresses.issue(m, lane_bits, spans);
    let (runs, _) = fifo(
        m,
        "runs",
        JOBS,
        &leaves,
        &Move::new(m, &lane, &zeros(lane_bits), &bytes),
    );
    (
        fifo(m, "fetched", JOBS, &leaves, &fetched).0,
        read(engine, axi, runs),
    )
}
