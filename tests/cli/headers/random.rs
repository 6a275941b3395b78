//! Seeded descriptions, and the conformance of the cores that they give.

use ibforge_hdl::{Config, Port, UserHeader, UserOpcode, builder, parser};
use ibforge_sim::Noise;

use super::Project;

/// Names that mean something in a standard header, in Verilog or in C are among them.
const FIELDS: &str = "flags opcode length tver checksum time dest_qp class psn lnh tpid errno";
const STANDARD: [&str; 7] = [
    "deth",
    "reth",
    "aeth",
    "immdt",
    "atomic_eth",
    "feth",
    "rdeth",
];
const OPCODES: &str = "ud_send_only ud_send_only_imm uc_send_only uc_write_only_imm uc_write_first \
                       rc_send_middle rc_acknowledge xrc_compare_swap cnp own0 own1";

fn header(noise: &mut Noise, name: &str) -> UserHeader {
    let mut below = |limit: usize| noise.below(limit as u64) as usize;
    let mut header = UserHeader::new(name);
    header.little_endian = below(4) == 0;
    let mut left = 32 * (1 + [below(3), below(8), below(24)][below(3)]);
    for name in FIELDS.split(' ').skip(below(6)) {
        let reserved = if below(3) == 0 {
            below(left.min(40))
        } else {
            0
        };
        if reserved > 0 {
            header = header.reserved(reserved);
        }
        let bits = (1 + [below(8), below(40), below(128)][below(3)]).min(left - reserved);
        (header, left) = (header.field(name, bits), left - reserved - bits);
        if left == 0 {
            return header;
        }
    }
    header.reserved(left)
}

fn draft(noise: &mut Noise) -> Config {
    let mut config = Config::default();
    let names = &["daq", "daq_ext", "vlanx", "tcp"][..2 + noise.below(3) as usize];
    let opcodes = Vec::from_iter(OPCODES.split(' '));
    for name in names {
        let mut header = header(noise, name);
        for _ in 0..noise.below(4) {
            header = header.after(opcodes[noise.below(opcodes.len() as u64) as usize]);
        }
        config.headers.push(header);
    }
    let all = [names, names, &STANDARD].concat();
    for index in 0..2 + noise.below(3) {
        let (code, count) = (noise.below(256) as u8, noise.below(4));
        let headers = (0..count).map(|_| all[noise.below(all.len() as u64) as usize]);
        let opcode = UserOpcode::new(code, &format!("own{index}"), &Vec::from_iter(headers));
        config.opcodes.push(opcode);
    }
    // The same headers in another order.
    let mut reversed = config.opcodes[0].clone();
    (reversed.code, reversed.name) = (0xfe, "reversed".into());
    reversed.headers.reverse();
    config.opcodes.push(reversed);
    config
}

/// The first draft that breaks no rule.
pub fn description(seed: u64) -> Config {
    let mut noise = Noise::new(seed);
    let mut drafts = std::iter::repeat_with(|| draft(&mut noise));
    drafts.find(|config| config.check().is_ok()).unwrap()
}

fn conform(description: &str, options: &str) {
    println!("{options}\n{description}");
    let line = format!("conform --packets 1000 --no-save {options}");
    Project::new(description).run(&line, b"").success();
}

#[test]
fn a_seeded_description_passes_conformance() {
    let options = "--width 128 --transports ud,uc --no-grh --vendors dc";
    conform(&description(1).to_toml(), options);
}

#[test]
#[ignore = "two Verilator builds for each"]
fn seeded_descriptions_pass_conformance_on_every_link_and_bus() {
    let cores = [
        "--width 64 --link opa --opa-icrc --transports ud,cnp",
        "--width 256 --link roce --transports ud,rc --vlan-tags 1 --pass-unknown",
        "--width 1024 --transports ud,uc,raw --pass-unknown",
        "--width 512 --segmented --link roce --transports ud,uc --vlan-tags 1",
        "--width 1024 --segmented --transports ud,rc --pass-unknown",
    ];
    for (options, seed) in cores.into_iter().zip(2..) {
        conform(&description(seed).to_toml(), options);
    }
}

fn longest() -> Config {
    let mut header = UserHeader::new("wide").after("uc_send_only");
    for index in 0..8 {
        header = header.field(&format!("part{index}"), 128);
    }
    let mut config = Config::default();
    config.headers.push(header);
    config
}

#[test]
#[ignore = "seconds for each core"]
fn the_longest_header_has_its_ports_at_every_width() {
    let plain = [64, 128, 256, 512, 1024].map(|width| (false, width, &["ib", "opa", "roce"][..]));
    let segmented = [512, 1024, 2048].map(|width| (true, width, &["ib", "roce"][..]));
    for (segmented, width, links) in plain.into_iter().chain(segmented) {
        for link in links {
            let options = format!(
                "segmented = {segmented}\nwidth = {width}\nlink = '{link}'\ntransports = ['uc']"
            );
            let config = longest().with_toml(&options).unwrap();
            for core in [parser(&config).unwrap(), builder(&config).unwrap()] {
                let is_last = |port: &Port| port.name.ends_with("_wide_part7");
                assert!(core.ports.iter().any(is_last), "{options}");
            }
        }
    }
}

#[test]
#[ignore = "two Verilator builds for each"]
fn the_longest_headers_and_the_vendors_pass_conformance() {
    for options in [
        "--width 64 --link roce --transports uc --no-grh",
        "--width 512 --segmented --link roce --transports uc --no-grh",
    ] {
        conform(&longest().to_toml(), options);
    }
    conform(
        "",
        "--width 128 --link opa --transports ud --vendors psm,tid_rdma",
    );
}
