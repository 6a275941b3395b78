//! What a core was generated with, as far as it changes verdicts and built bytes.

use crate::{Link, Opcode, Transport};

/// The features of the core that the model stands for. The default has them all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// An opcode of any other transport is an unknown opcode.
    pub transports: Vec<Transport>,
    /// Whether packets may have a GRH. Without it, RoCE v1 is not RoCE.
    pub grh: bool,
    /// Whether RoCE v2 over IPv4 is RoCE.
    pub ipv4: bool,
    /// Whether RoCE v2 over IPv6 is RoCE.
    pub ipv6: bool,
    /// The most VLAN tags that a RoCE frame may have, up to 2.
    pub vlan_tags: usize,
    /// Check and insert the ICRC of Omni-Path 9B packets by the InfiniBand rule. Off by default.
    pub opa_icrc: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transports: Transport::ALL.to_vec(),
            grh: true,
            ipv4: true,
            ipv6: true,
            vlan_tags: 2,
            opa_icrc: false,
        }
    }
}

impl Options {
    /// Whether `opcode` is defined on `link` and its transport is included.
    pub fn knows(&self, opcode: Opcode, link: Link) -> bool {
        opcode
            .transport(link)
            .is_some_and(|transport| self.transports.contains(&transport))
    }

    pub(crate) fn raw(&self) -> bool {
        self.transports.contains(&Transport::Raw)
    }
}
