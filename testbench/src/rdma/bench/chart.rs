//! Goodput against message size and against loss, as one SVG.

use std::fmt::{self, Write};

use super::{CABLE_DELAY, Kind, MEMORY_LATENCY, MTU, Row};
use crate::bench::chart::{Axis, Curve, HEIGHT, WIDTH, draw};
use crate::dut::Target;

const WRITE: &str = r##"stroke="#1f6fd0" stroke-width="3""##;
const READ: &str = r##"stroke="#f2a93b" stroke-width="2""##;
const LINE: &str = r##"stroke="#c62828" stroke-width="1.5" stroke-dasharray="7 4""##;

/// A size in the largest unit that divides it.
pub fn spelt_size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}

pub fn render(target: &Target, rows: &[Row], mhz: f64) -> String {
    let mut svg = String::new();
    both(&mut svg, target, rows, mhz).expect("a string takes any text");
    svg
}

fn both(svg: &mut String, target: &Target, rows: &[Row], mhz: f64) -> fmt::Result {
    let height = 2.0 * HEIGHT;
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    panel(svg, target, rows, mhz, Kind::Size)?;
    writeln!(svg, r#"<g transform="translate(0 {HEIGHT})">"#)?;
    panel(svg, target, rows, mhz, Kind::Loss)?;
    writeln!(svg, "</g>\n</svg>")
}

fn panel(svg: &mut String, target: &Target, rows: &[Row], mhz: f64, kind: Kind) -> fmt::Result {
    let of = |operation| {
        rows.iter()
            .filter(move |row| (row.test, row.operation) == (kind, operation))
    };
    let place = |row: &Row| match kind {
        Kind::Size => (row.message_bytes as f64, spelt_size(row.message_bytes)),
        _ => (row.loss, format!("{:.1}%", 100.0 * row.loss)),
    };
    let curve = |label: &str, style, operation, gbps: &dyn Fn(&Row) -> f64| Curve {
        label: label.into(),
        style,
        points: of(operation).map(|row| (place(row).0, gbps(row))).collect(),
    };
    let full = |row: &Row| row.gbps(mhz) / row.share().unwrap_or(1.0);
    let curves = [
        curve("Writes", WRITE, "write", &|row| row.gbps(mhz)),
        curve("Reads", READ, "read", &|row| row.gbps(mhz)),
        curve("a bus full of Writes", LINE, "write", &full),
    ];
    let bytes = of("write").next().map_or(0, |row| row.message_bytes);
    let (subject, label) = match kind {
        Kind::Size => ("Goodput".into(), "Message size"),
        _ => (
            format!("Goodput of {} messages", spelt_size(bytes)),
            "Frames lost in each direction",
        ),
    };
    let (link, width) = (target.link, target.config.width);
    let title = format!("{subject} on one QP: {link}, {width} bits, MTU {MTU}");
    let note = format!(
        "Simulated as requester, with memory {MEMORY_LATENCY} and the peer {CABLE_DELAY} cycles away, \
         at an assumed clock of {mhz} MHz"
    );
    let ticks = of("write").map(place).collect();
    draw(
        svg,
        &title,
        &note,
        &Axis {
            label,
            ticks,
            is_linear: false,
        },
        &curves,
    )
}
