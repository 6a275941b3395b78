//! A second design on some ports of the first, compiled on its own so that neither waits for the other.

use crate::bench::{Bench, Driver};
use crate::{Error, Signal, Simulator};

/// Each port `m_x` of either design drives `s_x` of the other. No output may depend on an input
/// within a cycle. Attach it last: it overrides what other drivers have set.
pub struct Companion {
    /// The second design, with the drivers of its other ports.
    pub bench: Bench,
    /// The first design's inputs, each with its source if there is one.
    inwards: Vec<(Signal, Option<Signal>)>,
    /// The second design's inputs, each with its source.
    outwards: Vec<(Signal, Signal)>,
    /// The first design's ports that show a transfer under way.
    offers: Vec<Signal>,
    failure: Option<Error>,
}

impl Companion {
    /// Joins the ports of `first` for which `is_joined` holds. An input that has no twin gets zeros.
    pub fn new(
        first: &Simulator,
        mut bench: Bench,
        is_joined: impl Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        bench.sim.forbid_combinational_paths();
        // Its sources may rightly wait for ever.
        bench.patience = u64::MAX;
        let (mut inwards, mut outwards, mut offers) = (Vec::new(), Vec::new(), Vec::new());
        for port in first.ports().iter().filter(|port| is_joined(&port.name)) {
            let (end, rest) = port.name.split_at(1);
            let twin = bench
                .sim
                .signal(&format!("{}{rest}", if end == "m" { "s" } else { "m" }))
                .ok();
            let own = first.signal(&port.name)?;
            if twin.is_some_and(|twin| twin.width() != port.width) {
                return Err(Error::Port(format!(
                    "the twin of {} has another width",
                    port.name
                )));
            }
            offers.extend(rest.ends_with("valid").then_some(own));
            match port.is_input {
                true => inwards.push((own, twin)),
                false => outwards.extend(twin.map(|twin| (twin, own))),
            }
        }
        Ok(Self {
            bench,
            inwards,
            outwards,
            offers,
            failure: None,
        })
    }
}

impl Driver for Companion {
    fn drive(&mut self, sim: &mut Simulator) {
        let second = &mut self.bench.sim;
        for &(input, source) in &self.inwards {
            sim.set_bytes(input, source.map_or(&[], |source| second.bytes(source)));
        }
        for &(input, source) in &self.outwards {
            second.set_bytes(input, sim.bytes(source));
        }
    }

    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.bench.step()?;
        Ok(self.bench.has_moved() || self.offers.iter().any(|&valid| sim.is_high(valid)))
    }

    fn reset(&mut self, _: &mut Simulator) {
        self.failure = self.bench.reset().err();
    }
}
