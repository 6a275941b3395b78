//! Service IDs, by which a connection request names what it wants to reach.

use super::number_text;

/// Who hands out a service ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ServiceGroup {
    /// The InfiniBand Trade Association.
    Ibta,
    /// The IETF.
    Ietf,
    /// The local operating system. Such an ID may be cached only briefly.
    Local,
    /// Another organisation.
    External,
    /// Nobody.
    Reserved,
}

/// A service ID: an administration group in the top byte, and 56 bits of its choosing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServiceId(pub u64);

number_text!(ServiceId, "service ID", 64, "{:#018x}");

impl ServiceId {
    /// The ID of a port of an IP protocol, such as 6 for TCP or 17 for UDP.
    pub fn from_ip(protocol: u8, port: u16) -> Self {
        let [high, low] = port.to_be_bytes();
        Self(u64::from_be_bytes([0, 0, 0, 0, 1, protocol, high, low]))
    }

    /// The IP protocol and port, if the ID has that form.
    pub fn to_ip(self) -> Option<(u8, u16)> {
        (self.0 >> 24 == 1).then_some(((self.0 >> 16) as u8, self.0 as u16))
    }

    /// The administration group.
    pub fn group(self) -> ServiceGroup {
        match self.0 >> 56 {
            0x00 => ServiceGroup::Ibta,
            0x01 => ServiceGroup::Ietf,
            0x02 => ServiceGroup::Local,
            0x10..=0x1F => ServiceGroup::External,
            _ => ServiceGroup::Reserved,
        }
    }

    /// The low 56 bits.
    pub fn id(self) -> u64 {
        self.0 & (u64::MAX >> 8)
    }

    /// For example `TCP port 7174`.
    pub fn describe(self) -> String {
        let group = match (self.to_ip(), self.group()) {
            (Some((6, port)), _) => return format!("TCP port {port}"),
            (Some((17, port)), _) => return format!("UDP port {port}"),
            (Some((protocol, port)), _) => return format!("IP protocol {protocol}, port {port}"),
            (_, ServiceGroup::Ibta) => "IBTA",
            (_, ServiceGroup::Ietf) => "IETF",
            (_, ServiceGroup::Local) => "local",
            (_, ServiceGroup::External) => "external",
            (_, ServiceGroup::Reserved) => "reserved",
        };
        format!("{group} service {:#x}", self.id())
    }
}
