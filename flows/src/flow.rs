//! The packets from one address to one QP of another, and their counts.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use ibforge_model::Transport;
use ibforge_model::header::{Nak, Syndrome};
use ibforge_model::rc::{Seen, Verb};

use crate::finding::Findings;
use crate::key::Key;
use crate::lane::Lane;
use crate::sighting::{Copies, Sighting};
use crate::topic::Topic;

/// A flow's place in the order of first packets.
pub type Id = usize;

/// A flow's destination QP and, if it has a peer, that one's.
pub type Qps = [Option<u32>; 2];

/// How the two directions of a connection were matched.
#[derive(Clone, Copy, PartialEq)]
pub enum Bond {
    Cm,
    Psn,
    Guess,
}

pub struct Flow {
    pub key: Key,
    pub transport: Option<Transport>,
    pub has_described_opcodes: bool,
    /// The flow the other way, which has the responses to this one's requests.
    pub peer: Option<(Id, Bond)>,
    pub udp_port: Option<u16>,
    pub packets: u64,
    /// Of payload; of that, what was not sent before; and of whole frames.
    pub bytes: u64,
    pub new_bytes: u64,
    pub wire_bytes: u64,
    /// The number and the time of its first and of its latest packet.
    pub first: (u64, u64),
    pub last: (u64, u64),
    /// The longest, and the packet that ended it.
    pub silence: (u64, u64),
    /// Messages, in the order of [`Verb::ALL`].
    pub operations: [u64; 6],
    pub acks: u64,
    pub read_responses: u64,
    /// By their code. The last holds those that have no name.
    pub naks: [u64; 6],
    pub rnr_naks: u64,
    pub cnps: u64,
    pub marked: u64,
    pub breaches: u64,
    pub copies: Copies,
    /// Only a flow with requests of a connected transport has one.
    pub lane: Option<Box<Lane>>,
    pub findings: Findings,
}

impl Flow {
    fn new(key: Key) -> Self {
        Self {
            key,
            transport: None,
            has_described_opcodes: false,
            peer: None,
            udp_port: None,
            packets: 0,
            bytes: 0,
            new_bytes: 0,
            wire_bytes: 0,
            first: (0, 0),
            last: (0, 0),
            silence: (0, 0),
            operations: [0; 6],
            acks: 0,
            read_responses: 0,
            naks: [0; 6],
            rnr_naks: 0,
            cnps: 0,
            marked: 0,
            breaches: 0,
            copies: Copies::default(),
            lane: None,
            findings: Findings::default(),
        }
    }

    /// Counts what a packet says by itself.
    pub fn count(&mut self, sighting: &Sighting) {
        let &Sighting { index, time, .. } = sighting;
        if self.packets == 0 {
            (self.first, self.last) = ((index, time), (index, time));
        }
        if time.saturating_sub(self.last.1) > self.silence.0 {
            self.silence = (time - self.last.1, index);
        }
        self.last = (index, time.max(self.last.1));
        self.packets += 1;
        self.bytes += sighting.len;
        self.wire_bytes += sighting.wire_len;
        if let Some(verdict) = sighting.damage {
            self.findings.note(Topic::Damaged, verdict.name(), index);
        }
        if sighting.is_marked {
            self.marked += 1;
            self.findings.note(Topic::Marked, "", index);
        }
        if sighting.transport == Some(Transport::Cnp) {
            self.cnps += 1;
            self.findings.note(Topic::Cnp, "", index);
            return;
        }
        self.transport = sighting.transport.or(self.transport);
        self.has_described_opcodes |= sighting.is_described;
        self.udp_port = sighting.udp_port;
        let Some(seen) = sighting.seen else { return };
        match seen.aeth.map(|(syndrome, _)| syndrome) {
            _ if seen.is_read_response() => self.read_responses += 1,
            Some(Syndrome::Ack(_)) => self.acks += 1,
            Some(Syndrome::RnrNak(_)) => self.rnr_naks += 1,
            Some(Syndrome::Nak(nak)) => self.naks[nak as usize] += 1,
            Some(Syndrome::Reserved(0x60..)) => self.naks[5] += 1,
            _ => {}
        }
    }

    /// Counts a packet that brings something new.
    pub fn count_new(&mut self, sighting: &Sighting) {
        self.new_bytes += sighting.len;
        let verb = sighting
            .seen
            .filter(|seen| seen.ends())
            .and_then(|seen| seen.verb());
        if let Some(verb) = verb {
            self.operations[verb as usize] += 1;
        }
    }

    /// Reports a NAK whose request the capture does not have.
    pub fn count_stray(&mut self, seen: &Seen) {
        let (topic, syndrome) = match seen.aeth.map(|(syndrome, _)| syndrome) {
            None | Some(Syndrome::Ack(_)) => return,
            Some(own @ (Syndrome::RnrNak(_) | Syndrome::Nak(Nak::PsnSequenceError))) => {
                (Topic::StrayNak, own)
            }
            Some(own) => (Topic::FatalNak, own),
        };
        let text = format!("{syndrome}, for a request that is not in the capture");
        self.findings.note(topic, &text, seen.index);
    }

    pub fn messages(&self) -> impl Iterator<Item = (Verb, u64)> {
        Verb::ALL.into_iter().zip(self.operations)
    }
}

#[derive(Default)]
pub struct Flows {
    pub all: Vec<Flow>,
    ids: HashMap<Key, Id>,
}

impl Flows {
    /// The flow with this key, which is added if it is new.
    pub fn id(&mut self, key: Key) -> Id {
        *self.ids.entry(key).or_insert_with(|| {
            self.all.push(Flow::new(key));
            self.all.len() - 1
        })
    }

    pub fn peer(&self, flow: &Flow) -> Option<&Flow> {
        flow.peer.map(|(id, _)| &self.all[id])
    }

    pub fn qps(&self, id: Id) -> Qps {
        [Some(&self[id]), self.peer(&self[id])].map(|flow| Some(flow?.key.dest_qp))
    }

    pub fn join(&mut self, one: Id, other: Id, bond: Bond) {
        self.all[one].peer = Some((other, bond));
        self.all[other].peer = Some((one, bond));
    }

    /// Leaves a flow and its peer to be paired anew.
    pub fn part(&mut self, id: Id) {
        if let Some((peer, _)) = self.all[id].peer.take() {
            self.all[peer].peer.take_if(|(own, _)| *own == id);
        }
    }

    /// The nanoseconds from the first packet of a flow or its peer to the last.
    pub fn duration(&self, flow: &Flow) -> u64 {
        let peer = self
            .peer(flow)
            .filter(|peer| peer.packets > 0)
            .unwrap_or(flow);
        flow.last.1.max(peer.last.1) - flow.first.1.min(peer.first.1)
    }

    /// In bits per second, if time passed.
    pub fn goodput(&self, flow: &Flow) -> Option<f64> {
        let duration = Some(self.duration(flow)).filter(|&nanos| nanos > 0)?;
        Some(8e9 * flow.new_bytes as f64 / duration as f64)
    }
}

impl Index<Id> for Flows {
    type Output = Flow;

    fn index(&self, id: Id) -> &Flow {
        &self.all[id]
    }
}

impl IndexMut<Id> for Flows {
    fn index_mut(&mut self, id: Id) -> &mut Flow {
        &mut self.all[id]
    }
}
