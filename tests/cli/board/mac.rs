//! All but the engine, whose place a wire takes: what the MAC delivers, it is given to send.

use std::fs;

use ibforge_sim::{Model, Noise};
use ibforge_testbench::board::{Board, CYCLES_PER_US, Cable, Symbol, symbols};
use tempfile::{TempDir, tempdir};

use super::{BAUD, RESET_US, compiled, generate, status};
use crate::support::ibforge;

/// A runt of 43 bytes passes too, so that the MAC gets something to pad.
const WIRE: &str = "
    assign {m_tx_axis_tdata, m_tx_axis_tkeep} = {s_rx_axis_tdata, s_rx_axis_tkeep};
    assign {m_tx_axis_tvalid, m_tx_axis_tlast} = {s_rx_axis_tvalid, s_rx_axis_tlast};
    assign m_tx_axis_tuser = s_rx_axis_tuser && !(s_rx_axis_tkeep == 7 && s_rx_axis_tdata[23:0] == 24'habcdef);
    assign {s_rx_axis_tready, m_event_valid, m_wc_valid} = 3'b100;
endmodule";
/// In cycles: a whole round of MDIO's 32 addresses.
const SCAN: u64 = 33 * 64 * 100;

fn looped(more: &str) -> Model {
    loop_back(&generate("rping", more))
}

fn loop_back(dir: &TempDir) -> Model {
    let path = dir.path().join("out/ib_rdma.v");
    let engine = fs::read_to_string(&path).unwrap();
    fs::write(
        path,
        format!("{}\n);{WIRE}", engine.split_once("\n);").unwrap().0),
    )
    .unwrap();
    compiled(dir)
}

fn awake(model: &Model, ppm: i32) -> Board {
    let mut board = Board::power_up(model, 3, BAUD, ppm).unwrap();
    board.run(2 * RESET_US * CYCLES_PER_US).unwrap();
    board
}

fn frames(lengths: impl IntoIterator<Item = usize>) -> Vec<Vec<u8>> {
    let mut noise = Noise::new(4);
    let frame = |length| {
        let mut bytes = vec![0; length];
        noise.fill(&mut bytes);
        bytes
    };
    lengths.into_iter().map(frame).collect()
}

/// The frames that come back, and the cycle of each.
fn drain(board: &mut Board) -> (Vec<Vec<u8>>, Vec<u64>) {
    board.run(board.phy.waiting.len() as u64 + 10_000).unwrap();
    let departures = board.phy.departures.drain(..);
    departures.map(|it| (it.frame, it.cycle)).unzip()
}

fn leds(board: &Board) -> [bool; 3] {
    ["led_link", "led_pass", "led_fail"].map(|led| !board.is_high(led).unwrap())
}

#[test]
fn frames_pass_back_to_back_whichever_clock_is_faster() {
    // The slowest core is the first that would run dry.
    for (model, ppm) in [
        (looped(""), -200),
        (looped(""), 200),
        (looped("core_mhz = 20.83"), 200),
    ] {
        let mut board = awake(&model, ppm);
        let shortest = frames([60; 2000]);
        shortest.iter().for_each(|frame| board.phy.send(frame));
        let (back, cycles) = drain(&mut board);
        assert!(back == shortest);
        let slowest = 1999.0 * 84.0 * 1.0002 + 8.0;
        assert!(((cycles[1999] - cycles[0]) as f64) < slowest);

        // The wire cannot wait, so a frame that nearly fills the buffer comes alone.
        for sent in [frames((60..200).chain([1514, 4170, 61])), frames([8191])] {
            sent.iter().for_each(|frame| board.phy.send(frame));
            assert!(drain(&mut board).0 == sent);
        }
        let status = status(&mut board);
        assert_eq!(
            (&*status.state, status["rx"], status["tx"]),
            ("LINK", 2144, 2144)
        );
        assert_eq!(leds(&board), [true, false, false]);
    }
}

#[test]
fn bad_frames_are_counted_and_never_pass_for_good() {
    let mut board = awake(&looped(""), 200);
    let good = frames([100]).remove(0);
    let changed = |at: usize, symbol| {
        let mut symbols = symbols(&good);
        symbols[at] = symbol;
        symbols
    };
    let runts = [0, 1, 4, 8, 59].map(|length| symbols(&good[..length]));
    let no_delimiter = [[Symbol::Byte(0x55); 70], [Symbol::Idle; 70]].concat();
    let bad_fcs = [8, 107, 111].map(|at| changed(at, Symbol::Byte(0x5a)));
    let errors = [(0, 0x55), (50, good[42])].map(|(at, byte)| changed(at, Symbol::Error(byte)));
    let last = symbols(&good)
        .into_iter()
        .nth(111)
        .map(|symbol| match symbol {
            Symbol::Byte(byte) => changed(111, Symbol::Error(byte)),
            _ => unreachable!(),
        });
    let noise = [Symbol::Byte(0xd5), Symbol::Idle].repeat(500);
    let bad = runts
        .into_iter()
        .chain([no_delimiter, noise])
        .chain(bad_fcs)
        .chain(errors)
        .chain(last);
    for symbols in bad {
        board.phy.waiting.extend(symbols);
        board.phy.send(&good);
    }
    // A PHY may shorten the preamble and the gap.
    board.phy.waiting.extend(&symbols(&good)[7..113]);
    board.phy.send(&good);
    assert!(drain(&mut board).0 == vec![good; 15]);
    assert_eq!(leds(&board), [true, false, true]);
    let status = status(&mut board);
    let counts = ["rx", "runt", "fcs", "phy"].map(|name| status[name]);
    assert_eq!(counts, [15, 6, 3, 3]);
}

#[test]
fn a_short_frame_is_padded_and_one_too_long_is_dropped() {
    let mut board = awake(&looped(""), -200);
    let short = [&[0xff; 40][..], &[0xef, 0xcd, 0xab]].concat();
    board.phy.waiting.extend(symbols(&short));
    assert_eq!(drain(&mut board).0, [[short, vec![0; 17]].concat()]);
    let sent = frames([9000, 60]);
    sent.iter().for_each(|frame| board.phy.send(frame));
    assert!(drain(&mut board).0 == sent[1..]);
    let status = status(&mut board);
    assert_eq!(["rx", "tx", "drop"].map(|name| status[name]), [2, 2, 1]);
}

#[test]
fn neither_a_pulled_cable_nor_a_reset_in_mid_frame_lets_a_part_of_one_pass() {
    let mut board = awake(&looped(""), 200);
    let sent = frames([1000, 1000, 70]);
    for cut in (1100..1900).step_by(89) {
        sent[..2].iter().for_each(|frame| board.phy.send(frame));
        board.run(cut).unwrap();
        if cut % 2 == 0 {
            board.phy.cable = Cable::Out;
            board.run(3000).unwrap();
            board.phy.cable = Cable::Gigabit;
        } else {
            board.phy.forgives = true;
            board.press(true);
            board.run(5).unwrap();
            board.press(false);
            board.run(300).unwrap();
            board.phy.forgives = false;
            board.run(RESET_US * CYCLES_PER_US + 3000).unwrap();
        }
        board.run(200).unwrap();
        board.phy.send(&sent[2]);
        assert!(drain(&mut board).0 == sent[2..], "{cut}");
    }
}

#[test]
fn the_link_is_found_on_mdio_or_in_band_and_a_slow_one_is_shown() {
    let model = looped("");
    let mut board = awake(&model, 0);
    assert!(board.reset_cycles.abs_diff(RESET_US * CYCLES_PER_US) < 100);
    board.phy.cable = Cable::Slow;
    assert_eq!(status(&mut board).state, "SLOW");
    assert_eq!(leds(&board), [false, false, true]);

    let mut board = awake(&model, 0);
    board.phy.lacks_in_band_status = true;
    assert_eq!(status(&mut board).state, "DOWN");
    board.mdio.address = Some(21);
    for (cable, state) in [
        (Cable::Gigabit, "LINK"),
        (Cable::Out, "DOWN"),
        (Cable::Slow, "SLOW"),
    ] {
        board.phy.cable = cable;
        board.run(SCAN).unwrap();
        assert_eq!(status(&mut board).state, state);
    }
    assert_eq!(board.mdio.writes, []);
}

#[test]
fn the_phy_gets_the_writes_of_the_board_file() {
    let writes =
        "phy_writes = [{ register = 9, value = 0x0200 }, { register = 28, value = 0x8c01 }]";
    let model = looped(&format!("core_mhz = 62.5\nphy_address = 5\n{writes}"));
    let mut board = Board::power_up(&model, 3, BAUD, 0).unwrap();
    (board.mdio.address, board.phy.lacks_in_band_status) = (Some(5), true);
    assert_eq!(status(&mut board).state, "LINK");
    assert_eq!(board.mdio.writes, [(9, 0x0200), (28, 0x8c01)]);
}

#[test]
fn the_mac_that_is_generated_alone_passes_jumbo_frames() {
    let (dir, own) = (generate("rping", ""), tempdir().unwrap());
    let args = "generate --no-sim --link roce --width 64 --transports ud --mac 25 -o".split(' ');
    ibforge(&Vec::from_iter(args.chain(own.path().to_str())), b"").success();
    fs::copy(own.path().join("ib_mac.v"), dir.path().join("out/ib_mac.v")).unwrap();
    let mut board = Board::power_up(&loop_back(&dir), 3, BAUD, 200).unwrap();
    board.run(10_100 * CYCLES_PER_US).unwrap();
    assert!(board.reset_cycles.abs_diff(10_000 * CYCLES_PER_US) < 100);
    for (length, count) in [(9018, 1), (16_384, 1), (16_385, 0)] {
        let sent = frames([length]);
        board.phy.send(&sent[0]);
        board.run(2 * length as u64).unwrap();
        assert!(drain(&mut board).0 == sent[..count], "{length}");
    }
}
