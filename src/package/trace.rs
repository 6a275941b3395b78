//! What the data sheet takes from simulation.

use ibforge_sim::bench::{Bench, Pace};
use ibforge_sim::stream::Frame;
use ibforge_testbench::Error;
use ibforge_testbench::bus::{self, Stream};
use ibforge_testbench::dut::Dut;
use ibforge_testbench::traffic::Traffic;

use super::probe::{Beat, Lane, Probe};

/// The ports drawn beside a stream's own, and whether each is valid with the first beat or the last.
const FIELDS: [(&str, Beat); 3] = [
    ("bth_opcode", Beat::First),
    ("payload_len", Beat::First),
    ("verdict", Beat::Last),
];

pub struct Trace {
    /// The least and the most, in cycles.
    pub latency: (u64, u64),
    pub lanes: Vec<Lane>,
}

pub fn trace(dut: &Dut) -> Result<Trace, Error> {
    let mut traffic = Traffic::new(&dut.target, 1);
    let mut shapes = traffic.extremes();
    shapes.retain(|shape| shape.opcode.is_some());
    let beat = dut.target.bus_bytes();
    let (mut least, mut most) = (u64::MAX, 0);
    for &shape in &shapes {
        // The last beat waits for the verdict, so a short payload takes longer than a long one.
        for bytes in (0..=8 * beat).step_by(4) {
            let (latency, _) = run(dut, vec![traffic.good(dut.side, shape, bytes).frame])?;
            (least, most) = (least.min(latency), most.max(latency));
        }
    }
    let pair = [beat * 5 / 2, 4].map(|bytes| traffic.good(dut.side, shapes[0], bytes).frame);
    Ok(Trace {
        latency: (least, most),
        lanes: run(dut, pair.into())?.1,
    })
}

/// Sends frames back to back into an idle core. Returns the first one's latency, and the waves.
fn run(dut: &Dut, frames: Vec<Frame>) -> Result<(u64, Vec<Lane>), Error> {
    let (mut bench, config) = (Bench::new(dut.start(1, None)?, 1), &dut.target.config);
    let source = bus::source(&mut bench, config, Stream::Main, Pace::FULL)?;
    let sink = bus::sink(&mut bench, config, Stream::Main, Pace::FULL)?;
    bench.reset()?;
    // The core settles after reset, and the diagram starts with one idle cycle.
    bench.run(3)?;
    let probes = ["s", "m"].map(|end| bench.attach(Probe::stream(&bench.sim, end, &FIELDS)));
    bench.run(1)?;
    let (offered, expected) = (bench.sim.cycle(), frames.len());
    frames
        .into_iter()
        .for_each(|frame| bench[source].push(frame));
    while bench[sink].received.len() < expected {
        bench.step_awaiting(Some("a packet does not come out"))?;
    }
    bench.run(1)?;
    let latency = bench[sink].received[0].1.offered - offered;
    let lanes = probes.into_iter().flat_map(|probe| bench[probe].take());
    Ok((latency, lanes.collect()))
}
