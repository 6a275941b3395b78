//! A design that tests the cores with no cable: traffic, builder, loopback, parser, checker.

mod checker;
mod console;
mod traffic;

use std::collections::HashMap;

use crate::rtl::{Expr, Module, any, concat, lit, ones, zeros};
use crate::{Config, Core, Error, Link};
use traffic::Traffic;

/// The outputs of an instance, by port name.
type Outputs = HashMap<String, Expr>;

/// A bit of the DLID. Flipping it leaves the packet's shape alone.
const DAMAGED_BIT: usize = 16;

/// An error is injected unasked whenever this many low bits of the good count hold [`INJECT_AT`].
const INJECT_PERIOD_BITS: usize = 24;
const INJECT_AT: usize = 255;

/// The self-test around both cores, with a UART that takes `cycles_per_bit` for each bit.
pub fn selftest(config: &Config, cycles_per_bit: usize) -> Result<Core, Error> {
    if config.link != Link::Ib || config.segmented {
        let reason = "the self-test runs on a plain InfiniBand bus only";
        return Err(Error::Config(reason.into()));
    }
    // The parser's sideband tells the checker which packets were damaged on purpose.
    let mut config = config.clone();
    config.sideband = config.sideband.max(1);
    let (builder, parser) = (crate::builder(&config)?, crate::parser(&config)?);

    let name = format!("{}_selftest", config.name);
    let m = Module::new(&name);
    let uart_rx = m.input("uart_rx", 1, "Commands, synchronised to clk");
    let inject = m.later_wire("inject", 1);

    m.section("Traffic, offered on every cycle");
    let sent = Traffic::new(&m, "sent", &config, &builder);
    let offered = m.control("offered", ones(1));
    let tx = m.instance("tx", &builder, |port| match port.name.as_str() {
        "s_axis_tdata" => sent.data.clone(),
        "s_axis_tkeep" => sent.keep.clone(),
        "s_axis_tlast" => sent.last.clone(),
        "s_axis_tvalid" => offered.clone(),
        "m_axis_tready" => ones(1),
        name => sent.field(name).unwrap_or_else(|| zeros(port.width)),
    });
    sent.advance(&m, &offered & &tx["s_axis_tready"], &sent.last);

    let (rx, injected, slowed) = loopback(&m, &tx, &parser, &inject);
    let outcome = checker::check(&m, &config, &builder, &rx);

    m.section("Counters and status");
    let failure = m.control("failure", outcome.failed | slowed);
    let counter = |name, width, event: &Expr| {
        let count = m.state(name, zeros(width));
        m.next_if(&count, event, count.plus(1));
        count
    };
    let good = counter("good_count", 48, &outcome.good);
    let counters = [
        ("good", good.clone()),
        ("injected", counter("injected_count", 16, &injected)),
        ("caught", counter("caught_count", 16, &outcome.caught)),
        ("failed", counter("failed_count", 16, &failure)),
    ];
    let is_due = good.slice(0, INJECT_PERIOD_BITS).is(INJECT_AT);
    let due = m.control("inject_due", &outcome.good & is_due);
    let fail = m.control_if("has_failed", &failure, ones(1));
    let has_caught = m.control_if("has_caught", &outcome.caught, ones(1));
    let pass = m.control("passing", has_caught & !&fail);

    let asked = console::receives(&m, &uart_rx, b'e', cycles_per_bit);
    m.assign(&inject, due | asked);
    let uart_tx = console::report(&m, &pass, &fail, &counters, cycles_per_bit);
    m.output("uart_tx", uart_tx, "The status line, over and over");
    m.output(
        "pass",
        pass,
        "An injected error was caught and nothing has failed",
    );
    m.output("fail", fail, "Something has failed since reset");
    Ok(m.finish(&crate::heading(&config, &name, "self-test")))
}

/// Wires the builder to the parser. Returns the parser's outputs, a pulse for each packet damaged,
/// and a pulse for each cycle in which the wire is not at full rate.
fn loopback(m: &Module, tx: &Outputs, parser: &Core, inject: &Expr) -> (Outputs, Expr, Expr) {
    m.section("Loopback, which flips one bit of a packet on request");
    let (valid, data) = (&tx["m_axis_tvalid"], &tx["m_axis_tdata"]);
    let first = first_beat(m, "loop_first", valid, &tx["m_axis_tlast"]);
    let requested = m.state("damage_requested", zeros(1));
    let damage = m.wire("damage", &requested & valid & first);
    m.next(&requested, inject | (&requested & !&damage));
    let flip = concat([zeros(DAMAGED_BIT), damage.clone()]).resize(data.width());
    let damaged = m.control("loop_damaged", damage);
    let looped = m.control("loop_valid", valid);
    let rx = m.instance("rx", parser, |port| match port.name.as_str() {
        "s_axis_tdata" => m.reg("loop_data", data ^ &flip),
        "s_axis_tkeep" => m.reg("loop_keep", &tx["m_axis_tkeep"]),
        "s_axis_tlast" => m.reg("loop_last", &tx["m_axis_tlast"]),
        "s_axis_tuser" => m.reg("loop_spoiled", &tx["m_axis_tuser"]),
        "s_axis_tvalid" => looped.clone(),
        "s_sideband" => damaged.resize(port.width),
        "m_axis_tready" => ones(1),
        _ => zeros(port.width),
    });
    let started = m.control_if("loop_started", &looped, ones(1));
    let slowed = any([started & !&looped, &looped & !&rx["s_axis_tready"]]);
    (rx, damaged, m.control("loop_slowed", slowed))
}

/// High when the next beat to move is the first of its packet.
fn first_beat(m: &Module, name: &str, moves: &Expr, last: &Expr) -> Expr {
    let first = m.state(name, lit(1, 1));
    m.next_if(&first, moves, last);
    first
}
