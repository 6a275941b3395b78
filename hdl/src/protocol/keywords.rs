//! The links and the transports.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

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
                match text.trim().to_ascii_lowercase().replace('-', "_").as_str() {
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

keyword_enum! {
    /// A vendor's transport, whose description is built in.
    Vendor, "vendor's transport" {
        /// Mellanox's dynamically connected transport, which takes RD's opcodes.
        Dc = "dc",
        /// Omni-Path's PSM, with its KDETH.
        Psm = "psm",
        /// Omni-Path's TID RDMA, with its KDETH.
        TidRdma = "tid_rdma",
    }
}

keyword_enum! {
    /// What the engine does besides its transport.
    Service, "service" {
        /// ARP, neighbour discovery and ping.
        Neighbours = "neighbours",
        /// The connection manager.
        Cm = "cm",
        /// ECN, DCQCN and pause frames.
        Congestion = "congestion",
        /// InfiniBand's link layer: states, credits and VL arbitration.
        Link = "link",
        /// The subnet management agent and the performance agent.
        Agents = "agents",
    }
}

keyword_enum! {
    /// What can be generated to run on the engine.
    App, "application" {
        /// The server side of Linux's rping.
        Rping = "rping",
        /// A stream into a ring in a host's memory.
        Stream = "stream",
    }
}

impl Service {
    /// In either spelling.
    pub(crate) fn named(name: &str) -> Option<Self> {
        name.to_ascii_lowercase()
            .replace("bors", "bours")
            .parse()
            .ok()
    }
}
