//! Follows the connection manager's exchanges.

use std::collections::{BTreeMap, HashMap};

use ibforge_model::address::{Mtu, ServiceId, Timeout};
use ibforge_model::mad::Mad;
use ibforge_model::rc::Terms;

use crate::flow::{Flows, Id};
use crate::key::{Address, Key};
use crate::sighting::Sighting;
use crate::topic::Topic;
use crate::words;

/// The connections that are remembered beyond one for each flow.
const SPARE: usize = 4096;

/// The requester of the connection, its peer, and the requester's communication ID.
type Name = (Address, Address, u64);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum State {
    Requested,
    Replied,
    Established,
    /// With the end that asked.
    Closing(Address),
    Closed,
}

struct Connection {
    state: State,
    /// The REQ's flow, which gets the findings, and its packet number.
    flow: Id,
    request: u64,
    transaction: Option<u64>,
    service: ServiceId,
    /// The requester's QP, and what the REQ says of requests to it.
    qp: Option<u64>,
    terms: Terms,
    /// The name, the number and the time of the latest message.
    latest: (&'static str, u64, u64),
}

/// The two flows of a new connection, each with what its requests must keep to.
pub type Agreement = [(Key, Terms); 2];

#[derive(Default)]
pub struct Connections {
    open: HashMap<Name, Connection>,
    /// By the packet number of the REQ.
    by_age: BTreeMap<u64, Name>,
}

/// What a REQ or a REP says of the requests that its sender will receive.
fn terms(mad: Mad, base: Terms) -> Terms {
    Terms {
        first_psn: mad.number("starting_psn").map(|psn| psn as u32),
        read_limit: mad
            .number("responder_resources")
            .map(|own| own as u8)
            .filter(|&own| own > 0),
        ..base
    }
}

fn nobody_listens(service: ServiceId) -> String {
    match service.to_ip() {
        Some((_, port)) => format!("nobody listens on port {port}"),
        None => format!("nobody listens on {}", service.describe()),
    }
}

/// Why a REJ refuses a request for `service`, if that is known.
fn rejection(mad: Mad, service: Option<ServiceId>) -> String {
    let Some(reason) = mad.get("reason") else {
        return "the capture cut off the reason".into();
    };
    let words = reason.meaning().unwrap_or("unknown".into());
    match service {
        Some(service) if reason.number() == 8 => {
            format!("{} (REJ reason 8)", nobody_listens(service))
        }
        Some(service) => format!("{words} (REJ reason {reason}) on {}", service.describe()),
        None => format!("{words} (REJ reason {reason})"),
    }
}

impl Connections {
    /// Takes a message that came in flow `id`.
    pub fn follow(
        &mut self,
        mad: Mad,
        sighting: &Sighting,
        id: Id,
        flows: &mut Flows,
    ) -> Option<Agreement> {
        let (
            message,
            &Sighting {
                key, index, time, ..
            },
        ) = (mad.name()?, sighting);
        if message == "SIDR_REP" {
            resolve(mad, index, id, flows);
            return None;
        }
        let as_requester = (key.src, key.dst, mad.number("local_comm_id")?);
        let as_peer = mad
            .number("remote_comm_id")
            .map(|own| (key.dst, key.src, own));
        let name = match (message, as_peer) {
            ("REQ" | "RTU", _) => as_requester,
            (_, Some(name)) if message == "REP" || self.open.contains_key(&name) => name,
            _ => as_requester,
        };
        let is_known = |own: &Connection| {
            own.state != State::Closed && own.transaction == mad.number("transaction_id")
        };
        if message == "REQ" && !self.open.get(&name).is_some_and(is_known) {
            self.request(name, mad, sighting, id, flows);
            return None;
        }
        let Some(connection) = self.open.get_mut(&name) else {
            if message == "REJ" {
                flows[id]
                    .findings
                    .note(Topic::Refused, &rejection(mad, None), index);
            }
            return None;
        };

        let findings = &mut flows[connection.flow].findings;
        let (before, earlier, then) =
            std::mem::replace(&mut connection.latest, (message, index, time));
        let (state, service) = (connection.state, connection.service);
        match message {
            "REP" if state == State::Requested => {
                connection.state = State::Replied;
                findings.note(
                    Topic::Event,
                    &format!("connected to {}", service.describe()),
                    index,
                );
                let back = Key {
                    dest_qp: connection.qp? as u32,
                    ..key
                };
                let forth = key.back_to(mad.number("local_qpn")? as u32);
                return Some([
                    (forth, terms(mad, connection.terms)),
                    (back, connection.terms),
                ]);
            }
            "RTU" if state <= State::Replied => connection.state = State::Established,
            "REJ" => {
                connection.state = State::Closed;
                let packets = [connection.request, index];
                findings
                    .about(Topic::Refused, &rejection(mad, Some(service)))
                    .add(1, &packets);
            }
            "MRA" => {
                let wait = mad
                    .number("service_timeout")
                    .map(|code| Timeout(code as u8).duration().as_nanos() as u64);
                let wait = wait.map_or(String::new(), |wait| {
                    format!(", up to {}", words::time(wait))
                });
                findings.note(
                    Topic::CmWait,
                    &format!("a slow peer asked for more time with an MRA{wait}"),
                    index,
                );
            }
            "DREQ" if state <= State::Established => {
                connection.state = State::Closing(key.src);
                findings.note(Topic::Event, &format!("disconnected by {}", key.src), index);
            }
            "DREP" => connection.state = State::Closed,
            // Both ends may ask at once.
            "DREQ" if state != State::Closing(key.src) => {}
            "REQ" | "REP" | "DREQ" => {
                findings
                    .note(Topic::CmRepeat, before, earlier)
                    .waited(time.saturating_sub(then));
            }
            _ => {}
        }
        None
    }

    fn request(&mut self, name: Name, mad: Mad, sighting: &Sighting, id: Id, flows: &mut Flows) {
        let base = Terms {
            link: sighting.link,
            is_unreliable: mad.number("transport") == Some(1),
            mtu: mad
                .number("mtu")
                .and_then(|code| Mtu::from_code(code as u8)),
            retry_count: mad.number("retry_count").map(|count| count as u8),
            ..Terms::default()
        };
        let connection = Connection {
            state: State::Requested,
            flow: id,
            request: sighting.index,
            transaction: mad.number("transaction_id"),
            service: ServiceId(mad.number("service_id").unwrap_or(0)),
            qp: mad.number("local_qpn"),
            terms: terms(mad, base),
            latest: ("REQ", sighting.index, sighting.time),
        };
        self.forget(name, flows);
        self.open.insert(name, connection);
        self.by_age.insert(sighting.index, name);
        if self.open.len() > flows.all.len() + SPARE {
            self.forget_oldest(flows);
        }
    }

    /// Reports an exchange that was left unfinished.
    fn forget(&mut self, name: Name, flows: &mut Flows) {
        let Some(connection) = self.open.remove(&name) else {
            return;
        };
        self.by_age.remove(&connection.request);
        let (topic, text) = match connection.state {
            State::Requested => (
                Topic::NeverAnswered,
                format!(
                    "no REP or REJ answered the REQ for {}",
                    connection.service.describe()
                ),
            ),
            State::Replied => (Topic::Unanswered, "no RTU answered the REP".into()),
            State::Closing(_) => (Topic::Unanswered, "no DREP answered the DREQ".into()),
            State::Established | State::Closed => return,
        };
        flows[connection.flow]
            .findings
            .note(topic, &text, connection.latest.1);
    }

    fn forget_oldest(&mut self, flows: &mut Flows) -> Option<()> {
        let (_, name) = self.by_age.pop_first()?;
        self.forget(name, flows);
        Some(())
    }

    pub fn finish(&mut self, flows: &mut Flows) {
        while self.forget_oldest(flows).is_some() {}
    }
}

fn resolve(mad: Mad, index: u64, id: Id, flows: &mut Flows) -> Option<()> {
    let (status, service) = (
        mad.get("sidr_status")?,
        ServiceId(mad.number("service_id")?),
    );
    let (topic, text) = match status.number() {
        0 => (
            Topic::Event,
            format!(
                "SIDR resolved {} to QP {}",
                service.describe(),
                mad.get("qpn")?
            ),
        ),
        1 => (
            Topic::Refused,
            format!("{} (SIDR status 1)", nobody_listens(service)),
        ),
        _ => (
            Topic::Refused,
            format!(
                "{} (SIDR status {status})",
                status.meaning().unwrap_or("unknown".into())
            ),
        ),
    };
    flows[id].findings.note(topic, &text, index);
    Some(())
}
