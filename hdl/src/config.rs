//! What to generate.

use std::fmt;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::protocol::headers::VLANS;

/// An enum that reads and prints as a lower-case word, in flags and files alike.
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(Error::Config(format!(
                        "unknown {} `{text}`: expected one of {}", $what, [$($word),+].join(", ")
                    ))),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }
    };
}

keyword_enum! {
    /// The link layer around the BTH.
    Link, "link" {
        /// InfiniBand.
        Ib = "ib",
        /// Omni-Path, 9B and 16B.
        Opa = "opa",
        /// RoCE v1 and v2 on Ethernet.
        Roce = "roce",
    }
}

keyword_enum! {
    /// A family of packets that a core may leave out.
    Transport, "transport" {
        /// Reliable connection.
        Rc = "rc",
        /// Unreliable connection.
        Uc = "uc",
        /// Reliable datagram.
        Rd = "rd",
        /// Unreliable datagram.
        Ud = "ud",
        /// Extended reliable connection.
        Xrc = "xrc",
        /// Congestion notification.
        Cnp = "cnp",
        /// Raw packets, which have no BTH.
        Raw = "raw",
    }
}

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
            vlan_tags: VLANS.len(),
            opa_icrc: false,
            qps: 16,
            gids: 4,
            groups: 8,
            p_keys: 8,
            rx_buffer: 32768,
            tx_buffer: None,
        }
    }
}

const MAX_SIDEBAND: usize = 1024;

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
        parse(&merged.to_string())
    }

    /// The configuration as a file that [`Config::from_toml`] reads back.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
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
        if self.vlan_tags > VLANS.len() {
            return refuse(format!(
                "vlan_tags {} is over the limit of {}",
                self.vlan_tags,
                VLANS.len()
            ));
        }
        if self.link == Link::Roce && !(self.grh || self.ipv4 || self.ipv6) {
            return refuse("a RoCE core needs at least one of the GRH, IPv4 and IPv6".into());
        }
        crate::port::sizes::check(self)
    }

    /// The flags that give this configuration, as a shell reads them.
    pub fn flags(&self) -> String {
        let mut flags = format!("--width {} --link {}", self.width, self.link);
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
        if self.vlan_tags < VLANS.len() {
            flags += &format!(" --vlan-tags {}", self.vlan_tags);
        }
        let switches = [
            (!self.grh, " --no-grh"),
            (!self.ipv4, " --no-ipv4"),
            (!self.ipv6, " --no-ipv6"),
            (self.opa_icrc, " --opa-icrc"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, flag)| *flag),
        );
        flags + &crate::port::sizes::flags(self)
    }

    pub(crate) fn has(&self, transport: Transport) -> bool {
        self.transports.contains(&transport)
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error::Config(error.to_string().trim_end().into()))
}

fn lower_case_keys(text: &str) -> String {
    let lower = |line: &str| match line.split_once('=') {
        Some((key, value)) => format!("{}={value}\n", key.to_ascii_lowercase()),
        None => format!("{line}\n"),
    };
    text.lines().map(lower).collect()
}
