//! `ibforge sim --port`: a capture through the port, which is programmed over its register bus.

use std::collections::VecDeque;
use std::process::ExitCode;

use ibforge_capture::Captured;
use ibforge_hdl::Config;
use ibforge_model::port::Settings;
use ibforge_model::{Parsed, Verdict};
use ibforge_sim::stream::Pace;
use ibforge_testbench::fields;
use ibforge_testbench::port::{Board, PortDut, PortTraffic};
use ibforge_testbench::scoreboard::Setup;

use super::{Args, MOST_WAITING, capture_of, ensure_some_ran, for_each_in_range};
use crate::hardware;
use crate::io::{Capture, Listing, output};
use crate::port_options::reaches_port;

const SAMPLE_PACKETS: usize = 40;

pub fn simulate(
    args: &Args,
    config: &Config,
    settings: &Settings,
    capture: Option<Capture>,
) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        !config.managed,
        "a managed port takes packets only from a peer that has its credits; leave --managed out"
    );
    let spinner = hardware::spinner(hardware::COMPILING);
    let dut = PortDut::generated(config, args.waves.is_some())?;
    drop(spinner);
    let mut traffic = PortTraffic::new(&dut.target, settings, args.seed);
    let sample = std::iter::repeat_with(|| fields::from_wire(settings.link, &traffic.arrival()));
    let packets = match capture {
        Some(capture) => capture,
        None => capture_of(
            sample
                .filter(|frame| !frame.bad_keep)
                .take(SAMPLE_PACKETS)
                .collect(),
        )?,
    };

    let mut promiscuous = settings.clone();
    promiscuous.promiscuous = true;
    let mut run = Run {
        port: Board::start(&dut, settings, args.setup(), args.waves.as_deref())?,
        tap: Board::start(
            &dut,
            &promiscuous,
            Setup {
                sink: Pace::FULL,
                ..args.setup()
            },
            None,
        )?,
        listing: Listing::new(args.style, &dut.target.options, Some(settings)),
        waiting: VecDeque::new(),
        traffic,
        simulated: 0,
    };
    let fed = for_each_in_range(args, packets, |captured| run.push(captured))?;
    run.drain()?;
    fed?;
    let counts = run.port.finish()?;
    run.listing.finish()?;
    ensure_some_ran(run.simulated)?;
    let count = |name: &str| {
        counts
            .iter()
            .find(|(known, _)| *known == name)
            .map_or(0, |&(_, count)| count)
    };
    args.port.print_counters(config, args.style, count)?;
    if !args.style.json {
        let toolchain = ibforge_sim::describe_toolchain()?;
        output::line(format_args!(
            "\nHardware agrees with the model: {}, {}, in {toolchain}",
            dut.module,
            args.core.flags(config)
        ))?;
    }
    output::flush()?;
    Ok(ExitCode::SUCCESS)
}

struct Run<'a> {
    port: Board<'a>,
    /// A promiscuous copy, which shows the headers of the packets that the port drops.
    tap: Board<'a>,
    traffic: PortTraffic,
    simulated: u64,
    listing: Listing,
    /// The packets not yet printed. Those that get no status have the model's reading.
    waiting: VecDeque<(Captured, Option<Parsed>)>,
}

impl Run<'_> {
    fn push(&mut self, captured: Captured) -> anyhow::Result<()> {
        let parsed = ibforge_model::parse(&captured.frame, &self.port.rig.dut.target.options);
        let (index, mut frame) = (captured.index, captured.frame.clone());
        let is_seen = reaches_port(self.port.model.settings(), &frame);
        let has_status = is_seen && parsed.verdict != Verdict::NotRdma;
        self.waiting
            .push_back((captured, (!has_status).then_some(parsed)));
        if is_seen {
            self.simulated += 1;
            frame.restore_vcrc();
            let wire = self.traffic.random.arriving(frame).frame;
            self.port.arrive(index, wire.clone())?;
            self.tap.arrive(index, wire)?;
        }
        if self.waiting.len() > MOST_WAITING {
            self.drain()
        } else {
            self.print_ready()
        }
    }

    fn drain(&mut self) -> anyhow::Result<()> {
        let drained = self.port.drain().and(self.tap.drain());
        self.print_ready()?;
        Ok(drained?)
    }

    fn print_ready(&mut self) -> anyhow::Result<()> {
        self.port.rig.rx().sent.clear();
        self.tap.rig.rx().sent.clear();
        while let Some((captured, reading)) = self.waiting.front() {
            if let Some(parsed) = reading {
                self.listing.print(captured, parsed)?;
            } else if let (Some(port), Some(tap)) =
                (self.port.readings.front(), self.tap.readings.front())
            {
                let mut parsed = if port.reception.delivered {
                    &port.parsed
                } else {
                    &tap.parsed
                }
                .clone();
                if captured.frame.no_vcrc {
                    // The VCRC that the parser checked is ours, not the sender's.
                    parsed.vcrc_ok = None;
                }
                self.listing
                    .print_received(captured, &parsed, Some(&port.reception))?;
                self.port.readings.pop_front();
                self.tap.readings.pop_front();
            } else {
                break;
            }
            self.waiting.pop_front();
        }
        Ok(())
    }
}
