//! `serve --board`: the Verilog of a bitstream, from its pins, with a model of the PHY on the cable.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use ibforge_hdl::App;
use ibforge_model::Link;
use ibforge_testbench::board::{Board, CYCLES_PER_US, Status, compile};
use ibforge_testbench::rdma::command::Refusal;
use mio::{Token, Waker};

use super::events::Event;
use super::printer::Printer;
use super::wire::Wire;
use super::{Args, input, open_cable, wire};
use crate::signals::{self, Stop};
use crate::{boards, hardware};

/// The PHY's clock is faster than the board's by twice what Ethernet allows each.
const PPM: i32 = 200;
/// The cycles between two looks at the outside.
const BATCH: u64 = 256;
/// The engine has been set up after this long.
const START_US: u64 = 400;

struct Server {
    board: Board,
    wire: Wire,
    printer: Printer,
    stop: Stop,
}

pub fn run(args: &Args, name: &str, app: App) -> anyhow::Result<ExitCode> {
    let project = boards::application(boards::load(name)?, app, args.port.as_deref(), &args.core)?;
    let (poll, mut cable) = open_cable(args, Link::Roce)?;
    let spinner = hardware::spinner(hardware::COMPILING);
    let model = compile(&project.config.name, project.simulated())?;
    drop(spinner);
    cable.plug_in()?;
    let mut board = Board::power_up(&model, args.seed, project.board.baud, PPM)?;
    board.mdio.address = Some(project.board.ethernet.phy_address.unwrap_or(0));
    let server = Server {
        board,
        wire: wire(args, cable, Link::Roce)?,
        printer: Printer::start(args.json, Arc::new(Waker::new(poll.registry(), Token(0))?))?,
        stop: signals::stop_gently(|| {}),
    };
    server.run(args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// An error for each line of standard input that is not blank.
fn refusals() -> io::Result<Receiver<(u64, Refusal)>> {
    let (sender, refusals) = mpsc::sync_channel(0);
    thread::Builder::new().spawn(move || {
        input::lines().try_for_each(|(text, number)| match text {
            Ok(text) if text.trim().is_empty() => Ok(()),
            Ok(_) => sender.send((number, Refusal::of_line("a board takes no commands"))),
            Err(refusal) => sender.send((number, refusal)),
        })
    })?;
    Ok(refusals)
}

impl Server {
    /// With `is_json`, it ends when standard input does.
    fn run(mut self, is_json: bool) -> anyhow::Result<()> {
        let refusals = is_json.then(refusals).transpose()?;
        let served = self.serve(refusals.as_ref());
        let counts = self.wire.counters().into_iter();
        let counts = counts.chain([("cycles", self.board.cycle())]);
        self.printer.print(&Event::Counters(counts.collect()));
        let recorded = self.wire.finish();
        drop(self.wire);
        served
            .and(recorded)
            .and(self.printer.finish().map_err(Into::into))
    }

    /// The board's time is that of its cycles, so it never sleeps.
    fn serve(&mut self, refusals: Option<&Receiver<(u64, Refusal)>>) -> anyhow::Result<()> {
        let (mut is_ready, mut shown) = (false, None::<Status>);
        while !self.stop.is_asked() && !self.printer.has_failed() {
            self.board.run(BATCH)?;
            if let Some(status) = self.board.status().filter(|it| Some(it) != shown.as_ref()) {
                self.printer
                    .print(&Event::Status(shown.insert(status).clone()));
            }
            let awake = self.board.cycle() - self.board.reset_cycles;
            if awake < START_US * CYCLES_PER_US {
                continue;
            }
            if !std::mem::replace(&mut is_ready, true) {
                self.printer
                    .print(&Event::Ready(self.wire.cable.describe()));
            }
            match refusals.map(Receiver::try_recv) {
                Some(Err(TryRecvError::Disconnected)) => break,
                Some(Ok((line, refusal))) => self.printer.print(&Event::Error(line, refusal)),
                _ => {}
            }
            self.wire.serve_phy(&mut self.board.phy)?;
            self.printer.print_news(&mut *self.wire.cable);
        }
        Ok(())
    }
}
