//! What a board shows: LEDs, and a line of counters on the UART.

use crate::rtl::{Module, Pins, any, concat, first_of, lit, named, ones, zeros};
use crate::tops::node::Node;
use crate::tops::{console, uart};

const STATES: [&str; 4] = ["DOWN", "SLOW", "LINK", "CONN"];

pub fn panel(
    m: &Module,
    name: &str,
    (khz, cycles_per_bit): (usize, usize),
    mac: &Pins,
    node: &Node,
) {
    m.section("The counters, which wrap.");
    let kind = node.engine.get("m_event_kind");
    let is_event = |name: &str, code| {
        node.engine.get("m_event_valid") & kind.equals(named(name, kind.width(), code))
    };
    let faults = [
        ("runt", 16, mac.get("rx_runt")),
        ("fcs", 16, mac.get("rx_bad_fcs")),
        ("phy", 16, mac.get("rx_phy_error")),
        ("drop", 16, mac.get("tx_dropped")),
        ("err", 8, is_event("event_qp_error", 0)),
    ];
    let traffic = [
        ("rx", 24, mac.get("rx_good")),
        ("tx", 24, mac.get("tx_good")),
        ("conn", 8, is_event("event_connected", 1)),
    ];
    let counters = traffic.iter().chain(&faults);
    let counters =
        counters.map(|(name, width, event)| (*name, console::counter(m, name, *width, event)));
    let counters = Vec::from_iter(counters);

    m.section("The LEDs. A fault shows for a few flickers.");
    let (link, is_connected) = (mac.get("link"), node.app.get("connected"));
    let is_slow = m.wire("is_slow", &link & !mac.get("gigabit"));
    let is_up = m.wire("is_up", &link & !&is_slow);
    let cycles = m.state("cycles", zeros((1000 * khz).ilog2() as usize + 1));
    m.next(&cycles, cycles.plus(1));
    let (blinks, flickers) = (cycles.msb(), cycles.bit(cycles.width() - 4));
    let turns = m.wire("turns", &flickers ^ m.reg("flickered", &flickers));
    let shown = m.state("fault_shown", zeros(2));
    let fails = m.wire("fails", any(faults.map(|(.., event)| event)));
    m.next_if(
        &shown,
        &fails | turns & shown.any(),
        fails.mux(ones(2), shown.minus(1)),
    );
    let has_fault = m.wire("has_fault", &is_slow | shown.any());
    let alone = first_of(
        [
            (has_fault.clone(), flickers),
            (&is_up & &is_connected, ones(1)),
        ],
        &is_up & blinks,
    );
    for (name, value, meaning) in [
        ("link", is_up.clone(), "There is a link at 1 Gb/s"),
        (
            "connection",
            is_connected.clone(),
            "The application has a connection",
        ),
        (
            "fault",
            has_fault,
            "An error has just been counted, or the link is too slow",
        ),
        ("alone", alone, "All three, for a board with one LED"),
    ] {
        m.output(
            &format!("led_{name}"),
            m.control(&format!("shows_{name}"), value),
            meaning,
        );
    }

    m.section("The console.");
    let uart = m.instance(
        "uart",
        &uart::design(&format!("{name}_uart"), cycles_per_bit),
    );
    let state = concat([is_slow | &is_up & is_connected, is_up]);
    m.assign(&uart.rx, lit(1, 1));
    let character = console::report(m, (STATES, &state), &counters, &uart.is_sent);
    m.assign(&uart.to_send, character);
    m.output("uart_tx", uart.tx, "The status line, over and over");
}
