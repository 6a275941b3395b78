//! Right peers in bad weather are never blamed, and what went wrong is put down to its cause.

use crate::peers::{Peers, Truth, Weather};
use crate::trace::Outcome;

/// `FLOWS_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("FLOWS_SEEDS").map_or(150, |count| count.parse().unwrap())
}

/// `judge` returns what is wrong with an outcome.
fn each_seed(
    weather: Weather,
    is_complete: bool,
    judge: impl Fn(&Truth, &Outcome) -> Option<String>,
) {
    let mut wrong = Vec::new();
    for seed in seeds() {
        let truth = Peers::run(seed, weather);
        let snap_len = [usize::MAX, usize::MAX, 128, 58][seed as usize % 4];
        let outcome = Outcome::of_cut(&truth.steps, is_complete, snap_len);
        // Without its RETH, a Read may have taken any number of PSNs.
        let misread = judge(&truth, &outcome).filter(|_| snap_len > 58);
        let fault = outcome.breaches.first().cloned().or(misread);
        wrong.extend(fault.map(|fault| format!("seed {seed}: {fault}")));
    }
    assert!(
        wrong.is_empty(),
        "{} fail: {:#?}",
        wrong.len(),
        &wrong[..wrong.len().min(12)]
    );
}

/// The first finding that `is_wrong`.
fn stray(outcome: &Outcome, is_wrong: impl Fn(&str, &str) -> bool) -> Option<String> {
    let mut findings = outcome.findings();
    let stray = findings.find(|own| {
        is_wrong(
            own["kind"].as_str().unwrap(),
            own["severity"].as_str().unwrap(),
        )
    });
    stray.map(ToString::to_string)
}

#[test]
fn a_clear_path_has_no_finding_and_exact_counts() {
    each_seed(Weather::default(), true, |truth, outcome| {
        let operations = outcome.flow(17)["operations"].as_object().unwrap().values();
        let messages: u64 = operations.map(|count| count.as_u64().unwrap()).sum();
        let bytes: u64 = [17, 18]
            .iter()
            .map(|&qp| outcome.flow(qp)["bytes"].as_u64().unwrap())
            .sum();
        assert_eq!((messages, bytes), (truth.messages, truth.bytes));
        stray(outcome, |_, _| true)
    });
}

#[test]
fn losses_after_the_capture_point_pass_the_strict_check() {
    let weather = Weather {
        lost_after: 0.03,
        unready: 0.05,
        ..Weather::default()
    };
    each_seed(weather, true, |_, outcome| {
        stray(outcome, |kind, severity| {
            severity == "fault" || kind.contains("capture")
        })
    });
}

#[test]
fn losses_before_the_capture_point_are_not_put_down_to_the_capture() {
    let weather = Weather {
        lost_before: 0.02,
        ..Weather::default()
    };
    each_seed(weather, false, |_, outcome| {
        stray(outcome, |kind, severity| {
            severity == "fault" || kind.contains("missed") || kind == "loss_nak"
        })
    });
}

#[test]
fn what_the_capture_missed_is_not_put_down_to_the_network() {
    let weather = Weather {
        missed: 0.03,
        ..Weather::default()
    };
    each_seed(weather, false, |_, outcome| {
        stray(outcome, |kind, severity| {
            severity != "note" && kind != "gap"
        })
    });
}

#[test]
fn all_troubles_at_once_break_no_rule() {
    let weather = Weather {
        lost_before: 0.02,
        lost_after: 0.02,
        missed: 0.02,
        unready: 0.05,
    };
    each_seed(weather, false, |_, _| None);
}
