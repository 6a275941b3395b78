//! Board files, and the constraints and PLL settings that follow from them.

use std::fs;
use std::path::Path;

use ibforge_synth::board::{Board, Pll, constraints};

use crate::board;

#[test]
fn the_checked_in_constraints_follow_from_the_board_files() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../constraints");
    let pins = Board::built_in_names().map(|name| constraints::pins(&board(name)));
    let alone = constraints::out_of_context(constraints::CMAC_MHZ);
    let boards = Board::built_in_names()
        .map(board)
        .filter(Board::has_ethernet);
    let pins = pins.chain(boards.map(|board| constraints::app_pins(&board)));
    for (name, text) in pins.chain([("cores_ooc.xdc".into(), alone)]) {
        let stored = fs::read_to_string(folder.join(&name)).unwrap();
        assert_eq!(stored, text, "{name} is stale: run `make constraints`");
    }
}

#[test]
fn plls_get_known_settings() {
    let settings = |name| {
        let pll = Pll::for_board(&board(name)).unwrap();
        (pll.input_divide, pll.multiply, pll.output_divide, pll.mhz)
    };
    assert_eq!(settings("ecpix5"), (4, 25.0, 5, 125.0));
    assert_eq!(settings("ulx3s"), (1, 24.0, 6, 100.0));
    assert_eq!(settings("u280"), (8, 103.125, 4, 322.265625));
    assert_eq!(settings("u250").3, 322.265625);
}

#[test]
fn a_clock_out_of_reach_is_refused_with_the_nearest() {
    let complaint = |mhz| {
        let mut board = board("ulx3s");
        board.core_mhz = mhz;
        Pll::for_board(&board).unwrap_err().to_string()
    };
    assert!(complaint(110.0).ends_with("the nearest is 112.50 MHz"));
    assert!(complaint(900.0).contains("outside"));
    assert!(complaint(f64::NAN).contains("outside"));
}

#[test]
fn parts_become_arguments_for_nextpnr() {
    let arguments = |name| board(name).part.ecp5.unwrap().join(" ");
    assert_eq!(
        arguments("ecpix5"),
        "--um5g-85k --speed 8 --package CABGA554"
    );
    assert_eq!(arguments("ulx3s"), "--85k --speed 6 --package CABGA381");
}

#[test]
fn each_mistake_in_a_board_file_is_named() {
    #[rustfmt::skip]
    let mistakes = [
        ("u280", "hbm_cattrip", "led_pass", "pins.hbm_cattrip is needed"),
        ("u280", "B33", "d32", "pin D32 is both uart_tx and hbm_cattrip"),
        ("u280", "pull = \"down\"", "active_low = true", "hbm_cattrip cannot be active_low"),
        ("u280", "xcu280-fsvh2892", "xc7a35t-csg324", "neither an ECP5"),
        ("ulx3s", "85F-6", "85F-9", "neither an ECP5"),
        ("ulx3s", "clk =", "# clk =", "pins.clk is missing"),
        ("ulx3s", "button", "clk_n", "an ECP5 takes no pins.clk_n"),
        ("ulx3s", "led_pass", "led", "unknown variant `led`"),
        ("ulx3s", "G2", "G2 G3", "pins.clk.pin \"G2 G3\" is not a word"),
        ("ulx3s", "name = \"ulx3s", "name = \"../x", "is not a word"),
        ("ecpix5", "eth_rxd2", "# eth_rxd2", "pins.eth_rxd2 is missing"),
        ("ecpix5", "eth_mdc", "# eth_mdc", "both of pins.eth_mdc and pins.eth_mdio"),
        ("ecpix5", "\"C13\"", "\"C13\", active_low = true", "eth_reset_n cannot be active_low"),
        ("ecpix5", "LFE5UM5G-85F-8BG554I", "xcu250-figd2104-2L-e", "only an ECP5"),
        ("ecpix5", "tx_delay_ns = 2", "tx_delay_ns = 3.2", "tx_delay_ns needs 0 to 3.175"),
        ("ecpix5", "tx_delay_ns = 2", "rx_delay_ns = nan", "rx_delay_ns needs 0 to 3.175"),
        ("ecpix5", "tx_delay_ns = 2", "core_mhz = 30", "one of 125.00, 62.50, 41.67, 31.25, 25.00, 20.83"),
        ("ecpix5", "tx_delay_ns = 2", "phy_writes = [{ register = 9, value = 0 }]", "needs phy_address"),
        ("colorlight-i9", "phy_address = 0", "phy_address = 32", "phy_address needs 0 to 31"),
        ("colorlight-i9", "phy_reset_us = 0", "phy_reset_us = 1000001", "0 to 1000000"),
        ("ulx3s", "core_mhz", "speed", "unknown field `speed`"),
    ];
    for (name, right, wrong, complaint) in mistakes {
        let text = Board::built_in_file(name).unwrap().replace(right, wrong);
        let error = Board::from_toml(&text).unwrap_err().to_string();
        assert!(error.contains(complaint), "{wrong}: {error}");
    }
}
