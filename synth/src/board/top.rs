//! The pin-level shell around the self-test or an application.
//!
//! It holds what the netlist layer has no words for: vendor primitives, clocks and power-up
//! values. All the logic is in the module that it instantiates.

use ibforge_hdl::App;

use super::role::Role;
use super::{Board, Pll, STAND_INS, fill};

pub fn selftest(board: &Board, pll: &Pll, top: &str, selftest: &str) -> String {
    let sources = [
        (Role::UartTx, "serial_out"),
        (Role::LedPass, "pass"),
        (Role::LedFail, "fail"),
        (Role::HbmCattrip, "1'b0"),
    ];
    let values = [
        ("TOP", top.into()),
        ("SELFTEST", selftest.into()),
        ("PORTS", ports(board, false)),
        ("PLL", clock(board, pll, None)),
        ("BUTTON", input(board, Role::Button, "1'b0")),
        ("UART_RX", input(board, Role::UartRx, "1'b1")),
        ("OUTPUTS", outputs(board, &sources)),
        ("TITLE", board.title.clone()),
    ];
    fill(include_str!("templates/top.v"), &values)
}

/// `pll` makes RGMII's clock, and the core's is slower by `divide`. The text ends with the module of the DDR registers.
pub fn application(board: &Board, (pll, divide): (&Pll, u32), name: &str, app: App) -> String {
    let has_three = board.has(Role::LedLink) && board.has(Role::LedFail);
    let sources = [
        (Role::UartTx, "serial_out"),
        (
            Role::LedPass,
            if has_three { "connection" } else { "alone" },
        ),
        (Role::LedFail, "fault"),
        (Role::LedLink, "link"),
        (Role::EthMdc, "mdc"),
        (Role::EthResetN, "~phy_reset"),
    ];
    let mdio = match board.has(Role::EthMdio) {
        true => "BB mdio_pad (.B(eth_mdio), .I(mdio_out), .T(~mdio_drives), .O(mdio_in));",
        false => "assign mdio_in = 1'b1;",
    };
    let [tx_delay, rx_delay] = board.ethernet.delays();
    let values = [
        ("APP", app.to_string()),
        ("TOP", format!("{name}_top")),
        ("NAME", name.into()),
        ("PORTS", ports(board, true)),
        ("PLL", clock(board, pll, Some(divide))),
        ("BUTTON", input(board, Role::Button, "1'b0")),
        ("MDIO", mdio.into()),
        ("OUTPUTS", outputs(board, &sources)),
        ("TX_DELAY", tx_delay),
        ("RX_DELAY", rx_delay),
        ("TITLE", board.title.clone()),
    ];
    let templates = [
        include_str!("templates/app_top.v"),
        include_str!("templates/rgmii.v"),
    ];
    fill(&templates.join("\n"), &values)
}

fn sign(board: &Board, role: Role) -> &'static str {
    if board.pins[&role].active_low {
        "~"
    } else {
        ""
    }
}

fn input(board: &Board, role: Role, absent: &str) -> String {
    match board.has(role) {
        true => format!("{}{role}", sign(board, role)),
        false => absent.into(),
    }
}

fn ports(board: &Board, by_app: bool) -> String {
    let ports = board.used_pins(by_app).map(|(role, _)| {
        let direction = match role {
            Role::EthMdio => "inout ",
            _ if role.is_input() => "input ",
            _ => "output",
        };
        format!("    {direction} wire {role}")
    });
    ports.collect::<Vec<_>>().join(",\n")
}

fn outputs(board: &Board, sources: &[(Role, &str)]) -> String {
    let outputs = sources.iter().filter(|(role, _)| board.has(*role));
    let outputs = outputs
        .map(|(role, source)| format!("    assign {role} = {}{source};", sign(board, *role)));
    outputs.collect::<Vec<_>>().join("\n")
}

/// With `divide`, the PLL's first output is RGMII's clock, and its second the core's.
fn clock(board: &Board, pll: &Pll, divide: Option<u32>) -> String {
    let template = match board.part.ecp5 {
        Some(_) => include_str!("templates/ecp5_pll.v"),
        None => include_str!("templates/ultrascale_pll.v"),
    };
    let buffer = match board.has(Role::ClkN) {
        true => "IBUFDS clock_pad (.I(clk), .IB(clk_n), .O(board_clk));",
        false => "IBUF clock_pad (.I(clk), .O(board_clk));",
    };
    let second = divide.map(|divide| {
        let divide = divide * pll.output_divide;
        let phase = divide - 1;
        format!("        .CLKOS_DIV({divide}),\n        .CLKOS_CPHASE({phase}),\n        .CLKOS_ENABLE(\"ENABLED\"),\n")
    });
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
        ("FIRST", divide.map_or("core_clk", |_| "tx_clk").into()),
        (
            "SECOND_PIN",
            divide.map_or("", |_| "        .CLKOS(core_clk),\n").into(),
        ),
        ("SECOND", second.unwrap_or_default()),
    ];
    fill(template, &values).trim_end().into()
}

/// What a simulator needs around the top of an application.
pub fn bench(board: &Board, name: &str) -> String {
    let outputs = [
        Role::EthMdc,
        Role::EthResetN,
        Role::UartTx,
        Role::LedPass,
        Role::LedFail,
        Role::LedLink,
    ];
    let absent = outputs.into_iter().filter(|&role| !board.has(role));
    let is_active_low = board
        .pins
        .get(&Role::Button)
        .is_some_and(|pin| pin.active_low);
    let values = [
        ("NAME", name.into()),
        ("SIGN", if is_active_low { "~" } else { "" }.into()),
        (
            "ABSENT",
            absent
                .map(|role| format!("    assign {role} = 1'b1;\n"))
                .collect(),
        ),
    ];
    fill(include_str!("templates/bench.sv"), &values) + "\n" + STAND_INS
}
