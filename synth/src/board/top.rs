//! The pin-level shell around the self-test.
//!
//! It holds what the netlist layer has no words for: vendor primitives, a second clock and
//! power-up values. All the logic of the test is in the module that it instantiates.

use super::description::Role;
use super::{Board, Pll, fill};

pub fn verilog(board: &Board, pll: &Pll, top: &str, selftest: &str) -> String {
    let sign = |role| {
        if board.pins[&role].active_low {
            "~"
        } else {
            ""
        }
    };
    let input = |role, absent: &str| match board.has(role) {
        true => format!("{}{role}", sign(role)),
        false => absent.into(),
    };
    let ports = board.pins.keys().map(|role| {
        let direction = if role.is_input() { "input " } else { "output" };
        format!("    {direction} wire {role}")
    });
    let sources = [
        (Role::UartTx, "serial_out"),
        (Role::LedPass, "pass"),
        (Role::LedFail, "fail"),
        (Role::HbmCattrip, "1'b0"),
    ];
    let outputs = sources.iter().filter(|(role, _)| board.has(*role));
    let outputs =
        outputs.map(|(role, source)| format!("    assign {role} = {}{source};", sign(*role)));
    let values = [
        ("TITLE", board.title.clone()),
        ("TOP", top.into()),
        ("SELFTEST", selftest.into()),
        ("PORTS", ports.collect::<Vec<_>>().join(",\n")),
        ("PLL", clock(board, pll).trim_end().into()),
        ("BUTTON", input(Role::Button, "1'b0")),
        ("UART_RX", input(Role::UartRx, "1'b1")),
        ("OUTPUTS", outputs.collect::<Vec<_>>().join("\n")),
    ];
    fill(include_str!("templates/top.v"), &values)
}

fn clock(board: &Board, pll: &Pll) -> String {
    let template = match board.part.ecp5 {
        Some(_) => include_str!("templates/ecp5_pll.v"),
        None => include_str!("templates/ultrascale_pll.v"),
    };
    let buffer = match board.has(Role::ClkN) {
        true => "IBUFDS clock_pad (.I(clk), .IB(clk_n), .O(board_clk));",
        false => "IBUF clock_pad (.I(clk), .O(board_clk));",
    };
    let feedback_divide = pll.multiply / f64::from(pll.output_divide);
    let values = [
        ("BUFFER", buffer.into()),
        ("CLOCK_MHZ", board.clock_mhz.to_string()),
        ("CLOCK_NS", format!("{:.3}", 1000.0 / board.clock_mhz)),
        ("CORE_MHZ", format!("{:.2}", pll.mhz)),
        ("INPUT_DIVIDE", pll.input_divide.to_string()),
        ("MULTIPLY", format!("{:.3}", pll.multiply)),
        ("FEEDBACK_DIVIDE", feedback_divide.to_string()),
        ("OUTPUT_DIVIDE", pll.output_divide.to_string()),
        ("PHASE", (pll.output_divide - 1).to_string()),
    ];
    fill(template, &values)
}
