//! A trace as a timing diagram.

use super::Core;
use super::probe::Lane;
use super::trace::Trace;

// In pixels.
const MARGIN: usize = 140;
const CYCLE: usize = 26;
const ROW: usize = 24;
const SWING: usize = 16;

pub fn file_name(core: &Core) -> String {
    format!("{}_timing.svg", core.module)
}

pub fn svg(module: &str, trace: &Trace) -> String {
    let cycles = trace.lanes.first().map_or(0, |lane| lane.values.len());
    let (width, height) = (left(cycles) + 8, ROW * (trace.lanes.len() + 2));
    let mut text = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         height=\"{height}\" font-family=\"monospace\" font-size=\"11\">\n\
         <title>Timing of {module}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    for cycle in 0..cycles {
        text += &format!(
            "<path d=\"M{} {ROW}V{height}\" stroke=\"#e4e4e4\"/>",
            left(cycle)
        );
        text += &centred(cycle, 4, &cycle.to_string());
    }
    let tick = format!("v-{SWING}h{half}v{SWING}h{half}", half = CYCLE / 2);
    text += &(label("clk", ROW) + &line(ROW + SWING, &tick.repeat(cycles)));
    for (index, lane) in trace.lanes.iter().enumerate() {
        let top = ROW * (index + 2);
        text += &label(&lane.name, top);
        text += &if lane.is_bit {
            level(lane, top)
        } else {
            bus(lane, top)
        };
    }
    text + "</svg>\n"
}

fn left(cycle: usize) -> usize {
    MARGIN + CYCLE * cycle
}

fn label(name: &str, top: usize) -> String {
    let (x, y) = (MARGIN - 8, top + SWING - 4);
    format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"end\">{name}</text>\n")
}

fn centred(cycle: usize, top: usize, words: &str) -> String {
    let (x, y) = (left(cycle) + CYCLE / 2, top + SWING - 4);
    format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"middle\" font-size=\"10\">{words}</text>\n")
}

fn line(y: usize, steps: &str) -> String {
    format!("<path d=\"M{MARGIN} {y}{steps}\" fill=\"none\" stroke=\"#1c4f8f\"/>\n")
}

fn level(lane: &Lane, top: usize) -> String {
    let y = |value: &Option<String>| {
        if value.as_deref() == Some("1") {
            top
        } else {
            top + SWING
        }
    };
    let steps: String = lane
        .values
        .iter()
        .map(|value| format!("V{}h{CYCLE}", y(value)))
        .collect();
    line(lane.values.first().map_or(top, y), &steps)
}

fn bus(lane: &Lane, top: usize) -> String {
    let mut text = line(top + SWING / 2, &format!("H{}", left(lane.values.len())));
    for (cycle, value) in lane.values.iter().enumerate() {
        if let Some(value) = value {
            text += &format!(
                "<rect x=\"{}\" y=\"{top}\" width=\"{CYCLE}\" height=\"{SWING}\" rx=\"4\" \
                 fill=\"#e3eefb\" stroke=\"#1c4f8f\"/>",
                left(cycle)
            );
            text += &centred(cycle, top, value);
        }
    }
    text
}
