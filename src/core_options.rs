//! The options that choose a core, shared by every command that needs one.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::anyhow;
use ibforge_hdl::{Config, Link, Transport, Vendor};
use ibforge_testbench::shell_word;

use crate::io::{read_settings, settings_error};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Core options")]
pub struct CoreOptions {
    /// Read the core options, and headers and opcodes of your own, from a TOML file; flags override it
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    /// That file's text. It may come from a pipe, which can be read only once.
    #[arg(skip)]
    config_text: OnceLock<Result<String, String>>,
    /// Bus width: 64, 128, 256, 512 or 1024 [default: 512]
    #[arg(long, value_name = "BITS")]
    width: Option<usize>,
    /// Link layer: ib, opa or roce [default: the capture's, else ib]
    #[arg(long)]
    link: Option<Link>,
    /// Use a bus of 128-bit segments, at 512, 1024 or 2048 bits
    #[arg(long)]
    segmented: bool,
    /// Replaces `ib` in file and module names
    #[arg(long)]
    name: Option<String>,
    /// Width of a tag or timestamp that travels with each packet [default: 0]
    #[arg(long, value_name = "BITS")]
    sideband: Option<usize>,
    /// Transports to include, from rc, uc, rd, ud, xrc, cnp and raw [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    transports: Option<Vec<Transport>>,
    /// Leave out the GRH, and on Ethernet RoCE v1
    #[arg(long)]
    no_grh: bool,
    /// On RoCE, leave out IPv4
    #[arg(long)]
    no_ipv4: bool,
    /// On RoCE, leave out IPv6
    #[arg(long)]
    no_ipv6: bool,
    /// On RoCE, the most VLAN tags: 0, 1 or 2 [default: 2]
    #[arg(long, value_name = "N")]
    vlan_tags: Option<usize>,
    /// On Omni-Path, check and build the ICRC of 9B packets by InfiniBand's rule
    #[arg(long)]
    opa_icrc: bool,
    /// Vendors' transports to know, from dc (in place of rd), psm and tid_rdma [default: none]
    #[arg(long, alias = "vendor", value_name = "LIST", value_delimiter = ',', value_parser = vendor)]
    vendors: Option<Vec<VendorName>>,
    /// Pass an unknown opcode with its CRCs checked, and all that follows its BTH as payload
    #[arg(long)]
    pass_unknown: bool,
    /// Entries in the port's QP table, a power of two up to 4096 [default: 16]
    #[arg(long, value_name = "N")]
    qps: Option<usize>,
    /// Entries in the port's GID table [default: 4]
    #[arg(long, value_name = "N")]
    gids: Option<usize>,
    /// Entries in the port's table of multicast groups [default: 8]
    #[arg(long, value_name = "N")]
    groups: Option<usize>,
    /// Entries in the port's P_Key table [default: 8]
    #[arg(long, value_name = "N")]
    p_keys: Option<usize>,
    /// Size of the port's receive buffer, a power of two [default: 32768]
    #[arg(long, value_name = "BYTES")]
    rx_buffer: Option<usize>,
    /// Size of the port's transmit buffer; 0 for none [default: 16384 on RoCE, else 0]
    #[arg(long, value_name = "BYTES")]
    tx_buffer: Option<usize>,
    /// Leave out of the port all that receives
    #[arg(long)]
    send_only: bool,
    /// Leave out of the port all that sends
    #[arg(long)]
    receive_only: bool,
    /// On InfiniBand, give the port a link layer and management agents, so that it can join a fabric
    #[arg(long)]
    managed: bool,
    /// Data VLs of the link layer: 1, 2, 4 or 8 [default: 2]
    #[arg(long, value_name = "N")]
    vls: Option<usize>,
    /// Work with the RDMA engine
    #[arg(long)]
    rdma: bool,
    /// The engine's work requests in flight, and its receives; a power of two [default: 256]
    #[arg(long, value_name = "N")]
    requests: Option<usize>,
    /// Entries in the engine's table of memory regions, up to 256 [default: 16]
    #[arg(long, value_name = "N")]
    regions: Option<usize>,
    /// Reads and atomics that each of its QPs keeps as a responder; a power of two [default: 16]
    #[arg(long, value_name = "N")]
    reads: Option<usize>,
    /// The engine's services: all, none, or some of neighbours, cm, congestion, link and agents [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    services: Option<Vec<String>>,
}

/// A vendor's transport, or `none`.
#[derive(Clone)]
pub struct VendorName(Option<Vendor>);

pub fn vendor(text: &str) -> Result<VendorName, String> {
    match text.parse() {
        Ok(vendor) => Ok(VendorName(Some(vendor))),
        Err(_) if text.trim().eq_ignore_ascii_case("none") => Ok(VendorName(None)),
        Err(_) => Err("expected dc, psm, tid_rdma or none".into()),
    }
}

impl CoreOptions {
    /// Only the options that say which headers an opcode has.
    pub fn describing(
        config: Option<PathBuf>,
        vendors: Option<Vec<VendorName>>,
        pass_unknown: bool,
    ) -> Self {
        Self {
            config,
            vendors,
            pass_unknown,
            ..Self::default()
        }
    }

    /// The same with a vendor's transport, if neither a flag nor a file has made that choice.
    pub fn with_vendor(&self, vendor: Vendor) -> Option<Self> {
        let is_open = self.vendors.is_none() && self.config.is_none() && !self.rdma;
        is_open.then(|| Self {
            vendors: Some(vec![VendorName(Some(vendor))]),
            ..self.clone()
        })
    }

    /// The flags that give `config`, with the user's own file for a description.
    pub fn flags(&self, config: &Config) -> String {
        let flag = |file: &str| format!(" --config {file}");
        let own = self.config.as_deref().map(shell_word).unwrap_or_default();
        let flags = config.flags();
        flags.replace(&flag(&config.config_file()), &flag(&own))
    }

    /// The checked configuration, on `default_link` unless a flag or the file names a link.
    pub fn config(&self, default_link: Link) -> anyhow::Result<Config> {
        let mut config = Config::default();
        config.link = default_link;
        self.config_over(config)
    }

    /// The checked configuration, which is `config` wherever no flag or file says otherwise.
    pub fn config_over(&self, mut config: Config) -> anyhow::Result<Config> {
        if let Some(path) = &self.config {
            let read = || read_settings(path).map_err(|error| format!("{error:#}"));
            let text = self.config_text.get_or_init(read);
            let text = text.as_ref().map_err(|error| anyhow!("{error}"))?;
            config = config
                .with_toml(text)
                .map_err(|error| settings_error(path, text, error))?;
        }
        config.width = self.width.unwrap_or(config.width);
        config.link = self.link.unwrap_or(config.link);
        config.segmented |= self.segmented;
        config.name = self.name.clone().unwrap_or(config.name);
        config.sideband = self.sideband.unwrap_or(config.sideband);
        config.transports = self.transports.clone().unwrap_or(config.transports);
        config.grh &= !self.no_grh;
        config.ipv4 &= !self.no_ipv4;
        config.ipv6 &= !self.no_ipv6;
        config.vlan_tags = self.vlan_tags.unwrap_or(config.vlan_tags);
        config.opa_icrc |= self.opa_icrc;
        if let Some(names) = &self.vendors {
            config.vendors = names.iter().filter_map(|name| name.0).collect();
        }
        config.pass_unknown |= self.pass_unknown;
        config.qps = self.qps.unwrap_or(config.qps);
        config.gids = self.gids.unwrap_or(config.gids);
        config.groups = self.groups.unwrap_or(config.groups);
        config.p_keys = self.p_keys.unwrap_or(config.p_keys);
        config.rx_buffer = self.rx_buffer.unwrap_or(config.rx_buffer);
        config.tx_buffer = self.tx_buffer.or(config.tx_buffer);
        config.send_only |= self.send_only;
        config.receive_only |= self.receive_only;
        config.managed |= self.managed;
        config.vls = self.vls.unwrap_or(config.vls);
        config.rdma |= self.rdma;
        config.requests = self.requests.unwrap_or(config.requests);
        config.regions = self.regions.unwrap_or(config.regions);
        config.reads = self.reads.unwrap_or(config.reads);
        config.services = self.services.clone().unwrap_or(config.services);
        if let Some(path) = &self.config {
            let checked = config.check_description();
            checked.map_err(|error| anyhow!("{}: {error}", path.display()))?;
        }
        config.check()?;
        Ok(config)
    }
}
