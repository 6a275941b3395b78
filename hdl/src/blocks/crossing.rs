//! A queue between two unrelated clocks.

use crate::rtl::{Bundle, Domain, Expr, Module, RamStyle, Stream, concat, lit};

/// It has 2 to this power entries, which is one LUT memory deep.
const ADDRESS_BITS: usize = 4;

/// The Gray code after `code`, as gates.
fn following(m: &Module, name: &str, code: &Expr) -> Expr {
    let gray = |number: usize| number ^ number >> 1;
    let count = 1 << code.width();
    let row = |number| {
        let [label, next] = [number, (number + 1) % count].map(gray);
        (lit(code.width(), label), lit(code.width(), next))
    };
    m.case(name, code, code.width(), (0..count).map(row))
}

/// The low bits of a Gray code, made the same on both of its laps.
fn address(code: &Expr) -> Expr {
    let top = ADDRESS_BITS - 1;
    concat([code.resize(top), code.bit(top) ^ code.msb()])
}

/// A Gray code changes one bit at a time, so it is right whichever edge catches it.
fn synchronise(m: &Module, name: &str, code: &Expr) -> Expr {
    concat((0..code.width()).map(|bit| m.synchronise(&format!("{name}{bit}"), code.bit(bit))))
}

/// Stores `data` on the present clock when `push`, and offers it on that of `to`. Also returns
/// whether there is room for an entry.
///
/// Either clock may stop, so no reset crosses: the writer's place counts from power-up, and a reader
/// in reset keeps up with it, which empties the queue.
pub fn crossing<B: Bundle>(
    m: &Module,
    name: &str,
    push: &Expr,
    data: &B,
    to: &Domain,
) -> (Stream<B>, Expr) {
    let named = |part: &str| format!("{name}_{part}");
    let written = m.later_initialised(&named("written"), ADDRESS_BITS + 1);
    let push = m.wire(&named("pushes"), push & !m.rst());
    m.next_if(
        &written,
        &push,
        following(m, &named("next_written"), &written),
    );
    let memory = m.memory(
        &named("ram"),
        RamStyle::Distributed,
        push,
        &address(&written),
        &data.packed(),
    );

    let reader = m.on(to);
    let read = m.later_initialised(&named("read"), written.width());
    let end = synchronise(m, &named("end"), &written);
    let ready = m.later_wire(&named("ready"), 1);
    let valid = m.wire(&named("holds"), read.differs(&end) & !m.rst());
    let next = m.rst().mux(end, following(m, &named("next_read"), &read));
    m.next_if(&read, m.rst() | &valid & &ready, next);
    let head = data.unpacked(&m.read(&named("head"), &memory, &address(&read)));
    drop(reader);

    let start = synchronise(m, &named("start"), &read);
    let lap = concat([
        start.resize(ADDRESS_BITS - 1),
        !start.above(ADDRESS_BITS - 1),
    ]);
    let has_room = m.wire(&named("has_room"), written.differs(lap));
    (Stream::new(m, name, valid, &ready, head), has_room)
}

/// `input`, on the clock of `to`.
pub fn cross<B: Bundle>(m: &Module, name: &str, input: Stream<B>, to: &Domain) -> Stream<B> {
    let (output, has_room) = crossing(m, name, &input.moves(), &input.payload, to);
    input.take(m, has_room);
    output
}
