//! An AXI4-Lite master that makes a fixed list of writes after reset.

use crate::blocks::axis::End;
use crate::blocks::lite::{Lite, WORD_BITS};
use crate::blocks::registers::{ADDRESS_BITS, RegisterMap};
use crate::config::Config;
use crate::error::Error;
use crate::rtl::{Core, Module, bits_for, concat, lit, ones, states, zeros};

states! {
    enum Step {
        /// The next write is read from the list.
        Look,
        Write,
        Done,
    }
}

/// The module that makes these writes to the registers of `map`, and then raises `done`. Each is an
/// address and a word. It is named after the map's own module, as in `ib_port_setup`.
pub fn setup(config: &Config, map: &RegisterMap, writes: &[(u32, u32)]) -> Result<Core, Error> {
    use Step::{Done, Look, Write};
    let name = format!("{}_setup", map.module);
    if let Some((address, _)) = writes
        .iter()
        .find(|(address, _)| address >> ADDRESS_BITS != 0)
    {
        return Err(Error::Config(format!(
            "there is no register at {address:#x}"
        )));
    }
    let subject = if name.ends_with("_rdma_setup") {
        "engine"
    } else {
        "port"
    };
    let purpose = format!("Sets the {subject} up after reset, so that a design needs no CPU.");
    let m = &Module::new(&name, &purpose);
    let bus = Lite::declare(m, End::Source, ADDRESS_BITS);
    let (step, index) = (
        m.machine("step"),
        m.state("index", zeros(bits_for(writes.len()))),
    );
    let row = |(i, &(address, word)): (usize, &(u32, u32))| {
        let write = concat([
            lit(WORD_BITS, word as usize),
            lit(ADDRESS_BITS, address as usize),
        ]);
        (lit(index.width(), i), write)
    };
    let write = m.case(
        "list",
        &index,
        WORD_BITS + ADDRESS_BITS,
        writes.iter().enumerate().map(row),
    );
    let write = m.reg("write", write);
    let is_over = m.wire("is_over", index.is(writes.len()));
    let is_answered = m.wire("is_answered", step.is(Write) & &bus.bvalid);
    m.next_if(&index, &is_answered, index.plus(1));
    for (name, valid, ready) in [
        ("address", &bus.awvalid, &bus.awready),
        ("word", &bus.wvalid, &bus.wready),
    ] {
        let offers = m.state(&format!("offers_{name}"), zeros(1));
        m.next(&offers, step.is(Look) & !&is_over | &offers & !ready);
        m.assign(valid, offers);
    }
    step.moves(
        m,
        [
            (Look, is_over, Done),
            (Look, ones(1), Write),
            (Write, is_answered, Look),
        ],
    );
    m.assign(&bus.awaddr, write.above(WORD_BITS));
    m.assign(&bus.wdata, write.resize(WORD_BITS));
    m.assign(&bus.wstrb, ones(WORD_BITS / 8));
    m.assign(&bus.bready, ones(1));
    m.assign(&bus.araddr, zeros(ADDRESS_BITS));
    m.assign(&bus.arvalid, zeros(1));
    m.assign(&bus.rready, ones(1));
    m.output("done", step.is(Done), "Every write has been answered");
    Ok(m.finish(()).core(&config.notice()))
}
