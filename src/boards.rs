//! Boards by name or by file, and the options of an application on one.

use std::collections::HashSet;
use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::bail;
use ibforge_hdl::{App, Config, Link, Transport};
use ibforge_model::port::Limits;
use ibforge_synth::board::{Board, Project};

use crate::core_options::CoreOptions;
use crate::io::{read_settings, settings_error};
use crate::port_options::PortFile;

const DEFAULT_PORT: &str = "[port]\nmac = '02:00:00:00:00:09'\ngids = ['192.0.2.9']\nmtu = 4096\n";

/// The file that `--board` names, unless it names a built-in board.
pub fn file(name: &str) -> Option<&str> {
    Board::built_in_file(name).is_none().then_some(name)
}

pub fn load(name: &str) -> anyhow::Result<Board> {
    let text = match Board::built_in_file(name) {
        Some(text) => text.into(),
        None if name.contains(['.', '/']) || Path::new(name).is_file() => {
            read_settings(Path::new(name))?
        }
        None => {
            let names: Vec<_> = Board::built_in_names().collect();
            bail!(
                "unknown board `{name}`: expected {} or a board file",
                names.join(", ")
            );
        }
    };
    Board::from_toml(&text).map_err(|error| settings_error(Path::new(name), &text, error))
}

/// `app` on the gigabit port of `board`.
pub fn application(
    board: Board,
    app: App,
    port: Option<&Path>,
    core: &CoreOptions,
) -> anyhow::Result<Project> {
    let port = match port {
        Some(path) => PortFile::read(path)?,
        None => PortFile::of_text("the default port file", DEFAULT_PORT),
    };
    let config = crate::hardware::engine_config_over(core, smallest_for(&port)?)?;
    let writes = port.engine_writes(&config, Some(app), None)?;
    Ok(Project::with_app(board, &config, app, &writes)?)
}

/// The smallest engine that can take the port file's addresses and run an application.
fn smallest_for(port: &PortFile) -> anyhow::Result<Config> {
    let mut config = Config::default();
    (config.link, config.rdma, config.width) = (Link::Roce, true, 64);
    (config.qps, config.gids, config.groups, config.p_keys) = (4096, 64, 64, 128);
    let settings = port.settings(&config)?;
    let gids = Vec::from_iter(
        settings
            .gids
            .iter()
            .map(|&gid| Ipv6Addr::from(gid).to_canonical()),
    );
    config.transports = vec![Transport::Rc, Transport::Ud];
    config.services = vec!["neighbours".into(), "cm".into()];
    config.ipv6 = gids.iter().any(|address| address.is_ipv6());
    config.ipv4 = gids.iter().any(|address| address.is_ipv4()) || !config.ipv6;
    config.grh = false;
    config.vlan_tags = settings.qps.iter().any(|qp| qp.peer.vid.is_some()).into();
    (config.gids, config.groups) = (gids.len().max(1), settings.groups().len().max(1));
    config.p_keys = settings.p_keys.len().max(1);
    // The low bits of their numbers must tell the QPs apart, and the application may add one.
    let is_enough = |&qps: &usize| {
        let mut limits = Limits::default();
        limits.qps = qps;
        let indices =
            HashSet::<_>::from_iter(settings.qps.iter().map(|qp| limits.qp_index(qp.number)));
        indices.len() == settings.qps.len() && indices.len() < qps
    };
    config.qps = (1..12)
        .map(|bits| 1 << bits)
        .find(is_enough)
        .unwrap_or(config.qps);
    (config.requests, config.regions, config.reads) = (16, 1, 2);
    // The MAC has the transmit buffer.
    (config.rx_buffer, config.tx_buffer) = (8192, Some(0));
    Ok(config)
}
