//! The side that calls.

use super::super::desk::Desk;
use super::super::retry::Retry;
use super::connection::{Connection, Remote, State};
use super::message::{ABOUT_REP, Message, Route, TCP, UDP, guid};
use super::{Manager, path};
use crate::address::{Gid, Lid, Psn, QKey, QpNumber, ServiceId};
use crate::mad::Draft;
use crate::port::{Peer, Port, Qp};
use crate::rdma::{ConnectRequest, EventKind, Reason};
use crate::{Link, Transport};

const UNKNOWN_COMM_ID: u16 = 6;

/// The source and the destination, or zeros.
fn gids(port: &Port, peer: &Peer) -> [Gid; 2] {
    let own = port.settings().gids.get(usize::from(peer.gid_index));
    [own.copied(), peer.gid].map(Option::unwrap_or_default)
}

/// The header of rdma_cm, and then the user's bytes.
fn private_data(port: &Port, request: &ConnectRequest, comm_id: u32) -> Vec<u8> {
    let gids = gids(port, &request.peer);
    let (version, mask) = match port.settings().link == Link::Roce && gids[1].is_ipv4() {
        true => (4, u32::MAX.into()),
        false => (6, u128::MAX),
    };
    let mut bytes = vec![0, version << 4];
    bytes.extend((0xC000 | comm_id as u16).to_be_bytes());
    bytes.extend(gids.iter().flat_map(|gid| (gid.0 & mask).to_be_bytes()));
    bytes.extend(request.private_data);
    bytes
}

/// A REQ with all of its path but the GIDs.
pub(super) fn with_path(req: Draft, port: &Port, peer: &Peer) -> Draft {
    let settings = port.settings();
    let path_bits = Lid(peer.path_bits.into()).path_bits(settings.lmc);
    let lids = match settings.link {
        Link::Roce => [Lid::PERMISSIVE.0; 2],
        _ => [settings.lid.0 | u16::from(path_bits), peer.lid.0],
    };
    let is_local = settings.link != Link::Roce && peer.gid.is_none();
    req.with("local_lid", lids[0])
        .with("remote_lid", lids[1])
        .with("flow_label", peer.flow_label)
        .with("tclass", peer.tclass)
        .with("hop_limit", peer.hop_lmt)
        .with("sl", peer.sl)
        .with("subnet_local", is_local)
}

fn req(port: &Port, qp: &Qp, peer: &Peer, psn: Psn, draft: Draft) -> Draft {
    let (settings, own, gids) = (port.settings(), qp.attributes, gids(port, peer));
    with_path(draft, port, peer)
        .with("local_ca_guid", guid(port))
        .with("local_qpn", qp.number.0)
        .with("responder_resources", port.limits().reads as u64)
        .with("initiator_depth", own.max_rd_atomic)
        .with("remote_cm_timeout", settings.cm.timeout)
        .with("starting_psn", psn.0)
        .with("local_cm_timeout", settings.cm.timeout)
        .with("retry_count", own.retry_cnt)
        .with("mtu", port.path_mtu(Some(qp)).code())
        .with("rnr_retry_count", own.rnr_retry)
        .with("max_cm_retries", settings.cm.retries)
        .with("local_gid", gids[0].0)
        .with("remote_gid", gids[1].0)
        .with("ack_timeout", own.timeout)
}

impl Manager {
    /// Returns whether the call waits for a MAC address.
    pub fn connect(&mut self, desk: &mut Desk, request: &ConnectRequest) -> bool {
        let limits = desk.port.limits();
        let suits = |qp: &&Qp| {
            let is_datagram = limits.services.cm && qp.transport == Transport::Ud;
            (is_datagram || qp.awaits_connection(limits)) && !self.has(qp.number)
        };
        let Some(free) = desk.port.qp(request.qp).filter(suits).cloned() else {
            Self::refuse(desk, request.qp);
            return false;
        };
        let ((comm_id, psn), transaction) = (self.fresh(desk), self.random(desk));
        let (message, space) = if free.is_connected() {
            let draft = Draft::cm("REQ", transaction).with("local_comm_id", comm_id);
            (req(desk.port, &free, &request.peer, psn, draft), TCP)
        } else {
            let draft = Draft::cm("SIDR_REQ", transaction);
            (draft.with("request_id", comm_id), UDP)
        };
        let message = message
            .with("service_id", ServiceId::from_ip(space, request.port).0)
            .with("p_key", free.p_key.0)
            .with_bytes("private_data", &private_data(desk.port, request, comm_id));
        let mut peer = request.peer;
        peer.qp = QpNumber(0);
        let mut connection = Connection {
            state: State::AwaitsMac,
            is_passive: false,
            ending: EventKind::Rejected,
            comm_id,
            psn,
            remote: None,
            route: Route {
                peer,
                p_key: free.p_key,
            },
            port: request.port,
            private_data: Default::default(),
            message,
            retry: None,
            query: None,
            mtu: None,
            free,
        };
        if path::is_needed(desk.port, &peer) {
            let gids = gids(desk.port, &peer);
            connection.query = path::query(desk.port, &connection.route, gids, transaction);
            connection.state = State::AwaitsPath;
            connection.retry = Some(Retry::new(desk.now, desk.port.settings().cm));
            connection.ask(desk);
            let has_asked = connection.query.is_some();
            self.connections.insert(request.qp, connection);
            if !has_asked {
                self.end_search(desk, request.qp, None);
            }
            return false;
        }
        self.connections.insert(request.qp, connection);
        let must_wait = desk.port.settings().link == Link::Roce && peer.mac == 0;
        if !must_wait {
            self.end_search(desk, request.qp, Some(peer.mac));
        }
        must_wait
    }

    pub fn end_search(&mut self, desk: &mut Desk, qp: QpNumber, mac: Option<u64>) {
        let (Some(mac), Some(connection)) = (mac, self.connections.get_mut(&qp)) else {
            return self.end(desk, qp, Reason::UNREACHABLE, Default::default());
        };
        connection.route.peer.mac = mac;
        if connection.free.is_connected() || connection.port != 0 {
            return connection.insist(desk, State::AwaitsRep, desk.port.settings().cm);
        }
        let peer = connection.route.peer;
        desk.tell(EventKind::Connected, qp, |event| event.peer = peer);
        self.forget(qp);
    }

    pub(super) fn take_rep(&mut self, desk: &mut Desk, rep: &Message) {
        let waits = |it: &&mut Connection| !it.is_passive && it.state != State::AwaitsDrep;
        let Some(connection) = self.named_by(rep).filter(waits) else {
            return rep.reject(desk, ABOUT_REP, UNKNOWN_COMM_ID);
        };
        if connection.state == State::AwaitsRep {
            connection.remote = Some(Remote {
                guid: rep.get("local_ca_guid"),
                comm_id: rep.get("local_comm_id") as u32,
            });
            connection.route.peer.qp = QpNumber(rep.get("local_qpn") as u32);
            connection.private_data = rep.private_data();
            let mut qp = connection.joined(rep.get("starting_psn"));
            let (agreed, resources) = (&mut qp.attributes, rep.get("responder_resources"));
            agreed.max_rd_atomic = agreed.max_rd_atomic.min(resources as u8);
            agreed.rnr_retry = rep.get("rnr_retry_count") as u8;
            desk.start(qp);
            connection.establish(desk);
        }
        let rtu = connection.addressed(rep.answer("RTU"));
        connection.route.send(desk, &rtu);
    }

    pub(super) fn take_sidr_rep(&mut self, desk: &mut Desk, rep: &Message) -> Option<()> {
        let (&qp, connection) = self.connections.iter().find(|(_, it)| {
            let is_waiting = it.state == State::AwaitsRep && !it.free.is_connected();
            is_waiting && u64::from(it.comm_id) == rep.get("request_id")
        })?;
        match rep.get("sidr_status") as u8 {
            0 => desk.tell(EventKind::Connected, qp, |event| {
                (event.port, event.peer) = (connection.port, connection.route.peer);
                event.peer.qp = QpNumber(rep.get("qpn") as u32);
                event.q_key = QKey(rep.get("q_key") as u32);
                event.private_data = rep.private_data();
            }),
            status => self.end(desk, qp, Reason::of_sidr(status), rep.private_data()),
        }
        self.forget(qp);
        Some(())
    }
}
