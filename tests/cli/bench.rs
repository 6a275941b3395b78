//! `ibforge bench`.

use std::fs;

use serde_json::Value;

use crate::support::ibforge;

fn rows(flags: &[&str]) -> Vec<Value> {
    let rows = ibforge(&[&["bench", "--json"], flags].concat(), b"").success();
    rows.json_lines()
}

fn number(row: &Value, key: &str) -> u64 {
    row[key]
        .as_u64()
        .unwrap_or_else(|| panic!("{key} in {row}"))
}

fn assert_line_rate(rows: &[Value], bus_bytes: u64, sizes: &[u64]) {
    for direction in ["rx", "tx"] {
        let rows: Vec<_> = rows
            .iter()
            .filter(|row| row["direction"] == direction)
            .collect();
        let found: Vec<_> = rows.iter().map(|row| number(row, "packet_bytes")).collect();
        assert_eq!(found, sizes);
        for row in rows {
            let beats = number(row, "packet_bytes").div_ceil(bus_bytes);
            assert_eq!(number(row, "packets"), 100);
            assert_eq!(number(row, "wire_cycles"), 100 * beats, "{row}");
            assert!((1..64).contains(&number(row, "latency_cycles")), "{row}");
        }
    }
}

#[test]
fn each_packet_takes_exactly_its_beats() {
    assert_exact_beats(&[64, 128, 512]);
}

#[test]
#[ignore = "slow: make test-all"]
fn each_packet_takes_exactly_its_beats_at_the_other_widths() {
    assert_exact_beats(&[256, 1024]);
}

fn assert_exact_beats(widths: &[u64]) {
    let sizes: Vec<_> = (22..=278).step_by(4).chain([4218, 4222]).collect();
    for width in widths {
        let rows = rows(&["--width", &width.to_string(), "--sizes", "1-280,4216-9000"]);
        assert_line_rate(&rows, width / 8, &sizes);
    }
}

#[test]
fn a_segmented_bus_has_no_empty_segment() {
    assert_segments_are_full(&[512]);
}

#[test]
#[ignore = "slow: make test-all"]
fn the_wider_segmented_buses_have_no_empty_segment() {
    assert_segments_are_full(&[1024, 2048]);
}

fn assert_segments_are_full(widths: &[u64]) {
    for width in widths {
        let rows = rows(&[
            "--segmented",
            "--width",
            &width.to_string(),
            "--sizes",
            "22-280,4222",
        ]);
        assert_eq!(rows.len(), 2 * 66);
        for row in rows {
            let segments = 100 * number(&row, "packet_bytes").div_ceil(16);
            assert_eq!(
                number(&row, "wire_cycles"),
                segments.div_ceil(width / 128),
                "{row}"
            );
        }
    }
}

#[test]
fn the_other_links_have_no_idle_cycle() {
    assert_other_links_are_full(&[64]);
}

#[test]
#[ignore = "slow: make test-all"]
fn the_other_links_have_no_idle_cycle_at_512_bits() {
    assert_other_links_are_full(&[512]);
}

fn assert_other_links_are_full(widths: &[u64]) {
    for width in widths {
        let core = |link| {
            rows(&[
                "--width",
                &width.to_string(),
                "--sizes",
                "1-200",
                "--link",
                link,
            ])
        };
        let roce: Vec<_> = [60].into_iter().chain((62..=198).step_by(4)).collect();
        assert_line_rate(&core("roce"), width / 8, &roce);
        let opa: Vec<_> = (24..=200).step_by(4).collect();
        assert_line_rate(&core("opa"), width / 8, &opa);
    }
}

#[test]
fn a_mix_fills_the_bus() {
    let rows = rows(&["--mix", "--packets", "1000"]);
    assert_eq!(rows.len(), 2);
    for row in rows {
        assert_eq!(row["wire_cycles"], row["least_cycles"]);
        let (cycles, bytes) = (number(&row, "wire_cycles"), number(&row, "total_bytes"));
        assert!((bytes / 64..bytes / 64 + 1000).contains(&cycles), "{row}");
    }
}

#[test]
fn rates_come_from_the_worst_size_and_say_what_was_simulated() {
    let rates = rows(&["--rates", "--sizes", "22-140"]);
    let edr = |segmented: bool| {
        let mut rates = rates.iter();
        let rate =
            rates.find(|r| r["link"] == "EDR" && r["width"] == 512 && r["segmented"] == segmented);
        let keys = ["basis", "worst_packet_bytes", "clock_mhz"];
        keys.map(|key| rate.unwrap()[key].to_string()).join(" ")
    };
    // 100 Gb/s in 22-byte packets is 568.2 million a second: a beat each, or half of one.
    assert_eq!(edr(false), r#""simulated" 22 568.2"#);
    assert_eq!(edr(true), r#""computed" 22 284.1"#);
    let text = ibforge(&["bench", "--rates", "--sizes", "22-140"], b"")
        .success()
        .text();
    assert!(
        text.contains("  322.3 holds FDR\n") && text.contains("  390.6 holds HDR\n"),
        "{text}"
    );
    assert!(text.ends_with("284.1   568.2\n"), "{text}");
}

#[test]
fn the_chart_has_a_point_for_each_size_and_the_link_rate() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("throughput.svg");
    rows(&["--sizes", "22-58", "--svg", path.to_str().unwrap()]);
    let svg = fs::read_to_string(path).unwrap();
    assert!(svg.contains("100 Gb/s link") && svg.contains("assumed clock of 322.27 MHz"));
    let lines = svg.lines().filter(|line| line.starts_with("<polyline"));
    let points: Vec<_> = lines.map(|line| line.matches(',').count()).collect();
    assert_eq!(points, [10, 10, 10]);
}

#[test]
fn sizes_that_do_not_exist_are_refused() {
    ibforge(&["bench", "--sizes", "64"], b"").refused(&["nearest size is 62"]);
    ibforge(&["bench", "--sizes", "90-30"], b"").refused(&["rising range"]);
    ibforge(&["bench", "--clock", "NaN"], b"").refused(&["--clock"]);
}
