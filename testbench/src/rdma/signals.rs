//! Between the model's requests, completions and events and the engine's signals.

use ibforge_model::Link;
use ibforge_model::address::{QKey, QpNumber};
use ibforge_model::port::Peer;
use ibforge_model::rdma::{
    Completion, ConnectRequest, Event, EventKind, PrivateData, Reason, ReceiveRequest, Status,
    WcOpcode, WorkRequest,
};
use ibforge_sim::bench::{Fields, fields};
use ibforge_sim::bundle::{wide_bytes, wide_fields};

use crate::port::{of_peer, peer_in};

pub fn of_work(request: &WorkRequest) -> Fields {
    let mut values = of_peer(&request.peer);
    values.extend(fields([
        ("id", request.id.into()),
        ("qp", request.qp.0.into()),
        ("opcode", request.opcode.code().into()),
        ("local_addr", request.local_addr.into()),
        ("length", request.length.into()),
        ("remote_addr", request.remote_addr.into()),
        ("r_key", request.r_key.into()),
        ("imm", request.imm.into()),
        ("compare", request.compare.into()),
        ("swap_add", request.swap_add.into()),
        ("signaled", request.signaled.into()),
        ("fence", request.fence.into()),
        ("solicited", request.solicited.into()),
        ("q_key", request.q_key.0.into()),
    ]));
    values
}

pub fn of_receive(request: &ReceiveRequest) -> Fields {
    fields([
        ("id", request.id.into()),
        ("qp", request.qp.0.into()),
        ("local_addr", request.local_addr.into()),
        ("length", request.length.into()),
    ])
}

pub fn of_connect(request: &ConnectRequest) -> Fields {
    let mut values = of_peer(&request.peer);
    values.extend(wide_fields("private_data", &request.private_data));
    values.extend(fields([
        ("disconnect", 0),
        ("qp", request.qp.0.into()),
        ("port", request.port.into()),
    ]));
    values
}

fn known<T>(
    prefix: &str,
    values: &Fields,
    name: &str,
    of: fn(u8) -> Option<T>,
) -> Result<T, String> {
    let code = values[name];
    of(code as u8).ok_or_else(|| format!("{prefix}{name} is {code}, which means nothing"))
}

/// The error names a signal whose value has no meaning.
pub fn completion(link: Link, values: &Fields) -> Result<Completion, String> {
    let mut completion = Completion::new(
        values["id"] as u32,
        QpNumber(values["qp"] as u32),
        known("m_wc_", values, "opcode", WcOpcode::from_code)?,
        known("m_wc_", values, "status", Status::from_code)?,
    );
    let imm = |flag: &str| (values[flag] == 1).then_some(values["imm"] as u32);
    completion.length = values["length"] as u32;
    (completion.imm, completion.invalidated) = (imm("has_imm"), imm("has_invalidated"));
    completion.solicited = values["solicited"] == 1;
    completion.peer = peer("m_wc_", link, values)?;
    Ok(completion)
}

pub fn event(link: Link, values: &Fields) -> Result<Event, String> {
    let mut event = Event::new(
        known("m_event_", values, "kind", EventKind::from_code)?,
        QpNumber(values["qp"] as u32),
        known("m_event_", values, "status", Status::from_code)?,
    );
    let get = |name: &str| values.get(name).copied().unwrap_or(0);
    (event.reason, event.port) = (Reason(get("reason") as u16), get("port") as u16);
    (event.q_key, event.peer) = (QKey(get("q_key") as u32), peer("m_event_", link, values)?);
    let data = wide_bytes("private_data", values);
    let data = data.get(..get("private_length") as usize);
    event.private_data = PrivateData::new(data.ok_or("m_event_private_length is too large")?);
    Ok(event)
}

/// The default, if its signals are all zeros.
fn peer(prefix: &str, link: Link, values: &Fields) -> Result<Peer, String> {
    let mut own = values.iter().filter(|(name, _)| name.starts_with("peer_"));
    match own.any(|(_, &value)| value != 0) {
        true => peer_in(link, values).ok_or(format!("{prefix}peer_network means nothing")),
        false => Ok(Peer::default()),
    }
}
