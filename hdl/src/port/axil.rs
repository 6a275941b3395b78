//! The AXI4-Lite slave: one transfer at a time, turned into an address and a write strobe.

use super::registers::ADDRESS_BITS;
use crate::rtl::{Expr, Module, concat, zeros};

/// Cycles from the address handshake to the response. A write has taken effect by then, and a
/// read has passed the multiplexers.
const LATENCY: usize = 3;

pub struct Bus {
    /// The byte address. It stands from the cycle before `write` until the response.
    pub address: Expr,
    pub data: Expr,
    pub write: Expr,
    /// A wire to drive with the word at `address`, through at most `LATENCY` registers.
    pub read_data: Expr,
}

/// No transfer starts while `paused`.
pub fn slave(m: &Module, paused: &Expr) -> Bus {
    m.section("AXI4-Lite");
    let input = |name, width, what| m.input(&format!("s_axil_{name}"), width, what);
    let output = |name, width, what| m.later_output(&format!("s_axil_{name}"), width, what);
    let awaddr = input("awaddr", ADDRESS_BITS, "Registers: byte address of a write");
    let awvalid = input("awvalid", 1, "The write address is valid");
    let awready = output("awready", 1, "The write address is taken");
    let wdata = input("wdata", 32, "The word to write");
    let wstrb = input("wstrb", 4, "Must be all ones");
    let wvalid = input("wvalid", 1, "The word is valid");
    let wready = output("wready", 1, "The word is taken");
    let bresp = output("bresp", 2, "OKAY, or SLVERR for a partial write");
    let bvalid = output("bvalid", 1, "The write is done");
    let bready = input("bready", 1, "The write response is taken");
    let araddr = input("araddr", ADDRESS_BITS, "Byte address of a read");
    let arvalid = input("arvalid", 1, "The read address is valid");
    let arready = output("arready", 1, "The read address is taken");
    let rdata = output("rdata", 32, "The word read");
    let rresp = output("rresp", 2, "Always OKAY");
    let rvalid = output("rvalid", 1, "The word read is valid");
    let rready = input("rready", 1, "The word read is taken");

    let busy = m.state("axil_busy", zeros(1));
    let wrote_last = m.state("axil_wrote_last", zeros(1));
    let idle = m.wire("axil_idle", !&busy & !paused);
    let wants_write = m.wire(
        "axil_wants_write",
        awvalid & wvalid & !(&arvalid & &wrote_last),
    );
    let starts = m.wire("axil_starts", &idle & (&wants_write | &arvalid));
    m.next_if(&wrote_last, &starts, &wants_write);
    let word = wants_write.mux(awaddr.above(2), araddr.above(2));
    let word = m.reg_if("axil_word", &idle, word);
    let data = m.reg_if("axil_data", &idle, wdata);
    let partial = m.reg_if("axil_partial", &idle, !wstrb.all());

    let takes_write = m.control("axil_takes_write", &starts & &wants_write);
    let takes_read = m.control("axil_takes_read", &starts & !&wants_write);
    let respond = |name: &str, taken: &Expr, ready: &Expr| {
        let due = m.delay_control(name, taken, LATENCY);
        let valid = m.state(&format!("{name}_valid"), zeros(1));
        m.next(&valid, due | &valid & !ready);
        valid
    };
    let written = respond("axil_write", &takes_write, &bready);
    let read = respond("axil_read", &takes_read, &rready);
    let ends = &written & bready | &read & rready;
    m.next(&busy, starts | &busy & !ends);

    let read_data = m.later_wire("axil_read_data", 32);
    m.assign(&awready, &takes_write);
    m.assign(&wready, &takes_write);
    m.assign(&bresp, concat([zeros(1), partial.clone()]));
    m.assign(&bvalid, written);
    m.assign(&arready, takes_read);
    m.assign(&rdata, m.reg_if("axil_response", !&read, &read_data));
    m.assign(&rresp, zeros(2));
    m.assign(&rvalid, read);
    Bus {
        address: concat([zeros(2), word]),
        data,
        write: m.control("axil_write", takes_write & !partial),
        read_data,
    }
}
