//! The valid/ready drivers, and the AXI4-Lite master that is made of them.

use std::collections::BTreeSet;

use ibforge_sim::bench::{Bench, Fields, Handle, Pace, fields};
use ibforge_sim::bundle::{wide_bytes, wide_fields};
use ibforge_sim::lite::{Master, Transfer};
use ibforge_sim::{Design, Error, Simulator};

use crate::assert_fails;

const PACE: Pace = Pace::pausing(40, 4);

fn start(fault: u128) -> Result<Bench, Error> {
    let mut bench = Bench::start(&Design::new("blocks", include_str!("blocks.v")), 1)?;
    bench.set("fault", fault)?;
    bench.longest_run = 10_000;
    Ok(bench)
}

fn pass_through(fault: u128, beats: &[Fields]) -> Result<Vec<Fields>, Error> {
    let mut bench = start(fault)?;
    let (source, sink) = (bench.source("s_wr_", PACE)?, bench.sink("m_wc_", PACE)?);
    bench.reset()?;
    beats
        .iter()
        .try_for_each(|beat| bench[source].push(beat.clone()))?;
    bench.settle()?;
    Ok(bench[sink].received.drain(..).collect())
}

fn requests() -> Vec<Fields> {
    let request = |id: u128| fields([("id", id), ("addr", id << 93 | 5)]);
    (0..100).map(request).collect()
}

#[test]
fn fields_pass_and_those_left_out_are_random() {
    assert_eq!(pass_through(0, &requests()).unwrap(), requests());
    // A sink may wait for `valid`.
    assert_eq!(pass_through(4, &requests()).unwrap(), requests());
    let received = pass_through(0, &vec![fields([("id", 1)]); 20]).unwrap();
    let addresses = BTreeSet::from_iter(received.iter().map(|beat| beat["addr"]));
    assert_eq!(addresses.len(), 20);
}

#[test]
fn each_broken_handshake_is_named() {
    for (fault, complaint) in [
        (1, "m_wc_valid changed while its beat waited for m_wc_ready"),
        (2, "m_wc_addr changed while its beat waited"),
        (3, "the bench waits for s_wr_ready"),
        (5, "the run has not ended after 10000 cycles"),
    ] {
        assert_fails(pass_through(fault, &requests()), complaint);
    }
}

#[test]
fn a_field_that_fits_no_port_is_refused() {
    assert_fails(
        pass_through(0, &[fields([("idd", 1)])]),
        "no port `s_wr_idd`",
    );
    assert_fails(
        pass_through(0, &[fields([("id", 1 << 32)])]),
        "s_wr_id has 32 bits",
    );
    let source = |prefix| start(0)?.source(prefix, PACE).map(drop);
    assert_fails(source("s_rr_"), "no port `s_rr_valid`");
    assert_fails(source("m_wc_"), "m_wc_valid is not an input");
}

#[test]
fn a_wide_port_is_several_fields() -> Result<(), Error> {
    let mut bench = start(0)?;
    let (source, data) = (
        bench.source("s_wide_", Pace::FULL)?,
        bench.sim.signal("s_wide_data")?,
    );
    let mut bytes = Vec::from_iter(1..=data.width().div_ceil(8) as u8);
    *bytes.last_mut().unwrap() = 1;
    let values = wide_fields("data", &bytes);
    assert!(values.len() > 1 && wide_bytes("data", &values).starts_with(&bytes));
    bench.reset()?;
    assert_fails(bench[source].push(fields([("data.9", 1)])), "too few");
    bench[source].push(values)?;
    bench.step()?;
    assert_eq!(bench.sim.bytes(data), bytes);
    Ok(())
}

#[test]
fn a_stalled_sink_holds_up_the_source_and_a_check_sees_each_cycle() -> Result<(), Error> {
    let mut bench = start(0)?;
    let (source, sink) = (bench.source("s_wr_", PACE)?, bench.sink("m_wc_", PACE)?);
    let [valid, ready, id] =
        ["m_wc_valid", "m_wc_ready", "m_wc_id"].map(|name| bench.sim.signal(name).unwrap());
    let is_taken = move |sim: &Simulator| sim.is_high(valid) && sim.is_high(ready);
    bench.check(move |sim| match is_taken(sim) && sim.get(id) == 9 {
        true => Err(sim.violation("nine")),
        false => Ok(()),
    });
    bench.reset()?;
    requests()
        .into_iter()
        .try_for_each(|beat| bench[source].push(beat))?;
    bench[sink].stalled = true;
    bench.run(100)?;
    assert_eq!(
        (bench[source].queued(), bench[sink].received.len()),
        (99, 0)
    );
    bench[sink].stalled = false;
    assert_fails(bench.settle(), "nine");
    assert_eq!(bench[sink].received.len(), 10);
    Ok(())
}

fn register(fault: u128) -> Result<(Bench, Handle<Master>), Error> {
    let mut bench = start(fault)?;
    let master = bench.lite_master("s_axil_", PACE)?;
    bench.run_on(master, "bus_clk")?;
    bench.reset()?;
    for word in 1..50 {
        bench.write(master, &[(4, word)])?;
        assert!(bench.read(master, 4)? == word || fault != 0);
    }
    Ok((bench, master))
}

#[test]
fn a_register_on_a_second_clock_reads_back_and_an_error_response_is_never_lost() {
    let (mut bench, master) = register(0).unwrap();
    assert_eq!(bench.transfer(master, Transfer::write(8, 0)).unwrap().0, 3);
    assert_fails(bench.read(master, 8), "got the response code 2");

    let (mut bench, master) = register(0).unwrap();
    bench[master].post(Transfer::write(8, 0));
    assert_fails(bench.settle(), "got the response code 3");
}

#[test]
fn each_broken_rule_of_axi4_lite_is_named() {
    for (fault, complaint) in [
        (6, "s_axil_bvalid is high, and no response is due"),
        (7, "s_axil_rdata changed while its beat waited"),
        (8, "the bench waits for s_axil_rvalid"),
    ] {
        assert_fails(register(fault).map(drop), complaint);
    }
}
