//! The status and the delivery of each packet that a port receives.

use std::collections::VecDeque;

use ibforge_model::port::{Port, Reception};
use ibforge_model::{Packet, Parsed, Verdict};
use ibforge_sim::bench::fields as named;
use ibforge_sim::stream::Frame;

use super::rig::Status;
use super::signals::peer_of;
use crate::case::crc_flags;
use crate::dut::Target;
use crate::fields;
use crate::mismatch::{
    Fault, Mismatch, check_bytes, check_keep, check_ports, check_sideband, check_verdict, compare,
};
use crate::scoreboard::{Due, Scoreboard};

/// The receive buffer holds one packet for this many bytes.
const BYTES_PER_PACKET: usize = 64;

/// A packet that has been through the port and agrees with the model.
pub struct Reading {
    pub reception: Reception,
    /// What the hardware put out. Only a delivered, well-formed packet has headers.
    pub parsed: Parsed,
    /// The receive stream's packet, if it was delivered.
    pub user: Option<Frame>,
}

/// A packet on its way through.
pub struct Flight {
    parsed: Parsed,
    wire: Frame,
    /// The most that it takes in the buffer.
    beats: usize,
}

pub struct Receiver<'a> {
    target: &'a Target,
    pub statuses: Scoreboard<Flight>,
    pub deliveries: Scoreboard<(Flight, Reception)>,
    /// The most that is in the buffer: beats and packets.
    held: (usize, usize),
    /// The same after the last status, which is before the next packet has begun to take room.
    occupied: (usize, usize),
    /// In wire order, with a gap for each packet that is still in the buffer.
    readings: VecDeque<Option<Reading>>,
}

impl<'a> Receiver<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self {
            target,
            statuses: Scoreboard::new("m_status_valid", 1),
            deliveries: Scoreboard::new("m_recv_axis", 1),
            held: (0, 0),
            occupied: (0, 0),
            readings: VecDeque::new(),
        }
    }

    pub fn expect(&mut self, index: u64, parsed: Parsed, wire: Frame) {
        let len = match parsed.verdict {
            Verdict::Ok => parsed.packet.payload.len(),
            _ => wire.data.len() + 1,
        };
        let beats = len.div_ceil(self.target.bus_bytes()).max(1);
        self.statuses.expect(
            0,
            Some(index),
            Flight {
                parsed,
                wire,
                beats,
            },
        );
    }

    /// The oldest packet inside the port.
    pub fn oldest(&self) -> Option<u64> {
        let delivery = self.deliveries.flow(0).front().map(|due| due.packet);
        delivery.or(self.statuses.flow(0).front().map(|due| due.packet))?
    }

    /// The next packet in wire order, once it is through.
    pub fn pop(&mut self) -> Option<Reading> {
        self.readings.front()?.as_ref()?;
        self.readings.pop_front()?
    }

    /// Gives the next packet to the model. The hardware decides on an overflow only if it may not fit.
    pub fn judge(&mut self, model: &mut Port, status: &Status) -> Result<(), Fault> {
        let Due {
            packet,
            item: flight,
            ..
        } = self.statuses.claim_next()?;
        let buffer = self.target.config.rx_buffer;
        let must_fit = self.occupied.0 + flight.beats <= buffer / self.target.bus_bytes()
            && self.occupied.1 < buffer / BYTES_PER_PACKET;
        let room = must_fit || status.fields["overflow"] == 0;
        let reception = model.receive_with_room(&flight.parsed, room);
        self.check_status(&flight, &reception, status)
            .map_err(|wrong| wrong.of(packet))?;
        if reception.delivered {
            self.held = (self.held.0 + flight.beats, self.held.1 + 1);
            self.deliveries.expect(0, packet, (flight, reception));
            self.readings.push_back(None);
        } else {
            self.readings
                .push_back(Some(self.reading(&flight, reception, None)));
        }
        self.occupied = self.held;
        Ok(())
    }

    pub fn deliver(&mut self, user: Frame) -> Result<(), Fault> {
        let due = self.deliveries.claim_next()?;
        let (flight, reception) = due.item;
        self.held = (self.held.0 - flight.beats, self.held.1 - 1);
        self.check_delivery(&flight, &reception, &user)
            .map_err(|wrong| wrong.of(due.packet))?;
        let reading = self.reading(&flight, reception, Some(user));
        let gap = self.readings.iter_mut().find(|reading| reading.is_none());
        *gap.expect("each delivery has one") = Some(reading);
        Ok(())
    }

    fn reading(&self, flight: &Flight, reception: Reception, user: Option<Frame>) -> Reading {
        let model = &flight.parsed;
        let mut parsed = Parsed::new(reception.verdict, Packet::new(model.packet.format));
        if let Some(user) = &user {
            let flag = |name: &str| user.fields.get(name).map(|&flag| flag == 1);
            parsed.icrc_ok = model.icrc_ok.and(flag("icrc_ok"));
            parsed.vcrc_ok = model.vcrc_ok.and(flag("vcrc_ok"));
            if model.verdict == Verdict::Ok {
                parsed.packet = fields::to_packet(self.target, user);
            }
        }
        Reading {
            reception,
            parsed,
            user,
        }
    }

    fn check_status(
        &self,
        flight: &Flight,
        reception: &Reception,
        status: &Status,
    ) -> Result<(), Mismatch> {
        check_verdict("m_status_verdict", &status.fields, reception.verdict)?;
        check_sideband("m_status_sideband", &status.sideband, &flight.wire.sideband)?;
        let mut expected = named([
            ("delivered", reception.delivered.into()),
            ("overflow", reception.overflow.into()),
            ("psn_gap", reception.psn_gap.into()),
        ]);
        if reception.verdict == Verdict::Ok {
            expected.insert("qp_index".into(), reception.qp_index as u128);
        }
        check_ports(self.target.link, "m_status_", &status.fields, &expected)
    }

    fn check_delivery(
        &self,
        flight: &Flight,
        reception: &Reception,
        user: &Frame,
    ) -> Result<(), Mismatch> {
        let (link, model) = (self.target.link, &flight.parsed);
        check_verdict("m_recv_verdict", &user.fields, reception.verdict)?;
        check_sideband("m_recv_sideband", &user.sideband, &flight.wire.sideband)?;
        let mut expected = crc_flags(model, &flight.wire);
        expected.insert("psn_gap".into(), reception.psn_gap.into());
        if model.verdict == Verdict::Ok {
            expected.extend(fields::of_packet(&model.packet));
            check_keep(user, false)?;
            check_bytes(
                "the payload on m_recv_axis",
                &user.data,
                &model.packet.payload,
            )?;
        }
        if reception.verdict == Verdict::Ok {
            let peers = [peer_of(link, user), Some(reception.sender)];
            if peers[0] != peers[1] {
                let [hardware, model] = peers.map(|peer| format!("{peer:x?}"));
                compare("m_recv_peer_*", None, hardware, model)?;
            }
            let indices = [
                ("qp_index", Some(reception.qp_index)),
                ("multicast", Some(reception.group_index.is_some().into())),
                ("group_index", reception.group_index),
                ("p_key_index", reception.p_key_index),
            ];
            let known = indices
                .into_iter()
                .filter_map(|(name, value)| Some((name, value? as u128)));
            expected.extend(named(known));
        }
        check_ports(link, "m_recv_", &user.fields, &expected)
    }
}
