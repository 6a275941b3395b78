//! Connections that end badly.

use ibforge_model::rdma::{EventKind, Reason};

use super::super::case::Run;
use super::super::named::peer::*;
use super::calls::listening;
use super::scene::{JOINED, PATIENCE, Paths, play};
use super::{has_cm, has_neighbours, test};

pub const TESTS: &[Test] = &[
    test(
        has_cm,
        "cm.abandoned",
        "A REJ or a DREQ in place of the RTU frees the QP",
        abandoned,
    ),
    test(
        has_cm,
        "cm.stale",
        "A restarted peer gets REJ 10, its old connection ends, and its next one inherits nothing",
        stale,
    ),
    test(
        has_cm,
        "cm.vanished",
        "A probe spares a peer that lives, and frees the QP of one that vanished in mid-transfer",
        vanished,
    ),
    test(
        has_cm,
        "cm.waiting",
        "A REQ waits for a connection that is ending",
        waiting,
    ),
    test(
        has_cm,
        "cm.error",
        "An error of a QP ends its connection, and so does a halt",
        error,
    ),
    test(
        has_cm,
        "cm.slow_reader",
        "Events wait for their reader, and traffic and ping go on",
        slow_reader,
    ),
];

fn abandoned(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, _) = s.is_called(0)?;
        let rej = call.says("REJ").with("message", 1u8).with("reason", 27u8);
        s.say(&rej.with_bytes("private_data", &call.private_data))?;
        s.is_rejected(0, Reason(27), &[])?;
        s.is_idle(0)?;
        // Linux gives up so when it has not had the REP.
        let (call, _) = s.is_called(0)?;
        let rej = call
            .says("REJ")
            .with("remote_comm_id", 0u8)
            .with("reason", 4u8)
            .with("info_length", 8u8);
        s.say(&rej.clone().with_bytes("info", &(!call.guid).to_be_bytes()))?;
        s.say(&rej.with_bytes("info", &call.guid.to_be_bytes()))?;
        s.is_rejected(0, Reason::TIMEOUT, &[])?;
        let (call, _) = s.is_called(0)?;
        s.hang_up(&call)?;
        s.is_rejected(0, Reason::TIMEOUT, &[])?;
        s.is_free(0)
    })
}

fn stale(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (old, _) = s.accepts(0)?;
        s.works(0)?;
        let (first_psn, mut new) = (s.qp(0).recv_psn, s.call(0));
        (new.guid, new.qpn) = (old.guid, old.qpn);
        let req = s.req(&new);
        s.turns_down(&req, 10)?;
        let [_, drep] = s.hangs_up(&old)?;
        s.turns_down(&req, 10)?;
        s.say(&drep)?;
        s.is_disconnected(0)?;
        s.say(&req)?;
        s.replies(&mut new)?;
        let is_fresh = new.engine_id != old.engine_id && s.qp(0).recv_psn != first_psn;
        s.require(
            is_fresh,
            "the REP",
            "it has the old PSN or communication ID",
        )?;
        s.confirm(&new)?;
        s.works(0)
    })
}

fn vanished(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let ((old, rep), mut new) = (s.accepts(0)?, s.call(0));
        let (req, receive, data) = (s.req(&new), s.receive(0, 600)?, s.data(600));
        for shows_packet in [false, true] {
            s.turns_down(&req, 1)?;
            s.hears_again(&rep)?;
            if shows_packet {
                s.give(send(0, &data).at(0))?;
                s.stored(receive.local_addr, &data[..256]);
            } else {
                s.say(&old.says("RTU"))?;
            }
            s.times_out()?;
        }

        s.turns_down(&req, 1)?;
        for _ in 0..3 {
            s.hears_again(&rep)?;
            s.expires(PATIENCE)?;
        }
        s.is_disconnected(0)?;
        s.completes(&[unused(&receive, WrFlushErr)])?;

        // One that vanishes before its RTU gets no more time than that.
        let mut brief = s.call(0);
        s.say(&s.req(&brief).with("max_cm_retries", 15u8))?;
        let rep = s.replies(&mut brief)?;
        s.turns_down(&req, 1)?;
        for _ in 0..2 {
            s.times_out()?;
            s.hears_again(&rep)?;
        }
        s.times_out()?;
        s.is_rejected(0, Reason::TIMEOUT, &[])?;
        s.say(&req)?;
        s.replies(&mut new)?;
        s.confirm(&new)?;
        s.works(0)
    })
}

fn waiting(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let ((first, _), mut second, mut third) = (s.accepts(0)?, s.call(0), s.call(0));
        s.disconnect(0)?;
        let [dreq, _] = s.hangs_up(&first)?;
        s.say(&s.req(&second))?;
        s.times_out()?;
        s.hears_again(&dreq)?;
        s.times_out()?;
        s.is_disconnected(0)?;
        s.replies(&mut second)?;
        s.confirm(&second)?;

        // A client that calls again straight after its DREQ.
        let dreq = second.says("DREQ").with("remote_qpn", s.qp(0).number.0);
        let frames = [dreq, s.req(&third)].map(|it| s.frame_of(&it));
        frames.into_iter().for_each(|it| s.probe.end.arrive(it));
        s.settle()?;
        s.hears("DREP", &second.ids())?;
        s.is_disconnected(0)?;
        s.replies(&mut third)?;
        s.confirm(&third)?;
        s.works(0)
    })
}

fn error(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, _) = s.accepts(0)?;
        s.ask(read(0, LENGTH, 1), nak(0, DENIED, 0))?;
        s.tells(EventKind::QpError, 0, |it| it.status = RemAccessErr)?;
        s.parts(&call)?;
        let (call, _) = s.accepts(0)?;
        s.works(0)?;
        s.halt(0)?;
        s.parts(&call)?;
        s.is_free(0)
    })
}

fn slow_reader(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, _) = s.is_called(0)?;
        s.stall(Bus::Events, true)?;
        s.say(&call.says("RTU"))?;
        s.works(0)?;
        // Whether its DREP comes now or later is up to the engine.
        s.say(&call.says("DREQ").with("remote_qpn", s.qp(0).number.0))?;
        let early = std::mem::take(&mut s.probe.served);
        s.works(JOINED)?;
        if has_neighbours(s.probe.target) {
            let ([own, peer], [ping, echo]) = (s.hosts(), s.ping(8));
            s.answers(&ping, &echo)?;
            s.answers(&s.question(peer, own), &s.reply(own, peer))?;
        }
        s.stall(Bus::Events, false)?;
        s.probe.served.extend(early);
        s.hears("DREP", &call.ids())?;
        s.is_connected(&call, 56)?;
        s.is_disconnected(0)
    })
}
