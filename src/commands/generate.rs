//! `ibforge generate`: the Verilog and what goes with it.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use ibforge_hdl::{App, Config, Core, Mac, Shell};
use ibforge_testbench::dut::{Dut, Side};
use ibforge_testbench::port::PortDut;

use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::io::output;
use crate::package::Traces;
use crate::port_options::PortFile;
use crate::{hardware, package};

#[derive(clap::Args)]
pub struct Args {
    /// Folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Run no simulation: the data sheet then has no latency and no timing diagram
    #[arg(long)]
    no_sim: bool,
    /// Also write the register writes that set the port up as this file says, and a module that makes them; sets the default of --link
    #[arg(long, value_name = "FILE.toml")]
    port: Option<PathBuf>,
    /// Also wrap the RoCE port for a NIC shell, or with --rdma the engine and an application; sets the defaults of --link and --sideband
    #[arg(long, value_enum)]
    shell: Option<ShellName>,
    /// Also write an application for the engine: rping or stream; implies --rdma
    #[arg(long, value_name = "NAME")]
    app: Option<App>,
    /// Also write a gigabit MAC for RGMII, for cores with a clock of so many MHz
    #[arg(long, value_name = "MHZ")]
    mac: Option<f64>,
    #[command(flatten)]
    core: CoreOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ShellName {
    /// A user plugin for OpenNIC's 322 MHz box
    Opennic,
    /// Corundum's application block
    Corundum,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let shell = args.shell.map(|name| match name {
        ShellName::Opennic => Shell::OpenNic,
        ShellName::Corundum => Shell::Corundum,
    });
    let port = args.port.as_deref().map(PortFile::read).transpose()?;
    let mut plain = Config::default();
    plain.link = port.as_ref().map_or(plain.link, PortFile::link);
    let defaults = shell.map_or(plain, Shell::default_config);
    let mut config = args.core.config_over(defaults)?;
    config.rdma |= args.app.is_some();
    // In a shell the engine needs an application, which is also its memory.
    let app = args
        .app
        .or(shell.filter(|_| config.rdma).map(|_| App::Rping));
    let mut own = Vec::from_iter(app.map(|app| app.core(&config)).transpose()?);
    own.extend(
        args.mac
            .map(|mhz| Mac::new(mhz).core(&config))
            .transpose()?,
    );
    let memory = shell.and_then(Shell::memory_address);
    let writes = port.as_ref().filter(|_| config.rdma);
    let writes = writes
        .map(|port| port.engine_writes(&config, app, memory))
        .transpose()?;
    let wrapper = shell
        .map(|shell| shell.files_for(&config, app, writes.as_deref()))
        .transpose()?;
    let set_up = port
        .map(|port| port.set_up_files(&config, writes.as_deref()))
        .transpose()?;
    let mut files = config.files()?;
    Guard::default().fills("-o", &args.output, None::<&str>)?;
    let mut traces = Traces::default();
    if !args.no_sim {
        // The Verilog is of use without a simulator.
        match simulate(&config) {
            Ok(simulated) => traces = simulated,
            Err(error) => eprintln!("ibforge: the data sheet has no timing: {error}"),
        }
    }
    files.extend(own.into_iter().map(Core::file));
    files.extend(set_up.unwrap_or_default());
    files.extend(package::files(&config, &files, &traces)?);
    files.extend(wrapper.unwrap_or_default());

    let mut guard = Guard::default();
    guard.reads(&args.port)?;
    guard.fills("-o", &args.output, files.iter().map(|(name, _)| name))?;
    // To generate again from the configuration that was written last time is in order.
    let own = args.output.join(config.config_file());
    guard.reads(
        args.core
            .config
            .iter()
            .filter(|path| !Guard::is_same(path, &own)),
    )?;
    for path in config.write_files(&args.output, &files, without_simulation)? {
        output::line(path.display())?;
    }
    output::flush()?;
    Ok(ExitCode::SUCCESS)
}

fn without_simulation(config: &Config) -> Option<Vec<(String, String)>> {
    let mut files = config.files().ok()?;
    files.extend(package::files(config, &files, &Traces::default()).ok()?);
    Some(files)
}

fn simulate(config: &Config) -> Result<Traces, ibforge_testbench::Error> {
    let _spinner = hardware::spinner(hardware::COMPILING);
    // What a managed port does in which cycle depends on its peer.
    let has_port = ibforge_hdl::register_map(config).is_ok() && !config.managed;
    thread::scope(|scope| {
        let port = has_port
            .then(|| scope.spawn(|| package::port_traces(&PortDut::generated(config, false)?)));
        let duts = Dut::several(config, Side::BOTH)?;
        let port = port.map(|port| port.join().unwrap_or_else(|panic| resume_unwind(panic)));
        Ok(Traces {
            cores: duts.iter().map(package::trace).collect::<Result<_, _>>()?,
            port: port.transpose()?,
        })
    })
}
