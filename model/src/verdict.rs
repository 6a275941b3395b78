//! The outcome of the receive checks.

use std::fmt;
use std::str::FromStr;

use crate::Error;

macro_rules! verdicts {
    ($($(#[$doc:meta])* $variant:ident = $code:literal $name:literal,)*) => {
        /// `Ok`, or the first check that a packet fails. The numbers are those of `m_verdict`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Verdict {
            $($(#[$doc])* $variant = $code,)*
        }

        impl Verdict {
            /// Every verdict, in the order of their codes.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that records use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

verdicts! {
    /// Every check passed.
    Ok = 0 "ok",
    /// The physical layer marked the packet as bad.
    PhyError = 1 "phy_error",
    /// The stream's `tkeep` had holes.
    BadKeep = 2 "bad_keep",
    /// The variant CRC is wrong.
    BadVcrc = 3 "bad_vcrc",
    /// The invariant CRC is wrong.
    BadIcrc = 4 "bad_icrc",
    /// The link version is not supported.
    BadLver = 5 "bad_lver",
    /// The size contradicts a length field or the headers.
    BadLength = 6 "bad_length",
    /// The GRH has a wrong IPVer, NxtHdr or PayLen, or is not supported.
    BadGrh = 7 "bad_grh",
    /// The transport version is not supported.
    BadTver = 8 "bad_tver",
    /// The opcode is unknown or not supported.
    BadOpcode = 9 "bad_opcode",
    /// The packet is addressed to another port.
    BadDlid = 10 "bad_dlid",
    /// The virtual lane is not allowed for this packet.
    BadVl = 11 "bad_vl",
    /// The DGID is neither the port's nor a joined group.
    BadDgid = 12 "bad_dgid",
    /// No queue pair takes the packet.
    BadQp = 13 "bad_qp",
    /// The partition key does not match.
    BadPkey = 14 "bad_pkey",
    /// The queue key does not match.
    BadQkey = 15 "bad_qkey",
    /// The payload is larger than the MTU.
    OverMtu = 16 "over_mtu",
    /// An Ethernet frame that is not RoCE.
    NotRdma = 17 "not_rdma",
    /// The IPv4 header checksum is wrong.
    BadIp = 18 "bad_ip",
    /// The capture cut the packet short. Hardware never reports this.
    Snapped = 19 "snapped",
}

impl Verdict {
    /// The number that hardware puts on `m_verdict`.
    pub fn code(self) -> u8 {
        self as u8
    }

    /// The verdict with this number, if there is one.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).copied()
    }

    /// Whether the packet itself is sound, though a port may have refused it.
    pub fn is_well_formed(self) -> bool {
        self == Self::Ok || (Self::BadDlid..=Self::OverMtu).contains(&self)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Verdict {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::ALL
            .iter()
            .find(|verdict| verdict.name().eq_ignore_ascii_case(text));
        found
            .copied()
            .ok_or_else(|| Error::new("verdict", format!("{text:?} is not a verdict")))
    }
}
