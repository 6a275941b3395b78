//! Registers and reset across two unrelated clocks, one transfer at a time, by four-phase handshake.
//!
//! Each half has one clock. What leaves a half comes straight from a register named `to_*`, and is
//! first taken by one named `from_*`: the constraints go by those names.

use crate::port::registers::ADDRESS_BITS;
use crate::rtl::{Expr, Module, lit, ones, zeros};
use crate::{Config, Core};

/// The core is held in reset for at least 2 to this power of the host's cycles.
const RESET_BITS: usize = 6;
/// A transfer fails after 2 to this power of the host's cycles, since the MAC's clock can stop.
const TIMEOUT_BITS: usize = 13;
const SLVERR: usize = 2;

fn synchronised(m: &Module, name: &str, signal: Expr) -> Expr {
    m.copy(
        &format!("{name}_sync2"),
        m.copy(&format!("{name}_sync1"), signal),
    )
}

/// The AXI4-Lite slave, on the host's clock.
pub fn host_half(config: &Config) -> Core {
    super::module(config, "axil_host", "register crossing, host side", |m| {
        let input = |name, width| m.input(&format!("s_axil_{name}"), width, "AXI4-Lite");
        let output = |name, value: &Expr| m.output(&format!("s_axil_{name}"), value, "AXI4-Lite");
        let (awaddr, awvalid) = (input("awaddr", ADDRESS_BITS), input("awvalid", 1));
        let (wdata, wvalid) = (input("wdata", 32), input("wvalid", 1));
        let (araddr, arvalid) = (input("araddr", ADDRESS_BITS), input("arvalid", 1));
        let (bready, rready) = (input("bready", 1), input("rready", 1));
        let in_reset = m.input("in_reset", 1, "From the core: it is in reset");
        let answered = m.input("answered", 1, "From the core: the transfer is done");
        let word = m.input("word", 32, "With answered: the word read");
        let response = m.input("response", 2, "With answered: its response");

        m.section("Reset is done after a fixed time, but is asked for until the core has seen it");
        let age = m.state("reset_age", zeros(RESET_BITS));
        let reset_done = m.control("reset_is_done", age.all());
        m.next_if(&age, !age.all(), age.plus(1));
        let in_reset = synchronised(m, "from_core_reset", in_reset);
        let reset = m.state("to_core_reset", ones(1));
        m.next_if(&reset, &reset_done & &in_reset, zeros(1));

        m.section("The master holds its address and data until the transfer has ended");
        let answered = synchronised(m, "from_core_answered", answered);
        let [serving, launched, request, accepts, responds] = [
            "serving",
            "launched",
            "to_core_request",
            "accepts",
            "responds",
        ]
        .map(|name| m.state(name, zeros(1)));
        let wants_write = m.wire("wants_write", awvalid & wvalid);
        let is_idle = m.wire("is_idle", !&serving & !&accepts & !&responds);
        let is_write = m.control_if("is_write", &is_idle, &wants_write);
        // A request that timed out stays up, with its address and data, until it is answered.
        let is_clear = !&reset & !in_reset & !&request & !&answered;
        let launches = m.wire("launches", &serving & !&launched & is_clear);
        let succeeds = m.wire("succeeds", &launched & &request & &answered);
        let waited = m.state("waited", zeros(TIMEOUT_BITS));
        let ends = m.wire("ends", &serving & (&succeeds | waited.all()));
        m.next(&waited, waited.plus(1).gate(&serving));
        m.next(
            &serving,
            is_idle.mux(wants_write | arvalid, &serving & !&ends),
        );
        m.next(&launched, (&launched | &launches) & !&ends);
        m.next(&request, &launches | (&request & !answered));
        m.next(&accepts, &ends);
        m.next(
            &responds,
            &accepts | (&responds & !is_write.mux(bready, rready)),
        );
        let word = m.reg_if("from_core_word", &ends, succeeds.mux(word, ones(32)));
        let response = succeeds.mux(response, lit(2, SLVERR));
        let response = m.reg_if("from_core_response", ends, response);

        output("awready", &(&accepts & &is_write));
        output("wready", &(&accepts & &is_write));
        output("bvalid", &(&responds & &is_write));
        output("bresp", &response);
        output("arready", &(accepts & !&is_write));
        output("rvalid", &(responds & !&is_write));
        output("rdata", &word);
        output("rresp", &response);
        m.output("reset_done", reset_done, "Reset is over");
        m.output("reset", reset, "To the core: go into reset");
        m.output("request", request, "To the core: do a transfer");
        let address = is_write.mux(awaddr, araddr);
        for (name, value) in [("write", is_write), ("address", address), ("data", wdata)] {
            let held = m.reg_if(&format!("to_core_{name}"), &launches, value);
            m.output(name, held, "With request");
        }
    })
}

/// The AXI4-Lite master, on the core's clock. Its `rst` is the host's `reset`, not yet synchronised.
pub fn core_half(config: &Config) -> Core {
    super::module(config, "axil_core", "register crossing, core side", |m| {
        let input = |name, width| m.input(&format!("m_axil_{name}"), width, "AXI4-Lite");
        let output = |name, value: &Expr| m.output(&format!("m_axil_{name}"), value, "AXI4-Lite");
        let request = m.input("request", 1, "From the host: do a transfer");
        let write = m.input("write", 1, "With request");
        let address = m.input("address", ADDRESS_BITS, "With request");
        let data = m.input("data", 32, "With request");

        let reset = synchronised(m, "from_host_reset", m.rst());
        let request = synchronised(m, "from_host_request", request);
        let flag = |name: &str, set: &Expr, clear: &Expr| {
            let flag = m.later_reg(name, 1);
            m.next(&flag, (set | (&flag & !clear)) & !&reset);
            flag
        };
        let (bvalid, rvalid) = (input("bvalid", 1), input("rvalid", 1));
        let ends = m.wire("ends", &bvalid | rvalid);
        let seen = m.reg("seen", &request);
        let starts = m.wire("starts", &request & !seen);
        let write = m.reg_if("from_host_write", &starts, write);
        let address = m.reg_if("from_host_address", &starts, address);
        let data = m.reg_if("from_host_data", &starts, data);
        let started = m.reg("started", starts);
        let (writes, reads) = (&started & &write, started & !write);

        output("awaddr", &address);
        output("awvalid", &flag("awvalid", &writes, &input("awready", 1)));
        output("wdata", &data);
        output("wvalid", &flag("wvalid", &writes, &input("wready", 1)));
        output("araddr", &address);
        output("arvalid", &flag("arvalid", &reads, &input("arready", 1)));
        let response = bvalid.mux(input("bresp", 2), input("rresp", 2));
        let word = m.reg_if("to_host_word", &ends, input("rdata", 32));
        let response = m.reg_if("to_host_response", &ends, response);
        let answered = flag("to_host_answered", &ends, &!request);
        m.output("answered", answered, "To the host: the transfer is done");
        m.output("word", word, "With answered: the word read");
        m.output("response", response, "With answered: its response");
        m.output("in_reset", m.copy("to_host_reset", &reset), "To the host");
        m.output(
            "core_rst",
            m.copy("core_reset", &reset),
            "Reset, on this clock",
        );
    })
}
