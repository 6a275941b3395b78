//! Throughput against packet size, as an SVG.

use std::fmt::{self, Write};

use super::Row;
use super::rates::{framing_bytes, ideal_cycles};
use crate::dut::{Side, Target};

pub(crate) const WIDTH: f64 = 760.0;
pub(crate) const HEIGHT: f64 = 420.0;
const LEFT: f64 = 60.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 56.0;
const BOTTOM: f64 = HEIGHT - 76.0;

pub(crate) struct Curve {
    pub label: String,
    pub style: &'static str,
    /// Places on the axis, and Gb/s.
    pub points: Vec<(f64, f64)>,
}

/// The horizontal axis.
pub(crate) struct Axis {
    pub label: &'static str,
    /// Those beyond the curves are left out.
    pub ticks: Vec<(f64, String)>,
    /// Else it is logarithmic.
    pub is_linear: bool,
}

/// The rows of a sweep at an assumed clock, beside a link of `link_gbps`.
pub fn render(target: &Target, rows: &[Row], mhz: f64, link_gbps: f64) -> String {
    let config = &target.config;
    let curve = |label: String, style, side, gbps: &dyn Fn(&Row, usize) -> f64| {
        let rows = rows.iter().filter(|row| row.direction == side);
        let points = rows.filter_map(|row| row.packet_bytes.map(|n| (n as f64, gbps(row, n))));
        Curve {
            label,
            style,
            points: points.collect(),
        }
    };
    let simulated = |row: &Row, _| row.gbps(mhz);
    let plain = |_: &Row, n| 8.0 * n as f64 * mhz / ideal_cycles(config.width, false, n) / 1000.0;
    let line_rate = |_: &Row, n| link_gbps * n as f64 / (n + framing_bytes(target.link)) as f64;
    let mut curves = vec![
        curve(
            "parser".into(),
            r##"stroke="#1f6fd0" stroke-width="3.2""##,
            Side::Rx,
            &simulated,
        ),
        curve(
            "builder".into(),
            r##"stroke="#f2a93b" stroke-width="1.2""##,
            Side::Tx,
            &simulated,
        ),
        curve(
            format!("{link_gbps} Gb/s link"),
            r##"stroke="#c62828" stroke-width="1.5" stroke-dasharray="7 4""##,
            Side::Rx,
            &line_rate,
        ),
    ];
    if config.segmented {
        let label = "one packet per beat (computed)".into();
        curves.insert(
            0,
            curve(
                label,
                r##"stroke="#999" stroke-width="1""##,
                Side::Rx,
                &plain,
            ),
        );
    }
    let bus = if config.segmented {
        "segmented"
    } else {
        "plain"
    };
    let title = format!(
        "{} throughput on a {bus} {}-bit bus",
        target.link, config.width
    );
    let note = format!("Cycles counted in simulation, at an assumed clock of {mhz} MHz");
    let mut svg = String::new();
    let tick = |power: u32| (f64::from(1u32 << power), (1u32 << power).to_string());
    let axis = Axis {
        is_linear: false,
        label: "Packet size in bytes, CRCs included",
        ticks: (4..16).map(tick).collect(),
    };
    draw(&mut svg, &title, &note, &axis, &curves).expect("a string takes any text");
    svg
}

/// A round distance between grid lines, for an axis that reaches `top`.
fn grid_step(top: f64) -> f64 {
    let decade = 10f64.powf((top / 8.0).log10().floor());
    let steps = [1.0, 2.0, 2.5, 5.0].map(|step| step * decade).into_iter();
    steps
        .into_iter()
        .find(|step| top / step <= 8.0)
        .unwrap_or(10.0 * decade)
}

pub(crate) fn draw(
    svg: &mut String,
    title: &str,
    note: &str,
    axis: &Axis,
    curves: &[Curve],
) -> fmt::Result {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let smallest = points().map(|point| point.0).fold(f64::INFINITY, f64::min) / 1.05;
    let largest = points().map(|point| point.0).fold(0.0, f64::max) * 1.05;
    let highest = points()
        .map(|point| point.1)
        .fold(f64::MIN_POSITIVE, f64::max)
        * 1.03;
    let step = grid_step(highest);
    let lines = (highest / step).ceil();
    let along = |at: f64| {
        if axis.is_linear {
            at - smallest
        } else {
            (at / smallest).ln()
        }
    };
    let x = |at: f64| LEFT + (RIGHT - LEFT) * along(at) / along(largest);
    let y = |gbps: f64| BOTTOM - (BOTTOM - TOP) * gbps / (lines * step);
    let text = |svg: &mut String, x: f64, y: f64, attributes: &str, text: &str| {
        writeln!(
            svg,
            r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{text}</text>"#
        )
    };

    writeln!(
        svg,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" fill="#222">
<title>{title}</title>
<rect width="100%" height="100%" fill="#fff"/>"##
    )?;
    text(
        svg,
        LEFT,
        24.0,
        r#"font-size="16" font-weight="bold""#,
        title,
    )?;
    text(svg, LEFT, 42.0, r##"fill="#555""##, note)?;
    for gbps in (0..=lines as u32).map(|line| f64::from(line) * step) {
        writeln!(
            svg,
            r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="#ddd"/>"##,
            y(gbps)
        )?;
        text(
            svg,
            LEFT - 8.0,
            y(gbps) + 4.0,
            r#"text-anchor="end""#,
            &(gbps as f32).to_string(),
        )?;
    }
    let ticks = axis.ticks.iter();
    for &(bytes, ref label) in ticks.filter(|(at, _)| (smallest..=largest).contains(at)) {
        writeln!(
            svg,
            r##"<path d="M{:.1} {TOP}V{BOTTOM}" stroke="#ddd"/>"##,
            x(bytes)
        )?;
        text(
            svg,
            x(bytes),
            BOTTOM + 16.0,
            r#"text-anchor="middle""#,
            label,
        )?;
    }
    let centred = r#"text-anchor="middle""#;
    text(
        svg,
        (LEFT + RIGHT) / 2.0,
        BOTTOM + 36.0,
        centred,
        axis.label,
    )?;
    let upright = r#"text-anchor="middle" transform="rotate(-90)""#;
    text(svg, -(TOP + BOTTOM) / 2.0, 18.0, upright, "Gb/s")?;

    let (mut key_x, key_y) = (LEFT, HEIGHT - 16.0);
    for Curve {
        label,
        style,
        points,
    } in curves
    {
        write!(
            svg,
            r#"<polyline fill="none" stroke-linejoin="round" {style} points=""#
        )?;
        for &(bytes, gbps) in points {
            write!(svg, "{:.1},{:.1} ", x(bytes), y(gbps))?;
        }
        writeln!(svg, "\"/>\n<path d=\"M{key_x} {key_y}h26\" {style}/>")?;
        text(
            svg,
            key_x + 32.0,
            key_y + 4.0,
            r#"text-anchor="start""#,
            label,
        )?;
        key_x += 56.0 + 6.5 * label.len() as f64;
    }
    writeln!(svg, "</svg>")
}
