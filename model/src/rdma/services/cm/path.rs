//! Asking the subnet administrator for the path to a GID.

use super::super::desk::Desk;
use super::Manager;
use super::connection::State;
use super::message::Route;
use crate::address::{Gid, Lid, LidKind, Mtu, QpNumber};
use crate::mad::{Draft, Mad};
use crate::port::{Peer, Port};
use crate::rdma::Reason;

/// DGID, SGID, Reversible, NumbPath and P_Key.
const COMPONENTS: u16 = 0x380C;
const GET_RESP: u8 = 0x81;
const BUSY: u64 = 1;

/// Whether a call to this peer must find its path first.
pub fn is_needed(port: &Port, peer: &Peer) -> bool {
    port.limits().services.agents && port.limits().gids > 0 && peer.lid == Lid(0)
}

/// The question for a call, and the way to the administrator, if one is known.
pub fn query(
    port: &Port,
    call: &Route,
    [own, other]: [Gid; 2],
    transaction: u64,
) -> Option<(Route, Draft)> {
    let route = Route {
        peer: Peer {
            lid: Some(port.managed.sm_lid).filter(|lid| lid.0 != 0)?,
            sl: port.managed.sm_sl,
            ..Peer::default()
        },
        p_key: *port.settings().p_keys.first()?,
    };
    let question = Draft::query("PathRecord", transaction)
        .with("component_mask", COMPONENTS)
        .with("dgid", other.0)
        .with("sgid", own.0)
        .with("reversible", true)
        .with("numb_path", 1u8)
        .with("p_key", call.p_key.0);
    Some((route, question))
}

/// `peer` on the path of a record, and that path's MTU.
fn found(record: Mad, peer: Peer) -> Option<(Peer, Mtu)> {
    let get = |field| record.number(field).unwrap_or(0);
    let peer = Peer {
        lid: Lid(get("dlid") as u16),
        sl: get("sl") as u8,
        gid: peer.gid.filter(|_| get("hop_limit") > 1),
        tclass: get("tclass") as u8,
        flow_label: get("flow_label") as u32,
        hop_lmt: get("hop_limit") as u8,
        ..peer
    };
    let mtu = Mtu::from_code(get("mtu").min(5) as u8)?;
    (get("status") == 0 && peer.lid.kind() == LidKind::Unicast).then_some((peer, mtu))
}

impl Manager {
    /// `None` if the packet is no answer to a question of ours.
    pub(super) fn take_path(&mut self, desk: &mut Desk, payload: &[u8]) -> Option<()> {
        let record = Mad::new(payload)?;
        let is_record = (record.class(), record.method(), record.name())
            == (Mad::ADMIN, GET_RESP, Some("PathRecord"));
        let (&qp, connection): (&QpNumber, _) = self.connections.iter_mut().find(|(_, it)| {
            let asked = it
                .query
                .as_ref()
                .map(|(_, question)| question.view().number("transaction_id"));
            is_record
                && it.state == State::AwaitsPath
                && asked == Some(record.number("transaction_id"))
        })?;
        if record.number("status")? & BUSY != 0 {
            return Some(());
        }
        let Some((peer, mtu)) = found(record, connection.route.peer) else {
            self.end(desk, qp, Reason::UNREACHABLE, Default::default());
            return Some(());
        };
        (connection.route.peer, connection.query) = (peer, None);
        if connection.free.is_connected() {
            let mtu = mtu.min(desk.port.path_mtu(Some(&connection.free)));
            connection.mtu = Some(mtu);
            let req = connection.message.clone().with("mtu", mtu.code());
            connection.message = super::active::with_path(req, desk.port, &peer);
        }
        self.end_search(desk, qp, Some(0));
        Some(())
    }
}
