//! What to generate.

use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Error;
use crate::protocol::described::{Description, Origin, UserHeader, UserOpcode, catalog};
use crate::protocol::framings::Dialect;
use crate::protocol::headers::MOST_VLAN_TAGS;
use crate::protocol::keywords::{Link, Service, Transport, Vendor};
use crate::protocol::layouts::Layouts;
use crate::protocol::opcodes::Catalog;

/// The options of a core. Start from [`Config::default`] and set fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The first part of file and module names.
    pub name: String,
    /// Bus width in bits.
    pub width: usize,
    /// The link layer.
    pub link: Link,
    /// Whether the bus has 128-bit segments, with several packets in a beat.
    pub segmented: bool,
    /// Width in bits of a tag that travels with each packet; 0 for none.
    pub sideband: usize,
    /// The transports that the core knows.
    pub transports: Vec<Transport>,
    /// Whether the core knows the GRH.
    pub grh: bool,
    /// On RoCE, whether it knows RoCE v2 over IPv4.
    pub ipv4: bool,
    /// On RoCE, whether it knows RoCE v2 over IPv6.
    pub ipv6: bool,
    /// On RoCE, the most VLAN tags on a frame that it knows: 0, 1 or 2.
    pub vlan_tags: usize,
    /// On Omni-Path, whether 9B packets get their ICRC by InfiniBand's rule.
    pub opa_icrc: bool,
    /// Entries in the port's QP table: a power of two.
    pub qps: usize,
    /// Entries in the port's GID table.
    pub gids: usize,
    /// Entries in the port's table of multicast groups.
    pub groups: usize,
    /// Entries in the port's P_Key table.
    pub p_keys: usize,
    /// Bytes in the port's receive buffer: a power of two.
    pub rx_buffer: usize,
    /// Bytes in the port's transmit buffer, or 0 for none. `None` gives one to RoCE alone.
    pub tx_buffer: Option<usize>,
    /// Whether the port leaves out all that receives.
    pub send_only: bool,
    /// Whether the port leaves out all that sends.
    pub receive_only: bool,
    /// On InfiniBand, whether the port has a link layer and management agents, as the engine has.
    pub managed: bool,
    /// The data VLs of that link layer: 1, 2, 4 or 8.
    pub vls: usize,
    /// Whether [`generate`](crate::generate) also writes the RDMA engine.
    pub rdma: bool,
    /// Work requests in flight over all the engine's QPs, and as many receives: a power of two.
    pub requests: usize,
    /// Entries in the engine's table of memory regions.
    pub regions: usize,
    /// Reads and atomics that each of the engine's QPs keeps as a responder: a power of two.
    pub reads: usize,
    /// The engine's services: `all`, `none`, or some of `neighbours`, `cm`, `congestion`, `link`
    /// and `agents`.
    #[serde(deserialize_with = "names")]
    pub services: Vec<String>,
    /// The vendors' transports that the core knows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vendors: Vec<Vendor>,
    /// Whether an unknown opcode passes, with all that follows its BTH as payload.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pass_unknown: bool,
    /// Headers of your own: a file's `[[header]]` tables.
    #[serde(rename = "header", skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<UserHeader>,
    /// Opcodes of your own: a file's `[[opcode]]` tables.
    #[serde(rename = "opcode", skip_serializing_if = "Vec::is_empty")]
    pub opcodes: Vec<UserOpcode>,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: "ib".into(),
            width: 512,
            link: Link::Ib,
            segmented: false,
            sideband: 0,
            transports: Transport::ALL.to_vec(),
            grh: true,
            ipv4: true,
            ipv6: true,
            vlan_tags: MOST_VLAN_TAGS,
            opa_icrc: false,
            qps: 16,
            gids: 4,
            groups: 8,
            p_keys: 8,
            rx_buffer: 32768,
            tx_buffer: None,
            send_only: false,
            receive_only: false,
            managed: false,
            vls: 2,
            rdma: false,
            requests: 256,
            regions: 16,
            reads: 16,
            services: vec!["all".into()],
            vendors: Vec::new(),
            pass_unknown: false,
            headers: Vec::new(),
            opcodes: Vec::new(),
            origin: Origin::default(),
        }
    }
}

const MAX_SIDEBAND: usize = 1024;
/// The smallest holds the largest packet.
const BUFFER: RangeInclusive<usize> = 8192..=1 << 22;
/// Holds a jumbo frame, or three of the largest RoCE frames.
const ROCE_TX_BUFFER: usize = 16384;

/// The size of one of the port's tables or buffers.
struct Size {
    key: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
    is_power_of_two: bool,
}

impl Size {
    fn check(self) -> Result<(), Error> {
        let Self { key, value, .. } = self;
        let fits =
            self.range.contains(&value) && (value.is_power_of_two() || !self.is_power_of_two);
        if fits || (key, value) == ("tx_buffer", 0) {
            return Ok(());
        }
        let kind = if self.is_power_of_two {
            "power of two"
        } else {
            "number"
        };
        let (least, most) = self.range.into_inner();
        Err(Error::Config(format!(
            "{key} {value} is not a {kind} from {least} to {most}"
        )))
    }
}

impl Config {
    /// Reads a configuration file. Missing keys take their defaults.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::default().with_toml(text)
    }

    /// This configuration with the keys of a configuration file applied.
    pub fn with_toml(&self, text: &str) -> Result<Self, Error> {
        let text = lower_case_keys(text.trim_start_matches('\u{feff}'));
        // Reading straight into `Self` first gives errors their line numbers.
        parse::<Self>(&text)?;
        let mut merged: toml::Table = parse(&self.to_toml())?;
        merged.extend(parse::<toml::Table>(&text)?);
        Ok(Self {
            origin: Origin::new(&text),
            ..parse(&merged.to_string())?
        })
    }

    /// The configuration as a file that [`Config::from_toml`] reads back.
    pub fn to_toml(&self) -> String {
        let options = Self {
            headers: Vec::new(),
            opcodes: Vec::new(),
            ..self.clone()
        };
        toml::to_string(&options).unwrap_or_default() + &self.description().to_toml()
    }

    /// Names the first header or opcode that cannot work, with its line if it is from a file.
    #[doc(hidden)]
    pub fn check_description(&self) -> Result<(), Error> {
        self.catalog().map(drop)
    }

    /// Whether there are headers or opcodes that only a file can give, and no flag.
    #[doc(hidden)]
    pub fn has_description(&self) -> bool {
        !self.headers.is_empty() || !self.opcodes.is_empty()
    }

    fn description(&self) -> Description {
        Description {
            headers: self.headers.clone(),
            opcodes: self.opcodes.clone(),
        }
    }

    fn catalog(&self) -> Result<Catalog, Error> {
        let description = self.description();
        catalog(&self.vendors, &description)
            .map_err(|fault| self.origin.explain(&description, fault))
    }

    /// Names the first option that no core can have.
    pub fn check(&self) -> Result<(), Error> {
        let refuse = |reason: String| Err(Error::Config(reason));
        let name_is_valid = self.name.starts_with(|c: char| c.is_ascii_alphabetic())
            && self.name.len() <= 64
            && self
                .name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !name_is_valid {
            return refuse(format!(
                "name `{}` is not a letter followed by up to 63 letters, digits and underscores",
                self.name
            ));
        }
        let (bus, widths): (_, &[usize]) = if self.segmented {
            ("segmented", &[512, 1024, 2048])
        } else {
            ("plain", &[64, 128, 256, 512, 1024])
        };
        if !widths.contains(&self.width) {
            return refuse(format!(
                "width {} is not one of {widths:?}, the widths of a {bus} bus",
                self.width
            ));
        }
        if self.sideband > MAX_SIDEBAND {
            return refuse(format!(
                "sideband {} is over the limit of {MAX_SIDEBAND} bits",
                self.sideband
            ));
        }
        if self
            .transports
            .iter()
            .all(|&transport| transport == Transport::Raw)
        {
            return refuse(
                "transports must name at least one of rc, uc, rd, ud, xrc and cnp".into(),
            );
        }
        if self.vlan_tags > MOST_VLAN_TAGS {
            return refuse(format!(
                "vlan_tags {} is over the limit of {}",
                self.vlan_tags, MOST_VLAN_TAGS
            ));
        }
        if self.link == Link::Roce && !(self.grh || self.ipv4 || self.ipv6) {
            return refuse("a RoCE core needs at least one of the GRH, IPv4 and IPv6".into());
        }
        if self.send_only && self.receive_only {
            return refuse("a port cannot be both send_only and receive_only".into());
        }
        if (self.send_only || self.receive_only) && (self.rdma || self.managed) {
            return refuse("the RDMA engine and a managed port both send and receive".into());
        }
        if let Some(lack) = self.lack_of(Service::Agents).filter(|_| self.managed) {
            return refuse(format!("a managed port needs {lack}"));
        }
        self.check_description()?;
        if self.rdma && (self.has_description() || !self.vendors.is_empty() || self.pass_unknown) {
            return refuse(
                "the RDMA engine takes no [[header]], [[opcode]], vendors or pass_unknown: its \
                 requests and completions have no place for them; the parser, the builder and the port do"
                    .into(),
            );
        }
        for name in &self.services {
            match (Service::named(name), name.to_ascii_lowercase().trim()) {
                (Some(service), _) => {
                    if let Some(lack) = self.lack_of(service).filter(|_| self.rdma) {
                        return refuse(format!("the service {service} needs {lack}"));
                    }
                }
                (None, "all") => {}
                (None, "none") if self.services.len() == 1 => {}
                (None, "none") => return refuse("services has `none` beside others".into()),
                (None, _) => {
                    return refuse(format!(
                        "unknown service `{}`: expected all, none, or some of neighbours, cm, congestion, link and agents",
                        name.escape_debug()
                    ));
                }
            }
        }
        if self.serves(Service::Agents) && !self.serves(Service::Link) {
            return refuse("the service agents needs the service link".into());
        }
        self.sizes().into_iter().try_for_each(Size::check)
    }

    /// The flags that give this configuration, as a shell reads them. For headers and opcodes of
    /// your own they name `NAME_config.toml`, which [`generate`](crate::generate) writes.
    pub fn flags(&self) -> String {
        let mut flags = format!("--width {} --link {}", self.width, self.link);
        if self.has_description() {
            flags += &format!(" --config {}", self.config_file());
        }
        if self.segmented {
            flags += " --segmented";
        }
        if self.name != Self::default().name {
            flags += &format!(" --name {}", self.name);
        }
        if self.sideband > 0 {
            flags += &format!(" --sideband {}", self.sideband);
        }
        let included = Transport::ALL
            .iter()
            .filter(|&&transport| self.has(transport));
        let included: Vec<_> = included.map(Transport::to_string).collect();
        if included.len() < Transport::ALL.len() {
            flags += &format!(" --transports {}", included.join(","));
        }
        let vendors = Vendor::ALL.iter().filter(|it| self.vendors.contains(it));
        let vendors = Vec::from_iter(vendors.map(Vendor::to_string));
        if !vendors.is_empty() {
            flags += &format!(" --vendors {}", vendors.join(","));
        }
        if self.vlan_tags < MOST_VLAN_TAGS {
            flags += &format!(" --vlan-tags {}", self.vlan_tags);
        }
        let switches = [
            (!self.grh, " --no-grh"),
            (!self.ipv4, " --no-ipv4"),
            (!self.ipv6, " --no-ipv6"),
            (self.opa_icrc, " --opa-icrc"),
            (self.pass_unknown, " --pass-unknown"),
            (self.send_only, " --send-only"),
            (self.receive_only, " --receive-only"),
            (self.managed, " --managed"),
            (self.rdma, " --rdma"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, flag)| *flag),
        );
        let possible = Service::ALL
            .iter()
            .filter(|&&it| self.lack_of(it).is_none());
        if self.rdma && !possible.clone().all(|&it| self.serves(it)) {
            let chosen = possible.filter(|&&it| self.serves(it));
            let chosen = Vec::from_iter(chosen.map(Service::to_string)).join(",");
            flags += " --services ";
            flags += if chosen.is_empty() { "none" } else { &chosen };
        }
        let defaults = Self {
            link: self.link,
            ..Self::default()
        };
        for (size, default) in self.sizes().into_iter().zip(defaults.sizes()) {
            if size.value != default.value {
                flags += &format!(" --{} {}", size.key.replace('_', "-"), size.value);
            }
        }
        flags
    }

    #[doc(hidden)]
    pub fn config_file(&self) -> String {
        format!("{}_config.toml", self.name)
    }

    pub(crate) fn has(&self, transport: Transport) -> bool {
        self.transports.contains(&transport)
    }

    /// What the other options would have to give for `service`.
    fn lack_of(&self, service: Service) -> Option<&'static str> {
        match service {
            Service::Link | Service::Agents if self.link != Link::Ib => {
                Some("InfiniBand as the link")
            }
            Service::Link => None,
            Service::Cm | Service::Agents => {
                (!self.has(Transport::Ud)).then_some("ud among the transports")
            }
            _ if self.link != Link::Roce => Some("RoCE as the link"),
            Service::Neighbours => (!self.ipv4 && !self.ipv6).then_some("IPv4 or IPv6"),
            Service::Congestion => None,
        }
    }

    /// Whether the engine has a service.
    #[doc(hidden)]
    pub fn serves(&self, service: Service) -> bool {
        let names = |name: &String| {
            Service::named(name) == Some(service) || name.trim().eq_ignore_ascii_case("all")
        };
        self.services.iter().any(names) && self.lack_of(service).is_none()
    }

    /// Whether the port has tables of GIDs and groups.
    pub(crate) fn has_gids(&self) -> bool {
        self.link == Link::Roce || self.grh
    }

    /// The low bits of a QP number that index the QP table.
    pub(crate) fn qp_bits(&self) -> usize {
        self.qps.ilog2() as usize
    }

    /// Bytes in the transmit buffer; 0 for none.
    pub(crate) fn tx_buffer_bytes(&self) -> usize {
        let is_roce = self.link == Link::Roce;
        self.tx_buffer
            .unwrap_or(if is_roce { ROCE_TX_BUFFER } else { 0 })
    }

    /// The packets that the options choose.
    pub(crate) fn layouts(&self) -> Layouts {
        let dialect = Dialect {
            link: self.link,
            raw: self.has(Transport::Raw),
            grh: self.grh,
            ipv4: self.ipv4,
            ipv6: self.ipv6,
            vlan_tags: self.vlan_tags,
            pass_unknown: self.pass_unknown,
        };
        let catalog = self.catalog().expect("a checked configuration");
        Layouts::new(dialect, catalog.choose(self.link, &self.transports))
    }

    /// What a module is, for the comment that opens it.
    pub(crate) fn purpose(&self, role: &str) -> String {
        let link = match self.link {
            Link::Ib => "InfiniBand",
            Link::Opa => "Omni-Path",
            Link::Roce => "RoCE",
        };
        format!("{link} {role}, {} bits wide.", self.width)
    }

    /// What a generated file says of itself.
    pub(crate) fn origin_line(&self) -> String {
        let (version, flags) = (env!("CARGO_PKG_VERSION"), self.flags());
        format!("Generated by ibforge {version}; do not edit. Options: {flags}")
    }

    /// The rest of the comment at the top of a Verilog file.
    pub(crate) fn notice(&self) -> String {
        format!(
            "{}\nSPDX-License-Identifier: {}{}{}",
            self.origin_line(),
            env!("CARGO_PKG_LICENSE"),
            if self.has_description() { "\n" } else { "" },
            self.description().without_prose().to_toml(),
        )
    }

    fn sizes(&self) -> Vec<Size> {
        let size = |key, value, range, is_power_of_two| Size {
            key,
            value,
            range,
            is_power_of_two,
        };
        vec![
            size("qps", self.qps, 2..=4096, true),
            size("gids", self.gids, 1..=64, false),
            size("groups", self.groups, 1..=64, false),
            size("p_keys", self.p_keys, 1..=128, false),
            size("rx_buffer", self.rx_buffer, BUFFER, true),
            size("tx_buffer", self.tx_buffer_bytes(), BUFFER, true),
            size("vls", self.vls, 1..=8, true),
            size("requests", self.requests, 2..=65536, true),
            size("regions", self.regions, 1..=256, false),
            size("reads", self.reads, 2..=64, true),
        ]
    }
}

/// A list, or one name alone.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(String),
        Several(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Several(names) => names,
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error::Config(error.to_string().trim_end().into()))
}

fn lower_case_keys(text: &str) -> String {
    let lower = |line: &str| match line.split_once('=') {
        Some((key, value)) => format!("{}={value}\n", key.to_ascii_lowercase()),
        None if line.trim_start().starts_with("[[") => format!("{}\n", line.to_ascii_lowercase()),
        None => format!("{line}\n"),
    };
    text.lines().map(lower).collect()
}
