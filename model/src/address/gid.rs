//! Global identifiers: GUIDs, unicast GIDs and multicast groups.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use super::{PKey, digits, grouped, not_a, number_text};
use crate::Error;

/// Whose way of printing a GUID or a GID to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Style {
    /// `0x0002c9020024f636`, and as `ibstatus` prints a GID, `fe80:0000:0000:0000:0002:c902:0024:f636`.
    Ibstat,
    /// `00:02:c9:02:00:24:f6:36` and `fe80::2:c902:24:f636`.
    Wireshark,
    /// `0002c902:0024f636` and `fe800000:00000000:0002c902:0024f636`.
    Ipxe,
}

fn in_groups(bytes: &[u8], group: usize) -> String {
    bytes
        .chunks(group)
        .map(hex::encode)
        .collect::<Vec<_>>()
        .join(":")
}

/// All the digits of a `bytes`-byte number, or any number of them after `0x`.
fn hex_text(text: &str, bytes: usize) -> Option<u128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => digits(hex, 16).filter(|_| hex.len() <= 2 * bytes),
        None if text.len() == 2 * bytes => digits(text, 16),
        None => grouped(text, bytes),
    }
}

/// A globally unique identifier, which is an EUI-64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl Guid {
    const IDENTIFIER_BITS: u32 = 40;

    /// Joins a 24-bit company ID and a 40-bit identifier, or returns `None` if one is too large.
    pub fn new(company_id: u32, identifier: u64) -> Option<Self> {
        let fits = company_id >> 24 == 0 && identifier >> Self::IDENTIFIER_BITS == 0;
        fits.then_some(Self(
            u64::from(company_id) << Self::IDENTIFIER_BITS | identifier,
        ))
    }

    /// The modified EUI-64 of a MAC address, from which a RoCE port makes its default GID.
    pub fn from_mac([a, b, c, d, e, f]: [u8; 6]) -> Self {
        Self(u64::from_be_bytes([a ^ 2, b, c, 0xFF, 0xFE, d, e, f]))
    }

    /// The top 24 bits, which the IEEE assigns.
    pub fn company_id(self) -> u32 {
        (self.0 >> Self::IDENTIFIER_BITS) as u32
    }

    /// The low 40 bits, which the company assigns.
    pub fn identifier(self) -> u64 {
        self.0 & ((1 << Self::IDENTIFIER_BITS) - 1)
    }

    /// The GUID as one of the tools prints it. `Display` follows ibstat.
    pub fn spell(self, style: Style) -> String {
        match style {
            Style::Ibstat => format!("{:#018x}", self.0),
            Style::Wireshark => in_groups(&self.0.to_be_bytes(), 1),
            Style::Ipxe => in_groups(&self.0.to_be_bytes(), 4),
        }
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spell(Style::Ibstat))
    }
}

impl FromStr for Guid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let guid = hex_text(text.trim(), 8).map(|value| Self(value as u64));
        guid.ok_or_else(|| not_a("GUID", text, "a GUID such as 0x0002c9020024f636"))
    }
}

/// How far a multicast group reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// One subnet.
    Link,
    /// One site.
    Site,
    /// One organisation.
    Organization,
    /// Everywhere.
    Global,
    /// A 4-bit value with no defined meaning.
    Other(u8),
}

impl From<u8> for Scope {
    fn from(code: u8) -> Self {
        let defined = [Self::Link, Self::Site, Self::Organization, Self::Global];
        defined
            .into_iter()
            .find(|&scope| u8::from(scope) == code)
            .unwrap_or(Self::Other(code))
    }
}

impl From<Scope> for u8 {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Link => 0x2,
            Scope::Site => 0x5,
            Scope::Organization => 0x8,
            Scope::Global => 0xE,
            Scope::Other(code) => code & 0xF,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link => f.write_str("link scope"),
            Self::Site => f.write_str("site scope"),
            Self::Organization => f.write_str("organisation scope"),
            Self::Global => f.write_str("global scope"),
            Self::Other(code) => write!(f, "scope {code}"),
        }
    }
}

/// A global identifier: a subnet prefix and a port's GUID, or a multicast group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gid(pub u128);

impl Gid {
    /// The prefix of a subnet that has been given none. It is not routed.
    pub const DEFAULT_PREFIX: u64 = 0xFE80 << 48;
    /// The site-local prefix, whose low 16 bits take a subnet number.
    pub const SITE_PREFIX: u64 = 0xFEC0 << 48;
    /// The signature of IPv4 groups.
    pub const IPV4_SIGNATURE: u16 = 0x401B;
    /// The signature of IPv6 groups.
    pub const IPV6_SIGNATURE: u16 = 0x601B;
    /// The signature of groups that the subnet administrator names.
    pub const SA_SIGNATURE: u16 = 0xA01B;

    const IPV4_GROUP_BITS: u32 = (1 << 28) - 1;
    const IPV6_GROUP_BITS: u128 = (1 << 80) - 1;

    /// A unicast GID.
    pub fn new(prefix: u64, guid: Guid) -> Self {
        Self(u128::from(prefix) << 64 | u128::from(guid.0))
    }

    /// The group to which IP over InfiniBand maps an IP multicast or broadcast address (RFC 4391).
    ///
    /// The P_Key goes in as that of a full member.
    pub fn ipoib(group: IpAddr, p_key: PKey, scope: Scope) -> Self {
        let (signature, low) = match group {
            IpAddr::V4(Ipv4Addr::BROADCAST) => (Self::IPV4_SIGNATURE, u32::MAX.into()),
            IpAddr::V4(ip) => (
                Self::IPV4_SIGNATURE,
                (ip.to_bits() & Self::IPV4_GROUP_BITS).into(),
            ),
            IpAddr::V6(ip) => (Self::IPV6_SIGNATURE, ip.to_bits() & Self::IPV6_GROUP_BITS),
        };
        let transient = 0xFF10 | u16::from(u8::from(scope));
        Self(Ipv6Addr::new(transient, signature, p_key.full().0, 0, 0, 0, 0, 0).to_bits() | low)
    }

    /// The upper half.
    pub fn prefix(self) -> u64 {
        (self.0 >> 64) as u64
    }

    /// The lower half.
    pub fn guid(self) -> Guid {
        Guid(self.0 as u64)
    }

    /// The subnet number of a site-local GID.
    pub fn site_subnet(self) -> Option<u16> {
        (self.prefix() >> 16 == Self::SITE_PREFIX >> 16).then_some(self.prefix() as u16)
    }

    /// Whether it names a group.
    pub fn is_multicast(self) -> bool {
        Ipv6Addr::from(self).is_multicast()
    }

    /// Whether it holds an IPv4 address, as `::ffff:a.b.c.d`.
    pub(crate) fn is_ipv4(self) -> bool {
        Ipv6Addr::from(self).to_ipv4_mapped().is_some()
    }

    fn group_word(self, n: usize) -> Option<u16> {
        self.is_multicast()
            .then(|| Ipv6Addr::from(self).segments()[n])
    }

    /// A group's four flag bits. The lowest marks a transient group.
    pub fn flags(self) -> Option<u8> {
        self.group_word(0).map(|word| word as u8 >> 4)
    }

    /// A group's scope.
    pub fn scope(self) -> Option<Scope> {
        self.group_word(0).map(|word| Scope::from(word as u8 & 0xF))
    }

    /// A group's signature, which tells who uses it.
    pub fn signature(self) -> Option<u16> {
        self.group_word(1)
    }

    /// The partition of a group with one of the three known signatures.
    pub fn p_key(self) -> Option<PKey> {
        let known = [
            Self::IPV4_SIGNATURE,
            Self::IPV6_SIGNATURE,
            Self::SA_SIGNATURE,
        ];
        self.group_word(2)
            .filter(|_| self.signature().is_some_and(|s| known.contains(&s)))
            .map(PKey)
    }

    /// The IP group that maps to this GID. The mapping drops an IPv6 group's first 48 bits, which
    /// come back as `ff02:0:0`.
    pub fn ip_group(self) -> Option<IpAddr> {
        Some(match (self.signature()?, self.0 as u32) {
            (Self::IPV4_SIGNATURE, u32::MAX) => Ipv4Addr::BROADCAST.into(),
            (Self::IPV4_SIGNATURE, low) => {
                Ipv4Addr::from(0xE << 28 | low & Self::IPV4_GROUP_BITS).into()
            }
            (Self::IPV6_SIGNATURE, _) => {
                Ipv6Addr::from(0xFF02 << 112 | self.0 & Self::IPV6_GROUP_BITS).into()
            }
            _ => return None,
        })
    }

    /// The GID as one of the tools prints it. `Display` follows Wireshark.
    pub fn spell(self, style: Style) -> String {
        match style {
            Style::Ibstat => in_groups(&self.0.to_be_bytes(), 2),
            Style::Wireshark => Ipv6Addr::from(self).to_string(),
            Style::Ipxe => in_groups(&self.0.to_be_bytes(), 4),
        }
    }

    /// For example `multicast, link scope, transient, IPv4 broadcast, P_Key 0xffff`.
    pub fn describe(self) -> String {
        let Some(scope) = self.scope() else {
            return self.describe_unicast();
        };
        let life = if self.flags().unwrap_or(0) & 1 == 1 {
            "transient"
        } else {
            "permanent"
        };
        let user = match self.ip_group() {
            Some(IpAddr::V4(Ipv4Addr::BROADCAST)) => ", IPv4 broadcast".into(),
            Some(IpAddr::V4(group)) => format!(", IPv4 group {group}"),
            Some(IpAddr::V6(group)) => format!(", IPv6 group {group}"),
            None if self.signature() == Some(Self::SA_SIGNATURE) => ", subnet administrator".into(),
            None => String::new(),
        };
        let p_key = self
            .p_key()
            .map(|p_key| format!(", P_Key {p_key}"))
            .unwrap_or_default();
        format!("multicast, {scope}, {life}{user}{p_key}")
    }

    fn describe_unicast(self) -> String {
        let reach = match (Ipv6Addr::from(self).to_ipv4_mapped(), self.site_subnet()) {
            _ if self.0 == 0 => return "unspecified".into(),
            (Some(ip), _) => return format!("IPv4 address {ip}"),
            (_, Some(subnet)) => format!("site-local, subnet {subnet}"),
            _ if self.prefix() == Self::DEFAULT_PREFIX => "link-local".into(),
            _ => format!("prefix {:#018x}", self.prefix()),
        };
        format!("unicast, {reach}, GUID {}", self.guid())
    }
}

impl From<Gid> for Ipv6Addr {
    fn from(gid: Gid) -> Self {
        gid.0.into()
    }
}

impl From<IpAddr> for Gid {
    /// The GID that RoCE v2 gives an IP address.
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self(ip.to_ipv6_mapped().into()),
            IpAddr::V6(ip) => Self(ip.into()),
        }
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(*self).fmt(f)
    }
}

impl FromStr for Gid {
    type Err = Error;

    /// Also takes an IPv4 address, as RoCE v2 maps it.
    fn from_str(text: &str) -> Result<Self, Error> {
        let as_ip = text.trim().parse::<IpAddr>().ok().map(Self::from);
        let gid = as_ip.or_else(|| hex_text(text.trim(), 16).map(Self));
        gid.ok_or_else(|| not_a("GID", text, "a GID such as fe80::2:c902:24:f636"))
    }
}

/// The ways in which a port has joined a multicast group, as a 4-bit mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JoinState(pub u8);

number_text!(JoinState, "join state", 4, "{:#x}");

impl JoinState {
    /// Sends, receives, and keeps the group alive.
    pub const FULL_MEMBER: Self = Self(1);
    /// Sends and receives.
    pub const NON_MEMBER: Self = Self(2);
    /// Sends.
    pub const SEND_ONLY_NON_MEMBER: Self = Self(4);
    /// Sends, and keeps the group alive.
    pub const SEND_ONLY_FULL_MEMBER: Self = Self(8);

    /// Whether the group's packets reach the port.
    pub fn receives(self) -> bool {
        self.0 & (Self::FULL_MEMBER | Self::NON_MEMBER).0 != 0
    }

    /// For example `full member, send-only non-member`.
    pub fn describe(self) -> String {
        let names = [
            "full member",
            "non-member",
            "send-only non-member",
            "send-only full member",
        ];
        let held: Vec<_> = (0..4)
            .filter(|bit| self.0 >> bit & 1 == 1)
            .map(|bit| names[bit])
            .collect();
        if held.is_empty() {
            "not joined".into()
        } else {
            held.join(", ")
        }
    }
}

impl std::ops::BitOr for JoinState {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
