//! Each bit of what the port compares, which random traffic on a port file seldom reaches.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ibforge_model::address::{Gid, Lid, Mtu, PKey, Psn, QKey, QpNumber};
use ibforge_model::port::{Network, Qp};
use ibforge_model::{FieldValue, Opcode, Packet, Transport, Verdict};
use ibforge_testbench::port::{Board, limits};

use crate::{FULL, Fixture, UC, count, fixtures};

const COMPARED: &[&str] = &[
    "dlid", "slid", "dst", "src", "dgid", "sgid", "p_key", "dest_qp", "q_key", "psn",
];
const QPS: usize = 16;

impl Fixture {
    fn word(&mut self) -> u64 {
        self.traffic.random.noise.word()
    }

    fn gid(&mut self, is_ipv4: bool, is_group: bool) -> Gid {
        let [high, low] = [self.word(), self.word()].map(u128::from);
        match (is_ipv4 && self.is_roce(), is_group) {
            (true, _) => {
                let class = if is_group { 0xe << 28 } else { 0 };
                let address = Ipv4Addr::from(class | low as u32 >> 4);
                Gid(address.to_ipv6_mapped().to_bits())
            }
            (false, true) => Gid(0xff << 120 | high << 64 | low),
            (false, false) => Gid(high << 64 | low),
        }
    }

    /// Fills every table with random values. The bits of `families` say which addresses are IPv4.
    fn scramble(&mut self, families: usize) {
        let limits = limits(&self.dut.target);
        let is_ipv4 = |entry: usize| families >> (entry % 4) & 1 == 1;
        self.settings.mtu = Mtu::from_code(1).unwrap();
        self.settings.mac = self.word() >> 16 & !(1 << 40);
        self.settings.lid = Lid((self.word() as u16 >> 1) << self.settings.lmc & 0xbfff);
        self.settings.p_keys = Vec::from_iter((0..limits.p_keys).map(|_| PKey(self.word() as u16)));
        self.settings.gids =
            Vec::from_iter((0..limits.gids).map(|at| self.gid(is_ipv4(at), false)));
        let qp = |entry: usize| {
            let number = (self.word() as usize >> 40) / limits.qps * limits.qps + entry;
            let transport = match entry.checked_sub(limits.groups) {
                None => Transport::Ud,
                Some(other) => [Transport::Uc, Transport::Rc][other % 2],
            };
            let mut qp = Qp::new(QpNumber(number as u32), transport);
            (qp.p_key, qp.q_key) = (PKey(self.word() as u16), QKey(self.word() as u32));
            qp.send_psn = Psn(self.word() as u32 >> 8);
            if transport == Transport::Ud {
                qp.groups.push(self.gid(is_ipv4(entry + entry / 4), true));
                return qp;
            }
            let source = self.traffic.random.between(0..=limits.gids - 1);
            qp.recv_psn = Some(Psn(self.word() as u32 >> 8));
            qp.peer = self.traffic.message().peer;
            qp.peer.gid = Some(self.gid(is_ipv4(source), false));
            qp.peer.gid_index = source as u8;
            qp.peer.network = match is_ipv4(source) {
                true => Network::Ipv4,
                false => Network::Ipv6,
            };
            qp
        };
        self.settings.qps = (0..QPS).map(qp).collect();
    }

    fn is_taken(&mut self, board: &mut Board, packet: &Packet) -> bool {
        board.arrive(0, self.traffic.wire(packet)).unwrap();
        board.drain().unwrap();
        board.readings.back().unwrap().reception.verdict == Verdict::Ok
    }
}

/// The table entries that a packet asks for: its address, and its QP or for QP1 its partition.
fn entries(packet: &Packet) -> Vec<(&'static str, u128)> {
    let places = [("grh", "dgid"), ("ipv6", "dst"), ("ipv4", "dst")];
    let address = places
        .iter()
        .find_map(|(header, name)| packet.get(header, name));
    let owner = packet.bth.map(|bth| match bth.dest_qp {
        1 => ("p_key", (bth.p_key & 0x7fff).into()),
        number => ("qp", number.into()),
    });
    let address = address.map(|field| ("address", field.value & u128::from(u32::MAX)));
    address.into_iter().chain(owner).collect()
}

#[test]
fn random_tables_work_in_every_mix_of_ipv4_and_ipv6() {
    for mut port in fixtures() {
        for families in 0..if port.is_roce() { 16 } else { 4 } {
            port.scramble(families);
            let mut board = port.start(FULL);
            for index in 0..150 {
                let packet = port.traffic.welcome();
                board.arrive(index, port.traffic.wire(&packet)).unwrap();
                let _ = board.send(&port.traffic.message(), &port.traffic.sideband());
            }
            let counts = board.finish().unwrap();
            assert!(
                count(&counts, "ok") > 100 && count(&counts, "send_accepted") > 5,
                "{counts:?}"
            );
        }
    }
}

#[test]
fn each_bit_of_each_entry_is_compared() {
    for mut port in fixtures() {
        port.scramble(0);
        let (mut board, mut seen) = (port.start(FULL), BTreeSet::new());
        for _ in 0..1000 {
            let packet = port.traffic.welcome();
            let entries = entries(&packet);
            if entries.iter().all(|it| seen.contains(it)) || !port.is_taken(&mut board, &packet) {
                continue;
            }
            seen.extend(entries);
            let is_compared = |field: &FieldValue| COMPARED.contains(&field.name);
            for field in packet.fields().into_iter().filter(is_compared) {
                for bit in 0..field.width {
                    let mut near = packet.clone();
                    near.set(field.header, field.name, field.value ^ 1 << bit)
                        .unwrap();
                    board.arrive(0, port.traffic.wire(&near)).unwrap();
                }
            }
        }
        board.finish().unwrap();
        let limits = limits(&port.dut.target);
        let swept = |table: &str| seen.iter().filter(|(name, _)| *name == table).count();
        assert_eq!(swept("address"), limits.gids + limits.groups);
        assert_eq!(swept("p_key"), limits.p_keys);
        assert!(swept("qp") > QPS, "{seen:x?}");
    }
}

#[test]
fn each_bit_of_a_dma_length_counts_at_each_mtu() {
    let (write_first, write_only, read) = (Opcode(0x06), Opcode(0x0a), Opcode(0x0c));
    for mut port in fixtures() {
        port.settings.qps[UC].transport = Transport::Rc;
        for code in 1..=5 {
            port.settings.mtu = Mtu::from_code(code).unwrap();
            let (mtu, mut board) = (port.settings.mtu.bytes() as u128, port.start(FULL));
            let lengths = (0..32).flat_map(|bit| [1 << bit, mtu ^ 1 << bit]);
            let lengths = Vec::from_iter(lengths.chain([mtu - 1]));
            for &dma_len in &lengths {
                // The PSN that a Read leaves is checked by the counter of gaps, and by the register.
                for (opcode, len) in [(write_first, mtu), (write_only, mtu), (read, 0)] {
                    let packet = port.traffic.for_qp(UC, opcode, Some(len as usize));
                    let mut packet = packet.unwrap();
                    let expected = board.model.recv_psn(port.number(UC)).unwrap_or_default();
                    packet.set("bth", "psn", expected.0.into()).unwrap();
                    packet.set("reth", "dma_len", dma_len).unwrap();
                    board.arrive(0, port.traffic.wire(&packet)).unwrap();
                    board.drain().unwrap();
                }
            }
            let counts = board.finish().unwrap();
            let writes = lengths.iter().filter(|&&dma_len| dma_len >= mtu).count();
            assert_eq!(
                ["ok", "psn_gaps"].map(|name| count(&counts, name) as usize),
                [writes + lengths.len(), 0]
            );
        }
    }
}
