//! Ports that only send or only receive.

use ibforge_hdl::{Config, register_map};
use ibforge_model::Link;
use ibforge_model::port::Settings;
use ibforge_sim::stream::Frame;
use ibforge_testbench::port::{Board, PortDut, PortTraffic, limits, program};

use super::{HALTING, count};

fn config(text: &str) -> Config {
    Config::from_toml(&format!("width = 64\nrx_buffer = 8192\n{text}")).unwrap()
}

fn both_ways(config: &Config) -> Config {
    let mut whole = config.clone();
    (whole.send_only, whole.receive_only) = (false, false);
    whole
}

/// Each register's block, name and address.
fn addresses(config: &Config) -> Vec<(&'static str, &'static str, u32)> {
    let blocks = register_map(config).unwrap().blocks;
    let all = blocks.iter().flat_map(|block| {
        let registers = block.registers.iter();
        registers.map(|it| (block.name, it.name, block.address(0, it)))
    });
    all.collect()
}

#[test]
fn each_keeps_its_half_of_the_signals_and_counters_at_the_same_addresses() {
    for link in ["ib", "roce"] {
        let [sender, receiver] = ["send_only", "receive_only"]
            .map(|key| config(&format!("link = '{link}'\n{key} = true")));
        let whole = both_ways(&sender);
        let signals = |config| {
            let ports = ibforge_hdl::port(config).unwrap().ports;
            Vec::from_iter(ports.into_iter().map(|port| port.name))
        };
        let all = signals(&whole);
        for (config, others) in [
            (&sender, &["s_rx_", "m_recv_", "m_status_", "m_bypass_"]),
            (&receiver, &["m_tx_", "s_send_", "m_send_", "s_bypass_"]),
        ] {
            let mut kept = all.clone();
            kept.retain(|name| !others.iter().any(|other| name.starts_with(other)));
            assert_eq!(signals(config), kept);
        }

        let [all, sent, received] = [&whole, &sender, &receiver].map(addresses);
        assert!(sent.iter().chain(&received).all(|it| all.contains(it)));
        for register @ &(block, name, _) in &all {
            let (sender_has, receiver_has) = (sent.contains(register), received.contains(register));
            match block {
                "verdict" | "group" => assert!(receiver_has && !sender_has, "{name}"),
                "count" => assert!(sender_has != receiver_has, "{name}"),
                _ => assert!(
                    sender_has && receiver_has || name.ends_with("_psn"),
                    "{name}"
                ),
            }
        }
    }
}

/// Runs random traffic through a port that software has set up as it would a whole one.
fn agrees_with_the_model(options: &str) {
    let config = config(options);
    let dut = PortDut::generated(&config, false).unwrap();
    let (link, limits) = (dut.target.link, limits(&dut.target));
    let file = match link {
        Link::Roce => include_str!("roce.toml"),
        _ => include_str!("ib.toml"),
    };
    let settings = Settings::from_toml(file, link, &limits).unwrap();
    let mut traffic = PortTraffic::new(&dut.target, &settings, 1);
    let mut board = Board::start(&dut, &settings, HALTING, None).unwrap();
    let whole = register_map(&both_ways(&config)).unwrap();
    board
        .rig
        .write(&program(&whole, &limits, &settings).unwrap())
        .unwrap();
    let features = board
        .rig
        .read(dut.address("general", 0, "features").unwrap());
    assert_eq!(features.unwrap() >> 9 & 3, if dut.sends() { 1 } else { 2 });
    for index in 0..500 {
        if dut.receives() {
            board.arrive(index, traffic.arrival()).unwrap();
            continue;
        }
        let _ = board.send(&traffic.message(), &[]);
        if link == Link::Roce {
            board.send_bypass(Frame::new(traffic.random.bytes(60)));
        }
    }
    let counts = board.finish().unwrap();
    let good = if dut.sends() { "send_accepted" } else { "ok" };
    assert!(count(&counts, good) > 50, "{counts:?}");
}

#[test]
fn one_that_only_receives_agrees_with_the_model() {
    agrees_with_the_model("receive_only = true");
}

#[test]
#[ignore = "three more Verilator builds"]
fn the_others_agree_with_the_model() {
    agrees_with_the_model("send_only = true");
    agrees_with_the_model("link = 'roce'\nsend_only = true");
    agrees_with_the_model("link = 'roce'\nreceive_only = true");
}
