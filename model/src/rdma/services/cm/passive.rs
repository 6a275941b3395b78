//! The side that listens.

use super::super::desk::Desk;
use super::Manager;
use super::connection::{Connection, Remote, State};
use super::message::{ABOUT_REQ, IP_HEADER_LEN, Message, Route, TCP, UDP, guid};
use crate::address::{Mtu, PKey, QpNumber, ServiceId};
use crate::port::{Listener, Patience, Peer, Port, Qp};
use crate::rdma::{EventKind, PrivateData};
use crate::{Link, Transport};

const NO_QP: u16 = 1;
const NO_LISTENER: u16 = 8;
const WRONG_TRANSPORT: u16 = 9;
const STALE: u16 = 10;
const WRONG_MTU: u16 = 26;
const REFUSED: u16 = 28;
const SIDR_UNSUPPORTED: u8 = 1;

const PROBES: u8 = 3;
const DEFAULT_HOP_LIMIT: u8 = 64;

fn listener<'a>(port: &'a Port, request: &Message, space: u8) -> Option<&'a Listener> {
    let service = ServiceId(request.get("service_id"));
    let mut listeners = port.settings().listeners.iter();
    listeners.find(|it| it.service_id.unwrap_or(ServiceId::from_ip(space, it.port)) == service)
}

/// By their places in the QP table.
fn qps_of(port: &Port, listener: &Listener, transport: Transport) -> Vec<Qp> {
    let qps = listener.qps.iter().filter_map(|&number| port.qp(number));
    let mut qps: Vec<_> = qps
        .filter(|it| it.transport == transport)
        .cloned()
        .collect();
    qps.sort_by_key(|it| port.limits().qp_index(it.number));
    qps
}

fn remote(req: &Message) -> Remote {
    Remote {
        guid: req.get("local_ca_guid"),
        comm_id: req.get("local_comm_id") as u32,
    }
}

fn path(port: &Port, req: &Message) -> Peer {
    let is_roce = port.settings().link == Link::Roce;
    let hop_limit = Some(req.get("hop_limit") as u8).filter(|&it| it != 0);
    let flow_label = req.get("flow_label") as u32;
    Peer {
        qp: QpNumber(req.get("local_qpn") as u32),
        tclass: req.get("tclass") as u8,
        flow_label,
        udp_port: if is_roce {
            0xC000 | (flow_label ^ flow_label >> 14) as u16
        } else {
            0
        },
        hop_lmt: hop_limit.unwrap_or(DEFAULT_HOP_LIMIT),
        ..req.route.peer
    }
}

pub fn take_sidr_req(desk: &mut Desk, request: &Message) {
    let answer = request
        .answer("SIDR_REP")
        .with("request_id", request.get("request_id"))
        .with("service_id", request.get("service_id"));
    let found = listener(desk.port, request, UDP).and_then(|listener| {
        let qps = qps_of(desk.port, listener, Transport::Ud);
        Some((listener, qps.into_iter().next()?))
    });
    let answer = match found {
        None => answer.with("sidr_status", SIDR_UNSUPPORTED),
        Some((listener, qp)) => answer
            .with("qpn", qp.number.0)
            .with("q_key", qp.q_key.0)
            .with_bytes("private_data", &listener.private_data),
    };
    request.route.send(desk, &answer);
}

impl Manager {
    pub(super) fn take_req(&mut self, desk: &mut Desk, req: &Message) {
        let remote = remote(req);
        let mut connections = self.connections.values();
        if let Some(known) = connections.find(|it| it.remote == Some(remote)) {
            if known.state == State::AwaitsRtu {
                known.route.send(desk, &known.message);
            }
            return;
        }
        let stale = self.connections.iter().find(|(_, it)| {
            it.remote.is_some_and(|it| it.guid == remote.guid)
                && it.route.peer.qp == path(desk.port, req).qp
        });
        if let Some((&qp, _)) = stale {
            req.reject(desk, ABOUT_REQ, STALE);
            desk.halt(qp);
            return self.mourn(desk, qp);
        }
        if let Err(reason) = self.admit(desk, req) {
            req.reject(desk, ABOUT_REQ, reason);
        }
    }

    /// The error is the reason of a REJ.
    fn admit(&mut self, desk: &mut Desk, req: &Message) -> Result<(), u16> {
        let listener = listener(desk.port, req, TCP).ok_or(NO_LISTENER)?.clone();
        if req.get("transport") != 0 {
            return Err(WRONG_TRANSPORT);
        }
        if listener.service_id.is_none() && req.bytes("private_data").first() != Some(&0) {
            return Err(REFUSED);
        }
        let qps = qps_of(desk.port, &listener, Transport::Rc);
        if qps.is_empty() {
            return Err(NO_LISTENER);
        }
        let p_key = PKey(req.get("p_key") as u16);
        let suitable = || qps.iter().filter(|it| it.p_key.matches(p_key));
        let state = |qp: &Qp| self.connections.get(&qp.number).map(|it| it.state);
        let is_free = |qp: &&Qp| state(qp).is_none() && qp.awaits_connection(desk.port.limits());
        match suitable().find(is_free) {
            Some(qp) => {
                let mtu = Mtu::from_code(req.get("mtu") as u8);
                let mtu = mtu.filter(|&it| it <= desk.port.path_mtu(Some(qp)));
                self.accept(desk, req, &listener, qp, mtu.ok_or(WRONG_MTU)?);
            }
            None if suitable().any(|it| state(it) == Some(State::AwaitsDrep)) => {
                self.waiting = Some(req.clone());
            }
            None => {
                qps.iter().for_each(|it| self.probe(desk, it.number));
                return Err(NO_QP);
            }
        }
        Ok(())
    }

    fn accept(&mut self, desk: &mut Desk, req: &Message, listener: &Listener, free: &Qp, mtu: Mtu) {
        let ((comm_id, psn), own) = (self.fresh(desk), free.attributes);
        let small = |field| req.get(field) as u8;
        let depth = own.max_rd_atomic.min(small("responder_resources"));
        let resources = (desk.port.limits().reads as u64).min(req.get("initiator_depth"));
        let rep = req
            .answer("REP")
            .with("local_comm_id", comm_id)
            .with("remote_comm_id", req.get("local_comm_id"))
            .with("local_qpn", free.number.0)
            .with("starting_psn", psn.0)
            .with("responder_resources", resources)
            .with("initiator_depth", depth)
            .with("target_ack_delay", own.timeout)
            .with("rnr_retry_count", own.rnr_retry)
            .with("local_ca_guid", guid(desk.port))
            .with_bytes("private_data", &listener.private_data);
        let theirs = req.bytes("private_data");
        let start = listener.service_id.map_or(IP_HEADER_LEN, |_| 0);
        let theirs = theirs.get(start..start + theirs.len() - IP_HEADER_LEN);
        let mut connection = Connection {
            state: State::AwaitsRtu,
            is_passive: true,
            ending: EventKind::Rejected,
            free: free.clone(),
            comm_id,
            psn,
            remote: Some(remote(req)),
            route: Route {
                peer: path(desk.port, req),
                p_key: free.p_key,
            },
            port: listener.port,
            private_data: PrivateData::new(theirs.unwrap_or_default()),
            message: rep,
            retry: None,
            query: None,
            mtu: None,
        };

        let mut qp = connection.joined(req.get("starting_psn"));
        let agreed = &mut qp.attributes;
        (agreed.retry_cnt, agreed.rnr_retry) = (small("retry_count"), small("rnr_retry_count"));
        (agreed.timeout, agreed.max_rd_atomic) = (small("ack_timeout"), depth);
        qp.mtu = Some(mtu);
        desk.start(qp);
        let patience = Patience {
            timeout: small("local_cm_timeout"),
            retries: small("max_cm_retries"),
        };
        connection.insist(desk, State::AwaitsRtu, patience);
        self.connections.insert(free.number, connection);
    }

    fn probe(&mut self, desk: &mut Desk, qp: QpNumber) {
        let Some(connection) = self.connections.get_mut(&qp).filter(|it| it.is_passive) else {
            return;
        };
        let mut patience = desk.port.settings().cm;
        patience.retries = PROBES - 1;
        match (connection.state, &mut connection.retry) {
            (State::Established, _) => connection.insist(desk, State::Probed, patience),
            (State::AwaitsRtu, Some(retry)) => retry.limit(patience.retries),
            _ => {}
        }
    }

    pub(super) fn take_rtu(&mut self, desk: &mut Desk, rtu: &Message) -> Option<()> {
        let qp = self.named_by(rtu)?.free.number;
        self.hear_from(desk, qp);
        Some(())
    }

    /// The peer of this QP lives, and has had the REP.
    pub fn hear_from(&mut self, desk: &mut Desk, qp: QpNumber) {
        let Some(connection) = self.connections.get_mut(&qp) else {
            return;
        };
        match connection.state {
            State::AwaitsRtu => connection.establish(desk),
            State::Probed => (connection.state, connection.retry) = (State::Established, None),
            _ => {}
        }
    }
}
