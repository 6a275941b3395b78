//! `ibforge serve`: the engine's Verilog as a device that real software talks to.
//!
//! It moves bytes between the simulator, a cable and the user. All of the protocol is in the Verilog.

mod board;
mod cable;
mod clock;
mod commands;
mod ending;
mod events;
mod feed;
mod input;
mod phy;
mod printer;
mod server;
mod socket;
mod tap;
mod wire;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use ibforge_capture::Writer;
use ibforge_hdl::App;
use ibforge_model::Link;
use ibforge_model::port::Settings;
use ibforge_sim::axi;
use ibforge_sim::bench::Pace;
use ibforge_testbench::rdma::command::Reader;
use ibforge_testbench::rdma::{AppDut, Device, EngineDut, Setup};
use mio::{Poll, Token, Waker};

use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::port_options::PortFile;
use crate::{boards, hardware, signals};
use cable::{Cable, Unplugged};
use commands::Commands;
use feed::Feed;
use input::Input;
use printer::Printer;
use server::Server;
use socket::Socket;
use wire::Wire;

/// In cycles. Each costs real time, so it is as short as a block RAM's.
const MEMORY_LATENCY: u64 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The engine's addresses, QPs and regions; it sets the default of --link
    #[arg(long, value_name = "FILE.toml", required_unless_present = "board")]
    port: Option<PathBuf>,
    /// Run all the Verilog that `synth --board --app` builds for this board, from its pins
    #[arg(long, value_name = "NAME|FILE.toml", requires = "app", conflicts_with_all = ["input", "waves", "linger"])]
    board: Option<String>,
    /// The cable is a Unix stream socket that is made here, as for QEMU's `-netdev stream`
    #[arg(long, value_name = "PATH", group = "cable")]
    listen: Option<PathBuf>,
    /// The cable is such a socket on which someone else listens
    #[arg(long, value_name = "PATH", group = "cable")]
    connect: Option<PathBuf>,
    /// The cable is a TAP device, for this host's own Soft-RoCE
    #[arg(long, value_name = "NAME", group = "cable")]
    tap: Option<String>,
    /// Put a generated application on the engine: rping (on port 7174) or stream (on port 7180)
    #[arg(long, value_name = "NAME", conflicts_with = "memory")]
    app: Option<App>,
    /// What the application stream sends [default: 32-bit words that count up for ever]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Bytes of zeroed memory from address 0, with K, M or G for powers of 1024
    #[arg(long, value_name = "SIZE", default_value = "16M", value_parser = size)]
    memory: u64,
    /// Record the frames that enter and leave the engine
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// Record the signals
    #[arg(long, value_name = "FILE.vcd")]
    waves: Option<PathBuf>,
    /// Lose each frame, in either direction, with this probability
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = probability)]
    loss: f64,
    /// Seeds the losses, and the registers' first contents
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Take commands on standard input and print events, one JSON object to a line, until the input ends
    #[arg(long)]
    json: bool,
    /// At the end of the input, give up on requests that make no progress for this long
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds, requires = "json")]
    linger: Duration,
    #[command(flatten)]
    core: CoreOptions,
}

fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let bytes = || {
        if let Some(hex) = text.strip_prefix("0x") {
            return u64::from_str_radix(hex, 16).ok();
        }
        let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let shift = match unit {
            "" | "b" => 0,
            "k" | "kib" => 10,
            "m" | "mib" => 20,
            "g" | "gib" => 30,
            _ => return None,
        };
        digits.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
    };
    let bytes = bytes().filter(|&bytes| bytes >= 4096);
    bytes.ok_or("expected 4096 bytes or more, such as 65536, 0x10000, 64K, 16M or 4G")
}

fn probability(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|p| (0.0..=1.0).contains(p));
    number.ok_or("expected a number from 0 to 1, such as 0.01 for one frame in a hundred")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.parse().ok().filter(|s| (0.0..=86_400.0).contains(s));
    let duration = number.map(Duration::from_secs_f64);
    duration.ok_or("expected a number from 0 to 86400")
}

fn warn_of_regions_outside(file: &PortFile, settings: &Settings, memory: u64) {
    for region in &settings.regions {
        if region.address.saturating_add(region.length) > memory {
            file.warn(format_args!(
                "region {:#x} goes past the memory's {memory:#x} bytes, where accesses fail; \
                 --memory makes it larger",
                region.r_key
            ));
        }
    }
}

/// Checks first that no file would be harmed.
fn open_cable(args: &Args, link: Link) -> anyhow::Result<(Poll, Box<dyn Cable>)> {
    let mut guard = Guard::default();
    guard.reads(
        [&args.core.config, &args.port, &args.input]
            .into_iter()
            .flatten(),
    )?;
    guard.reads(args.board.as_deref().and_then(boards::file))?;
    guard.reads(args.json.then_some("-"))?;
    guard.prints()?;
    guard.writes("--listen", args.listen.as_deref().filter(|it| !it.exists()))?;
    guard.writes("--capture", args.capture.as_deref())?;
    guard.writes_waves(args.waves.as_deref())?;

    let poll = Poll::new()?;
    let registry = poll.registry().try_clone()?;
    let cable: Box<dyn Cable> = match (&args.listen, &args.connect, &args.tap) {
        (Some(path), ..) => Box::new(Socket::listen(path, registry)?),
        (_, Some(path), _) => Box::new(Socket::connect(path, registry)?),
        (.., Some(name)) => tap::open(name, link, &registry)?,
        _ => Box::new(Unplugged),
    };
    Ok((poll, cable))
}

fn wire(args: &Args, cable: Box<dyn Cable>, link: Link) -> anyhow::Result<Wire> {
    let mut wire = Wire::new(cable, link, args.loss, args.seed);
    if let Some(path) = &args.capture {
        let name = path.display().to_string();
        wire.record(Writer::create(path).context(name.clone())?, name);
    }
    Ok(wire)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let port = match (&args.board, args.app, &args.port) {
        (Some(name), Some(app), _) => return board::run(&args, name, app),
        (.., port) => port.as_deref().context("--port is missing")?,
    };
    let file = PortFile::read(port)?;
    let config = hardware::engine_config(&args.core, file.link())?;
    let mut settings = file.engine_settings(&config, args.app, None)?;
    phy::complete(
        &mut settings,
        [args.listen.as_deref(), args.connect.as_deref()],
    );
    warn_of_regions_outside(&file, &settings, args.memory);
    ensure!(
        args.input.is_none() || args.app == Some(App::Stream),
        "--input is for --app stream"
    );
    let feed = Feed::new(args.input.as_deref())?;
    let (poll, mut cable) = open_cable(&args, settings.link)?;
    let spinner = hardware::spinner(hardware::COMPILING);
    let dut = EngineDut::generated(&config, args.waves.is_some())?;
    let app = args
        .app
        .map(|app| AppDut::generated(app, &config))
        .transpose()?;
    drop(spinner);
    cable.plug_in()?;
    let advice = format!("find a small case: ibforge conform {}", config.flags());
    hardware::judge(
        serve(&args, (&dut, app.as_ref()), &settings, poll, cable, feed),
        |_| advice,
    )
}

fn serve(
    args: &Args,
    (dut, app): (&EngineDut, Option<&AppDut>),
    settings: &Settings,
    poll: Poll,
    cable: Box<dyn Cable>,
    feed: Feed,
) -> anyhow::Result<ExitCode> {
    let setup = Setup {
        seed: args.seed,
        memory: axi::Setup::new(MEMORY_LATENCY, Pace::FULL),
        is_bare: true,
        ..Setup::default()
    };
    let mut device = Device::start_with(dut, app, settings, setup, args.waves.as_deref())?;
    if app.is_none() {
        device.memory().contents.faults.size = Some(args.memory);
    }
    let wire = wire(args, cable, settings.link)?;
    let waker = Arc::new(Waker::new(poll.registry(), Token(0))?);
    let reader = Reader::new(settings, dut.limits(), args.memory);
    let input = args.json.then(|| Input::start(reader, waker.clone()));
    let server = Server {
        link: device.link_state(),
        is_managed: settings.lid.0 == 0,
        device,
        wire,
        feed,
        commands: Commands::new(input.transpose()?, settings, dut),
        printer: Printer::start(args.json, waker.clone())?,
        stop: signals::stop_gently(move || drop(waker.wake())),
        linger: args.linger,
        poll,
    };
    server.run()?;
    Ok(ExitCode::SUCCESS)
}
