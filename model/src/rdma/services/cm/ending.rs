//! The ways in which a connection ends, or is never made.

use super::super::desk::Desk;
use super::Manager;
use super::connection::{Remote, State};
use super::message::Message;
use crate::address::QpNumber;
use crate::mad::Draft;
use crate::rdma::{EventKind, PrivateData, Reason};

impl Manager {
    /// A command does not suit its QP.
    pub(super) fn refuse(desk: &mut Desk, qp: QpNumber) {
        desk.tell(EventKind::Rejected, qp, |it| it.reason = Reason::WRONG_QP);
    }

    pub fn disconnect(&mut self, desk: &mut Desk, qp: QpNumber) {
        let Some(connection) = self.connections.get_mut(&qp) else {
            return Self::refuse(desk, qp);
        };
        connection.ending = EventKind::Disconnected;
        if connection.remote.is_none() {
            return self.end(desk, qp, Reason::TIMEOUT, Default::default());
        }
        desk.halt(qp);
        self.mourn(desk, qp);
    }

    /// Tells the peer of a QP that is in error, once.
    pub fn mourn(&mut self, desk: &mut Desk, qp: QpNumber) {
        let transaction = self.random(desk);
        if let Some(connection) = self.connections.get_mut(&qp)
            && connection.remote.is_some()
            && connection.state != State::AwaitsDrep
        {
            let dreq = connection.addressed(Draft::cm("DREQ", transaction));
            connection.message = dreq.with("remote_qpn", connection.route.peer.qp.0);
            connection.insist(desk, State::AwaitsDrep, desk.port.settings().cm);
        }
    }

    /// Frees a QP. The reason and the data are for the event of a connection that was never made.
    pub(super) fn end(&mut self, desk: &mut Desk, qp: QpNumber, reason: Reason, data: PrivateData) {
        let Some(connection) = self.connections.remove(&qp) else {
            return;
        };
        if connection.remote.is_some() {
            desk.halt(qp);
            desk.start(connection.free);
        }
        desk.tell(connection.ending, qp, |event| {
            if event.kind == EventKind::Rejected {
                (event.reason, event.private_data) = (reason, data);
            }
        });
        if let Some(req) = self.waiting.take() {
            self.take_req(desk, &req);
        }
    }

    pub(super) fn take_rej(&mut self, desk: &mut Desk, rej: &Message) -> Option<()> {
        let connection = match rej.get("remote_comm_id") {
            // A caller that gives up before it has the REP names itself by its GUID.
            0 => {
                let caller = Remote {
                    guid: u64::from_be_bytes(*rej.bytes("info").first_chunk()?),
                    comm_id: rej.get("local_comm_id") as u32,
                };
                let mut connections = self.connections.values_mut();
                connections.find(|it| it.state == State::AwaitsRtu && it.remote == Some(caller))?
            }
            _ => self.named_by(rej)?,
        };
        let qp = connection.free.number;
        let data = (!connection.is_passive).then(|| rej.private_data());
        let reason = Reason(rej.get("reason") as u16);
        self.end(desk, qp, reason, data.unwrap_or_default());
        Some(())
    }

    pub(super) fn take_dreq(&mut self, desk: &mut Desk, dreq: &Message) -> Option<()> {
        let known = self.named_by(dreq).filter(|it| it.remote.is_some());
        let known = known.map(|it| it.free.number);
        if known.is_some_and(|qp| u64::from(qp.0) != dreq.get("remote_qpn")) {
            return None;
        }
        let drep = dreq
            .answer("DREP")
            .with("local_comm_id", dreq.get("remote_comm_id"))
            .with("remote_comm_id", dreq.get("local_comm_id"));
        dreq.route.send(desk, &drep);
        if let Some(qp) = known {
            self.end(desk, qp, Reason::TIMEOUT, Default::default());
        }
        Some(())
    }

    pub(super) fn take_drep(&mut self, desk: &mut Desk, drep: &Message) -> Option<()> {
        let connection = self.named_by(drep);
        let qp = connection
            .filter(|it| it.state == State::AwaitsDrep)?
            .free
            .number;
        self.end(desk, qp, Reason::TIMEOUT, Default::default());
        Some(())
    }
}
