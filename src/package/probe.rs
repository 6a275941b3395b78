//! Records ports in simulation, for a timing diagram.

use ibforge_sim::bench::Driver;
use ibforge_sim::{Signal, Simulator};

/// One port over time. It has no value where it means nothing.
pub struct Lane {
    pub name: String,
    pub is_bit: bool,
    pub values: Vec<Option<String>>,
}

/// When a port's value counts.
#[derive(Clone, Copy)]
pub enum Beat {
    Always,
    Every,
    First,
    Last,
}

/// Records one stream.
pub struct Probe {
    valid: Option<Signal>,
    ready: Option<Signal>,
    last: Option<Signal>,
    is_first: bool,
    lanes: Vec<(Signal, Beat, Lane)>,
}

impl Probe {
    /// The stream `{end}_axis`, and those of the ports `{end}_{field}` that exist.
    pub fn stream(sim: &Simulator, end: &str, fields: &[(&str, Beat)]) -> Self {
        let stream = format!("{end}_axis_");
        let find = |name: &str| sim.signal(&format!("{stream}{name}")).ok();
        let handshake = ["tvalid", "tready"].map(|name| (format!("{stream}{name}"), Beat::Always));
        let framing = sim.ports().iter().filter(|port| {
            let part = port.name.strip_prefix(&stream);
            part.is_some_and(|part| !["tvalid", "tready", "tdata", "tuser"].contains(&part))
                && (port.width <= 16 || part == Some("tkeep"))
        });
        let framing = framing.map(|port| (port.name.clone(), Beat::Every));
        // Without `tlast` the bus is segmented, and a field is a vector of several packets' values.
        let fields = fields.iter().filter(|_| find("tlast").is_some());
        let fields = fields.map(|&(field, beat)| (format!("{end}_{field}"), beat));
        let ports = handshake.into_iter().chain(framing).chain(fields);
        Self {
            ready: find("tready"),
            last: find("tlast"),
            ..Self::of(sim, find("tvalid"), ports)
        }
    }

    /// A port whose value counts while another is high.
    pub fn pulse(sim: &Simulator, valid: &str, value: &str) -> Self {
        let ports = [(valid.into(), Beat::Always), (value.into(), Beat::Every)];
        Self::of(sim, sim.signal(valid).ok(), ports.into_iter())
    }

    fn of(
        sim: &Simulator,
        valid: Option<Signal>,
        ports: impl Iterator<Item = (String, Beat)>,
    ) -> Self {
        let lanes = ports.filter_map(|(name, beat)| {
            let signal = sim.signal(&name).ok()?;
            let (is_bit, values) = (signal.width() == 1, Vec::new());
            Some((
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
            valid,
            ready: None,
            last: None,
            is_first: true,
            lanes: lanes.collect(),
        }
    }

    /// Ends the recording.
    pub fn take(&mut self) -> Vec<Lane> {
        self.lanes.drain(..).map(|(_, _, lane)| lane).collect()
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
