//! What the data sheet takes from simulation.

use ibforge_sim::stream::{Frame, Pace, Watchdog};
use ibforge_sim::{Noise, Signal, Simulator};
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

/// Longer than any core's latency.
const PATIENCE: u64 = 1000;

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
    let (sim, config) = (&mut dut.start(1, None)?, &dut.target.config);
    let mut source = bus::source(sim, config, Stream::Main, Pace::FULL, Noise::new(1))?;
    let mut sink = bus::sink(sim, config, Stream::Main, Pace::FULL, Noise::new(2))?;
    let mut probes = [Probe::new(sim, "s"), Probe::new(sim, "m")];
    let mut watchdog = Watchdog::new(PATIENCE);
    // A second input, such as RoCE's bypass, stays idle.
    if let Ok(valid) = sim.signal("s_bypass_axis_tvalid") {
        sim.set(valid, 0);
    }
    source.clear(sim);
    sim.reset(1)?;
    let (expected, mut waiting, mut received) = (frames.len(), frames, Vec::new());
    let mut cycle = |sim: &mut Simulator, offer: Vec<Frame>, is_drawn: bool| {
        offer.into_iter().for_each(|frame| source.push(frame));
        source.drive(sim);
        sink.drive(sim);
        sim.settle()?;
        if is_drawn {
            probes.iter_mut().for_each(|probe| probe.sample(sim));
        }
        let moved = source.sample(sim) | sink.sample(sim)?;
        watchdog.watch(sim, moved, || "a packet does not come out".into())?;
        sim.tick()?;
        Ok::<_, Error>(sink.pop())
    };
    // The core settles after reset, and the diagram starts with one idle cycle.
    for is_drawn in [false, false, false, true] {
        cycle(sim, Vec::new(), is_drawn)?;
    }
    let offered = sim.cycle();
    while received.len() < expected {
        received.extend(cycle(sim, std::mem::take(&mut waiting), true)?);
    }
    cycle(sim, Vec::new(), true)?;
    let lanes = probes.into_iter().flat_map(|probe| probe.lanes);
    Ok((
        received[0].1.offered - offered,
        lanes.map(|(_, _, lane)| lane).collect(),
    ))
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

    fn sample(&mut self, sim: &Simulator) {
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
    }
}
