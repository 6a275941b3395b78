//! What the data sheet takes from simulation.

use ibforge_sim::bench::{Bench, Driver, Pace};
use ibforge_sim::stream::Frame;
use ibforge_sim::{Signal, Simulator};
use ibforge_testbench::Error;
use ibforge_testbench::bus::{self, Stream};
use ibforge_testbench::dut::Dut;
use ibforge_testbench::traffic::Traffic;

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

/// One port over time. It has no value where it means nothing.
pub struct Lane {
    pub name: String,
    pub is_bit: bool,
    pub values: Vec<Option<String>>,
}

/// When a port's value counts.
#[derive(Clone, Copy)]
enum Beat {
    Always,
    Every,
    First,
    Last,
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
    let probes = ["s", "m"].map(|end| bench.attach(Probe::new(&bench.sim, end)));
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
    let lanes = probes
        .into_iter()
        .flat_map(|probe| std::mem::take(&mut bench[probe].lanes));
    Ok((latency, lanes.map(|(_, _, lane)| lane).collect()))
}

/// Records one stream.
struct Probe {
    valid: Option<Signal>,
    ready: Option<Signal>,
    last: Option<Signal>,
    is_first: bool,
    lanes: Vec<(Signal, Beat, Lane)>,
}

impl Probe {
    /// `end` is `s` or `m`.
    fn new(sim: &Simulator, end: &str) -> Self {
        let stream = format!("{end}_axis_");
        let find = |name: &str| sim.signal(&format!("{stream}{name}")).ok();
        let handshake = ["tvalid", "tready"].map(|name| (format!("{stream}{name}"), Beat::Always));
        let names = sim.ports().iter().map(|port| &port.name);
        let framing = names.filter(|name| {
            let part = name.strip_prefix(&stream);
            part.is_some_and(|part| !["tvalid", "tready", "tdata", "tuser"].contains(&part))
        });
        let framing = framing.map(|name| (name.clone(), Beat::Every));
        // Without `tlast` the bus is segmented, and a field is a vector of several packets' values.
        let fields = FIELDS.iter().filter(|_| find("tlast").is_some());
        let fields = fields.map(|&(field, beat)| (format!("{end}_{field}"), beat));
        let ports = handshake.into_iter().chain(framing).chain(fields);
        let lanes = ports.filter_map(|(name, beat)| {
            let signal = sim.signal(&name).ok()?;
            let (is_bit, values) = (signal.width() == 1, Vec::new());
            let fits = signal.width() <= 16 || name.ends_with("tkeep");
            fits.then_some((
                signal,
                beat,
                Lane {
                    name,
                    is_bit,
                    values,
                },
            ))
        });
        Self {
            valid: find("tvalid"),
            ready: find("tready"),
            last: find("tlast"),
            is_first: true,
            lanes: lanes.collect(),
        }
    }
}

impl Driver for Probe {
    fn sample(&mut self, sim: &Simulator) -> Result<bool, ibforge_sim::Error> {
        let [valid, ready, last] = [self.valid, self.ready, self.last]
            .map(|signal| signal.is_none_or(|signal| sim.is_high(signal)));
        for (signal, beat, lane) in &mut self.lanes {
            let counts = match beat {
                Beat::Always => true,
                Beat::Every => valid,
                Beat::First => valid && self.is_first,
                Beat::Last => valid && last,
            };
            let value = sim.get(*signal);
            lane.values
                .push(counts.then(|| match lane.name.ends_with("tkeep") {
                    true => value.count_ones().to_string(),
                    false => format!("{value:x}"),
                }));
        }
        if valid && ready {
            self.is_first = last;
        }
        Ok(false)
    }
}
