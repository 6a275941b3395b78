//! The connection manager's messages, as they come and go.

use super::super::desk::Desk;
use crate::address::{Guid, PKey, QpNumber};
use crate::mad::{Draft, Mad};
use crate::port::{Peer, Port, Settings};
use crate::rdma::PrivateData;
use crate::{Link, Packet};

/// The port spaces of rdma_cm.
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
/// What rdma_cm puts before its user's private data.
pub const IP_HEADER_LEN: usize = 36;

/// The values of the field `message`.
pub const ABOUT_REQ: u8 = 0;
pub const ABOUT_REP: u8 = 1;

pub fn guid(port: &Port) -> u64 {
    let [_, _, mac @ ..] = port.settings().mac.to_be_bytes();
    match port.settings().link {
        Link::Roce => Guid::from_mac(mac).0,
        _ => port.managed.guid.0,
    }
}

/// The way to a peer's QP1.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub peer: Peer,
    pub p_key: PKey,
}

impl Route {
    pub fn send(&self, desk: &mut Desk, message: &Draft) {
        let qp = QpNumber::GENERAL_SERVICES;
        let to = Peer { qp, ..self.peer };
        if let Some(packet) = desk.port.datagram(qp, self.p_key, &to, message.0.clone()) {
            desk.send_packet(packet);
        }
    }
}

/// A message that has come.
#[derive(Clone, Debug)]
pub struct Message {
    content: Draft,
    /// The way back.
    pub route: Route,
}

impl Message {
    /// `None` if it is of another class, version or method.
    pub fn new(settings: &Settings, packet: &Packet, sender: Peer) -> Option<Self> {
        let mad = Mad::new(&packet.payload)?;
        let theirs = PKey(packet.bth?.p_key);
        let p_key = *settings.p_keys.iter().find(|own| own.matches(theirs))?;
        let is_known = (mad.class(), mad.number("class_version")?, mad.method()) == (Mad::CM, 2, 3);
        is_known.then(|| Self {
            content: Draft(packet.payload.clone()),
            route: Route {
                peer: sender,
                p_key,
            },
        })
    }

    pub fn name(&self) -> Option<&'static str> {
        self.content.view().name()
    }

    pub fn get(&self, field: &str) -> u64 {
        self.content.view().number(field).unwrap_or(0)
    }

    pub fn bytes(&self, field: &str) -> &[u8] {
        let field = self.content.view().get(field);
        field.map_or(&[], |it| it.whole_bytes())
    }

    pub fn private_data(&self) -> PrivateData {
        PrivateData::new(self.bytes("private_data"))
    }

    /// A message of the same transaction.
    pub fn answer(&self, name: &str) -> Draft {
        Draft::cm(name, self.get("transaction_id"))
    }

    pub fn reject(&self, desk: &mut Desk, about: u8, reason: u16) {
        let rej = self
            .answer("REJ")
            .with("remote_comm_id", self.get("local_comm_id"))
            .with("message", about)
            .with("reason", reason);
        desk.count("rejects_sent");
        self.route.send(desk, &rej);
    }
}
