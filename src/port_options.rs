//! The port file, shared by the commands that run a port's checks.

use std::io;
use std::path::{Path, PathBuf};

use ibforge_capture::text;
use ibforge_hdl::Config;
use ibforge_hdl::registers::Access;
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Qp, Settings};
use ibforge_model::{Format, Frame, Link, Transport};
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::{limits, program};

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
    let (text, target) = (read_settings(path)?, Target::new(config));
    Settings::from_toml(&text, target.link, &limits(&target))
        .map_err(|error| settings_error(path, &text, error))
}

/// The name and text of a C header with the register writes that set a port up as a file says.
pub fn set_up_header(path: &Path, config: &Config) -> anyhow::Result<(String, String)> {
    let (settings, map) = (read(path, config)?, ibforge_hdl::register_map(config)?);
    for (qp, keys) in lacking_peers(&settings) {
        let name = text::printable(&path.display().to_string());
        eprintln!(
            "ibforge: {name}: warning: UC QP {qp} has no {keys}, so what it sends will not arrive; \
             a QP that only receives has `send = false`"
        );
    }
    let writes = program(&map, &limits(&Target::new(config)), &settings)?;
    Ok((
        format!("{}_port_init.h", config.name),
        map.c_writes(&writes),
    ))
}

/// The QPs that may send but do not know where to, each with the keys that it lacks.
fn lacking_peers(settings: &Settings) -> impl Iterator<Item = (QpNumber, String)> {
    let is_roce = settings.link == Link::Roce;
    let senders = settings
        .qps
        .iter()
        .filter(|qp| qp.send && qp.transport == Transport::Uc);
    senders.filter_map(move |Qp { number, peer, .. }| {
        let keys = [
            ("peer_qp", peer.qp.0 == 0),
            ("peer_lid", !is_roce && peer.lid.0 == 0),
            ("peer_gid", is_roce && peer.gid.is_none()),
            ("peer_mac", is_roce && peer.mac == 0),
        ];
        let lacking: Vec<_> = keys.iter().filter(|key| key.1).map(|key| key.0).collect();
        (!lacking.is_empty()).then(|| (*number, lacking.join(" or ")))
    })
}

/// Whether a port sees this frame. It sees no other link's, and none that only software can read.
pub fn reaches_port(settings: &Settings, frame: &Frame) -> bool {
    frame.format == Format::from(settings.link) && frame.snapped_from.is_none()
}
