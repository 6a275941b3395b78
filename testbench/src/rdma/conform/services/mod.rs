//! The tests of the services. Each chooses its own settings, and runs once.

mod calls;
mod congestion;
mod connecting;
mod connections;
mod endings;
mod floods;
mod frames;
mod losses;
mod neighbours;
mod pauses;
mod scene;

use ibforge_model::Transport;

use super::case::Run;
use super::end::Outcome;
use super::{Body, Test};
use crate::dut::Target;
use crate::port::limits;

pub const GROUPS: &[&[Test]] = &[
    neighbours::TESTS,
    floods::OF_PINGS,
    connecting::TESTS,
    losses::TESTS,
    endings::TESTS,
    floods::OF_REQS,
    congestion::TESTS,
    pauses::TESTS,
];
pub const RANDOM: &[Test] = &[connections::TEST];

fn has_neighbours(target: &Target) -> bool {
    limits(target).services.neighbours && (target.options.ipv4 || target.options.ipv6)
}

fn has_cm(target: &Target) -> bool {
    limits(target).services.cm
}

fn has_congestion(target: &Target) -> bool {
    limits(target).services.congestion
}

fn has_ecn(target: &Target) -> bool {
    let options = &target.options;
    let has_cnp = options.transports.contains(&Transport::Cnp);
    has_congestion(target) && has_cnp && (options.ipv4 || options.ipv6)
}

const fn test(
    applies: fn(&Target) -> bool,
    name: &'static str,
    rule: &'static str,
    body: fn(&Run) -> Outcome,
) -> Test {
    Test {
        name,
        rule,
        body: Body::Served(body),
        transport: Transport::Rc,
        applies,
    }
}
