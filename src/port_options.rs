//! The port file, shared by the commands that run a port's checks.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use ibforge_capture::text;
use ibforge_hdl::registers::{Access, RegisterMap};
use ibforge_hdl::{App, Config};
use ibforge_model::address::QpNumber;
use ibforge_model::port::Services;
use ibforge_model::port::{Qp, Settings};
use ibforge_model::{Format, Frame, Link, Transport};
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::{limits, program};
use ibforge_testbench::rdma::listen_for;

use crate::io::{Style, output, read_settings, settings_error};

#[derive(clap::Args)]
pub struct PortOptions {
    /// Run the checks of the port that this file describes
    #[arg(long, value_name = "FILE.toml")]
    pub port: Option<PathBuf>,
    /// End the records with one line of the port's counters
    #[arg(long, requires_all = ["port", "json"])]
    pub counters: bool,
}

impl PortOptions {
    /// The settings in the port file, if there is one.
    pub fn settings(&self, config: &Config) -> anyhow::Result<Option<Settings>> {
        anyhow::ensure!(
            self.port.is_none() || !config.send_only,
            "--port checks packets as they arrive, and a port with --send-only takes none"
        );
        self.port
            .as_deref()
            .map(|path| read(path, config))
            .transpose()
    }

    /// Prints the counters: for people those that are not zero, and on request all as JSON.
    pub fn print_counters(
        &self,
        config: &Config,
        style: Style,
        count: impl Fn(&str) -> u32,
    ) -> anyhow::Result<()> {
        let map = ibforge_hdl::register_map(config)?;
        let registers = map.blocks.iter().flat_map(|block| &block.registers);
        let counters =
            registers.filter(|register| matches!(register.access, Access::Counter { .. }));
        let counts = counters.map(|register| (register.name, count(register.name)));
        if self.counters {
            let counts: serde_json::Map<_, _> = counts
                .map(|(name, count)| (name.into(), count.into()))
                .collect();
            output::line(serde_json::json!({ "counters": counts }))?;
        } else if !style.json {
            output::line("\nCounters that are not zero")?;
            let print = |(name, count)| -> io::Result<()> {
                output::line(format_args!("  {name:32}{count:>10}"))
            };
            counts.filter(|&(_, count)| count > 0).try_for_each(print)?;
        }
        Ok(output::flush()?)
    }
}

/// Reads a port file for the port of `config`.
pub fn read(path: &Path, config: &Config) -> anyhow::Result<Settings> {
    ibforge_hdl::register_map(config)?;
    PortFile::read(path)?.settings(config)
}

/// The text of a port file. It may come from a pipe, which can be read only once.
pub struct PortFile {
    path: PathBuf,
    text: String,
}

impl PortFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            path: path.into(),
            text: read_settings(path)?,
        })
    }

    /// A file that is built in.
    pub fn of_text(name: &str, text: &str) -> Self {
        Self {
            path: name.into(),
            text: text.into(),
        }
    }

    /// The link that it is written for. Only its keys are looked at, so that a file with a fault
    /// is blamed for that, and not for the keys of the wrong link.
    pub fn link(&self) -> ibforge_hdl::Link {
        let code = self.text.lines().flat_map(|line| line.split('#').next());
        let words = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let mut links = words.filter_map(|word| match word.to_ascii_lowercase().as_str() {
            "mac" | "peer_mac" => Some(ibforge_hdl::Link::Roce),
            "lid" | "peer_lid" => Some(ibforge_hdl::Link::Ib),
            _ => None,
        });
        links.next().unwrap_or(ibforge_hdl::Link::Ib)
    }

    pub fn settings(&self, config: &Config) -> anyhow::Result<Settings> {
        ibforge_hdl::register_map(config)?;
        let target = Target::new(config);
        Settings::from_toml(&self.text, target.link, &limits(&target))
            .map_err(|error| settings_error(&self.path, &self.text, error))
    }

    pub fn warn(&self, what: impl Display) {
        let name = text::printable(&self.path.display().to_string());
        eprintln!("ibforge: {name}: warning: {what}");
    }

    fn warn_of_lacking_peers(&self, settings: &Settings, transport: Transport, services: Services) {
        let name = transport.to_string().to_uppercase();
        for (qp, keys) in lacking_peers(settings, transport, services) {
            self.warn(format_args!(
                "{name} QP {qp} has no {keys}, so what it sends will not arrive{}",
                match transport {
                    Transport::Rc => "",
                    _ => "; a QP that only receives has `send = false`",
                }
            ));
        }
    }

    /// The settings of an engine, with a listener for its application. It warns of what will have no effect.
    /// Beside an application, regions can lie only in memory from `other_memory` on.
    pub fn engine_settings(
        &self,
        config: &Config,
        app: Option<App>,
        other_memory: Option<u64>,
    ) -> anyhow::Result<Settings> {
        let (mut settings, limits) = (self.settings(config)?, limits(&Target::new(config)));
        if let Some(app) = app {
            app.core(config)?;
            listen_for(app, &mut settings, &limits)?;
            let count = settings.regions.len();
            let is_elsewhere = |address| other_memory.is_some_and(|start| address >= start);
            settings
                .regions
                .retain(|region| is_elsewhere(region.address));
            if settings.regions.len() < count {
                let below = other_memory.map(|start| format!(" below {start:#x}"));
                self.warn(format_args!(
                    "[[region]] is left out, as the memory{} is that of {app}",
                    below.unwrap_or_default()
                ));
            }
        }
        let services = limits.services;
        self.warn_of_lacking_peers(&settings, Transport::Uc, services);
        self.warn_of_lacking_peers(&settings, Transport::Rc, services);
        for listener in settings.listeners.iter().filter(|_| !services.cm) {
            self.warn(format_args!(
                "nothing will answer on port {} of [[listen]]: this engine lacks the service cm",
                listener.port
            ));
        }
        Ok(settings)
    }

    /// The register writes for [`Self::engine_settings`].
    pub fn engine_writes(
        &self,
        config: &Config,
        app: Option<App>,
        other_memory: Option<u64>,
    ) -> anyhow::Result<Vec<(u32, u32)>> {
        let settings = self.engine_settings(config, app, other_memory)?;
        let map = ibforge_hdl::rdma_register_map(config)?;
        Ok(program(&map, &limits(&Target::new(config)), &settings)?)
    }

    /// The names and texts of the files with the register writes that set the port up as it says, and
    /// with those of the `engine`.
    pub fn set_up_files(
        &self,
        config: &Config,
        engine: Option<&[(u32, u32)]>,
    ) -> anyhow::Result<Vec<(String, String)>> {
        let (settings, limits) = (self.settings(config)?, limits(&Target::new(config)));
        let map = ibforge_hdl::register_map(config)?;
        let mut files = writers(config, "port", &map, &program(&map, &limits, &settings)?)?;
        if let Some(writes) = engine {
            let map = ibforge_hdl::rdma_register_map(config)?;
            files.extend(writers(config, "rdma", &map, writes)?);
        } else if !config.receive_only {
            self.warn_of_lacking_peers(&settings, Transport::Uc, Services::default());
        }
        Ok(files)
    }
}

/// The `writes` to the registers of a `core`: for C, for `$readmemh`, and as a module that makes them.
fn writers(
    config: &Config,
    core: &str,
    map: &RegisterMap,
    writes: &[(u32, u32)],
) -> anyhow::Result<Vec<(String, String)>> {
    let stem = format!("{}_{core}_init", config.name);
    let line = |(address, value): &(u32, u32)| format!("{address:08x}{value:08x}\n");
    let setup = ibforge_hdl::setup(config, map, writes)?;
    Ok(vec![
        (format!("{stem}.h"), map.c_writes(writes)),
        (format!("{stem}.hex"), writes.iter().map(line).collect()),
        setup.file(),
    ])
}

/// The QPs that may send but do not know where to, each with the keys that it lacks.
fn lacking_peers(
    settings: &Settings,
    transport: Transport,
    services: Services,
) -> impl Iterator<Item = (QpNumber, String)> {
    let is_roce = settings.link == Link::Roce;
    let senders = settings
        .qps
        .iter()
        .filter(move |qp| qp.send && qp.transport == transport);
    let is_left_to_cm = move |qp: &Qp| {
        services.cm
            && transport == Transport::Rc
            && qp.peer.qp.0 == 0
            && qp.peer.gid.is_none()
            && qp.peer.lid.0 == 0
    };
    let senders = senders.filter(move |qp| !is_left_to_cm(qp));
    senders.filter_map(move |Qp { number, peer, .. }| {
        let keys = [
            ("peer_qp", peer.qp.0 == 0),
            ("peer_lid", !is_roce && peer.lid.0 == 0),
            ("peer_gid", is_roce && peer.gid.is_none()),
            ("peer_mac", is_roce && peer.mac == 0 && !services.neighbours),
        ];
        let lacking: Vec<_> = keys.iter().filter(|key| key.1).map(|key| key.0).collect();
        (!lacking.is_empty()).then(|| (*number, lacking.join(" or ")))
    })
}

/// Whether a port sees this frame. It sees no other link's, and none that only software can read.
pub fn reaches_port(settings: &Settings, frame: &Frame) -> bool {
    frame.format == Format::from(settings.link) && frame.snapped_from.is_none()
}
