//! Seeded packets and messages for a port: mostly right, and otherwise wrong by as little as can be.

use std::net::Ipv6Addr;

use ibforge_model::address::{Gid, Lid, Psn, QKey, QpNumber};
use ibforge_model::port::{Message, Network, Peer, Qp, Settings};
use ibforge_model::{FieldValue, Link, Opcode, Operation, Packet, Transport};
use ibforge_sim::stream::Frame;

use crate::dut::{Side, Target};
use crate::traffic::{Shape, Traffic};

const MAD_LEN: usize = 256;
/// The fields that a port checks.
const CHECKED: &[&str] = &[
    "dma_len", "vl", "dlid", "slid", "dst", "src", "dgid", "sgid", "p_key", "dest_qp", "q_key",
    "psn",
];

pub struct PortTraffic {
    pub random: Traffic,
    settings: Settings,
    /// What each QP expects, if all has gone well.
    psns: Vec<Psn>,
}

fn is_ipv4(gid: Gid) -> bool {
    Ipv6Addr::from(gid).to_ipv4_mapped().is_some()
}

fn set(packet: &mut Packet, header: &str, name: &str, value: impl Into<u128>) {
    let value = value.into();
    packet.update(|field| {
        if (field.header, field.name) == (header, name) {
            value
        } else {
            field.value
        }
    });
}

impl PortTraffic {
    pub fn new(target: &Target, settings: &Settings, seed: u64) -> Self {
        Self {
            random: Traffic::new(target, seed),
            psns: settings
                .qps
                .iter()
                .map(|qp| qp.recv_psn.unwrap_or_default())
                .collect(),
            settings: settings.clone(),
        }
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        let last = choices.len().checked_sub(1)?;
        Some(choices[self.random.between(0..=last)].clone())
    }

    /// A packet to this port's LID or MAC address and to `dgid`, with random values elsewhere.
    fn addressed(&mut self, opcode: Opcode, dgid: Option<Gid>, len: usize) -> Option<Packet> {
        let suits = |shape: &&Shape| {
            let has = |name| shape.outer.name.ends_with(name);
            shape.opcode == Some(opcode)
                && !shape.is_spared
                && match dgid {
                    None => has("local"),
                    Some(gid) => {
                        has("global")
                            || has("v1")
                            || has(if is_ipv4(gid) { "ipv4" } else { "ipv6" })
                    }
                }
        };
        let shapes: Vec<Shape> = self.random.shapes.iter().filter(suits).copied().collect();
        let shape = self.one_of(&shapes)?;
        let mut packet = self.random.packet(shape, len);
        let path = self.random.between(0..=(1 << self.settings.lmc) - 1) as u16;
        set(&mut packet, "lrh", "dlid", self.settings.lid.0 | path);
        set(
            &mut packet,
            "lrh",
            "slid",
            self.random.between(1..=0xbfff) as u16,
        );
        set(
            &mut packet,
            "lrh",
            "vl",
            self.random.between(0..=usize::from(self.settings.vls) - 1) as u8,
        );
        set(&mut packet, "eth", "dst", self.settings.mac);
        for (header, name) in [("grh", "dgid"), ("ipv6", "dst"), ("ipv4", "dst")] {
            set(&mut packet, header, name, dgid.unwrap_or_default().0);
        }
        Some(packet)
    }

    /// One of the port's GIDs, of the family of `like`; on InfiniBand, often none.
    fn own_gid(&mut self, like: Option<Gid>) -> Option<Gid> {
        let mut gids = self.settings.gids.clone();
        gids.retain(|&gid| like.is_none_or(|like| is_ipv4(like) == is_ipv4(gid)));
        let needed = like.is_some() || self.settings.link == Link::Roce || self.random.chance(40);
        self.one_of(&gids).filter(|_| needed)
    }

    fn set_keys(&mut self, packet: &mut Packet, number: QpNumber, p_key: u16, q_key: QKey) {
        let limited = if p_key >> 15 == 1 && self.random.chance(30) {
            0
        } else {
            0x8000
        };
        set(packet, "bth", "dest_qp", number.0);
        set(packet, "bth", "p_key", p_key & 0x7fff | limited);
        set(packet, "deth", "q_key", q_key.0);
    }

    fn payload_len(&mut self, operation: Operation, mtu: usize) -> usize {
        use Operation::*;
        match operation {
            SendFirst | SendMiddle | WriteFirst | WriteMiddle | ReadResponseFirst
            | ReadResponseMiddle => mtu,
            ReadRequest | Acknowledge | AtomicAcknowledge | CompareSwap | FetchAdd | Resync
            | Flush => 0,
            AtomicWrite => 8,
            _ if self.random.chance(10) => mtu,
            _ => self.random.between(1..=100),
        }
    }

    /// A packet that the QP at `position` of the settings takes, unless `len` is wrong for it.
    pub fn for_qp(
        &mut self,
        position: usize,
        opcode: Opcode,
        len: Option<usize>,
    ) -> Option<Packet> {
        let qp = self.settings.qps[position].clone();
        let mtu = qp.mtu.unwrap_or(self.settings.mtu);
        let operation = opcode.operation();
        let len =
            len.unwrap_or_else(|| operation.map_or(16, |op| self.payload_len(op, mtu.bytes())));
        let dgid = self.own_gid(qp.peer.gid);
        let mut packet = self.addressed(opcode, dgid, len)?;
        self.set_keys(&mut packet, qp.number, qp.p_key.0, qp.q_key);
        if qp.peer.lid != Lid(0) {
            set(&mut packet, "lrh", "slid", qp.peer.lid.0);
        }
        if let Some(gid) = qp.peer.gid {
            for (header, name) in [("grh", "sgid"), ("ipv6", "src"), ("ipv4", "src")] {
                set(&mut packet, header, name, gid.0);
            }
        }
        set(&mut packet, "bth", "psn", self.psns[position].0);
        let message_len = match operation {
            Some(Operation::WriteFirst) if self.random.chance(50) => mtu.bytes() + 1,
            Some(Operation::WriteFirst) => mtu.bytes() << self.random.between(1..=19),
            _ => len,
        };
        set(&mut packet, "reth", "dma_len", message_len as u32);
        self.psns[position] += match operation {
            Some(Operation::ReadRequest) => {
                let near_an_edge =
                    self.random.between(0..=3) * mtu.bytes() + self.random.between(0..=1);
                let asked = if self.random.chance(70) {
                    near_an_edge as u32
                } else {
                    self.random.value() as u32
                };
                set(&mut packet, "reth", "dma_len", asked);
                mtu.packets(asked.into()) as u32
            }
            _ => operation.is_some_and(|op| !op.is_response()).into(),
        };
        Some(packet)
    }

    fn described_opcodes(&self) -> Vec<Opcode> {
        let catalog = self.random.target.options.catalog;
        let all = (0..=u8::MAX).map(Opcode);
        all.filter(|&opcode| catalog.describes(opcode)).collect()
    }

    /// Gives a message values for every described field, and now and then a described opcode.
    fn describe(&mut self, message: &mut Message) {
        let catalog = self.random.target.options.catalog;
        let mut all = Packet::default().with_catalog(catalog);
        for key in catalog.keys() {
            all.add(key).expect("the key is the catalog's");
        }
        for field in all.fields() {
            let value = self.random.value() & field.max();
            message.fields.insert((field.header, field.name), value);
        }
        let mut opcodes = self.described_opcodes();
        // Without one that it can send, the port has no `s_send_opcode`.
        let is_sent =
            |it: &Opcode| matches!(it.service(), None | Some(Transport::Uc | Transport::Ud));
        if opcodes.iter().any(is_sent) && self.random.chance(40) {
            opcodes.push(Opcode(self.random.between(1..=255) as u8));
            message.opcode = self.one_of(&opcodes);
        }
    }

    fn for_any_qp(&mut self) -> Option<Packet> {
        let position = self.one_of(&Vec::from_iter(0..self.settings.qps.len()))?;
        let (link, transport) = (self.settings.link, self.settings.qps[position].transport);
        let suits = |opcode: &Opcode| opcode.transport(link) == Some(transport);
        let mut opcodes = Vec::from_iter(Opcode::all(link).filter(suits));
        opcodes.extend(self.described_opcodes());
        let opcode = self.one_of(&opcodes)?;
        let opcode = if self.random.chance(3) {
            Opcode::cnp(link)
        } else {
            opcode
        };
        self.for_qp(position, opcode, None)
    }

    fn for_group(&mut self) -> Option<Packet> {
        let group = self.one_of(&self.settings.groups())?;
        let len = self.payload_len(Operation::SendOnly, self.settings.mtu.bytes());
        let mut packet = self.addressed(Opcode::UD_SEND_ONLY, Some(group.gid), len)?;
        self.set_keys(&mut packet, QpNumber::MULTICAST, group.p_key.0, group.q_key);
        set(
            &mut packet,
            "lrh",
            "dlid",
            self.random.pick(&[0xc000u16, 0xc123, 0xfffe]),
        );
        set(&mut packet, "eth", "dst", self.random.value() | 1 << 40);
        Some(packet)
    }

    fn for_management(&mut self) -> Option<Packet> {
        let is_qp0 = self.settings.link != Link::Roce && self.random.chance(50);
        let dgid = self.own_gid(None).filter(|_| !is_qp0);
        let mut packet = self.addressed(Opcode::UD_SEND_ONLY, dgid, MAD_LEN)?;
        if !is_qp0 {
            let p_key = self.one_of(&self.settings.p_keys.clone())?;
            self.set_keys(
                &mut packet,
                QpNumber::GENERAL_SERVICES,
                p_key.0,
                QKey::GENERAL_SERVICES,
            );
            return Some(packet);
        }
        set(&mut packet, "bth", "dest_qp", 0u8);
        set(&mut packet, "lrh", "vl", 15u8);
        for name in ["dlid", "slid"] {
            if self.random.chance(40) {
                set(&mut packet, "lrh", name, Lid::PERMISSIVE.0);
            }
        }
        packet.payload[1] = self.random.pick(&[0x81, 0x81, 0x81, 0x01]);
        Some(packet)
    }

    /// A packet that is meant for this port.
    pub fn welcome(&mut self) -> Packet {
        let packet = match self.random.between(0..=9) {
            0 | 1 => self.for_management(),
            2 | 3 => self.for_group(),
            _ => self.for_any_qp(),
        };
        packet
            .or_else(|| self.for_any_qp())
            .unwrap_or_else(|| self.random.any_packet())
    }

    /// A value next to the field's own, or one that means something to the port.
    fn nearby(&mut self, field: FieldValue) -> u128 {
        let settings = &self.settings;
        let special: Vec<u128> = match field.name {
            "vl" => vec![0, 14, 15, settings.vls.into()],
            "dlid" | "slid" => vec![0, 0xbfff, 0xc000, 0xffff, settings.lid.0.into()],
            "dest_qp" => settings
                .qps
                .iter()
                .map(|qp| qp.number.0.into())
                .chain([0, 1, 0xff_ffff])
                .collect(),
            "p_key" => settings
                .p_keys
                .iter()
                .map(|key| key.0.into())
                .chain([0, 0x8000, field.value ^ 0x8000])
                .collect(),
            "q_key" => settings.qps.iter().map(|qp| qp.q_key.0.into()).collect(),
            "dst" if field.header == "eth" => vec![settings.mac.into(), u128::MAX],
            "dgid" | "dst" => settings
                .groups()
                .iter()
                .map(|group| group.gid)
                .chain(settings.gids.clone())
                .map(|gid| gid.0)
                .collect(),
            _ => Vec::new(),
        };
        let flipped = field.value ^ 1 << self.random.between(0..=field.width as usize - 1);
        let stepped = self
            .random
            .pick(&[field.value.wrapping_add(1), field.value.wrapping_sub(1)]);
        let special = self.one_of(&special).unwrap_or(flipped);
        self.random
            .pick(&[flipped, flipped, stepped, special, special])
    }

    /// Changes one thing that a port checks.
    pub fn disturb(&mut self, packet: &mut Packet) {
        match self.random.between(0..=9) {
            0 | 1 => {
                let (len, mtu) = (packet.payload.len(), 256 << self.random.between(0..=4));
                let len =
                    self.random
                        .pick(&[0, len.saturating_sub(1), len + 1, len + 1, mtu, mtu + 1]);
                packet.payload.resize(len, 0x81);
            }
            2 => {
                let shapes = self.random.shapes.clone();
                let own = Shape::of(packet).map(|shape| shape.outer);
                let other = Vec::from_iter(shapes.iter().filter(|shape| {
                    Some(shape.outer) == own || shape.opcode == packet.bth.map(|bth| bth.opcode)
                }));
                if let Some(&shape) = self.one_of(&other) {
                    let old = std::mem::replace(packet, self.random.packet(shape, 0));
                    let kept = |field: FieldValue| {
                        old.get(field.header, field.name)
                            .filter(|_| CHECKED.contains(&field.name))
                    };
                    packet.update(|field| kept(field).unwrap_or(field).value);
                    packet.payload = old.payload;
                }
            }
            _ => {
                let mut fields = packet.fields();
                fields.retain(|field| CHECKED.contains(&field.name));
                if let Some(field) = self.one_of(&fields) {
                    let value = self.nearby(field);
                    set(packet, field.header, field.name, value);
                }
            }
        }
    }

    /// A packet as the wire input, with a random sideband.
    pub fn wire(&mut self, packet: &Packet) -> Frame {
        self.random.offer(Side::Rx, packet).frame
    }

    /// Anything that a wire may bring.
    pub fn arrival(&mut self) -> Frame {
        if self.random.chance(12) {
            return self.random.anything(Side::Rx).frame;
        }
        let mut packet = self.welcome();
        for _ in 0..self.random.pick(&[0, 0, 1, 1, 1, 2]) {
            self.disturb(&mut packet);
        }
        self.wire(&packet)
    }

    fn peer(&mut self) -> Peer {
        let (random, mut peer) = (&mut self.random, Peer::default());
        let config = random.target.config.clone();
        peer.qp = QpNumber(random.value() as u32 >> 8);
        peer.lid = Lid(random.value() as u16);
        (peer.sl, peer.path_bits) = (random.value() as u8 >> 4, random.value() as u8 >> 1);
        let has_gid = self.settings.link == Link::Roce || random.chance(40);
        peer.gid = Some(Gid(random.value())).filter(|_| has_gid);
        peer.gid_index = random.between(0..=self.settings.gids.len().min(config.gids - 1)) as u8;
        (peer.tclass, peer.hop_lmt) = (random.value() as u8, random.value() as u8);
        peer.flow_label = random.value() as u32 >> 12;
        (peer.mac, peer.udp_port) = (random.value() as u64 >> 16, random.value() as u16);
        (peer.vid, peer.pcp) = (
            random.chance(40).then(|| random.value() as u16 >> 4),
            random.value() as u8 >> 5,
        );
        peer.network = random.pick(&[Network::Ipv4, Network::Ipv6, Network::V1]);
        peer
    }

    /// A message, which the port may have to refuse.
    pub fn message(&mut self) -> Message {
        let qp = self.one_of(&self.settings.qps.clone());
        let mtu = qp
            .as_ref()
            .and_then(|qp| qp.mtu)
            .unwrap_or(self.settings.mtu)
            .bytes();
        let is_uc = qp
            .as_ref()
            .is_some_and(|qp: &Qp| qp.transport == Transport::Uc);
        let own = qp.map_or(0, |qp| qp.number.0);
        let random = &mut self.random;
        let twin = own ^ 1 << random.between(0..=23);
        let number = if random.chance(80) {
            own
        } else {
            random.pick(&[0, 1, twin])
        };
        let len = match random.between(0..=9) {
            0..3 => (random.between(1..=if is_uc { 3 } else { 1 }) * mtu + 1)
                .saturating_sub(random.between(0..=2)),
            3 if is_uc => random.between(0..=3 * mtu),
            _ => random.payload_len(),
        };
        let mut message = Message::new(QpNumber(number), random.bytes(len));
        message.q_key = QKey(random.value() as u32);
        message.p_key_index = random.between(
            0..=self
                .settings
                .p_keys
                .len()
                .min(random.target.config.p_keys - 1),
        );
        message.write = random
            .chance(if is_uc { 50 } else { 5 })
            .then(|| (random.value() as u64, random.value() as u32));
        message.immediate = random.chance(40).then(|| random.value() as u32);
        message.solicited = random.chance(50);
        message.peer = self.peer();
        self.describe(&mut message);
        message
    }

    /// A random sideband.
    pub fn sideband(&mut self) -> Vec<u8> {
        self.random.tagged(Frame::default().into()).frame.sideband
    }
}
