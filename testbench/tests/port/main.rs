//! The port in Verilator, against its twin in the model.
//!
//! Each port costs a Verilator build, so a few stand for all. `IBFORGE_PORTS=all` adds the other
//! widths.

mod bits;
mod broken;
mod control;
mod counters;
mod described;
mod one_way;
mod receive;
mod send;

use std::sync::LazyLock;

use ibforge_hdl::Config;
use ibforge_model::address::{Lid, QpNumber};
use ibforge_model::port::{Message, Settings};
use ibforge_model::{Link, Opcode, Packet};
use ibforge_sim::stream::Pace;
use ibforge_testbench::port::{Board, PortDut, PortTraffic, limits};
use ibforge_testbench::scoreboard::Setup;

const USUAL: &[&str] = &[
    "width = 512",
    "width = 64\nqps = 1024\nsideband = 12\nrx_buffer = 8192\ngids = 3",
    "width = 64\nlink = 'roce'\nsideband = 3",
];

const OTHERS: &[&str] = &[
    "width = 128\ntx_buffer = 8192",
    "width = 256\ngroups = 5\np_keys = 4",
    "width = 1024",
    "width = 512\nlink = 'roce'",
    "width = 128\nlink = 'roce'\ntx_buffer = 0",
    "width = 256\nlink = 'roce'",
    "width = 1024\nlink = 'roce'\nqps = 128",
];

/// Every port under test. `IBFORGE_PORTS` may also be a configuration file's text, and then
/// `IBFORGE_PORT_VERILOG` a file that stands in for that port.
fn ports() -> &'static [PortDut] {
    static PORTS: LazyLock<Vec<PortDut>> = LazyLock::new(|| {
        let chosen = std::env::var("IBFORGE_PORTS");
        let texts = match chosen.as_deref() {
            Ok("all") => [USUAL, OTHERS].concat(),
            Ok(text) => vec![text],
            Err(_) => USUAL.to_vec(),
        };
        let build = |text: &&str| {
            let config = Config::from_toml(text).unwrap();
            let mut core = ibforge_hdl::port(&config).unwrap();
            if let Some(mutants) = std::env::var_os("IBFORGE_PORT_VERILOG") {
                core.verilog = std::fs::read_to_string(mutants).unwrap();
            }
            PortDut::compile(&config, core, false).unwrap()
        };
        texts.iter().map(build).collect()
    });
    &PORTS
}

/// The first QPs of both port files: two for datagrams, two for UC.
const UD: usize = 0;
const UD_SMALL: usize = 1;
const UC_SMALL: usize = 2;
const UC: usize = 3;

const FULL: Setup = Setup {
    seed: 1,
    source: Pace::FULL,
    sink: Pace::FULL,
};
const HALTING: Setup = Setup {
    seed: 2,
    source: Pace::pausing(30, 4),
    sink: Pace::pausing(30, 3),
};

/// A port, its settings and traffic for it.
struct Fixture {
    dut: &'static PortDut,
    settings: Settings,
    traffic: PortTraffic,
}

/// One for each port. The name of each is printed, to show which one a test failed on.
fn fixtures() -> impl Iterator<Item = Fixture> {
    ports().iter().map(|dut| {
        let target = &dut.target;
        println!("{}", target.config.flags());
        let text = match target.link {
            Link::Roce => include_str!("roce.toml"),
            _ => include_str!("ib.toml"),
        };
        let settings = Settings::from_toml(text, target.link, &limits(target)).unwrap();
        Fixture {
            dut,
            traffic: PortTraffic::new(target, &settings, 1),
            settings,
        }
    })
}

impl Fixture {
    fn is_roce(&self) -> bool {
        self.dut.target.link == Link::Roce
    }

    fn start(&mut self, setup: Setup) -> Board<'static> {
        self.traffic = PortTraffic::new(&self.dut.target, &self.settings, setup.seed);
        Board::start(self.dut, &self.settings, setup, None).unwrap()
    }

    fn at(&self, block: &str, entry: usize, register: &str) -> u32 {
        self.dut.address(block, entry, register).unwrap()
    }

    fn number(&self, position: usize) -> QpNumber {
        self.settings.qps[position].number
    }

    /// A good Send Only for one of the first four QPs.
    fn packet(&mut self, position: usize, len: usize) -> Packet {
        let opcode = if position < UC_SMALL {
            Opcode::UD_SEND_ONLY
        } else {
            Opcode(0x24)
        };
        self.traffic.for_qp(position, opcode, Some(len)).unwrap()
    }

    fn arrive(&mut self, board: &mut Board, position: usize, len: usize) {
        let packet = self.packet(position, len);
        board.arrive(0, self.traffic.wire(&packet)).unwrap();
    }

    /// A Send. If it is a datagram, it goes to the peer of a UC QP.
    fn message(&mut self, position: usize, len: usize) -> Message {
        let mut message = Message::new(self.number(position), self.traffic.random.bytes(len));
        message.peer = self.settings.qps[UC_SMALL].peer;
        message.peer.lid = Lid(9);
        message
    }

    fn send(&mut self, board: &mut Board, position: usize, len: usize) -> usize {
        let message = self.message(position, len);
        board.send(&message, &self.traffic.sideband()).unwrap()
    }
}

/// A counter, as the hardware gave it.
fn count(counts: &[(&str, u32)], name: &str) -> u32 {
    counts.iter().find(|(known, _)| *known == name).unwrap().1
}

#[test]
#[ignore = "two more Verilator builds"]
fn ports_with_parts_left_out_agree_with_the_model() {
    let qps =
        "[[qp]]\nnumber = 2\ntransport = 'ud'\n[[qp]]\nnumber = 3\ntransport = 'uc'\npeer_qp = 5";
    let cases = [
        (
            "width = 64\ntransports = ['ud']\ngrh = false\nqps = 2\np_keys = 1",
            format!("[port]\nlid = 4\n{qps}\npeer_lid = 5"),
        ),
        (
            "width = 128\nlink = 'roce'\ntransports = ['uc', 'ud']\ngrh = false\nipv6 = false\nvlan_tags = 0\ngids = 1\ngroups = 1",
            format!(
                "[port]\nmac = '02:00:00:00:00:02'\ngids = '10.0.0.2'\n{qps}\npeer_gid = '10.0.0.1'\npeer_mac = '02:00:00:00:00:01'"
            ),
        ),
    ];
    for (config, file) in cases {
        let dut = PortDut::generated(&Config::from_toml(config).unwrap(), false).unwrap();
        let settings = Settings::from_toml(&file, dut.target.link, &limits(&dut.target)).unwrap();
        let mut traffic = PortTraffic::new(&dut.target, &settings, 1);
        let mut board = Board::start(&dut, &settings, HALTING, None).unwrap();
        for index in 0..1000 {
            let _ = board.send(&traffic.message(), &[]);
            board.arrive(index, traffic.arrival()).unwrap();
        }
        let counts = board.finish().unwrap();
        assert!(
            count(&counts, "ok") > 50 && count(&counts, "send_accepted") > 50,
            "{counts:?}"
        );
    }
}
