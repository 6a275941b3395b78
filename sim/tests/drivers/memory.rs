//! The AXI4 memory, under a master that copies.

use ibforge_sim::axi::{Fault, Memory, Order, Response, Setup};
use ibforge_sim::bench::{Bench, Handle, Pace, fields};
use ibforge_sim::bundle::{Sink, Source};
use ibforge_sim::{Design, Error};

use crate::assert_fails;

const PAUSING: Setup = Setup::new(5, Pace::pausing(50, 6));
const TOP_PAGE: u64 = u64::MAX - 0xfff;

struct Copier {
    bench: Bench,
    commands: Handle<Source>,
    results: Handle<Sink>,
    memory: Handle<Memory>,
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8 + 1).collect()
}

impl Copier {
    fn start(fault: u128, setup: Setup) -> Result<Self, Error> {
        let mut bench = Bench::start(&Design::new("copier", include_str!("copier.v")), 1)?;
        bench.set("fault", fault)?;
        bench.longest_run = 10_000;
        let mut copier = Self {
            commands: bench.source("s_", Pace::FULL)?,
            results: bench.sink("m_done_", Pace::FULL)?,
            memory: bench.memory("m_axi_", setup)?,
            bench,
        };
        copier.bench.reset()?;
        copier.memory().contents.store.write(0, &pattern(5000));
        Ok(copier)
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.bench[self.memory]
    }

    /// The addresses must lie alike in their beats.
    fn begin(&mut self, from: u64, to: u64, length: u64) -> Result<(), Error> {
        let last = to % 8 + length - 1;
        self.bench[self.commands].push(fields([
            ("from", from.into()),
            ("to", to.into()),
            ("len", (last / 8).into()),
            ("last_strobes", 0xff >> (7 - last % 8)),
        ]))
    }

    /// The responses to the read and to the write.
    fn copy(&mut self, from: u64, to: u64, length: u64) -> Result<(u128, u128), Error> {
        self.begin(from, to, length)?;
        let results = self.results;
        self.bench
            .run_until(|bench| !bench[results].received.is_empty())?;
        let result = self.bench[results].received.pop_front().unwrap();
        assert!(self.memory().is_idle());
        Ok((result["rresp"], result["bresp"]))
    }
}

#[test]
fn bytes_are_copied_to_any_address_in_every_order() -> Result<(), Error> {
    for order in [Order::Any, Order::DataFirst, Order::AddressFirst] {
        for (from, to, length) in [(3, 0x8003, 1), (5, 1 << 40 | 5, 300), (0, !0x7ff, 2048)] {
            let mut copier = Copier::start(0, Setup { order, ..PAUSING })?;
            assert_eq!(copier.copy(from, to, length as u64)?, (0, 0));
            let expected = [&[0], &pattern(5000)[from as usize..][..length]].concat();
            let store = &copier.memory().contents.store;
            assert_eq!(store.read(to - 1, length + 1), expected);
            let written = store.pages().skip(2).flat_map(|(_, page)| page);
            assert_eq!(written.filter(|&&byte| byte != 0).count(), length);
        }
    }
    Ok(())
}

#[test]
fn a_write_takes_effect_when_it_is_answered_and_the_log_says_when() -> Result<(), Error> {
    let mut copier = Copier::start(0, Setup::new(100, Pace::FULL))?;
    copier.memory().contents.log = Some(Vec::new());
    copier.begin(2, TOP_PAGE + 2, 3)?;
    copier.bench.run(200)?;
    assert_eq!(copier.memory().contents.store.read(TOP_PAGE + 2, 1), [0]);
    copier.memory().stalled = true;
    copier.bench.run(50)?;
    assert!(!copier.memory().is_idle());
    copier.memory().stalled = false;
    copier.bench.settle()?;
    assert_eq!(copier.memory().contents.store.read(TOP_PAGE + 2, 1), [3]);
    let log = copier.memory().contents.log.take().unwrap();
    let log = Vec::from_iter(log.iter().map(|one| (one.cycle, one.address, one.length)));
    assert_eq!(log, [(2, 2, 6), (251, TOP_PAGE + 2, 3)]);
    Ok(())
}

#[test]
fn accesses_fail_outside_the_memory_in_a_range_or_at_random() -> Result<(), Error> {
    let (slave, decode) = (Response::SlaveError as u128, Response::DecodeError as u128);
    let mut copier = Copier::start(0, PAUSING)?;
    let faults = &mut copier.memory().contents.faults;
    (faults.size, faults.ranges) = (Some(0x8004), vec![Fault::at(0x2010..0x2011)]);
    for (from, to, length, responses) in [
        (0, 0x8000, 4, (0, 0)),
        (0, 0x8000, 5, (0, decode)),
        (0x8000, 0x3000, 4, (0, 0)),
        (0x8000, 0x3000, 9, (decode, 0)),
        (0x2000, 0x3000, 17, (slave, 0)),
        (0x2011, 0x3001, 7, (0, 0)),
        (0, 0x2000, 17, (0, slave)),
    ] {
        assert_eq!(copier.copy(from, to, length)?, responses, "{from:x} {to:x}");
    }
    assert_eq!(copier.memory().contents.store.read(0x2000, 17), [0; 17]);
    assert_eq!(copier.copy(0, 0x2000, 16)?, (0, 0));

    copier.memory().contents.faults.per_million = 250_000;
    let responses: Result<Vec<_>, _> = (0..200).map(|_| copier.copy(0, 0x3000, 32)).collect();
    let (reads, writes): (Vec<_>, Vec<_>) = responses?.into_iter().unzip();
    for responses in [reads, writes] {
        let failed = responses.iter().filter(|&&code| code == slave).count();
        assert!((30..70).contains(&failed), "{failed}");
    }
    Ok(())
}

#[test]
fn each_broken_rule_of_axi4_is_named() {
    let run = |fault, order, to| {
        let mut copier = Copier::start(fault, Setup { order, ..PAUSING })?;
        (0..20).try_for_each(|_| copier.copy(1, to, 30).map(drop))
    };
    for (fault, complaint) in [
        (1, "m_axi_araddr changed while its beat waited"),
        (2, "m_axi_wlast came with beat 4 of 5"),
        (3, "m_axi_wlast did not come with beat 3"),
        (4, "m_axi_arsize is 2, not 3"),
        (5, "m_axi_awburst is 2, not 1"),
        (7, "m_axi_wdata changed while its beat waited"),
        (8, "m_axi_wstrb is set before the burst's address, 0x2001"),
    ] {
        assert_fails(run(fault, Order::AddressFirst, 0x2001), complaint);
    }
    assert_fails(
        run(0, Order::Any, 0x2fe9),
        "0x2fe9 crosses a 4 KiB boundary",
    );
    run(0, Order::Any, 0x2fe1).unwrap();
    // A master that holds its data back until its address is taken.
    run(6, Order::Any, 0x2001).unwrap();
    assert_fails(run(6, Order::DataFirst, 0x2001), "has not ended");
}
