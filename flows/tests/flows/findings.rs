//! Findings and counts, on traces that are small enough to work out by hand.

use serde_json::json;

use crate::trace::{Outcome, steps};

fn outcome(trace: &str) -> Outcome {
    Outcome::of(&steps(trace), false)
}

#[test]
fn each_trouble_is_told_in_words() {
    let mut wrong = Vec::new();
    for (trace, words) in [
        (
            "send_only 0; send_only 1; nak 0; send_only 0; send_only 1; ack 1 msn=2",
            "1 loss, mended by a NAK (lost: packet 1)",
        ),
        (
            "send_only 0; send_only 2; nak 1 msn=1; send_only 1; send_only 2; ack 2 msn=3",
            "1 loss before the capture point, mended by a NAK (NAK: packet 3)",
        ),
        (
            "send_only 0; send_only 3; ack 3 msn=4",
            "the capture missed 2 requests, which the responder acknowledged (shown by packet 3)",
        ),
        (
            "send_only 0; ack 0 msn=1; ack 1 msn=2",
            "the capture missed 1 request, which the responder acknowledged (shown by packet 3)",
        ),
        (
            "read_request 0 dma=600; read_response_first 0 msn=1; read_response_last 2 len=88 msn=1",
            "the capture missed 1 response, which nobody asked for again (shown by packet 3)",
        ),
        (
            "read_request 0 dma=600; read_response_first 0 msn=1; read_response_last 2 len=88 msn=1; \
             read_request 1 va=256 dma=344; read_response_first 1 msn=1; read_response_last 2 len=88 msn=1",
            "1 response lost before the capture point, asked for again (resent: packet 4)",
        ),
        (
            "uc_send_only 0; uc_send_only 2",
            "1 gap in the PSNs, and nothing shows whether the network or the capture lost them (before packet 2)",
        ),
        (
            "send_only 0; send_only 0 after=4999; ack 0 msn=1",
            "1 loss, mended by the timer after 5.00 ms (unanswered: packet 1)",
        ),
        (
            "send_only 0; ack 0 msn=1; send_only 0 after=4998; ack 0 msn=1",
            "1 response lost or late, asked for again after 5.00 ms (packet 2)",
        ),
        (
            "send_only 0; send_only 2; send_only 1; ack 2 msn=3",
            "1 gap filled with no NAK, by the timer or by packets out of order (packet 3)",
        ),
        (
            "send_only 0; send_only 1; nak 0",
            "a NAK asked for the Send with PSN 0, and no ACK has covered it since (packet 3)",
        ),
        (
            "send_only 0; ack 0 syndrome=0x21",
            "the receiver never became ready for the Send with PSN 0 (packet 2)",
        ),
        (
            "ack 7 syndrome=0x63",
            "NAK, remote operational error, for a request that is not in the capture",
        ),
        (
            "send_only 0 ecn=3; send_only 1 ecn=2",
            "1 packet marked by a switch (packet 1)",
        ),
        (
            "send_only 0; cnp 0 len=16; cnp 0 len=16",
            "2 CNPs to slow the other direction (packets 2, 3)",
        ),
        (
            "send_only 0 id=5; send_only 0 id=5; send_only 1 id=6; send_only 1 id=6; ack 1 msn=2",
            "2 packets captured twice",
        ),
        (
            "send_only 0; ack 0 msn=1; send_only 0x654321; ack 0x654321 msn=1",
            "the PSNs start afresh, so this is read as a new connection (packet 3)",
        ),
    ] {
        let text = outcome(trace).text();
        let is_right = text.contains(words) && !text.contains("breaks");
        wrong.extend((!is_right).then(|| format!("{trace}\n{text}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn counts_are_exact() {
    let outcome = outcome(
        "write_first 0xfffffe dma=520 ecn=3; write_last 0; nak 0xffffff; \
         write_middle 0xffffff after=96; write_last 0; ack 0 msn=1; cnp 0 len=16; \
         fetch_add 1; atomic_ack 1 msn=2 after=9; fetch_add 1 after=884; atomic_ack 1 msn=2",
    );
    let requests = json!({
        "src": "192.0.2.2", "dst": "192.0.2.1", "peer_qp": 18, "paired_by": "psn",
        "packets": 6, "bytes": 528, "operations": {"write": 1, "atomic": 1},
        "gaps": 1, "resent": 3, "resent_ranges": [[0xFF_FFFF, 0], [1, 1]],
        "duplicate_atomics": 1, "duplicate_reads": 0, "naks": 0, "ecn_marks": 1, "cnps": 0,
        "ack_delay": {"min": 1e-5, "mean": 1e-5, "max": 1e-5}, "longest_silence": 895e-6,
        "duration": 999e-6, "goodput": 4_164_164,
    });
    let responses = json!({
        "packets": 5, "acks": 3, "naks": 1, "naks_by_kind": {"psn_sequence_error": 1},
        "rnr_naks": 0, "cnps": 1, "resent": 0, "bytes": 16,
    });
    for (qp, wanted) in [(17, requests), (18, responses)] {
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(outcome.flow(qp)[key], *value, "{key} of QP {qp}");
        }
    }
}

#[test]
fn directions_are_paired_by_the_best_evidence() {
    for (trace, how) in [
        (
            "cm 0; cm 0 pair=1; send_only 0; send_only 0 pair=1; ack 0 msn=1 pair=1; ack 0 msn=1",
            "cm",
        ),
        (
            "send_only 9; send_only 70 pair=1; ack 70 pair=1; ack 9",
            "psn",
        ),
        (
            "send_only 0 port=1; send_only 0 pair=1 port=2; ack 0 pair=1 port=2; ack 0 port=1",
            "psn",
        ),
        (
            "send_only 0; send_only 0 pair=1; ack 0; ack 0 pair=1",
            "guess",
        ),
    ] {
        let outcome = outcome(trace);
        assert_eq!(outcome.flow(17)["paired_by"], how, "{trace}");
        assert_eq!(
            [17, 19].map(|qp| &outcome.flow(qp)["peer_qp"]),
            [18, 20],
            "{trace}"
        );
    }
}

#[test]
fn a_wrong_guess_blames_nobody() {
    let trace =
        "send_only 0; read_request 0 pair=1; read_response_only 0 pair=1 msn=1; ack 0 msn=1";
    let outcome = outcome(trace);
    assert_eq!(outcome.breaches, [""; 0]);
    assert!(outcome.count("guessed_pair") > 0);
}

#[test]
fn the_plot_has_a_mark_for_each_kind_of_packet() {
    let trace = "send_only 0; send_only 1; nak 0; send_only 0; ack 0 syndrome=0x21";
    let page = outcome(trace).report.page("trace");
    for title in [
        "NAK, packet 3",
        "resent request, packet 4",
        "RNR NAK, packet 5",
    ] {
        assert!(page.contains(&format!("<title>{title}</title>")), "{page}");
    }
    assert!(
        page.contains("2 requests") && !page.contains("NaN"),
        "{page}"
    );
}
