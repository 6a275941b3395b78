//! Omni-Path's 24-bit LIDs, and the checks that a port makes on a packet's addressing.

use super::lid::path_mask;
use super::{Gid, Lid, LidKind, PKey, QpNumber, number_text};
use crate::{Packet, Verdict};

/// A 24-bit Omni-Path LID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpaLid(pub u32);

number_text!(OpaLid, "LID", 24, "{:#x}");

/// A GUID with this company ID carries a LID in its low 32 bits.
const LID_COMPANY_ID: u32 = 0x00_066A;
const MANAGEMENT_SC: u8 = 15;

impl OpaLid {
    /// The lowest multicast LID.
    pub const FIRST_MULTICAST: Self = Self(0xF0_0000);
    /// The permissive LID.
    pub const PERMISSIVE: Self = Self(0xFF_FFFF);

    /// The range that it falls in.
    pub fn kind(self) -> LidKind {
        match self.0 {
            0x00_0001..0xF0_0000 => LidKind::Unicast,
            0xF0_0000..0xF8_0000 => LidKind::Multicast,
            0xF8_0000..0xFF_FFFF => LidKind::Collective,
            0xFF_FFFF => LidKind::Permissive,
            _ => LidKind::Reserved,
        }
    }

    /// The same address in a 9B packet, or `None` if only a 16B packet can carry it.
    pub fn to_9b(self) -> Option<Lid> {
        let short = match self.kind() {
            LidKind::Permissive => return Some(Lid::PERMISSIVE),
            LidKind::Multicast => {
                self.0 - Self::FIRST_MULTICAST.0 + u32::from(Lid::FIRST_MULTICAST.0)
            }
            _ => self.0,
        };
        u16::try_from(short)
            .ok()
            .map(Lid)
            .filter(|short| short.kind() == self.kind())
    }

    /// The LID that verbs software passes inside a GID, if `gid` is such a one.
    pub fn from_gid(gid: Gid) -> Option<Self> {
        (gid.guid().company_id() == LID_COMPANY_ID).then_some(Self(gid.0 as u32))
    }

    /// Makes the receive checks of a port with this base LID on a well-formed 9B or 16B packet.
    ///
    /// The verdict is `Ok`, `BadDlid`, `BadVl` (for the service channel) or `BadPkey`.
    pub fn receive(self, lmc: u8, packet: &Packet) -> Verdict {
        let (slid, dlid, sc, p_key) = match (packet.opa16b, packet.lrh, packet.bth) {
            (Some(long), ..) => (Self(long.slid), Self(long.dlid), long.sc, long.p_key),
            (None, Some(lrh), Some(bth)) => {
                let sc = u8::from(lrh.sc4) << 4 | lrh.vl;
                (Lid(lrh.slid).into(), Lid(lrh.dlid).into(), sc, bth.p_key)
            }
            _ => return Verdict::BadDlid,
        };
        let management = sc == MANAGEMENT_SC;
        let addressed = match dlid.kind() {
            LidKind::Reserved => false,
            LidKind::Unicast => dlid.0 & !u32::from(path_mask(lmc)) == self.0,
            LidKind::Multicast | LidKind::Collective => true,
            LidKind::Permissive => management,
        };
        let qp = packet
            .bth
            .map(|bth| bth.dest_qp)
            .or(packet.opa_fm.map(|fm| fm.dest_qp));
        let wrong_channel = match qp.map(QpNumber) {
            _ if management && matches!(dlid.kind(), LidKind::Multicast | LidKind::Collective) => {
                true
            }
            Some(QpNumber::SUBNET_MANAGEMENT) => !management,
            Some(QpNumber::GENERAL_SERVICES) => management,
            _ => false,
        };
        if slid.0 == 0 || !addressed {
            Verdict::BadDlid
        } else if wrong_channel {
            Verdict::BadVl
        } else if management && PKey(p_key).partition() != PKey::DEFAULT.partition() {
            Verdict::BadPkey
        } else {
            Verdict::Ok
        }
    }
}

impl From<Lid> for OpaLid {
    /// The address that a 9B packet's LID stands for.
    fn from(lid: Lid) -> Self {
        match lid.kind() {
            LidKind::Permissive => Self::PERMISSIVE,
            LidKind::Multicast => {
                Self(Self::FIRST_MULTICAST.0 + u32::from(lid.0 - Lid::FIRST_MULTICAST.0))
            }
            _ => Self(lid.0.into()),
        }
    }
}
