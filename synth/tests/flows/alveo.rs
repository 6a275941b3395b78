//! The Vivado scripts, run in tclsh against stand-ins.

use std::process::Command;

use ibforge_synth::Folder;
use ibforge_synth::board::{Board, constraints};

use crate::{SMALL, board, project};

const CARDS: [&str; 4] = ["u250", "u280", "u55c", "u50"];

/// Whether the script finished, and the commands that it gave.
fn run(card: &str, script: &str, slack: &str) -> (bool, String) {
    let folder = Folder::temporary().unwrap();
    project(board(card), SMALL).write(&folder).unwrap();
    let output = Command::new("tclsh")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/flows/vivado.tcl"
        ))
        .arg("-source")
        .arg(folder.path().join(script))
        .env("SLACK", slack)
        .output()
        .expect("tclsh is needed: run `make tools`");
    let log = [output.stdout, output.stderr].concat();
    (output.status.success(), String::from_utf8(log).unwrap())
}

#[test]
fn every_port_is_constrained_and_every_constraint_has_its_port() {
    for card in CARDS {
        let (finished, log) = run(card, "build.tcl", "0.1");
        assert!(finished, "{log}");
        let ports = log.lines().find_map(|line| line.strip_prefix("ports "));
        let placed = log
            .lines()
            .filter(|line| line.contains("PACKAGE_PIN") && line.contains("IOSTANDARD"));
        let placed: Vec<_> = placed.filter_map(|line| line.rsplit(' ').next()).collect();
        assert_eq!(placed.join(" "), ports.unwrap(), "{card}");
        assert!(log.contains("create_clock"), "{log}");
        assert!(
            log.ends_with(&format!("route_design\nwrite_bitstream {card}.bit\n")),
            "{log}"
        );
    }
}

#[test]
fn missed_timing_gives_no_bitstream() {
    let (finished, log) = run("u250", "build.tcl", "-0.2");
    assert!(!finished && log.contains("timing is not met"), "{log}");
    assert!(!log.contains("write_bitstream"), "{log}");
}

#[test]
fn each_core_is_built_out_of_context_at_the_mac_clock() {
    let (finished, log) = run("u280", "cores_ooc.tcl", "0.1");
    assert!(finished, "{log}");
    for core in ["ib_rx", "ib_tx"] {
        assert!(log.contains(&format!(
            "out_of_context -top {core} -part xcu280-fsvh2892-2L-e"
        )));
    }
    assert_eq!(
        log.matches("create_clock -name clk -period 3.103 clk")
            .count(),
        2
    );
}

#[test]
fn the_hbm_trip_pin_is_driven_low_and_pulled_down() {
    for (card, pin) in [("u280", "D32"), ("u55c", "BE45"), ("u50", "J18")] {
        let (_, log) = run(card, "build.tcl", "0.1");
        let expected =
            format!("PACKAGE_PIN {pin} IOSTANDARD LVCMOS18 PULLTYPE PULLDOWN hbm_cattrip");
        assert!(log.contains(&expected), "{log}");
        let top = &project(board(card), SMALL).files[0].1;
        assert!(top.contains("assign hbm_cattrip = 1'b0;"), "{top}");
    }
}

#[test]
fn each_card_gets_its_flash_settings_and_its_protections() {
    let cards = [
        ("u250", "63.8", 160),
        ("u280", "85.0", 160),
        ("u55c", "63.8", 100),
        ("u50", "63.8", 63),
    ];
    for (card, flash_mhz, watts) in cards {
        let (_, log) = run(card, "build.tcl", "0.1");
        for setting in [
            "CFGBVS GND",
            "CONFIG_VOLTAGE 1.8",
            "CONFIG_MODE SPIx4",
            "SPI_BUSWIDTH 4",
            "SPI_32BIT_ADDR YES",
            "SPI_FALL_EDGE YES",
            "EXTMASTERCCLK_EN DISABLE",
            &format!("CONFIGRATE {flash_mhz}"),
            "CONFIGFALLBACK ENABLE",
            "UNUSEDPIN PULLUP",
            "OVERTEMPSHUTDOWN ENABLE",
        ] {
            assert!(
                log.contains(&format!("{setting} design\n")),
                "{card}: {setting}"
            );
        }
        assert!(
            log.contains(&format!("-design_power_budget {watts}\n")),
            "{log}"
        );
    }
    // Another board's banks may have another voltage.
    let other = Board::built_in_file("u250")
        .unwrap()
        .replace("xcu250", "xcvu9p");
    let (_, xdc) = constraints::pins(&Board::from_toml(&other).unwrap());
    assert!(!xdc.contains("CONFIG"), "{xdc}");
}
