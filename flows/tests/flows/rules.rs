//! Planted breaches of each rule. `!` marks the packet at fault.

use ibforge_model::rc::Rule;

use crate::trace::{Outcome, marked, steps};

/// Breaches that show wherever the capture was taken.
const PLAIN: &[(&str, &str)] = &[
    ("opcode_sequence", "send_first 0; ! send_only 1"),
    ("opcode_sequence", "send_only 0; ! send_last 1"),
    ("opcode_sequence", "send_first 0; ! write_last 1"),
    ("opcode_sequence", "cm 0; ! send_middle 0"),
    ("opcode_sequence", "uc_send_first 0; ! uc_send_first 1"),
    ("payload_size", "! send_first 0 len=300"),
    ("payload_size", "send_first 0; ! send_middle 1 len=512"),
    ("payload_size", "send_first 0; ! send_last 1 len=0"),
    ("payload_size", "cm 0; ! send_only 0 len=260"),
    ("payload_size", "! read_request 0 len=4"),
    ("payload_size", "send_only 0; ! ack 0 msn=1 len=4"),
    ("dma_length", "! write_only 0 dma=9"),
    ("dma_length", "write_first 0 dma=300; ! write_last 1 len=40"),
    ("dma_length", "write_first 0 dma=300; ! write_middle 1"),
    ("dma_length", "! read_request 0 dma=0x80000001"),
    ("starting_psn", "cm 500; ! send_only 499"),
    ("starting_psn", "cm 500; ! send_only 0x123456"),
    ("resend_differs", "send_only 0; ! send_only 0 fill=1"),
    ("resend_differs", "send_only 0; ! send_only 0 len=12"),
    ("resend_differs", "write_only 0; ! write_only 0 va=8"),
    (
        "resend_differs",
        "write_first 0 dma=264; write_last 1; nak 1; ! write_only 1 va=256",
    ),
    (
        "resend_differs",
        "read_request 0 dma=264; read_response_first 0; ! read_request 1 dma=264",
    ),
    (
        "go_back",
        "send_only 0; send_only 1; send_only 2; nak 1 msn=1; ! send_only 2",
    ),
    (
        "rnr_wait",
        "send_only 0; ack 0 syndrome=0x2e; ! send_only 0 after=600",
    ),
    (
        "retry_limit",
        "cm 0 retries=1; send_only 0; send_only 0 after=999; ! send_only 0 after=999",
    ),
    (
        "read_limit",
        "cm 0 reads=1; read_request 0; ! read_request 1; read_response_only 0 msn=1; read_response_only 1 msn=2",
    ),
    ("ack_unsent", "send_only 0; ack 0 msn=1; ! ack 1 msn=1"),
    (
        "ack_unsent",
        "send_only 0; ! ack 1 msn=1; send_only 1; ack 1 msn=2",
    ),
    (
        "ack_order",
        "send_only 0; send_only 1; ack 1 msn=2; ! ack 0 msn=2",
    ),
    (
        "ack_order",
        "send_only 0; send_only 1; ack 1 msn=2; ! nak 1 msn=2",
    ),
    (
        "nak_repeated",
        "send_only 0; send_only 2; nak 1 msn=1; send_only 3; ! nak 1 msn=1",
    ),
    (
        "gap_accepted",
        "send_only 0; ack 0 msn=1; send_only 2; ! ack 2 msn=2",
    ),
    ("invalid_accepted", "fetch_add 0 va=4; ! atomic_ack 0 msn=1"),
    (
        "damage_accepted",
        "send_only 0; send_only 1 damaged=1; ! ack 1 msn=2",
    ),
    (
        "msn",
        "send_only 0; ack 0 msn=1; send_only 1; ! ack 1 msn=1",
    ),
    (
        "msn",
        "send_only 0; ack 0 msn=1; send_first 1; send_last 2; ! ack 2 msn=3",
    ),
    ("msn", "cm 0; send_only 0; ! ack 0 msn=0"),
    ("syndrome", "send_only 0; ! ack 0 syndrome=0x40"),
    (
        "syndrome",
        "read_request 0; ! read_response_only 0 syndrome=0x62",
    ),
    ("response_kind", "send_only 0; ! read_response_only 0 msn=1"),
    ("response_kind", "read_request 0; ! ack 0 msn=1"),
    ("response_kind", "fetch_add 0; ! read_response_only 0 msn=1"),
    (
        "read_response",
        "read_request 0 dma=12; ! read_response_only 0 msn=1",
    ),
    (
        "read_response",
        "cm 0; read_request 0 dma=264; ! read_response_middle 0",
    ),
    (
        "read_response",
        "read_request 0 dma=600; read_response_first 0 msn=1; ! read_response_last 1 len=256 msn=1",
    ),
    (
        "atomic_replay",
        "fetch_add 0; atomic_ack 0 msn=1 value=5; fetch_add 0; ! atomic_ack 0 msn=1 value=6",
    ),
    (
        "after_error",
        "write_only 0; ack 0 syndrome=0x62; write_only 0; ! ack 0 msn=1",
    ),
];

/// Breaches that a packet which the capture never saw would explain.
const IF_COMPLETE: &[(&str, &str)] = &[
    ("psn_skipped", "send_only 0; ! send_only 2"),
    ("psn_skipped", "cm 0; read_request 0 dma=264; ! send_only 3"),
    ("starting_psn", "cm 500; ! send_only 501"),
    ("nak_without_gap", "send_only 0; ack 0 msn=1; ! nak 1 msn=1"),
    ("ack_unsent", "send_only 0; ! ack 1 msn=2"),
    (
        "read_limit",
        "cm 0 reads=1; fetch_add 0; ! fetch_add 1; atomic_ack 1 msn=2",
    ),
];

/// What looks odd and is right.
const LAWFUL: &[&str] = &[
    "send_only 0xffffff; send_only 0; ack 0 msn=2",
    "read_request 0 dma=0; read_response_only 0 len=0 msn=1; write_only 1 dma=0 len=0; ack 1 msn=2",
    "atomic_write 0 len=8; read_response_only 0 len=0 msn=1",
    "send_only 0; ack 0 msn=1 syndrome=0; ack 0 msn=1 syndrome=4",
    "send_only 0; ack 0 syndrome=0x2e; send_only 0 after=1280; ack 0 msn=1",
    "cm 0; send_only 0; send_only 0; send_only 0; send_only 0; send_only 0; send_only 0; send_only 0; send_only 0; send_only 0",
    "fetch_add 0 va=4; ack 0 syndrome=0x61",
    "send_only 0; send_only 1 damaged=1; send_only 2; nak 1 msn=1; send_only 1; send_only 2; ack 2 msn=3",
    "read_request 0; read_response_only 0 msn=1; write_first 1 dma=264; read_request 0; read_response_only 0 msn=1; write_last 2",
];

/// Each breach up to its explanation.
fn found(trace: &str, is_complete: bool, snap_len: usize) -> Vec<String> {
    let breaches = Outcome::of_cut(&steps(trace), is_complete, snap_len).breaches;
    breaches
        .iter()
        .map(|breach| breach.split(':').next().unwrap().into())
        .collect()
}

#[test]
fn each_planted_breach_is_found_and_no_other() {
    let mut wrong = Vec::new();
    for (cases, needs_complete) in [(PLAIN, false), (IF_COMPLETE, true)] {
        for (rule, trace) in cases {
            let planted = format!("packet {} breaks {rule}", marked(trace)[0]);
            let [usual, strict] = [false, true].map(|strict| found(trace, strict, usize::MAX));
            let is_right = match needs_complete {
                false => usual == [&*planted] && strict.contains(&planted),
                true => usual.is_empty() && strict == [&*planted],
            };
            wrong
                .extend((!is_right).then(|| format!("{trace}: {usual:?}, if complete {strict:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_rule_is_planted_and_in_the_manual() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/flows.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    for name in Rule::ALL.iter().map(|rule| rule.name()) {
        assert!(
            PLAIN
                .iter()
                .chain(IF_COMPLETE)
                .any(|(rule, _)| *rule == name),
            "{name}"
        );
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn headers_are_enough_unless_the_data_is_at_fault() {
    let needs_data = |trace: &str| ["cm", "fill"].iter().any(|word| trace.contains(word));
    for (_, trace) in PLAIN.iter().filter(|(_, trace)| !needs_data(trace)) {
        // Through an AtomicETH and its ICRC.
        assert_eq!(
            found(trace, false, 86),
            found(trace, false, usize::MAX),
            "{trace}"
        );
    }
}

#[test]
fn lawful_oddities_pass() {
    for trace in LAWFUL {
        for is_complete in [false, true] {
            let breaches = Outcome::of(&steps(trace), is_complete).breaches;
            assert!(breaches.is_empty(), "{trace}: {breaches:?}");
        }
    }
}

#[test]
fn a_responder_may_not_accept_a_malformed_message() {
    assert_eq!(
        found("write_only 0 dma=9; ack 0 msn=1", false, usize::MAX),
        [
            "packet 1 breaks dma_length",
            "packet 2 breaks invalid_accepted"
        ]
    );
}
