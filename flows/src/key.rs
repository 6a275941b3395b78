//! What tells one flow from another.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ibforge_model::Packet;

/// What the fabric routes by. The GID of RoCE v1 is held as an IPv6 address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Lid(u32),
    Ip(IpAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub src: Address,
    pub dst: Address,
    pub dest_qp: u32,
}

impl Key {
    pub fn of(packet: &Packet) -> Option<Self> {
        let long = |bits| Address::Ip(Ipv6Addr::from_bits(bits).into());
        let short = |bits| Address::Ip(Ipv4Addr::from_bits(bits).into());
        let [src, dst] = (packet.ipv4.map(|ip| [ip.src, ip.dst].map(short)))
            .or_else(|| {
                packet
                    .lrh
                    .map(|lrh| [lrh.slid, lrh.dlid].map(|lid| Address::Lid(lid.into())))
            })
            .or_else(|| {
                packet
                    .opa16b
                    .map(|own| [own.slid, own.dlid].map(Address::Lid))
            })
            .or_else(|| packet.ipv6.map(|ip| [ip.src, ip.dst].map(long)))
            .or_else(|| packet.grh.map(|grh| [grh.sgid, grh.dgid].map(long)))?;
        let dest_qp = (packet.bth.map(|bth| bth.dest_qp)).or(packet.opa_fm.map(|fm| fm.dest_qp))?;
        Some(Self { src, dst, dest_qp })
    }

    /// The flow the other way, to this QP.
    pub fn back_to(self, dest_qp: u32) -> Self {
        let (src, dst) = (self.dst, self.src);
        Self { src, dst, dest_qp }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lid(lid) => write!(f, "LID {lid}"),
            Self::Ip(address) => address.fmt(f),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {} QP {:#08x}", self.src, self.dst, self.dest_qp)
    }
}
