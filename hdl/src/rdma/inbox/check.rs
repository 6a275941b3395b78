//! What can be known of a packet without its QP's state: its meaning, and its right to memory.

use super::arrival::Descriptor;
use super::packet::{Packet, Request, Response};

use crate::blocks::stage::Refill::{AtOnce, WhenEmpty};
use crate::blocks::stage::Stage;
use crate::protocol::headers::{IETH, IMMDT, RETH};
use crate::protocol::opcodes::{Opcode, Operation};
use crate::protocol::reliable::{Nak, Syndrome};
use crate::protocol::transport::ATOMIC_BYTES;
use crate::rdma::engine::{Cut, Engine, Extent, LENGTH_BITS, TRANSPORTS};
use crate::rdma::regions::Regions;
use crate::rdma::settings::Settings;
use crate::rdma::verbs::Status;
use crate::rtl::{Expr, Module, Stream, all, any, bundle, lit, one_hot, zeros};

/// The selectivity of a Flush of a whole region.
const WHOLE_REGION: usize = 1;
/// The bit of a Flush's placement types that asks for persistence.
const PERSISTENCE: usize = 1;

bundle! {
    /// What an opcode is. An unknown one is nothing.
    struct Kind {
        is_known: Expr,
        is_send: Expr,
        is_write: Expr,
        is_read: Expr,
        is_atomic: Expr,
        swaps: Expr,
        writes_word: Expr,
        is_flush: Expr,
        acknowledges: Expr,
        is_data: Expr,
        is_first: Expr,
        is_last: Expr,
        has_reth: Expr,
        has_imm: Expr,
        invalidates: Expr,
    }
}

fn kind(engine: &Engine, opcode: &Expr) -> Kind {
    use Operation::{Acknowledge, AtomicWrite, CompareSwap, Flush, Read, Send, Write};
    let opcodes = &engine.port.layouts.opcodes;
    let test = |name, holds: &dyn Fn(&Opcode) -> bool| {
        let holds = |opcode: &Opcode| TRANSPORTS.contains(&opcode.transport) && holds(opcode);
        opcodes.test(engine.m, name, opcode, holds)
    };
    let is = |name, operation| test(name, &|opcode| opcode.operation == operation);
    Kind {
        is_known: test("is_known", &|_| true),
        is_send: is("is_send", Send),
        is_write: is("is_write", Write),
        is_read: is("is_read", Read),
        is_atomic: test("is_atomic", &|opcode| opcode.operation.is_atomic()),
        swaps: is("swaps", CompareSwap),
        writes_word: is("writes_word", AtomicWrite),
        is_flush: is("is_flush", Flush),
        acknowledges: is("acknowledges", Acknowledge),
        is_data: test("is_data", &|opcode| {
            opcode.operation.is_response() && opcode.operation != Acknowledge
        }),
        is_first: test("is_first", &|opcode| opcode.position.is_first()),
        is_last: test("is_last", &|opcode| opcode.position.is_last()),
        has_reth: test("has_reth", &|opcode| opcode.has(&RETH)),
        has_imm: test("has_imm", &|opcode| opcode.has(&IMMDT)),
        invalidates: test("invalidates", &|opcode| opcode.has(&IETH)),
    }
}

fn response(m: &Module, packet: &Descriptor, kind: &Kind) -> Response {
    let syndrome = Syndrome(&packet.syndrome);
    let answers = m.wire("answers", &kind.acknowledges & !&packet.is_misshapen);
    let fatal = [
        (Nak::Invalid, Status::RemoteInvalid),
        (Nak::Access, Status::RemoteAccess),
        (Nak::Operation, Status::RemoteOperation),
    ];
    let fatal = fatal.map(|(nak, status)| (&answers & syndrome.is(nak), status));
    let is_fatal = any(fatal.iter().map(|(holds, _)| holds));
    let is_ack = m.wire("is_ack", &answers & syndrome.is_ack());
    let (is_rnr, is_gap) = (
        &answers & syndrome.is_rnr(),
        &answers & syndrome.is(Nak::Sequence),
    );
    Response {
        present: any([&is_ack, &is_rnr, &is_gap, &is_fatal, &kind.is_data]),
        psn: packet.psn.clone(),
        bound: is_ack.mux(&packet.following, &packet.psn),
        reach: (&is_ack | &kind.is_data).mux(&packet.following, &packet.psn),
        is_data: kind.is_data.clone(),
        dooms: zeros(1),
        status: Status::of(fatal),
        is_ack,
        is_rnr,
        is_gap,
        is_fatal,
    }
}

/// `a - b`, under a bit that says that `b` is the greater.
fn difference(a: &Expr, b: &Expr) -> Expr {
    a.resize(a.width() + 1) - b.resize(a.width() + 1)
}

pub fn check(
    engine: &Engine,
    regions: &Regions,
    descriptors: Stream<Descriptor>,
) -> Stream<Packet> {
    let m = engine.m;
    let scope = m.nest(
        "check",
        "Decodes a packet, and checks its key, its right and its range.",
    );
    scope.latency(4);

    m.section("Stage 1: the opcode, and the entries that have the key.");
    let (one, packet) = Stage::after(m, "check1", WhenEmpty, descriptors);
    let (is, hits) = (
        one.hold(&kind(engine, &packet.opcode)),
        regions.hits(&packet.key, |halves| one.reg("hit", halves)),
    );
    let (extent, packet) = (one.hold(&Extent::of(&packet.dma_len)), one.hold(&packet));

    m.section("Stage 2: the region and the QP's rights.");
    let (two, bits) = (
        one.then("check2", WhenEmpty),
        regions.any_lease().index.width(),
    );
    let (region, lease) = regions.look_up(
        two.at(&m.wire(
            "hit_index",
            one_hot(
                bits,
                hits.into_iter()
                    .enumerate()
                    .map(|(i, hit)| (hit, lit(bits, i))),
            ),
        )),
    );
    let settings = Settings::look_up(engine.port, "check2_qp", two.at(&packet.qp));
    let is_word = m.wire("is_word", &is.is_atomic | &is.writes_word);
    let is_malformed = any([
        packet.is_misshapen.clone(),
        &is.has_reth & !&is.is_flush & extent.is_too_long(),
        &is_word & packet.va.resize(ATOMIC_BYTES.ilog2() as usize).any(),
        // The filter has checked the payloads too. Here they are part of the proof that memory is safe.
        &is.writes_word & !(packet.dma_len.is(ATOMIC_BYTES) & packet.length.is(ATOMIC_BYTES)),
        (&is.is_read | &is.is_atomic | &is.is_flush) & &packet.has_payload,
    ]);
    let has_key = any([
        &is_word,
        &is.is_flush,
        &is.invalidates,
        &(&is.has_reth & !&extent.is_empty),
    ]);
    let (is_malformed, has_key) = (
        two.reg("is_malformed", is_malformed),
        two.reg("has_key", has_key),
    );
    let bytes = two.reg(
        "bytes",
        is_word.mux(lit(LENGTH_BITS, ATOMIC_BYTES), &packet.dma_len),
    );
    let (extent, is, packet) = (two.hold(&extent), two.hold(&is), two.hold(&packet));

    m.section("Stage 3: where the range lies in the region. The key is compared again, as the entry may have changed.");
    let three = two.then("check3", WhenEmpty);
    let offset = three.reg("offset", difference(&packet.va, &region.va));
    let slack = three.reg("slack", difference(&region.length, &bytes));
    let writes = m.wire("writes", any([&is.is_write, &is.writes_word, &is.is_flush]));
    let is_allowed = all([
        &region.enable & region.r_key.equals(&packet.key) & region.pd.equals(&settings.pd),
        !&is.is_read | &region.read,
        !&writes | &region.write,
        !&is.is_atomic | &region.atomic,
        !(&is.is_flush & packet.placement.bit(PERSISTENCE)) | &region.persist,
        !&is.invalidates | !&region.pinned,
    ]);
    let is_allowed = three.reg("is_allowed", is_allowed);
    let is_forbidden = any([
        !&is.is_known,
        &is.is_read & !&settings.allow_read,
        writes & !&settings.allow_write,
        &is.is_atomic & !&settings.allow_atomic,
    ]);
    let has_no_range = &is.invalidates | &is.is_flush & packet.selectivity.is(WHOLE_REGION);
    let has_no_range = three.reg("has_no_range", has_no_range);
    let packet = Packet {
        response: response(m, &packet, &is),
        request: Request {
            present: !&is.acknowledges & !&is.is_data,
            is_answered: any([&is.is_read, &is.is_atomic, &is.writes_word, &is.is_flush]),
            cut: Cut::of(m, &extent, &packet.mtu, &is.is_read),
            is_send: is.is_send,
            is_write: is.is_write,
            is_read: is.is_read,
            is_atomic: is.is_atomic,
            is_first: is.is_first,
            is_last: is.is_last,
            is_datagram: packet.is_datagram,
            has_imm: is.has_imm,
            invalidates: is.invalidates,
            ack_req: packet.ack_req,
            solicited: packet.solicited,
            is_granted: zeros(1),
            address: region.address,
            dma_len: packet.dma_len,
            mtu: packet.mtu,
            imm: packet.imm,
            is_forbidden,
            is_malformed,
            has_key,
            lease,
        },
        rnr_timer: Syndrome(&packet.syndrome).code(),
        qp: packet.qp,
        psn: packet.psn,
        following: packet.following,
        length: packet.length,
        has_payload: packet.has_payload,
        has_operands: packet.has_operands,
        swaps: is.swaps,
    };
    let mut packet = three.hold(&packet);

    m.section("Stage 4: the verdict and the AXI address.");
    let low = |value: &Expr| value.resize(value.width() - 1);
    let is_inside = !offset.msb() & !slack.msb() & low(&offset).at_most(low(&slack));
    packet.request.is_granted = is_allowed & (has_no_range | is_inside);
    packet.request.address = &packet.request.address + low(&offset);
    let four = three.then("check4", AtOnce);
    let packet = four.hold(&packet);
    four.offer(packet)
}
