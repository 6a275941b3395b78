//! What the connection manager knows of one QP.

use super::super::desk::Desk;
use super::super::retry::Retry;
use super::message::Route;
use crate::address::{Mtu, Psn};
use crate::mad::Draft;
use crate::port::{Patience, Qp};
use crate::rdma::{EventKind, PrivateData};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    AwaitsMac,
    AwaitsPath,
    /// Or a SIDR_REP.
    AwaitsRep,
    AwaitsRtu,
    Established,
    Probed,
    AwaitsDrep,
}

/// The other end, once it has spoken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    pub guid: u64,
    pub comm_id: u32,
}

#[derive(Clone, Debug)]
pub struct Connection {
    pub state: State,
    pub is_passive: bool,
    /// The event that will tell of its end.
    pub ending: EventKind,
    /// The QP as it was, and will be again.
    pub free: Qp,
    pub comm_id: u32,
    /// The first PSN that it expects.
    pub psn: Psn,
    pub remote: Option<Remote>,
    /// Its peer's QP number is that of the connection.
    pub route: Route,
    pub port: u16,
    /// What the peer sent, for the event.
    pub private_data: PrivateData,
    /// The message that may have to go again.
    pub message: Draft,
    pub retry: Option<Retry>,
    /// The question for its path, and where that goes.
    pub query: Option<(Route, Draft)>,
    /// That path's MTU.
    pub mtu: Option<Mtu>,
}

impl Connection {
    /// Sends its message until the state changes.
    pub fn insist(&mut self, desk: &mut Desk, state: State, patience: Patience) {
        (self.state, self.retry) = (state, Some(Retry::new(desk.now, patience)));
        self.route.send(desk, &self.message);
    }

    pub fn ask(&self, desk: &mut Desk) {
        if let Some((route, question)) = &self.query {
            route.send(desk, question);
        }
    }

    /// The QP as this connection starts it, but for what the two ends agree on.
    pub fn joined(&self, send_psn: u64) -> Qp {
        Qp {
            send: true,
            receive: true,
            send_psn: Psn(send_psn as u32),
            recv_psn: Some(self.psn),
            peer: self.route.peer,
            mtu: self.mtu.or(self.free.mtu),
            ..self.free.clone()
        }
    }

    pub fn establish(&mut self, desk: &mut Desk) {
        (self.state, self.retry) = (State::Established, None);
        self.ending = EventKind::Disconnected;
        desk.count("connections");
        desk.tell(EventKind::Connected, self.free.number, |event| {
            (event.port, event.peer) = (self.port, self.route.peer);
            event.private_data = self.private_data;
        });
    }

    /// A message that begins with the two communication IDs.
    pub fn addressed(&self, message: Draft) -> Draft {
        message
            .with("local_comm_id", self.comm_id)
            .with("remote_comm_id", self.remote.map_or(0, |it| it.comm_id))
    }
}
