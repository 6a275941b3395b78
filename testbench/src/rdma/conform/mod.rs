//! The RDMA engine's conformance suite. It checks what a peer and a user can observe.
//!
//! The tests see an engine only as an [`End`], so they run on the model as they do on the Verilog.

mod burst;
pub mod case;
mod claims;
mod compare;
mod coverage;
mod dice;
mod end;
mod hardware;
mod named;
mod network;
mod plan;
mod probe;
mod random;
mod script;
mod services;
mod twin;
mod wire;

use ibforge_model::Transport;

use self::case::Run;
pub use self::dice::Dice;
pub use self::end::{Bus, End, Outcome, Output, Subject};
pub use self::plan::Suite;
use self::script::Script;
pub use self::twin::Model;
use crate::dut::Target;

#[derive(Clone, Copy)]
enum Body {
    Named(fn(&mut Script) -> Outcome),
    /// It starts its own engines, and runs once.
    Served(fn(&Run) -> Outcome),
    /// It has one step for every `share` messages of the run, in jobs of up to `per_job` steps.
    Random {
        body: fn(&Run) -> Outcome,
        share: u64,
        per_job: u64,
    },
}

pub struct Test {
    pub name: &'static str,
    pub rule: &'static str,
    body: Body,
    transport: Transport,
    /// Whether an engine has the services that it needs.
    applies: fn(&Target) -> bool,
}

impl Test {
    const fn named(
        name: &'static str,
        rule: &'static str,
        body: fn(&mut Script) -> Outcome,
    ) -> Self {
        Self {
            name,
            rule,
            body: Body::Named(body),
            transport: Transport::Rc,
            applies: |_| true,
        }
    }

    const fn with(mut self, transport: Transport) -> Self {
        self.transport = transport;
        self
    }
}

/// Whether an engine has the room that the scripts take for granted.
pub fn has_room(target: &Target) -> bool {
    let config = &target.config;
    config.qps >= 4 && config.requests >= 16 && config.regions >= 2 && config.reads >= 4
}

fn all() -> impl Iterator<Item = &'static Test> {
    let groups = named::GROUPS.iter().chain(services::GROUPS).copied();
    groups.chain([random::TESTS, services::RANDOM]).flatten()
}

/// The tests that apply to a configuration, in their order.
pub fn tests(target: &Target) -> impl Iterator<Item = &'static Test> {
    all().filter(|test| {
        let fits = has_room(target) || matches!(test.body, Body::Random { .. });
        fits && (test.applies)(target) && target.options.transports.contains(&test.transport)
    })
}

/// A test's place among all of them.
pub fn position(name: &str) -> Option<usize> {
    all().position(|test| test.name == name)
}
