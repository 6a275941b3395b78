//! Registers and reset across two unrelated clocks, one transfer at a time, by four-phase handshake.
//!
//! Each half has one clock. What leaves a half comes straight from a register named `to_*`, and is
//! first taken by one named `from_*`: the constraints go by those names.

use crate::blocks::lite::{SLVERR, WORD_BITS};
use crate::blocks::registers::ADDRESS_BITS;
use crate::config::Config;
use crate::rtl::{Bundle, Design, Expr, Module, bundle, lit, ones, states, zeros};

/// The core is held in reset for at least 2 to this power of the host's cycles.
const RESET_BITS: usize = 6;
/// A transfer fails after 2 to this power of the host's cycles, since the MAC's clock can stop.
const TIMEOUT_BITS: usize = 13;

bundle! {
    pub struct Ask {
        /// Do a transfer.
        request: Expr,
        /// With request: it is a write.
        write: Expr,
        /// With request.
        address: Expr,
        /// With request.
        data: Expr,
    }
}

bundle! {
    pub struct Answer {
        /// The core is in reset.
        in_reset: Expr,
        /// The transfer is done.
        answered: Expr,
        /// With answered: the word read.
        word: Expr,
        /// With answered: its response.
        response: Expr,
    }
}

bundle! {
    pub struct Half {
        /// The ports on the half's own clock.
        own: Vec<Expr>,
        ask: Ask,
        answer: Answer,
        /// From the host: the core's half is to go into reset.
        reset: Option<Expr>,
    }
}

states! {
    enum Transfer {
        Idle,
        /// It waits for the core's half to be free, and then for its answer.
        Serve,
        Accept,
        Respond,
    }
}

fn foreign_inputs<B: Bundle>(m: &Module, shape: &B) -> B {
    shape
        .inputs(m, "")
        .each("", |_, input| m.foreign(input.clone()))
}

/// The AXI4-Lite slave, on the host's clock.
pub fn host_half(config: &Config) -> Design<Half> {
    use Transfer::{Accept, Idle, Respond, Serve};
    let m = &Module::new(
        &format!("{}_axil_host", config.name),
        &config.purpose("register crossing, host side"),
    );
    let inputs = [
        ("awaddr", ADDRESS_BITS),
        ("awvalid", 1),
        ("wdata", WORD_BITS),
        ("wvalid", 1),
        ("araddr", ADDRESS_BITS),
        ("arvalid", 1),
        ("bready", 1),
        ("rready", 1),
    ];
    let inputs = inputs.map(|(name, width)| m.input(&format!("s_axil_{name}"), width, "AXI4-Lite"));
    let [
        awaddr,
        awvalid,
        wdata,
        wvalid,
        araddr,
        arvalid,
        bready,
        rready,
    ] = &inputs;
    let answer = foreign_inputs(
        m,
        &Answer {
            in_reset: zeros(1),
            answered: zeros(1),
            word: zeros(WORD_BITS),
            response: zeros(2),
        },
    );

    m.section("Reset is done after a fixed time, but is asked for until the core has seen it.");
    let age = m.state("reset_age", zeros(RESET_BITS));
    let reset_done = m.control("reset_is_done", age.all());
    m.next_if(&age, !age.all(), age.plus(1));
    let in_reset = m.synchronise("from_core_reset", &answer.in_reset);
    let reset = m.state("to_core_reset", ones(1));
    m.next_if(&reset, &reset_done & &in_reset, zeros(1));

    m.section("The master holds its address and data until the transfer has ended.");
    let answered = m.synchronise("from_core_answered", &answer.answered);
    let transfer = m.machine("transfer");
    let [launched, request] = ["launched", "to_core_request"].map(|name| m.state(name, zeros(1)));
    let (wants_write, serving) = (
        m.wire("wants_write", awvalid & wvalid),
        m.wire("serving", transfer.is(Serve)),
    );
    let is_write = m.control_if("is_write", transfer.is(Idle), &wants_write);
    // A request that timed out stays up, with its address and data, until it is answered.
    let is_clear = !&reset & !in_reset & !&request & !&answered;
    let launches = m.wire("launches", &serving & !&launched & is_clear);
    let succeeds = m.wire("succeeds", &launched & &request & &answered);
    let waited = m.state("waited", zeros(TIMEOUT_BITS));
    let ends = m.wire("ends", &serving & (&succeeds | waited.all()));
    m.next(&waited, waited.plus(1).gate(&serving));
    transfer.moves(
        m,
        [
            (Idle, wants_write | arvalid, Serve),
            (Serve, ends.clone(), Accept),
            (Accept, ones(1), Respond),
            (Respond, is_write.mux(bready, rready), Idle),
        ],
    );
    m.next(&launched, (&launched | &launches) & !&ends);
    m.next(&request, &launches | (&request & !answered));
    let word = m.capture_if(
        "from_core_word",
        &ends,
        succeeds.mux(&answer.word, ones(WORD_BITS)),
    );
    let response = m.capture_if(
        "from_core_response",
        ends,
        succeeds.mux(&answer.response, lit(2, SLVERR)),
    );

    let (accepts, responds) = (transfer.is(Accept), transfer.is(Respond));
    let outputs = [
        ("awready", &accepts & &is_write),
        ("wready", &accepts & &is_write),
        ("bvalid", &responds & &is_write),
        ("bresp", response.clone()),
        ("arready", accepts & !&is_write),
        ("rvalid", responds & !&is_write),
        ("rdata", word),
        ("rresp", response),
    ];
    let mut own = inputs.to_vec();
    own.extend(
        outputs.map(|(name, value)| m.output(&format!("s_axil_{name}"), value, "AXI4-Lite")),
    );
    own.push(m.output("reset_done", reset_done, "Reset is over"));
    let reset = m.output("reset", reset, "The core is to go into reset");
    let held = |name: &str, value: &Expr| m.reg_if(&format!("to_core_{name}"), &launches, value);
    let ask = Ask {
        request,
        write: held("write", &is_write),
        address: held("address", &is_write.mux(awaddr, araddr)),
        data: held("data", wdata),
    };
    m.finish(Half {
        own,
        ask: ask.outputs(m, ""),
        answer,
        reset: Some(reset),
    })
}

/// The AXI4-Lite master, on the core's clock. Its `rst` is the host's `reset`, not yet synchronised.
pub fn core_half(config: &Config) -> Design<Half> {
    let m = &Module::new(
        &format!("{}_axil_core", config.name),
        &config.purpose("register crossing, core side"),
    );
    let ask = foreign_inputs(
        m,
        &Ask {
            request: zeros(1),
            write: zeros(1),
            address: zeros(ADDRESS_BITS),
            data: zeros(WORD_BITS),
        },
    );
    let mut own = Vec::new();
    let mut input = |name, width| {
        own.push(m.input(&format!("m_axil_{name}"), width, "AXI4-Lite"));
        own[own.len() - 1].clone()
    };
    let (bvalid, rvalid) = (input("bvalid", 1), input("rvalid", 1));
    let [awready, wready, arready] = ["awready", "wready", "arready"].map(|name| input(name, 1));
    let (response, rdata) = (
        bvalid.mux(input("bresp", 2), input("rresp", 2)),
        input("rdata", WORD_BITS),
    );

    let reset = m.synchronise("from_host_reset", m.foreign(m.rst()));
    let request = m.synchronise("from_host_request", &ask.request);
    let flag = |name: &str, set: &Expr, clear: &Expr| {
        let flag = m.later_reg(name, 1);
        m.next(&flag, (set | (&flag & !clear)) & !&reset);
        flag
    };
    let ends = m.wire("ends", &bvalid | rvalid);
    let starts = m.wire("starts", &request & !m.reg("seen", &request));
    let write = m.capture_if("from_host_write", &starts, &ask.write);
    let address = m.capture_if("from_host_address", &starts, &ask.address);
    let data = m.capture_if("from_host_data", &starts, &ask.data);
    let started = m.reg("started", starts);
    let (writes, reads) = (&started & &write, started & !write);
    let outputs = [
        ("awaddr", address.clone()),
        ("awvalid", flag("awvalid", &writes, &awready)),
        ("wdata", data),
        ("wvalid", flag("wvalid", &writes, &wready)),
        ("araddr", address),
        ("arvalid", flag("arvalid", &reads, &arready)),
    ];
    own.extend(
        outputs.map(|(name, value)| m.output(&format!("m_axil_{name}"), value, "AXI4-Lite")),
    );
    let answer = Answer {
        in_reset: m.copy("to_host_reset", &reset),
        answered: flag("to_host_answered", &ends, &!request),
        word: m.reg_if("to_host_word", &ends, rdata),
        response: m.reg_if("to_host_response", &ends, response),
    };
    let answer = answer.outputs(m, "");
    own.push(m.output(
        "core_rst",
        m.copy("core_reset", &reset),
        "Reset, on this clock",
    ));
    m.finish(Half {
        own,
        ask,
        answer,
        reset: None,
    })
}

/// Both halves, each of which has a file of its own. `clk` and `rst` are the host's.
pub fn crossing(config: &Config, host: Design<Half>, core: Design<Half>) -> Design<()> {
    let m = &Module::new(
        &format!("{}_axil_crossing", config.name),
        &config.purpose("register crossing"),
    );
    let half = |side: &str, design: Design<Half>| {
        m.section(&format!("On the clock of the {side}."));
        let pins = m.instance(
            &format!("{}_{side}_half", config.name),
            &design.clone().elsewhere(),
        );
        m.join(&m.ports_like(&design, &design.pins.own), &pins.own);
        pins
    };
    let host = half("host", host);
    let core_clock = m.clocked_by(
        &m.input("core_clk", 1, "The core's clock"),
        host.reset.as_ref().expect("the host's half"),
    );
    let core = half("core", core);
    drop(core_clock);
    m.join(&host.ask, &core.ask);
    m.join(&host.answer, &core.answer);
    m.finish(())
}
