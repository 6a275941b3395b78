//! The named tests, in which the engine's peer is a script.

mod addressing;
mod duplicates;
mod errors;
mod life;
mod memory;
pub mod peer;
mod refusals;
mod regions;
mod requester;
mod resends;
mod responder;
mod sharing;
mod timers;
mod unreliable;

use super::Test;

pub const GROUPS: &[&[Test]] = &[
    responder::TESTS,
    duplicates::TESTS,
    refusals::TESTS,
    regions::TESTS,
    requester::TESTS,
    resends::TESTS,
    timers::TESTS,
    errors::TESTS,
    memory::TESTS,
    addressing::TESTS,
    life::TESTS,
    sharing::TESTS,
    unreliable::TESTS,
];
