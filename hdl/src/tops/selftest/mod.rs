//! A design that tests the cores with no cable: traffic, builder, loopback, parser, checker.

mod checker;
mod traffic;

use self::traffic::{Traffic, first_beat};
use super::{console, uart};
use crate::blocks::axis::{Beat, FrameBeat, Frames};
use crate::codec::plain;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::Link;
use crate::rtl::{Bundle, Core, Expr, Module, any, concat, lit, ones, zeros};

const STATES: [&str; 4] = ["WAIT", "PASS", "FAIL", "FAIL"];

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

    let name = format!("{}_selftest", config.name);
    let m = &Module::new(&name, &config.purpose("self-test"));
    let uart_rx = m.input("uart_rx", 1, "Commands, synchronised to clk");
    let inject = m.later_wire("inject", 1);

    let sent = Traffic::new(m, "sent", "The packets to send.", &config);
    m.section("The builder, which is offered a beat in every cycle.");
    let offered = m.control("offered", ones(1));
    let tx = m.instance("tx", &plain::tx::design(&config));
    tx.input.beat().connect(m, &sent.beat);
    tx.order.connect(m, &sent.order);
    tx.sideband.connect(m, &Some(zeros(config.sideband)));
    m.assign(&tx.input.valid, &offered);
    sent.advance(m, offered & &tx.input.ready, &sent.beat.last);

    m.section("The parser.");
    let rx = m.instance(
        "rx",
        &plain::rx::design(&config, plain::rx::Sinks::MayPause),
    );
    m.assign(&rx.output.ready, ones(1));
    let (injected, slowed) = loopback(m, &tx.output, &rx.input, &inject);
    let outcome = checker::check(m, &config, &rx);

    m.section("Counters and status.");
    let failure = m.control("failure", outcome.failed | slowed);
    let counters = [
        ("good", 48, &outcome.good),
        ("injected", 16, &injected),
        ("caught", 16, &outcome.caught),
        ("failed", 16, &failure),
    ]
    .map(|(name, width, event)| (name, console::counter(m, name, width, event)));
    let good = &counters[0].1;
    let is_due = good.slice(0, INJECT_PERIOD_BITS).is(INJECT_AT);
    let due = m.control("inject_due", &outcome.good & is_due);
    let fail = m.control_if("has_failed", &failure, ones(1));
    let has_caught = m.control_if("has_caught", &outcome.caught, ones(1));
    let pass = m.control("passing", has_caught & !&fail);

    m.section("The console. An `e` asks for an error.");
    let uart = m.instance(
        "uart",
        &uart::design(&format!("{name}_uart"), cycles_per_bit),
    );
    m.assign(&uart.rx, uart_rx);
    m.assign(
        &inject,
        due | m.control(
            "asked",
            &uart.is_received & uart.received.equals(lit(8, b'e'.into())),
        ),
    );
    m.assign(
        &uart.to_send,
        console::report(
            m,
            (STATES, &concat([&pass, &fail])),
            &counters,
            &uart.is_sent,
        ),
    );
    m.output("uart_tx", uart.tx, "The status line, over and over");
    m.output(
        "pass",
        pass,
        "An injected error was caught and nothing has failed",
    );
    m.output("fail", fail, "Something has failed since reset");
    Ok(m.finish(()).core(&config.notice()))
}

/// Wires the builder to the parser. Returns a pulse for each packet damaged, and one for each cycle
/// in which the wire is not at full rate.
fn loopback(m: &Module, from: &Frames, to: &Frames, inject: &Expr) -> (Expr, Expr) {
    m.assign(&from.axis.ready, ones(1));
    let scope = m.nest(
        "loopback",
        "The wire, which flips one bit of a packet on request.",
    );
    scope.latency(1);
    let (valid, beat) = (&from.axis.valid, from.axis.beat());
    let first = first_beat(m, "loop_first", valid, &beat.last);
    let requested = m.state("damage_requested", zeros(1));
    let damage = m.wire("damage", &requested & valid & first);
    m.next(&requested, inject | (&requested & !&damage));
    let data = &beat.data ^ concat([zeros(DAMAGED_BIT), damage.clone()]).resize(beat.data.width());
    let damaged = m.control("loop_damaged", damage);
    let looped = m.control("loop_valid", valid);
    m.assign(&to.axis.valid, &looped);
    to.beat().connect(
        m,
        &FrameBeat {
            beat: Beat { data, ..beat }.registered(m, "loop", &ones(1)),
            error: m.reg("loop_spoiled", &from.error),
            sideband: to
                .sideband
                .as_ref()
                .map(|port| damaged.resize(port.width())),
        },
    );
    let started = m.control_if("loop_started", &looped, ones(1));
    let slowed = any([started & !&looped, &looped & !&to.axis.ready]);
    (damaged, m.control("loop_slowed", slowed))
}
