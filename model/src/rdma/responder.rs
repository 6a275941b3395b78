//! The RC responder: which requests are new, and what each is owed.

use std::collections::VecDeque;

use super::Status;
use super::answers::{ACK, Acknowledgement, Answers, Content, Response};
use super::context::{Context, MAX_MESSAGE_LEN, Position, psn, require};
use super::inbox::{Inbox, Part, Refusal};
use crate::address::Psn;
use crate::header::{Nak, Reth, Syndrome};
use crate::port::{Access, Peer, Qp};
use crate::{Operation, Packet};

const NO_BYTES: Content = Content::Bytes { address: 0, len: 0 };
/// The FETH's selectivity for a whole region, and its placement bit for persistence.
const WHOLE_REGION: u8 = 1;
const PERSISTENCE: u8 = 2;

/// A request that has a response of its own, kept for its duplicates.
#[derive(Clone, Copy, Debug)]
struct Kept {
    start: Position,
    end: Position,
    operation: Operation,
    content: Content,
}

#[derive(Clone, Debug)]
pub struct Responder {
    /// `None` until the first request, if any PSN will do.
    pub expected: Option<Position>,
    msn: u32,
    /// A NAK has asked for the expected PSN.
    is_silent: bool,
    kept: VecDeque<Kept>,
    pub answers: Answers,
}

impl Responder {
    pub fn new(qp: &Qp) -> Self {
        Self {
            expected: qp.recv_psn.map(|psn| psn.0.into()),
            msn: 0,
            is_silent: false,
            kept: VecDeque::new(),
            answers: Answers::default(),
        }
    }

    /// An error is the QP's. Its NAK is left to go out.
    pub fn receive(
        &mut self,
        cx: &mut Context,
        inbox: &mut Inbox,
        packet: &Packet,
    ) -> Result<(), Status> {
        let bth = packet.bth.unwrap_or_default();
        let expected = *self.expected.get_or_insert(bth.psn.into());
        let ahead = Psn(bth.psn).since(psn(expected));
        if ahead < 0 {
            cx.count("duplicates");
            self.repeat(cx, packet, expected + Position::from(ahead), expected);
            return Ok(());
        }
        if ahead > 0 {
            if !std::mem::replace(&mut self.is_silent, true) {
                cx.count("psn_gaps");
                self.owe(expected, Syndrome::Nak(Nak::PsnSequenceError));
            }
            return Ok(());
        }
        self.is_silent = false;
        match self.take(cx, inbox, packet, expected) {
            Ok(()) => {}
            Err(Refusal::NotReady) => {
                self.is_silent = true;
                self.owe(expected, Syndrome::RnrNak(cx.qp.attributes.min_rnr_timer));
            }
            Err(Refusal::Failed(status)) => {
                let nak = match status {
                    Status::RemInvReqErr => Nak::InvalidRequest,
                    Status::RemAccessErr => Nak::RemoteAccessError,
                    _ => Nak::RemoteOperationalError,
                };
                self.owe(expected, Syndrome::Nak(nak));
                inbox.fail(cx, status);
                return Err(status);
            }
        }
        Ok(())
    }

    fn owe(&mut self, position: Position, syndrome: Syndrome) {
        self.answers.acknowledgement = Some(Acknowledgement {
            position,
            syndrome,
            msn: self.msn,
        });
    }

    fn take(
        &mut self,
        cx: &mut Context,
        inbox: &mut Inbox,
        packet: &Packet,
        start: Position,
    ) -> Result<(), Refusal> {
        let bth = packet.bth.unwrap_or_default();
        let operation = bth.opcode.operation().ok_or(Status::RemInvReqErr)?;
        if let Some(part) = Part::of(operation) {
            inbox.take(cx, part, packet, Peer::default())?;
            self.expected = Some(start + 1);
            self.msn = self.msn.wrapping_add(part.closes.into());
            // A NAK that is still waiting would ask for what has now come.
            if bth.ack_req || self.answers.acknowledgement.is_some() {
                self.owe(start, ACK);
            }
            return Ok(());
        }

        let is_allowed = allows(cx.qp.attributes.access, operation);
        require(
            is_allowed && inbox.is_between_messages(),
            Status::RemInvReqErr,
        )?;
        if self.kept.len() >= cx.port.limits().reads.max(1) {
            require(
                self.answers.forget(self.kept[0].start),
                Status::RemInvReqErr,
            )?;
            self.kept.pop_front();
        }
        let content = execute(cx, operation, packet)?;
        let end = start + span(cx, content);
        self.kept.push_back(Kept {
            start,
            end,
            operation,
            content,
        });
        (self.expected, self.msn) = (Some(end), self.msn.wrapping_add(1));
        // Its response acknowledges all before it.
        self.answers.acknowledgement = None;
        self.respond(start, start, content, false);
        Ok(())
    }

    fn respond(&mut self, request: Position, next: Position, content: Content, is_replay: bool) {
        self.answers.add(Response {
            request,
            next,
            content,
            msn: self.msn,
            has_begun: false,
            is_replay,
        });
    }

    fn repeat(&mut self, cx: &mut Context, packet: &Packet, at: Position, expected: Position) {
        let Some(operation) = packet.bth.and_then(|bth| bth.opcode.operation()) else {
            return;
        };
        if Part::of(operation).is_some() {
            // An ACK beyond a Read would tell the peer that its response was lost.
            let is_before_read = self.kept.back().is_some_and(|kept| kept.end > at);
            let position = if is_before_read { at } else { expected - 1 };
            let owed = self.answers.acknowledgement;
            if owed.is_none_or(|owed| owed.position < position) {
                self.owe(position, ACK);
            }
            return;
        }
        let matches = |it: &&Kept| (it.start..it.end).contains(&at) && it.operation == operation;
        let Some(&kept) = self.kept.iter().find(matches) else {
            return;
        };
        let content = match operation {
            Operation::ReadRequest => execute(cx, operation, packet).ok(),
            _ => Some(kept.content),
        };
        if let Some(content) = content.filter(|&it| at + span(cx, it) <= kept.end) {
            self.respond(kept.start, at, content, true);
        }
    }
}

fn span(cx: &Context, content: Content) -> Position {
    match content {
        Content::Bytes { len, .. } => cx.packets(len),
        Content::Original(_) => 1,
    }
}

fn allows(access: Access, operation: Operation) -> bool {
    match operation {
        Operation::ReadRequest => access.read,
        Operation::CompareSwap | Operation::FetchAdd => access.atomic,
        _ => access.write,
    }
}

/// Checks and carries out a request that has a response of its own. A Read is only looked up.
fn execute(cx: &mut Context, operation: Operation, packet: &Packet) -> Result<Content, Status> {
    use Operation::*;
    let word = packet.atomic_eth.map(|eth| Reth {
        va: eth.va,
        r_key: eth.r_key,
        dma_len: 8,
    });
    let Reth { va, r_key, dma_len } = word.or(packet.reth).unwrap_or_default();
    let is_well_formed = match operation {
        ReadRequest | Flush => dma_len <= MAX_MESSAGE_LEN,
        _ => dma_len == 8 && va % 8 == 0,
    };
    let payload_len = if operation == AtomicWrite { 8 } else { 0 };
    require(
        is_well_formed && packet.payload.len() == payload_len,
        Status::RemInvReqErr,
    )?;
    if operation == ReadRequest && dma_len == 0 {
        return Ok(NO_BYTES);
    }

    let feth = packet.feth.unwrap_or_default();
    let range = (feth.selectivity != WHOLE_REGION).then_some((va, dma_len));
    let (address, _) = cx
        .regions
        .reach((r_key, cx.qp.attributes.pd), range, |access| {
            allows(access, operation) && (access.persist || feth.placement & PERSISTENCE == 0)
        })?;
    let Some(eth) = packet.atomic_eth else {
        cx.write(address, &packet.payload, Status::RemOpErr)?;
        let len = if operation == ReadRequest { dma_len } else { 0 };
        return Ok(Content::Bytes { address, len });
    };
    let bytes = cx.read(address, 8, Status::RemOpErr)?;
    let original = u64::from_le_bytes(bytes.try_into().unwrap_or_default());
    let stored = match operation {
        FetchAdd => Some(original.wrapping_add(eth.swap_add)),
        _ => (original == eth.compare).then_some(eth.swap_add),
    };
    if let Some(value) = stored {
        cx.write(address, &value.to_le_bytes(), Status::RemOpErr)?;
    }
    Ok(Content::Original(original))
}
