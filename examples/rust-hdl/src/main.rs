//! Simulates a rust-hdl design that holds two generated parsers: `cargo run -p ibforge-example-rust-hdl`.

mod tap;

use ibforge_sim::bench::{Bench, Pace};
use ibforge_sim::stream::{Axis, Frame};
use ibforge_sim::{Design, Error};
use rust_hdl::prelude::{Block, generate_verilog};

/// An RC acknowledgement with PSN 0xd40a55.
const ACK: [u8; 30] = [
    0x00, 0x02, 0x00, 0x04, 0x00, 0x07, 0x00, 0x01, 0x11, 0x40, 0xff, 0xff, 0x00, 0x87, 0x04, 0x08,
    0x00, 0xd4, 0x0a, 0x55, 0x1f, 0x00, 0x00, 0x01, 0xa8, 0x03, 0x55, 0x50, 0x30, 0x81,
];

/// The good packets and the last PSN of each direction.
fn simulate() -> Result<[u128; 4], Error> {
    let mut tap = tap::Tap::default();
    tap.connect_all();
    let core = include_str!(concat!(env!("OUT_DIR"), "/ib_rx.v"));
    let files = [
        ("top.v".into(), generate_verilog(&tap)),
        ("ib_rx.v".into(), core.into()),
    ];
    let mut bench = Bench::start(&Design::from_files("top", files), 1)?;
    let east = bench.stream_source(Axis::find(&bench.sim, "east")?, Pace::FULL);
    let west = bench.stream_source(Axis::find(&bench.sim, "west")?, Pace::FULL);
    bench.reset()?;

    let mut damaged = ACK;
    damaged[19] ^= 1;
    for (source, packets) in [(east, [ACK, ACK, ACK]), (west, [ACK, ACK, damaged])] {
        for packet in packets {
            bench[source].push(Frame::new(packet.into()));
        }
    }
    bench.settle()?;
    Ok([
        bench.get("east_good")?,
        bench.get("east_psn")?,
        bench.get("west_good")?,
        bench.get("west_psn")?,
    ])
}

fn main() -> Result<(), Error> {
    let [east, east_psn, west, west_psn] = simulate()?;
    println!("east: {east} good packets, last PSN {east_psn:06x}");
    println!("west: {west} good packets, last PSN {west_psn:06x}");
    Ok(())
}

#[test]
fn each_instance_judges_its_own_direction() {
    assert_eq!(simulate().unwrap(), [3, 0xd40a55, 2, 0xd40a54]);
}
