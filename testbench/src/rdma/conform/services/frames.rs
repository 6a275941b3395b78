//! The frames of ARP, ICMP and neighbour discovery, as a test states them.

use ibforge_model::address::Gid;
use ibforge_model::port::Network;

use super::super::compare;
use super::super::end::Outcome;
use super::scene::Scene;

pub const ARP: u16 = 0x0806;
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86DD;
pub const BROADCAST: u64 = 0xFFFF_FFFF_FFFF;
pub const SOLICITED: u8 = 0x40;
pub const OVERRIDE: u8 = 0x20;

#[derive(Clone, Copy)]
pub struct Host {
    pub mac: u64,
    pub ip: Gid,
}

impl Host {
    pub fn is_ipv4(self) -> bool {
        self.ip.0 >> 32 == 0xFFFF
    }

    fn ip_bytes(self) -> Vec<u8> {
        self.ip.0.to_be_bytes()[if self.is_ipv4() { 12 } else { 0 }..].to_vec()
    }

    pub fn at(self, ip: u128) -> Self {
        Self {
            ip: Gid(ip),
            ..self
        }
    }

    pub fn group(ip: u128) -> Self {
        let mac = 0x3333 << 32 | u64::from(ip as u32);
        Self { mac, ip: Gid(ip) }
    }
}

fn mac_bytes(mac: u64) -> Vec<u8> {
    mac.to_be_bytes()[2..].to_vec()
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let places = bytes.iter().zip([8, 0].into_iter().cycle());
    let sum: u64 = places.map(|(&byte, shift)| u64::from(byte) << shift).sum();
    (!((sum + 0xFFFE) % 0xFFFF + 1) as u16).to_be_bytes()
}

#[derive(Clone)]
pub struct Ethernet {
    pub to: u64,
    pub from: u64,
    /// Each with its type.
    pub tags: Vec<u32>,
    pub kind: u16,
    pub body: Vec<u8>,
}

impl Ethernet {
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Where its ICMP message starts.
    pub fn icmp(&self) -> usize {
        match self.kind {
            IPV4 => 4 * usize::from(self.body[0] & 15),
            _ => 40,
        }
    }

    /// With its checksums right.
    pub fn sealed(mut self) -> Self {
        let (start, body) = (self.icmp(), &mut self.body);
        body[start + 2..start + 4].fill(0);
        let mut covered = Vec::new();
        if self.kind == IPV4 {
            body[10..12].fill(0);
            let sum = checksum(&body[..start]);
            body[10..12].copy_from_slice(&sum);
        } else {
            covered = [&body[8..40], &body[4..6], &[0, 58]].concat();
        }
        covered.extend(&body[start..]);
        body[start + 2..start + 4].copy_from_slice(&checksum(&covered));
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = [self.to, self.from].map(mac_bytes).concat();
        bytes.extend(self.tags.iter().flat_map(|tag| tag.to_be_bytes()));
        bytes.extend(self.kind.to_be_bytes());
        bytes.extend(&self.body);
        bytes.resize(bytes.len().max(60), 0);
        bytes
    }
}

impl Scene<'_> {
    /// The engine, and its peer.
    pub fn hosts(&self) -> [Host; 2] {
        let index = usize::from(self.path().gid_index);
        [&self.wire.own, &self.wire.peer].map(|port| Host {
            mac: port.mac,
            ip: port.gids[index],
        })
    }

    pub fn is_ipv4(&self) -> bool {
        self.path().network == Network::Ipv4
    }

    fn ethernet(&self, from: u64, to: u64, kind: u16, body: Vec<u8>) -> Ethernet {
        let path = self.path();
        let tag = |vid| 0x8100 << 16 | u32::from(path.pcp) << 13 | u32::from(vid);
        let tags = path.vid.map(tag).into_iter().collect();
        Ethernet {
            to,
            from,
            tags,
            kind,
            body,
        }
    }

    fn arp(&self, operation: u8, from: Host, to: Host) -> Ethernet {
        let mut body = vec![0, 1, 8, 0, 6, 4, 0, operation];
        for host in [from, to] {
            body.extend(mac_bytes(host.mac).into_iter().chain(host.ip_bytes()));
        }
        self.ethernet(from.mac, to.mac, ARP, body)
    }

    fn icmp(&self, from: Host, to: Host, hop_limit: u8, message: &[u8]) -> Ethernet {
        let length = |header: usize| ((header + message.len()) as u16).to_be_bytes();
        let (kind, start) = match from.is_ipv4() {
            true => (
                IPV4,
                [
                    &[0x45, 0],
                    &length(20)[..],
                    &[7, 7, 0x40, 0, hop_limit, 1, 0, 0],
                ]
                .concat(),
            ),
            false => (
                IPV6,
                [&[0x60, 0, 0, 0], &length(0)[..], &[58, hop_limit]].concat(),
            ),
        };
        let body = [&start[..], &from.ip_bytes(), &to.ip_bytes(), message].concat();
        self.ethernet(from.mac, to.mac, kind, body).sealed()
    }

    fn discovery(&self, from: Host, to: Host, kind: u8, flags: u8, target: Host) -> Ethernet {
        let mut message = [&[kind, 0, 0, 0, flags, 0, 0, 0], &target.ip_bytes()[..]].concat();
        if from.ip.0 != 0 {
            message.extend([kind - 134, 1].into_iter().chain(mac_bytes(from.mac)));
        }
        self.icmp(from, to, 255, &message)
    }

    /// An ARP request or a solicitation.
    pub fn question(&self, from: Host, about: Host) -> Ethernet {
        if about.is_ipv4() {
            let request = self.arp(1, from, Host { mac: 0, ..about });
            return request.with(|it| it.to = BROADCAST);
        }
        let group = Host::group(0xFF02 << 112 | 0x1FF << 24 | about.ip.0 & 0xFF_FFFF);
        self.discovery(from, group, 135, 0, about)
    }

    pub fn advertisement(&self, from: Host, to: Host, flags: u8) -> Ethernet {
        self.discovery(from, to, 136, flags, from)
    }

    /// An ARP reply or an advertisement.
    pub fn reply(&self, from: Host, to: Host) -> Ethernet {
        match from.is_ipv4() {
            true => self.arp(2, from, to),
            false => self.advertisement(from, to, SOLICITED | OVERRIDE),
        }
    }

    /// The peer's echo request with so many bytes of data, and its echo.
    pub fn ping(&mut self, len: u32) -> [Ethernet; 2] {
        let ([own, peer], data) = (self.hosts(), self.data(4 + len));
        let kinds = if self.is_ipv4() { [8, 0] } else { [128, 129] };
        let [request, echo] = kinds.map(|kind| [&[kind, 0, 0, 0], &data[..]].concat());
        [
            self.icmp(peer, own, 3, &request),
            self.icmp(own, peer, 64, &echo),
        ]
    }

    /// Claims a frame of the services. The IP header's class, label, ID and DF are theirs to choose.
    #[track_caller]
    pub fn emits(&mut self, expected: &Ethernet) -> Outcome {
        let found = self.served("a frame")?.bytes;
        let (mut expected, start) = (expected.clone(), 14 + 4 * expected.tags.len());
        let free: &[u8] = match expected.kind {
            IPV4 => &[0, 0xFF, 0, 0, 0xFF, 0xFF, 0x40],
            IPV6 => &[0x0F, 0xFF, 0xFF, 0xFF],
            _ => &[],
        };
        let theirs = found.iter().skip(start);
        for ((own, mask), theirs) in expected.body.iter_mut().zip(free).zip(theirs) {
            *own = *own & !mask | theirs & mask;
        }
        if !free.is_empty() {
            expected = expected.sealed();
        }
        // A tag may count towards the shortest frame, or be added to it.
        let mut expected = expected.bytes();
        if found.len() == start + 46 {
            expected.resize(expected.len().max(found.len()), 0);
        }
        self.equal("a frame's length", found.len(), expected.len())?;
        self.judge("a frame", compare::bytes(0, &found, &expected))
    }

    #[track_caller]
    pub fn answers(&mut self, question: &Ethernet, answer: &Ethernet) -> Outcome {
        self.hand(question.bytes())?;
        self.emits(answer)
    }

    /// A frame arrives, and leaves on the bypass.
    #[track_caller]
    pub fn passes(&mut self, frame: &Ethernet) -> Outcome {
        self.hand(frame.bytes())?;
        let found = std::mem::take(&mut self.probe.bypassed);
        let expected = self.probe.target.has_bypass().then(|| frame.bytes());
        let [found, expected] = [found, Vec::from_iter(expected)]
            .map(|frames| frames.iter().map(hex::encode).collect::<Vec<_>>());
        self.judge("the bypass", compare::lists(&found, &expected))
    }
}
