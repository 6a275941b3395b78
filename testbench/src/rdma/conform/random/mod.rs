//! The random tests.

mod ledger;
mod lockstep;
mod oracle;
mod places;
mod recovery;
mod requests;
mod responses;
mod settings;
mod soak;
mod traffic;
mod watch;

use ibforge_model::Transport;

use super::case::Run;
use super::end::Outcome;
use super::{Body, Test};

const fn random(
    name: &'static str,
    rule: &'static str,
    body: fn(&Run) -> Outcome,
    (share, per_job): (u64, u64),
) -> Test {
    Test {
        name,
        rule,
        body: Body::Random {
            body,
            share,
            per_job,
        },
        transport: Transport::Rc,
        applies: |_| true,
    }
}

pub const TESTS: &[Test] = &[
    random(
        "random.requests",
        "Good and hostile requests get the model's answers, completions and memory",
        requests::run,
        (10, 150),
    ),
    random(
        "random.responses",
        "Good and hostile responses, and timeouts, lead to the model's packets, completions and memory",
        responses::run,
        (10, 150),
    ),
    random(
        "random.model_peer",
        "The soak, with the model as the far end",
        soak::with_model,
        (4, 1500),
    ),
    random(
        "random.soak",
        "Over a faulty cable and with faulty memories, each message is done once and in order, or fails for a cause",
        soak::with_itself,
        (1, 1500),
    ),
];
