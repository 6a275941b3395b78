//! What a core was generated with, as far as it changes verdicts and built bytes.

use crate::header::Bth;
use crate::{Catalog, Link, Opcode, Operation, Transport};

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
    /// Users' and vendors' headers and opcodes. The default has none.
    pub catalog: Catalog,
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
            catalog: Catalog::default(),
        }
    }
}

impl Options {
    /// Whether `opcode` is defined on `link` and its transport is included, or is described.
    pub fn knows(&self, opcode: Opcode, link: Link) -> bool {
        let transport = self.catalog.transport(opcode, link);
        transport.is_some_and(|transport| self.transports.contains(&transport))
            || self.catalog.describes(opcode)
    }

    /// Whether it is known, or passes all the same.
    pub(crate) fn takes(&self, opcode: Opcode, link: Link) -> bool {
        self.knows(opcode, link) || self.catalog.passes_unknown()
    }

    /// The headers after a BTH. An unknown opcode has none.
    pub(crate) fn headers(
        &self,
        bth: Bth,
        link: Link,
    ) -> impl Iterator<Item = &'static str> + Clone + use<> {
        let is_known = self.knows(bth.opcode, link);
        let keys = self.catalog.headers(bth.opcode, bth.dest_qp);
        keys.filter(move |_| is_known)
    }

    /// The operation of an opcode that is known, and means what the standard says.
    pub(crate) fn operation(&self, opcode: Opcode, link: Link) -> Option<Operation> {
        let is_standard = self.knows(opcode, link) && !self.catalog.describes(opcode);
        opcode.operation().filter(|_| is_standard)
    }

    pub(crate) fn raw(&self) -> bool {
        self.transports.contains(&Transport::Raw)
    }
}
