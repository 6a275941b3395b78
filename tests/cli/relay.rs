//! A segmented parser wired straight into a segmented builder, as in a switch or a tap.

use ibforge_hdl::{Config, Core, Direction, Port};
use ibforge_sim::Design;
use ibforge_sim::bench::Bench;
use ibforge_sim::stream::{Frame, Pace, Segmented};
use ibforge_testbench::bus::least_cycles;
use ibforge_testbench::dut::{Side, Target};
use ibforge_testbench::traffic::Traffic;

const PACKETS: usize = 4000;
/// The cycles by which the longest headers hold a packet back more than the shortest.
const SPREAD: u64 = 3;

fn declared(port: &Port, name: &str) -> String {
    format!("wire [{}:0] {name}", port.width - 1)
}

/// A top with the parser's wire side and the builder's. Each `s_` of the builder is that `m_` of the parser.
fn relay(parser: &Core, builder: &Core) -> String {
    let (mut ports, mut body) = (vec!["input clk, rst".to_owned()], String::new());
    for (core, outer, inner) in [(parser, "s_axis_", "m_"), (builder, "m_axis_", "s_")] {
        let mut links = Vec::new();
        for port in &core.ports {
            let (name, is_input) = (&port.name, port.direction == Direction::Input);
            let net = match name.strip_prefix(inner) {
                _ if name.contains("bypass") && is_input => format!("{}'d0", port.width),
                _ if name.contains("bypass") => String::new(),
                Some(rest) => format!("between_{rest}"),
                None => name.clone(),
            };
            if name.starts_with(outer) {
                let direction = if is_input { "input" } else { "output" };
                ports.push(format!("{direction} {}", declared(port, name)));
            } else if net.starts_with("between_") && inner == "m_" {
                body += &format!("{};\n", declared(port, &net));
            }
            links.push(format!(".{name}({net})"));
        }
        body += &format!("{0} {0}_inst({1});\n", core.module, links.join(", "));
    }
    format!("module relay({});\n{body}endmodule\n", ports.join(", "))
}

fn holds_line_rate(options: &str) {
    let config = Config::from_toml(&format!("segmented = true\n{options}")).unwrap();
    let [parser, builder] = [Side::Rx, Side::Tx].map(|side| side.generate(&config).unwrap());
    let top = ("relay.v".into(), relay(&parser, &builder));
    let model = Design::from_files("relay", [top, parser.file(), builder.file()]);
    let model = model.build().unwrap();
    // Short packets put the most headers into a beat.
    for (seed, longest, pace) in [
        (1, 0, Pace::FULL),
        (2, 20, Pace::FULL),
        (3, 300, Pace::FULL),
        (4, 40, Pace::pausing(20, 4)),
    ] {
        let mut traffic = Traffic::new(&Target::new(&config), seed);
        let frames = Vec::from_iter((0..PACKETS).map(|_| {
            let (shape, len) = (traffic.shape(), traffic.between(0..=longest));
            Frame::new(traffic.good(Side::Rx, shape, len).frame.data)
        }));
        let mut bench = Bench::new(model.start(seed, None).unwrap(), seed);
        let [input, output] = ["s", "m"].map(|end| Segmented::find(&bench.sim, end, &[]).unwrap());
        let source = bench.stream_source(input, pace);
        let sink = bench.stream_sink(output.gapless(true), pace);
        bench.reset().unwrap();
        frames.iter().for_each(|it| bench[source].push(it.clone()));
        bench.settle().unwrap();

        let received = Vec::from_iter(bench[sink].received.drain(..));
        assert_eq!(received.len(), PACKETS);
        for (index, (sent, (got, _))) in frames.iter().zip(&received).enumerate() {
            assert!(
                !got.error && got.data == sent.data,
                "packet {index} of seed {seed}"
            );
        }
        let cycles = received[PACKETS - 1].1.last + 1 - received[0].1.first;
        let least = least_cycles(config.width, true, frames.iter().map(|it| it.data.len()));
        assert!(
            pace != Pace::FULL || cycles <= least + SPREAD,
            "{cycles} cycles for {least} beats, with seed {seed}"
        );
    }
}

#[test]
fn infiniband_at_512_bits() {
    holds_line_rate("");
}

#[test]
#[ignore = "slow: make test-all"]
fn infiniband_on_wider_buses() {
    holds_line_rate("width = 1024");
    holds_line_rate("width = 2048");
}

#[test]
#[ignore = "slow: make test-all"]
fn roce() {
    holds_line_rate("link = 'roce'");
    holds_line_rate("link = 'roce'\nwidth = 1024");
}
