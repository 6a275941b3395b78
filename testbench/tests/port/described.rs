//! A user's headers and opcodes through the port, in both directions.

use ibforge_hdl::Config;
use ibforge_model::Link;
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Message, Settings};
use ibforge_sim::stream::Frame;
use ibforge_testbench::port::{Board, PortDut, PortTraffic, Rig, limits, program, request};

use super::{FULL, HALTING, count};

/// With `trace`, a packet has no room for 4096 bytes of payload.
const DESCRIPTION: &str = r#"
[[header]]
name = "daq"
opcodes = ["ud_send_only", "uc_write_first", "uc_send_last_imm"]
fields = [{ name = "channel", bits = 12 }, { bits = 3 }, { name = "flags", bits = 17 }]

[[header]]
name = "trace"
opcodes = ["ud_send_only_imm"]
fields = [{ name = "id", bits = 70 }, { bits = 378 }]

[[opcode]]
code = 0xc1
name = "any_write"
headers = ["reth", "daq", "immdt"]

[[opcode]]
code = 0x7f
name = "keyless_datagram"

[[opcode]]
code = 0x7e
name = "late_key_datagram"
headers = ["daq", "deth"]

[[opcode]]
code = 0x3f
name = "long_uc"
headers = ["trace", "reth"]
"#;

fn agree_with_the_model(options: &str) {
    let config = Config::from_toml(&format!("{options}\n{DESCRIPTION}")).unwrap();
    let dut = PortDut::generated(&config, false).unwrap();
    let text = match dut.target.link {
        Link::Roce => include_str!("roce.toml"),
        _ => include_str!("ib.toml"),
    };
    let mut settings = Settings::from_toml(text, dut.target.link, &limits(&dut.target)).unwrap();
    settings.mtu = "4096".parse().unwrap();
    for setup in [FULL, HALTING] {
        let mut traffic = PortTraffic::new(&dut.target, &settings, setup.seed);
        let mut board = Board::start(&dut, &settings, setup, None).unwrap();
        let mut own_sent = 0;
        for index in 0..1500 {
            let message = traffic.message();
            let sent = board.send(&message, &[]);
            own_sent += usize::from(sent.is_ok() && message.opcode.is_some());
            board.arrive(index, traffic.arrival()).unwrap();
        }
        let counts = board.finish().unwrap();
        let delivered = |key: &str| {
            let good = board.readings.iter().filter(|it| it.reception.delivered);
            good.filter(|it| it.parsed.packet.has(key)).count()
        };
        let seen = [own_sent, delivered("daq"), delivered("trace")];
        assert!(seen.iter().all(|&count| count > 5), "{seen:?}");
        assert!(count(&counts, "send_accepted") > 100, "{counts:?}");
    }
}

#[test]
fn a_port_sends_and_receives_them() {
    agree_with_the_model("width = 64\ntransports = ['ud', 'uc']\nrx_buffer = 8192");
}

#[test]
#[ignore = "one more Verilator build"]
fn so_does_a_roce_port_with_dc_that_passes_unknown_opcodes() {
    agree_with_the_model(
        "width = 256\nlink = 'roce'\ntransports = ['ud', 'uc']\nvendors = ['dc']\npass_unknown = true",
    );
}

#[test]
#[ignore = "one more Verilator build"]
fn a_managed_port_whose_wire_comes_back_gets_its_own_header() {
    let options = "width = 128\nmanaged = true\ntransports = ['ud']\ngrh = false";
    let config = Config::from_toml(&format!("{options}\n{DESCRIPTION}")).unwrap();
    let dut = PortDut::generated(&config, false).unwrap();
    let (file, limits) = (
        "[port]\nlid = 4\n[[qp]]\nnumber = 9\ntransport = 'ud'",
        limits(&dut.target),
    );
    let settings = Settings::from_toml(file, Link::Ib, &limits).unwrap();
    let mut rig = Rig::start(&dut, FULL, None).unwrap();
    rig.write(&program(&dut.registers, &limits, &settings).unwrap())
        .unwrap();
    rig.bench.set("phy_up", 1).unwrap();
    let mut message = Message::new(QpNumber(9), b"samples".to_vec());
    (message.peer.lid.0, message.peer.qp.0) = (4, 9);
    message.fields.insert(("daq", "channel"), 0xabc);
    for cycle in 0..20_000 {
        if cycle == 15_000 {
            rig.send().push(request(&message));
        }
        rig.bench.set("time_us", cycle / 10).unwrap();
        rig.bench.step().unwrap();
        while let Some((frame, _)) = rig.tx().received.pop_front() {
            rig.rx().push(Frame::new(frame.data));
        }
    }
    let (user, _) = rig.recv().received.pop_front().unwrap();
    assert_eq!(
        (&user.data, user.fields["daq_channel"]),
        (&message.data, 0xabc)
    );
}
