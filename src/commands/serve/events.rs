//! What the server reports, as JSON and for people.

use std::fmt;

use ibforge_capture::text;
use ibforge_model::Link;
use ibforge_model::address::{Gid, QpNumber};
use ibforge_model::fabric::LinkState;
use ibforge_model::port::{Network, Peer};
use ibforge_model::rdma::{self, Completion, EventKind};
use ibforge_testbench::board::Status;
use ibforge_testbench::mac_address;
use ibforge_testbench::rdma::command::Refusal;
use serde_json::{Value, json};

pub enum Event {
    /// With a description of the cable.
    Ready(String),
    PeerCame,
    PeerLeft,
    /// The link's new state, and the port's LID.
    Link(LinkState, u16),
    /// What a board says on its UART.
    Status(Status),
    Completion(Completion, Link),
    Qp(Box<rdma::Event>, Link),
    Peek(Vec<u8>),
    QpSet(QpNumber),
    RegionSet(u32),
    /// With the command's line.
    Error(u64, Refusal),
    Counters(Vec<(&'static str, u64)>),
}

/// The keys whose values are not null.
fn present(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn address(gid: Gid) -> String {
    std::net::Ipv6Addr::from(gid).to_canonical().to_string()
}

/// The keys with which a `post` replies to the sender of a datagram.
fn sender(peer: &Peer, link: Link) -> Value {
    let (is_roce, has_gid) = (link == Link::Roce, peer.gid.is_some());
    json!({
        "peer_qp": peer.qp.0,
        "peer_lid": (!is_roce).then_some(peer.lid.0),
        "peer_sl": (!is_roce).then_some(peer.sl),
        "peer_path_bits": (!is_roce).then_some(peer.path_bits),
        "peer_gid": peer.gid.map(address),
        "peer_gid_index": has_gid.then_some(peer.gid_index),
        "peer_mac": is_roce.then(|| mac_address(peer.mac)),
        "peer_vid": peer.vid,
        "peer_pcp": peer.vid.map(|_| peer.pcp),
        "peer_network": (is_roce && peer.network == Network::V1).then_some("v1"),
    })
}

fn completion(completion: &Completion, link: Link) -> Value {
    let event = json!({
        "event": "completion",
        "id": completion.id,
        "qp": completion.qp.0,
        "opcode": completion.opcode.name(),
        "status": completion.status.name(),
        "length": completion.length,
        "imm": completion.imm,
        "invalidated": completion.invalidated,
        "solicited": completion.solicited.then_some(true),
    });
    with_peer(event, &completion.peer, link)
}

fn of_qp(event: &rdma::Event, link: Link) -> Value {
    let when = |kind, value: Value| (event.kind == kind).then_some(value);
    let has_data = event.kind == EventKind::Connected || !event.private_data.is_empty();
    let object = json!({
        "event": event.kind.name(),
        "qp": event.qp.0,
        "status": when(EventKind::QpError, event.status.name().into()),
        "reason": when(EventKind::Rejected, event.reason.0.into()),
        "message": when(EventKind::Rejected, event.reason.to_string().into()),
        "port": when(EventKind::Connected, event.port.into()),
        "q_key": (event.q_key.0 != 0).then_some(event.q_key.0),
        "private_data": has_data.then(|| hex::encode(&*event.private_data)),
    });
    with_peer(object, &event.peer, link)
}

fn with_peer(mut event: Value, peer: &Peer, link: Link) -> Value {
    if *peer != Peer::default()
        && let Value::Object(members) = sender(peer, link)
    {
        members.into_iter().for_each(|(key, it)| event[key] = it);
    }
    present(event)
}

fn spelt(event: &rdma::Event) -> String {
    let peer = event
        .peer
        .gid
        .map_or(format!("LID {}", event.peer.lid.0), address);
    match event.kind {
        EventKind::Connected => format!("is connected to {peer}, on port {}", event.port),
        EventKind::Rejected => format!("is not connected: {}", event.reason),
        EventKind::Disconnected => "is disconnected".into(),
        EventKind::Unreachable => "is halted: no neighbour answered for its peer".into(),
        _ => format!("is in error: {}", event.status),
    }
}

impl Event {
    /// Some events are only for people.
    pub fn json(&self) -> Option<Value> {
        Some(match self {
            Self::Ready(_) => json!({"event": "ready"}),
            Self::PeerCame | Self::PeerLeft => return None,
            Self::Link(state, lid) => {
                json!({"event": "link", "state": state.to_string().to_lowercase(), "lid": lid})
            }
            Self::Status(Status { state, counters }) => {
                let mut event = json!({"event": "status", "state": state.to_lowercase()});
                counters
                    .iter()
                    .for_each(|(name, count)| event[name] = (*count).into());
                event
            }
            Self::Completion(done, link) => completion(done, *link),
            Self::Qp(event, link) => of_qp(event, *link),
            Self::Peek(data) => json!({"event": "peek", "data": hex::encode(data)}),
            Self::QpSet(qp) => json!({"event": "qp_set", "qp": qp.0}),
            Self::RegionSet(r_key) => json!({"event": "region_set", "r_key": r_key}),
            Self::Error(line, Refusal { key, reason }) => {
                let message = text::printable(reason);
                json!({"event": "error", "line": line, "key": key, "message": message})
            }
            Self::Counters(counts) => {
                let mut event = json!({"event": "counters"});
                for &(name, count) in counts {
                    event[name] = count.into();
                }
                event
            }
        })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(cable) => write!(f, "ready: {}. Ctrl-C ends it.", text::printable(cable)),
            Self::PeerCame => f.write_str("the cable has a peer"),
            Self::PeerLeft => f.write_str("the peer has left"),
            Self::Link(state, 0) => write!(f, "the link is {state}"),
            Self::Link(state, lid) => write!(f, "the link is {state}, with LID {lid}"),
            Self::Status(Status { state, counters }) => {
                write!(f, "the UART says {}", text::printable(state))?;
                counters
                    .iter()
                    .try_for_each(|(name, count)| write!(f, " {}={count}", text::printable(name)))
            }
            Self::Qp(event, _) => write!(f, "QP {} {}", event.qp.0, spelt(event)),
            Self::Counters(counts) => {
                f.write_str("\nCounters that are not zero")?;
                let mut counts = counts.iter().filter(|(_, count)| *count > 0);
                counts.try_for_each(|(name, count)| write!(f, "\n  {name:32}{count:>10}"))
            }
            // Only commands cause the others.
            _ => self.json().unwrap_or_default().fmt(f),
        }
    }
}
