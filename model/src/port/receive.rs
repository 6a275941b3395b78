//! The checks of an end port, after those of the parser.

use std::net::{IpAddr, Ipv4Addr};

use super::{Network, Peer, Port, Qp, counters};
use crate::address::{Gid, Lid, LidKind, PKey, Psn, QKey, QpNumber};
use crate::header::Bth;
use crate::{Link, Opcode, Operation, Packet, Parsed, Transport, Verdict};

const MAD_LEN: usize = 256;
/// The management class of directed-route packets.
const DIRECTED_ROUTE: u8 = 0x81;

/// What a port makes of a packet. Of a packet that is not `ok`, only the first three fields tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reception {
    /// `Ok`, or the first check that failed.
    pub verdict: Verdict,
    /// The packet goes to the user.
    pub delivered: bool,
    /// It would have, had there been room.
    pub overflow: bool,
    /// The entry of the QP table. QP0 and QP1 follow the last one.
    pub qp_index: usize,
    /// For a multicast packet, the entry of the group table.
    pub group_index: Option<usize>,
    /// The first entry of the P_Key table that matches.
    pub p_key_index: Option<usize>,
    /// A connected QP expected another PSN.
    pub psn_gap: bool,
    /// Where a reply goes.
    pub sender: Peer,
}

/// Who takes a packet.
#[derive(Clone, Copy)]
enum Target<'a> {
    Qp0,
    Qp1,
    Qp(&'a Qp),
    Group(usize),
}

fn require(holds: bool, otherwise: Verdict) -> Result<(), Verdict> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The source and the destination.
fn gids(packet: &Packet) -> Option<(Gid, Gid)> {
    let mapped = |ip| Gid::from(IpAddr::from(Ipv4Addr::from_bits(ip)));
    let ipv4 = packet.ipv4.map(|ip| (mapped(ip.src), mapped(ip.dst)));
    let ipv6 = packet.ipv6.map(|ip| (Gid(ip.src), Gid(ip.dst)));
    ipv4.or(ipv6)
        .or(packet.grh.map(|grh| (Gid(grh.sgid), Gid(grh.dgid))))
}

/// Whether the opcode is among those of RC, defined or not.
fn is_reliable(opcode: Opcode) -> bool {
    opcode.0 >> 5 == 0
}

/// Whether the opcode is among those kept for congestion notification, defined or not.
fn is_congestion(opcode: Opcode) -> bool {
    opcode.0 >> 5 == 4
}

fn is_on_vl15(packet: &Packet) -> bool {
    packet.lrh.is_some_and(|lrh| lrh.vl == 15)
}

/// Whether the LID or the MAC address is a group's.
fn is_to_group(packet: &Packet) -> bool {
    packet
        .lrh
        .is_some_and(|lrh| Lid(lrh.dlid).kind() == LidKind::Multicast)
        || packet
            .eth
            .is_some_and(|eth| eth.dst.to_be_bytes()[2] & 1 == 1)
}

/// Whether a payload of at most `mtu` bytes suits its operation.
fn has_right_size(operation: Option<Operation>, packet: &Packet, mtu: usize) -> bool {
    use Operation::*;
    let len = packet.payload.len();
    let message_len = packet.reth.map_or(0, |reth| reth.dma_len as usize);
    match operation {
        Some(WriteOnly | WriteOnlyImmediate) => len == message_len,
        Some(WriteFirst) => len == mtu && message_len > mtu,
        Some(SendFirst | SendMiddle | WriteMiddle | ReadResponseFirst | ReadResponseMiddle) => {
            len == mtu
        }
        Some(
            SendLast | SendLastImmediate | SendLastInvalidate | WriteLast | WriteLastImmediate
            | ReadResponseLast,
        ) => len > 0,
        Some(
            ReadRequest | Acknowledge | AtomicAcknowledge | CompareSwap | FetchAdd | Resync | Flush,
        ) => len == 0,
        Some(AtomicWrite) => len == 8,
        _ => true,
    }
}

impl Port {
    /// Checks and counts a packet, when the receive buffer has room for it.
    pub fn receive(&mut self, parsed: &Parsed) -> Reception {
        self.receive_with_room(parsed, true)
    }

    /// Checks and counts a packet. Whether there is `room` depends on timing, which the model lacks.
    pub fn receive_with_room(&mut self, parsed: &Parsed, room: bool) -> Reception {
        let (reception, following) = self.judge(parsed, room);
        self.expected_psns.extend(following);
        self.count(parsed, &reception);
        reception
    }

    /// The second result is the PSN that a connected QP expects next.
    fn judge(&self, parsed: &Parsed, room: bool) -> (Reception, Option<(QpNumber, Psn)>) {
        let packet = &parsed.packet;
        let target = require(parsed.verdict == Verdict::Ok, parsed.verdict)
            .and_then(|()| self.check(packet));
        let verdict = target.err().unwrap_or(Verdict::Ok);
        let reaches_port = !matches!(verdict, Verdict::NotRdma | Verdict::Snapped);
        let is_users = target.is_ok() && !self.is_for_agents(packet);
        let wanted = reaches_port && (is_users || self.settings.promiscuous);
        let p_key = PKey(packet.bth.map_or(0, |bth| bth.p_key));
        let mut reception = Reception {
            verdict,
            delivered: wanted && room,
            overflow: wanted && !room,
            qp_index: 0,
            group_index: None,
            p_key_index: self
                .settings
                .p_keys
                .iter()
                .position(|own| own.matches(p_key)),
            psn_gap: false,
            sender: self.sender(packet),
        };
        let mut following = None;
        match target {
            Ok(Target::Qp0) => reception.qp_index = self.limits.qps,
            Ok(Target::Qp1) => reception.qp_index = self.limits.qps + 1,
            Ok(Target::Group(index)) => {
                reception.qp_index = self.limits.qp_index(self.groups[index].qp);
                reception.group_index = Some(index);
            }
            Ok(Target::Qp(qp)) => {
                reception.qp_index = self.limits.qp_index(qp.number);
                if let Some((psn, taken)) = self.sequence(qp, packet) {
                    reception.psn_gap = self
                        .recv_psn(qp.number)
                        .is_some_and(|expected| expected != psn);
                    following = room.then_some((qp.number, psn + taken));
                }
            }
            Err(_) => {}
        }
        (reception, following)
    }

    /// Checks and counts a packet for a transport, and names the QP that takes it and its sender.
    ///
    /// An RC QP also takes a packet of a wrong size or an unknown opcode, as it owes that a NAK.
    pub(crate) fn admit(&mut self, parsed: &Parsed) -> (Verdict, Option<(QpNumber, Peer)>) {
        let packet = &parsed.packet;
        let opcode = packet.bth.map(|bth| bth.opcode);
        let is_rc = opcode.is_some_and(is_reliable);
        let target = match parsed.verdict {
            Verdict::Ok | Verdict::BadOpcode if is_rc => self.find_target(packet),
            Verdict::Ok => self.check(packet),
            other => Err(other),
        };
        let is_cnp = opcode == Some(Opcode::cnp(self.settings.link));
        let number = match target {
            Ok(Target::Qp0) if self.is_for_agents(packet) => Some(QpNumber::SUBNET_MANAGEMENT),
            Ok(Target::Qp1) => Some(QpNumber::GENERAL_SERVICES),
            Ok(Target::Qp(qp)) => Some(qp.number),
            Ok(Target::Group(index)) => Some(self.groups[index].qp),
            _ => None,
        };
        let (mut reception, _) = self.judge(parsed, true);
        let is_for_services = is_cnp || matches!(target, Ok(Target::Qp0 | Target::Qp1));
        (reception.delivered, reception.psn_gap) = (number.is_some() && !is_for_services, false);
        self.count(parsed, &reception);
        (reception.verdict, number.zip(Some(reception.sender)))
    }

    /// The PSN of a connected QP's request, and how many it takes.
    fn sequence(&self, qp: &Qp, packet: &Packet) -> Option<(Psn, u32)> {
        let bth = packet.bth.filter(|_| qp.is_connected())?;
        if self.options.catalog.describes(bth.opcode) {
            return Some((Psn(bth.psn), 1));
        }
        let taken = match self.options.operation(bth.opcode, self.settings.link)? {
            operation if operation.is_response() => return None,
            Operation::ReadRequest => self.path_mtu(Some(qp)).packets(packet.reth?.dma_len.into()),
            _ => 1,
        };
        Some((Psn(bth.psn), taken as u32))
    }

    fn check(&self, packet: &Packet) -> Result<Target<'_>, Verdict> {
        let target = self.find_target(packet)?;
        let qp = if let Target::Qp(qp) = target {
            Some(qp)
        } else {
            None
        };
        let (len, mtu) = (packet.payload.len(), self.path_mtu(qp).bytes());
        let opcode = packet.bth.unwrap_or_default().opcode;
        require(len <= mtu, Verdict::OverMtu)?;
        let operation = self.options.operation(opcode, self.settings.link);
        require(has_right_size(operation, packet, mtu), Verdict::BadLength)?;
        Ok(target)
    }

    fn find_target(&self, packet: &Packet) -> Result<Target<'_>, Verdict> {
        let bth = packet.bth.ok_or(Verdict::BadOpcode)?;
        require(self.is_addressed(packet), Verdict::BadDlid)?;
        let to_qp0 = self.is_qp0(QpNumber(bth.dest_qp));
        require(
            self.may_use_vl(packet) && is_on_vl15(packet) == to_qp0,
            Verdict::BadVl,
        )?;

        let dgid = gids(packet).map(|(_, dgid)| dgid);
        let mut groups: Vec<usize> = (0..self.groups.len()).collect();
        groups.retain(|&index| Some(self.groups[index].gid) == dgid);
        let is_ours = dgid.is_none_or(|dgid| dgid.0 != 0 && self.settings.gids.contains(&dgid));
        require(is_ours || !groups.is_empty(), Verdict::BadDgid)?;

        let permissive = packet
            .lrh
            .is_some_and(|lrh| [lrh.dlid, lrh.slid].contains(&Lid::PERMISSIVE.0));
        let directed = to_qp0 && packet.payload.get(1) == Some(&DIRECTED_ROUTE);
        require(directed || !permissive, Verdict::BadQp)?;
        let marks = [
            is_to_group(packet),
            !groups.is_empty(),
            QpNumber(bth.dest_qp) == QpNumber::MULTICAST,
        ];
        let target = match marks {
            [false, false, false] => self.check_unicast(packet, &bth)?,
            [true, true, true] => self.check_multicast(packet, &bth, groups)?,
            _ => return Err(Verdict::BadQp),
        };

        Ok(target)
    }

    fn is_addressed(&self, packet: &Packet) -> bool {
        let settings = &self.settings;
        let Some(lrh) = packet.lrh else {
            let is_ours = packet.eth.is_some_and(|eth| eth.dst == settings.mac);
            return settings.active && (is_ours || is_to_group(packet));
        };
        match Lid(lrh.dlid).kind() {
            LidKind::Multicast => true,
            LidKind::Permissive => is_on_vl15(packet),
            _ => Lid(lrh.dlid).belongs_to(settings.lid, settings.lmc),
        }
    }

    fn may_use_vl(&self, packet: &Packet) -> bool {
        packet.lrh.is_none_or(|lrh| match lrh.vl {
            15 => !is_to_group(packet) && packet.grh.is_none(),
            vl => self.settings.active && vl < self.settings.vls,
        })
    }

    /// Once a subnet manager has set the P_Key table, a QP's own key is not enough.
    fn admits_partition(&self, p_key: PKey) -> bool {
        let mut own = self.settings.p_keys.iter();
        !self.managed.enforces_partitions || own.any(|own| own.matches(p_key))
    }

    fn check_multicast(
        &self,
        packet: &Packet,
        bth: &Bth,
        mut groups: Vec<usize>,
    ) -> Result<Target<'_>, Verdict> {
        require(
            bth.opcode.service() == Some(Transport::Ud) && packet.deth.is_some(),
            Verdict::BadQp,
        )?;
        groups.retain(|&index| self.groups[index].p_key.matches(PKey(bth.p_key)));
        let is_member = !groups.is_empty() && self.admits_partition(PKey(bth.p_key));
        require(is_member, Verdict::BadPkey)?;
        let q_key = packet.deth.map(|deth| QKey(deth.q_key));
        groups.retain(|&index| Some(self.groups[index].q_key) == q_key);
        groups
            .first()
            .map(|&index| Target::Group(index))
            .ok_or(Verdict::BadQkey)
    }

    fn check_unicast(&self, packet: &Packet, bth: &Bth) -> Result<Target<'_>, Verdict> {
        let (number, p_key) = (QpNumber(bth.dest_qp), PKey(bth.p_key));
        let carries = |own: QKey| packet.deth.is_none_or(|deth| deth.q_key == own.0);
        let is_datagram = bth.opcode == Opcode::UD_SEND_ONLY && packet.deth.is_some();
        let is_mad = is_datagram && packet.payload.len() == MAD_LEN;
        if self.is_qp0(number) {
            return require(is_mad, Verdict::BadQp).map(|()| Target::Qp0);
        }
        if number == QpNumber::GENERAL_SERVICES {
            require(is_mad, Verdict::BadQp)?;
            require(
                self.settings.p_keys.iter().any(|own| own.matches(p_key)),
                Verdict::BadPkey,
            )?;
            return require(carries(QKey::GENERAL_SERVICES), Verdict::BadQkey)
                .map(|()| Target::Qp1);
        }
        let qp = self
            .qp(number)
            .filter(|qp| qp.receive)
            .ok_or(Verdict::BadQp)?;
        let suits = match bth.opcode.service() {
            Some(transport) => transport == qp.transport,
            None if self.options.catalog.describes(bth.opcode) => true,
            None => is_congestion(bth.opcode) && self.settings.accept_cnp,
        };
        let (peer, sender) = (qp.peer, self.sender(packet));
        let from_peer = (packet.lrh.is_none() || [Lid(0), sender.lid].contains(&peer.lid))
            && (peer.gid.is_none() || peer.gid == sender.gid);
        require(suits && (from_peer || !qp.is_connected()), Verdict::BadQp)?;
        let is_member = qp.p_key.matches(p_key) && self.admits_partition(p_key);
        require(is_member, Verdict::BadPkey)?;
        require(carries(qp.q_key), Verdict::BadQkey)?;
        Ok(Target::Qp(qp))
    }

    fn sender(&self, packet: &Packet) -> Peer {
        let mut peer = Peer {
            hop_lmt: u8::MAX,
            ..Peer::default()
        };
        peer.qp = QpNumber(packet.deth.map_or(0, |deth| deth.src_qp));
        if let Some((source, destination)) = gids(packet) {
            let gids = || self.settings.gids.iter();
            // A group's address is no source, so the reply takes another that its network can carry.
            let suits = |own: &Gid| {
                self.settings.link == Link::Roce && own.is_ipv4() == packet.ipv4.is_some()
            };
            let index = gids()
                .position(|&own| own == destination)
                .or_else(|| gids().position(suits));
            (peer.gid, peer.gid_index) = (Some(source), index.unwrap_or(0) as u8);
        }
        if let Some(lrh) = packet.lrh {
            (peer.lid, peer.sl) = (Lid(lrh.slid), lrh.sl);
            if Lid(lrh.dlid).kind() == LidKind::Unicast {
                peer.path_bits = Lid(lrh.dlid).path_bits(self.settings.lmc);
            }
        }
        if let Some(grh) = packet.grh {
            (peer.tclass, peer.flow_label) = (grh.tclass, grh.flow_label);
        }
        if self.settings.link == Link::Roce {
            peer.mac = packet.eth.map_or(0, |eth| eth.src);
            peer.udp_port = packet.udp.map_or(0, |udp| udp.src_port);
            peer.vid = packet.vlan0.map(|tag| tag.vid);
            peer.pcp = packet.vlan0.map_or(0, |tag| tag.pcp);
            (peer.network, peer.tclass, peer.flow_label) = match (packet.ipv4, packet.ipv6) {
                (Some(ip), _) => (Network::Ipv4, ip.dscp << 2, 0),
                (_, Some(ip)) => (Network::Ipv6, ip.tclass & !3, ip.flow_label),
                _ => (Network::V1, peer.tclass & !3, peer.flow_label),
            };
        }
        peer
    }

    fn count(&mut self, parsed: &Parsed, reception: &Reception) {
        use Verdict::*;
        let (packet, verdict) = (&parsed.packet, reception.verdict);
        let lost = reception.overflow && verdict == Ok;
        let is_error = match parsed.verdict {
            BadKeep | BadVcrc | BadIcrc | BadLver | BadLength | BadIp => true,
            _ => verdict == BadVl && !self.may_use_vl(packet) || lost && !is_on_vl15(packet),
        };
        let counters = &mut self.counters;
        counters.count_if(verdict != Snapped, verdict.name());
        counters.count_if(reception.delivered, "delivered");
        counters.count_if(reception.overflow, "overflows");
        counters.count_if(reception.delivered && reception.psn_gap, "psn_gaps");
        counters.count_if(is_error, "port_rcv_errors");
        counters.count_if(verdict == PhyError, "port_rcv_remote_physical_errors");
        counters.count_if(lost && is_on_vl15(packet), "vl15_dropped");
        counters.count_if(verdict == BadPkey, "p_key_violations");
        counters.count_if(
            verdict == BadPkey && reception.p_key_index.is_none(),
            "port_rcv_constraint_errors",
        );
        counters.count_if(verdict == BadQkey, "q_key_violations");
        if parsed.verdict == Ok {
            counters.add("port_rcv_pkts", 1);
            counters.add("port_rcv_data", counters::words(packet));
        }
    }
}
