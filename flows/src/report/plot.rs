//! A timeline as SVG.

use std::fmt::{self, Write};

use crate::timeline::{Cell, Mark, Timeline};
use crate::words::{count, time};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 70.0;
const RIGHT: f64 = WIDTH - 36.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = HEIGHT - 26.0;

/// Each with its style and its name.
const MARKS: [(Mark, &str, &str); 5] = [
    (Mark::Response, "response", "response"),
    (Mark::Request, "request", "request"),
    (Mark::Resent, "resent", "resent request"),
    (Mark::RnrNak, "rnr", "RNR NAK"),
    (Mark::Nak, "nak", "NAK"),
];

/// Round values from `low` to `high`, about `wanted` of them.
fn ticks(low: f64, high: f64, wanted: f64) -> impl Iterator<Item = f64> {
    let rough = ((high - low) / wanted).max(1.0);
    let power = 10f64.powf(rough.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
    let step = steps
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power);
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(move |n| n as f64 * step)
}

pub fn write(page: &mut String, timeline: &Timeline) -> fmt::Result {
    let cells = &timeline.cells;
    let ends = |values: &dyn Fn(&Cell) -> [f64; 2]| {
        let all = cells.iter().flat_map(values);
        let (low, high) = all.fold((f64::MAX, f64::MIN), |(low, high), own| {
            (low.min(own), high.max(own))
        });
        (low, high.max(low + 1.0))
    };
    let (start, end) = ends(&|cell| [cell.at as f64; 2]);
    let (low, high) = ends(&|cell| [cell.low as f64, cell.high as f64]);
    let x = |at: f64| LEFT + 8.0 + (at - start) / (end - start) * (RIGHT - LEFT - 16.0);
    let y = |psn: f64| BOTTOM - 8.0 - (psn - low) / (high - low) * (BOTTOM - TOP - 8.0);

    write!(
        page,
        r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="PSN against time">"#
    )?;
    for psn in ticks(low, high, 6.0) {
        let y = y(psn);
        write!(page, r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#)?;
        write!(
            page,
            r#"<text x="{}" y="{:.1}" text-anchor="end">{psn:+}</text>"#,
            LEFT - 6.0,
            y + 4.0
        )?;
    }
    for at in ticks(start, end, 9.0) {
        let (x, label) = match timeline.start {
            0 => (x(at), format!("packet {at}")),
            _ => (
                x(at),
                if at == 0.0 {
                    "0".into()
                } else {
                    time(at as u64)
                },
            ),
        };
        write!(page, r#"<path class="grid" d="M{x:.1} {TOP}V{BOTTOM}"/>"#)?;
        write!(
            page,
            r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#,
            BOTTOM + 17.0
        )?;
    }

    let stroke = |cell: &Cell| {
        format!(
            "M{:.1} {:.1}V{:.1}",
            x(cell.at as f64),
            y(cell.low as f64),
            y(cell.high as f64)
        )
    };
    let mut legend = String::new();
    for (mark, style, name) in MARKS {
        let own: Vec<_> = cells.iter().filter(|cell| cell.mark == mark).collect();
        if own.is_empty() {
            continue;
        }
        let total = count(own.iter().map(|cell| cell.count).sum(), name);
        write!(
            legend,
            r#" <span class="{style}">&#9679;</span>&nbsp;{total}"#
        )?;
        if matches!(mark, Mark::Request | Mark::Response) {
            let strokes: String = own.into_iter().map(stroke).collect();
            write!(page, r#"<path class="mark {style}" d="{strokes}"/>"#)?;
            continue;
        }
        for cell in own {
            let title = match cell.count {
                1 => format!("{name}, packet {}", cell.index),
                n => format!("{}, from packet {}", count(n, name), cell.index),
            };
            write!(
                page,
                r#"<path class="mark {style}" d="{}"><title>{title}</title></path>"#,
                stroke(cell)
            )?;
        }
    }
    writeln!(
        page,
        "</svg>\n<p class=\"legend\">PSN, counted from {}, against time:{legend}</p>",
        timeline.first_psn
    )
}
