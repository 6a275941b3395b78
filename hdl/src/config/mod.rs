//! What to generate.

mod check;
mod file;
mod flags;
mod sizes;

use serde::{Deserialize, Serialize};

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
    #[serde(deserialize_with = "file::names")]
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

/// Holds a jumbo frame, or three of the largest RoCE frames.
const ROCE_TX_BUFFER: usize = 16384;

impl Config {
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
}
