//! What can be wrong with a packet, and which fault names its verdict.

use super::keywords::Link;
use crate::rtl::{Expr, bundle, first_of, named};

pub const BITS: usize = 5;

macro_rules! verdicts {
    ($($verdict:ident $code:literal $name:literal $counts:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Verdict {
            $($verdict = $code,)+
        }

        impl Verdict {
            pub const ALL: &[Self] = &[$(Self::$verdict),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$verdict => $name,)+ }
            }

            /// What its counter counts.
            pub fn counts(self) -> &'static str {
                match self { $(Self::$verdict => $counts,)+ }
            }
        }
    };
}

verdicts! {
    Ok        0  "ok"         "Packets that passed every check",
    PhyError  1  "phy_error"  "Packets that the PHY marked as bad",
    BadKeep   2  "bad_keep"   "Packets with holes in tkeep",
    BadVcrc   3  "bad_vcrc"   "Packets with a wrong VCRC",
    BadIcrc   4  "bad_icrc"   "Packets with a wrong ICRC",
    BadLver   5  "bad_lver"   "Packets of another link version",
    BadLength 6  "bad_length" "Packets whose size contradicts their headers or their opcode",
    BadGrh    7  "bad_grh"    "Packets with a wrong GRH",
    BadTver   8  "bad_tver"   "Packets of another transport version",
    BadOpcode 9  "bad_opcode" "Packets with no opcode that the port knows",
    BadDlid   10 "bad_dlid"   "Packets for another link address",
    BadVl     11 "bad_vl"     "Packets on a VL that they may not use",
    BadDgid   12 "bad_dgid"   "Packets for another GID",
    BadQp     13 "bad_qp"     "Packets that no QP takes",
    BadPkey   14 "bad_pkey"   "Packets with a wrong P_Key",
    BadQkey   15 "bad_qkey"   "Packets with a wrong Q_Key",
    OverMtu   16 "over_mtu"   "Packets with a payload over the MTU",
    NotRdma   17 "not_rdma"   "Ethernet frames that are not RoCE",
    BadIp     18 "bad_ip"     "Packets with a wrong IPv4 checksum",
}

impl Verdict {
    pub fn code(self) -> Expr {
        named(&format!("verdict_{}", self.name()), BITS, self as usize)
    }

    /// Whether a port on this link can give it.
    pub fn occurs_on(self, link: Link) -> bool {
        match self {
            Self::BadVcrc | Self::BadLver | Self::BadVl => link != Link::Roce,
            Self::NotRdma | Self::BadIp => link == Link::Roce,
            _ => true,
        }
    }
}

/// The code of the first fault that holds, else `otherwise`.
pub fn first(faults: impl IntoIterator<Item = (Verdict, Expr)>, otherwise: Expr) -> Expr {
    first_of(
        faults
            .into_iter()
            .map(|(verdict, holds)| (holds, verdict.code())),
        otherwise,
    )
}

/// What a parser finds, as of a packet's end. A check that its link lacks is `None`.
pub struct Faults<T> {
    pub phy_error: T,
    pub bad_keep: T,
    /// No packet of the link has this many bytes.
    pub misshapen: T,
    pub bad_ip: Option<T>,
    /// The length field that locates the ICRC is impossible, or lies past the frame's end.
    pub unframed: Option<T>,
    pub bad_vcrc: Option<T>,
    pub bad_icrc: Option<T>,
    pub bad_lver: Option<T>,
    /// A length field disagrees with the packet.
    pub miscounted: Option<T>,
    /// The stated length has no room for the headers, the pad and the trailer.
    pub too_short: T,
    pub bad_grh: Option<T>,
    pub bad_tver: T,
    pub bad_opcode: T,
    /// The link's own header asks for a kind of packet that the core does not know.
    pub unknown_framing: Option<T>,
}

impl<T> Faults<T> {
    /// In order of priority, which is one for all links.
    pub fn ranked(&self) -> Vec<(Verdict, &T)> {
        let ranks = [
            (Verdict::PhyError, Some(&self.phy_error)),
            (Verdict::BadKeep, Some(&self.bad_keep)),
            (Verdict::BadLength, Some(&self.misshapen)),
            (Verdict::BadIp, self.bad_ip.as_ref()),
            (Verdict::BadLength, self.unframed.as_ref()),
            (Verdict::BadVcrc, self.bad_vcrc.as_ref()),
            (Verdict::BadIcrc, self.bad_icrc.as_ref()),
            (Verdict::BadLver, self.bad_lver.as_ref()),
            (Verdict::BadLength, self.miscounted.as_ref()),
            (Verdict::BadLength, Some(&self.too_short)),
            (Verdict::BadGrh, self.bad_grh.as_ref()),
            (Verdict::BadTver, Some(&self.bad_tver)),
            (Verdict::BadOpcode, Some(&self.bad_opcode)),
            (Verdict::BadOpcode, self.unknown_framing.as_ref()),
        ];
        let checked = ranks
            .into_iter()
            .filter_map(|(verdict, fault)| Some((verdict, fault?)));
        checked.collect()
    }

    /// The codes that they can lead to, for the description of a port.
    pub fn legend(&self) -> String {
        let ranked = self.ranked();
        let occurs = |verdict: &&Verdict| {
            **verdict == Verdict::Ok || ranked.iter().any(|(known, _)| known == *verdict)
        };
        let entries = Verdict::ALL.iter().filter(occurs);
        let entries: Vec<_> = entries
            .map(|&verdict| format!("{} {}", verdict as usize, verdict.name()))
            .collect();
        entries.join(", ")
    }
}

bundle! {
    /// Why a port refuses a packet that its parser has passed.
    pub struct Refusals {
        pub bad_opcode: Expr,
        pub bad_dlid: Expr,
        pub bad_vl: Expr,
        pub bad_dgid: Expr,
        pub bad_qp: Expr,
        pub bad_pkey: Expr,
        pub bad_qkey: Expr,
        pub over_mtu: Expr,
        pub bad_length: Expr,
    }
}

impl Refusals {
    pub fn verdict(&self) -> Expr {
        let ranks = [
            (Verdict::BadOpcode, &self.bad_opcode),
            (Verdict::BadDlid, &self.bad_dlid),
            (Verdict::BadVl, &self.bad_vl),
            (Verdict::BadDgid, &self.bad_dgid),
            (Verdict::BadQp, &self.bad_qp),
            (Verdict::BadPkey, &self.bad_pkey),
            (Verdict::BadQkey, &self.bad_qkey),
            (Verdict::OverMtu, &self.over_mtu),
            (Verdict::BadLength, &self.bad_length),
        ];
        first(
            ranks.map(|(verdict, holds)| (verdict, holds.clone())),
            Verdict::Ok.code(),
        )
    }
}
