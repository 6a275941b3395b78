//! The connection manager.

mod active;
mod connection;
mod ending;
mod message;
mod passive;
mod path;

use std::collections::BTreeMap;

use self::connection::{Connection, State};
use self::message::{ABOUT_REP, ABOUT_REQ, Message};
use super::desk::Desk;
use super::retry::Expiry;
use crate::Packet;
use crate::address::{Psn, QpNumber};
use crate::port::Peer;
use crate::rdma::Reason;

#[derive(Clone, Debug, Default)]
pub struct Manager {
    connections: BTreeMap<QpNumber, Connection>,
    /// A REQ that waits for a connection to end.
    waiting: Option<Message>,
    dice: u64,
}

impl Manager {
    /// SplitMix64, stirred with the port's name and the time.
    fn random(&mut self, desk: &Desk) -> u64 {
        self.dice = self.dice.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let word = self.dice ^ message::guid(desk.port) ^ desk.now << 24;
        let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        word ^ word >> 31
    }

    /// A communication ID that is not 0 and not in use, and a PSN.
    fn fresh(&mut self, desk: &Desk) -> (u32, Psn) {
        loop {
            let word = self.random(desk);
            let id = word as u32;
            if id != 0 && self.connections.values().all(|it| it.comm_id != id) {
                return (id, Psn((word >> 40) as u32));
            }
        }
    }

    pub fn has(&self, qp: QpNumber) -> bool {
        self.connections.contains_key(&qp)
    }

    pub fn forget(&mut self, qp: QpNumber) {
        self.connections.remove(&qp);
    }

    /// The connection that a message names, by our ID and by the peer's if that is known.
    fn named_by(&mut self, message: &Message) -> Option<&mut Connection> {
        let [ours, theirs] = ["remote_comm_id", "local_comm_id"].map(|it| message.get(it) as u32);
        self.connections.values_mut().find(|it| {
            let is_theirs = it.remote.is_none_or(|remote| remote.comm_id == theirs);
            it.comm_id == ours
                && is_theirs
                && it.free.is_connected()
                && ![State::AwaitsMac, State::AwaitsPath].contains(&it.state)
        })
    }

    pub fn receive(&mut self, desk: &mut Desk, packet: &Packet, sender: Peer) {
        desk.count("cm_received");
        self.waiting = None;
        let message = Message::new(desk.port.settings(), packet, sender);
        let taken = match message {
            Some(message) => self.dispatch(desk, &message),
            None => self.take_path(desk, &packet.payload),
        };
        if taken.is_none() {
            desk.count("cm_dropped");
        }
    }

    /// This and each handler gives `None` if the message is dropped.
    fn dispatch(&mut self, desk: &mut Desk, message: &Message) -> Option<()> {
        match message.name()? {
            "REQ" => self.take_req(desk, message),
            "REP" => self.take_rep(desk, message),
            "SIDR_REQ" => passive::take_sidr_req(desk, message),
            "SIDR_REP" => self.take_sidr_rep(desk, message)?,
            "RTU" => self.take_rtu(desk, message)?,
            "MRA" => self.take_mra(desk, message)?,
            "REJ" => self.take_rej(desk, message)?,
            "DREQ" => self.take_dreq(desk, message)?,
            "DREP" => self.take_drep(desk, message)?,
            _ => return None,
        }
        Some(())
    }

    fn take_mra(&mut self, desk: &Desk, mra: &Message) -> Option<()> {
        let connection = self.named_by(mra)?;
        let awaited = [(State::AwaitsRep, ABOUT_REQ), (State::AwaitsRtu, ABOUT_REP)];
        let fits = awaited.contains(&(connection.state, mra.get("message") as u8));
        let own = desk.port.settings().cm.timeout;
        let retry = connection.retry.as_mut().filter(|_| fits)?;
        retry.stretch(desk.now, [mra.get("service_timeout") as u8, own]);
        Some(())
    }

    pub fn deadline(&self) -> Option<u64> {
        let retries = self.connections.values().filter_map(|it| it.retry);
        retries.map(|it| it.deadline).min()
    }

    pub fn tick(&mut self, desk: &mut Desk) {
        let mut silent = Vec::new();
        for (&qp, connection) in &mut self.connections {
            match connection.retry.as_mut().and_then(|it| it.tick(desk.now)) {
                None => {}
                Some(Expiry::GiveUp) if connection.query.is_some() => {
                    silent.push((qp, Reason::UNREACHABLE));
                }
                Some(Expiry::GiveUp) => silent.push((qp, Reason::TIMEOUT)),
                Some(Expiry::AskAgain) if connection.query.is_some() => connection.ask(desk),
                Some(Expiry::AskAgain) => {
                    desk.count("cm_resends");
                    connection.route.send(desk, &connection.message);
                }
            }
        }
        for (qp, reason) in silent {
            self.end(desk, qp, reason, Default::default());
        }
    }
}
