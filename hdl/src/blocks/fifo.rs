//! Queues in RAM for sources that cannot wait, and so ask for room ahead of time.

use super::ram::{At, ring_of_fields};
use crate::rtl::{Bundle, Expr, Module, Stream, zeros};

/// How full a queue is, without the entry that it offers.
pub struct Level {
    name: String,
    pub used: Expr,
    depth: usize,
}

impl Level {
    /// Whether `late` more entries fit, counting from the cycle before.
    pub fn has_room(&self, m: &Module, late: usize) -> Expr {
        let name = format!("{}_has_room", self.name);
        m.control(&name, self.used.below(self.depth - late + 1))
    }
}

/// Stores `data` when `push`, and offers it two cycles later. `depth` is a power of two.
pub fn fifo<B: Bundle>(
    m: &Module,
    name: &str,
    depth: usize,
    push: &Expr,
    data: &B,
) -> (Stream<B>, Level) {
    let named = |part: &str| format!("{name}_{part}");
    let bits = depth.ilog2() as usize;
    let [write, read] = ["write", "read"].map(|end| m.state(&named(end), zeros(bits + 1)));
    let (valid, ready) = (
        m.state(&named("valid"), zeros(1)),
        m.later_wire(&named("ready"), 1),
    );
    let holds = m.wire(&named("holds"), write.differs(&read));
    let advance = m.wire(&named("advance"), !&valid | &ready);
    let reads = m.wire(&named("reads"), &advance & &holds);
    m.next_if(&write, push, write.plus(1));
    m.next_if(&read, &reads, read.plus(1));
    m.next_if(&valid, advance, holds);
    let used = m.wire(&named("used"), &write - &read);
    let meaning = "The source has asked for room in time.";
    m.assert(&named("never_overflows"), !push | !used.msb(), meaning);
    let head = ring_of_fields(
        m,
        name,
        At::new(push, &write.resize(bits)),
        data,
        At::new(&reads, &read.resize(bits)),
    );
    let name = name.into();
    (
        Stream {
            valid,
            ready,
            payload: head,
        },
        Level { name, used, depth },
    )
}

/// Offers the numbers that are not in use, of all that `freed` can hold. `frees` gives one back.
pub fn pool(m: &Module, name: &str, frees: &Expr, freed: &Expr) -> Stream<Expr> {
    let bits = freed.width();
    let (returned, _) = fifo(m, &format!("{name}_returned"), 1 << bits, frees, freed);
    // A counter deals each number once, so the queue need not be filled after reset.
    let dealt = m.state(&format!("{name}_dealt"), zeros(bits + 1));
    let ready = m.later_wire(&format!("{name}_ready"), 1);
    m.next_if(&dealt, &ready & !dealt.msb(), dealt.plus(1));
    let valid = !dealt.msb() | &returned.valid;
    let number = dealt
        .msb()
        .mux(returned.take(m, &ready & dealt.msb()), dealt.resize(bits));
    Stream::new(m, name, valid, &ready, m.wire(name, number))
}
