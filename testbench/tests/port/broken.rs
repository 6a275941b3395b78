//! The bench itself, on a port inside a wrapper that breaks it in one way at a time.

use std::sync::LazyLock;

use ibforge_hdl::{Config, Core, Direction};
use ibforge_model::port::Settings;
use ibforge_model::{Link, Opcode};
use ibforge_sim::stream::Frame;
use ibforge_testbench::Error;
use ibforge_testbench::port::{Board, PortDut, PortTraffic, limits};

use crate::{FULL, count};

const CONFIG: &str = "width = 64\nlink = 'roce'\ntransports = ['uc']\ngrh = false\nipv6 = false\n\
    vlan_tags = 0\nqps = 2\ngids = 1\ngroups = 1\np_keys = 1\nrx_buffer = 8192\ntx_buffer = 0";
const FILE: &str = "[port]\nmac = '02:00:00:00:00:02'\ngids = '10.0.0.2'\npromiscuous = true\n\
    [[qp]]\nnumber = 2\ntransport = 'uc'";

/// The wrapper has no such ports. Only packets with immediate data and no RETH do without them.
const MISSING: [&str; 2] = ["m_recv_reth_r_key", "m_recv_has_immdt"];
const SEND_WITH_IMMEDIATE: u8 = 0x25;

/// Each output that can break, what it then shows, and the start of the bench's complaint.
#[rustfmt::skip]
const FAULTS: [(&str, &str, &str); 9] = [
    ("m_recv_icrc_ok",       "0",  "m_recv_icrc_ok is 0x0, expected 0x1"),
    ("m_recv_icrc_ok",       "1",  "m_recv_icrc_ok is 0x1, expected 0x0"),
    ("m_recv_peer_network",  "3",  "m_recv_peer_*"),
    ("m_bypass_axis_tvalid", "0",  "lost packet: it never came out of m_bypass_axis"),
    ("m_bypass_axis_tvalid", "own_m_bypass_axis_tvalid && bypassed != 1", "byte 0 of the frame on m_bypass_axis"),
    ("m_bypass_axis_tkeep",  "own_m_bypass_axis_tkeep & 8'hfd",           "m_bypass_axis_tkeep is low at [1, "),
    ("m_status_not_rdma",    "0",  "pulses on m_status_not_rdma"),
    ("s_axil_rresp",         "2",  "response code 2"),
    ("s_axil_bresp",         "2",  "response code 2"),
];

/// The input `fault` chooses an entry of `FAULTS`, counted from 1.
fn wrapped(mut core: Core) -> Core {
    let (mut ports, mut body, mut links) = (String::new(), String::new(), Vec::new());
    for port in &core.ports {
        let (name, range) = (&port.name, format!("[{}:0]", port.width - 1));
        if port.direction == Direction::Input {
            ports += &format!(", input wire {range} {name}");
            links.push(format!(".{name}({name})"));
            continue;
        }
        body += &format!("wire {range} own_{name};\n");
        links.push(format!(".{name}(own_{name})"));
        if !MISSING.contains(&name.as_str()) {
            let faults = FAULTS.iter().zip(1..).filter(|(fault, _)| fault.0 == name);
            let cases = faults.map(|(fault, code)| format!("chosen == {code} ? {} : ", fault.1));
            ports += &format!(", output wire {range} {name}");
            body += &format!("assign {name} = {}own_{name};\n", String::from_iter(cases));
        }
    }
    core.verilog += &format!(
        "module broken (input wire [3:0] fault{ports});
        reg [3:0] chosen, bypassed;
        {body}
        {} port ({});
        always @(posedge clk) begin
            chosen <= fault;
            if (own_m_bypass_axis_tvalid && m_bypass_axis_tready && own_m_bypass_axis_tlast)
                bypassed <= bypassed + 1;
            if (rst) bypassed <= 0;
        end
        endmodule\n",
        core.module,
        links.join(", ")
    );
    core.module = "broken".into();
    core
}

/// The broken port, under the claim that it has the configuration `claim`.
fn port(claim: &str) -> PortDut {
    static CORE: LazyLock<Core> =
        LazyLock::new(|| wrapped(ibforge_hdl::port(&Config::from_toml(CONFIG).unwrap()).unwrap()));
    PortDut::compile(&Config::from_toml(claim).unwrap(), CORE.clone(), false).unwrap()
}

fn start(dut: &PortDut) -> (Board<'_>, PortTraffic) {
    let settings = Settings::from_toml(FILE, Link::Roce, &limits(&dut.target)).unwrap();
    let board = Board::start(dut, &settings, FULL, None).unwrap();
    (board, PortTraffic::new(&dut.target, &settings, 1))
}

fn not_roce(tag: u8) -> Frame {
    Frame::new(vec![tag; 64])
}

/// A good packet, one with a wrong ICRC, three other frames and a register write.
fn exercise(dut: &PortDut, fault: u128, opcode: u8) -> Result<(), Error> {
    let (mut board, mut traffic) = start(dut);
    board.rig.bench.set("fault", fault)?;
    let packet = traffic.for_qp(0, Opcode(opcode), Some(20)).unwrap();
    let mut wire = traffic.wire(&packet);
    board.arrive(1, wire.clone())?;
    *wire.data.last_mut().unwrap() ^= 1;
    board.arrive(2, wire)?;
    (3..6).try_for_each(|index| board.arrive(index.into(), not_roce(index)))?;
    board.finish()?;
    Ok(board
        .rig
        .write(&[(dut.address("verdict", 0, "ok").unwrap(), 0)])?)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, complaint: &str) {
    let error = outcome.expect_err(complaint).to_string();
    assert!(error.contains(complaint), "{error}");
}

#[test]
fn each_wrong_output_is_named() {
    let dut = port(CONFIG);
    exercise(&dut, 0, SEND_WITH_IMMEDIATE).unwrap();
    for ((_, _, complaint), fault) in FAULTS.into_iter().zip(1..) {
        assert_fails(exercise(&dut, fault, SEND_WITH_IMMEDIATE), complaint);
    }
}

#[test]
fn a_missing_port_or_counter_is_named() {
    let mut dut = port(CONFIG);
    assert_fails(exercise(&dut, 0, 0x2b), "m_recv_reth_r_key is missing");
    assert_fails(exercise(&dut, 0, 0x24), "m_recv_has_immdt is missing");
    for block in &mut dut.registers.blocks {
        block.registers.retain(|known| known.name != "bad_icrc");
    }
    let outcome = exercise(&dut, 0, SEND_WITH_IMMEDIATE);
    assert_fails(outcome, "counter bad_icrc is missing");
}

#[test]
fn only_a_full_bypass_buffer_excuses_a_loss() {
    let overflows = |claim: &str| {
        let dut = port(claim);
        let (mut board, _) = start(&dut);
        board.rig.bypass_out().unwrap().stalled = true;
        (0..140).try_for_each(|index| board.arrive(index, not_roce(index.min(128) as u8)))?;
        board.drain()?;
        board.rig.bypass_out().unwrap().stalled = false;
        (0..1200).try_for_each(|_| board.step().map(drop))?;
        // It equals those that were lost, and finds the buffer empty.
        board.arrive(140, not_roce(128))?;
        Ok(count(&board.finish()?, "bypass_overflows"))
    };
    assert_eq!(overflows(CONFIG).unwrap(), 12);
    assert_fails(
        overflows(&CONFIG.replace("8192", "16384")),
        "never came out of m_bypass_axis",
    );
}
