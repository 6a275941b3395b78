//! Messages of the connection manager that are lost, late or repeated.

use ibforge_model::port::Settings;
use ibforge_model::rdma::Reason;

use super::super::case::Run;
use super::super::named::peer::*;
use super::calls::listening;
use super::scene::{PATIENCE, Paths, SHORT, play};
use super::{has_cm, test};

pub const TESTS: &[Test] = &[
    test(
        has_cm,
        "cm.lost_req",
        "A REQ is repeated until a REP or a REJ comes, or the retries end",
        lost_req,
    ),
    test(
        has_cm,
        "cm.lost_rep",
        "A REP is repeated for its REQ and as that REQ says, and then its QP is free",
        lost_rep,
    ),
    test(
        has_cm,
        "cm.lost_rtu",
        "The first packet stands for the RTU, and late duplicates change nothing",
        lost_rtu,
    ),
    test(
        has_cm,
        "cm.lost_dreq",
        "A DREQ is repeated until a DREP or a DREQ comes, or the retries end",
        lost_dreq,
    ),
    test(
        has_cm,
        "cm.lost_drep",
        "A repeated DREQ gets a DREP, and spares the QP's next connection",
        lost_drep,
    ),
    test(
        has_cm,
        "cm.mra",
        "An MRA stretches the wait for a REP or an RTU",
        mra,
    ),
];

fn lost_req(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        own.cm.retries = 2;
    };
    play(run, Paths::Either, set_up, |s| {
        let receive = s.receive(0, 9)?;
        let (_, req) = s.dials(0)?;
        for _ in 0..2 {
            s.expires(PATIENCE)?;
            s.hears_again(&req)?;
        }
        s.expires(PATIENCE)?;
        s.is_rejected(0, Reason::TIMEOUT, &[])?;

        let (call, _) = s.dials(0)?;
        let rej = call
            .says("REJ")
            .with("local_comm_id", 0u8)
            .with("reason", 28u8);
        s.say(&rej.with_bytes("private_data", &call.private_data))?;
        s.is_rejected(0, Reason(28), &call.private_data[..148])?;
        s.times_out()?;

        let (call, req) = s.dials(0)?;
        s.times_out()?;
        s.hears_again(&req)?;
        s.is_answered(&call, &call.rep())?;
        s.ask(send(0, &[5]), ack(0, 1))?;
        s.stored(receive.local_addr, &[5]);
        s.completes(&[received(&receive, 1)])?;
        s.counted(&[("cm_resends", 3), ("connections", 1)])
    })
}

fn lost_rep(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let mut call = s.call(0);
        let req = s.req(&call).with("local_cm_timeout", SHORT + 1);
        let req = req.with("max_cm_retries", 2u8);
        s.say(&req)?;
        let rep = s.replies(&mut call)?;
        s.say(&req)?;
        for _ in 0..3 {
            s.hears_again(&rep)?;
            s.expires(2 * PATIENCE)?;
        }
        s.is_rejected(0, Reason::TIMEOUT, &[])?;
        s.say(&call.says("RTU"))?;
        s.is_free(0)?;

        let (call, rep) = s.is_called(0)?;
        s.times_out()?;
        s.hears_again(&rep)?;
        s.confirm(&call)?;
        s.works(0)?;
        s.counted(&[("cm_resends", 3), ("connections", 1)])
    })
}

fn lost_rtu(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, _) = s.is_called(0)?;
        s.takes_write(0, 0, 1)?;
        s.is_connected(&call, 56)?;
        s.times_out()?;
        s.say(&call.says("RTU"))?;
        s.say(&s.req(&call))?;
        s.takes_write(0, 1, 2)?;
        s.makes_write(0, 0)?;
        s.counted(&[("connections", 1)])
    })
}

fn lost_dreq(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, _) = s.accepts(0)?;
        s.disconnect(0)?;
        let [dreq, drep] = s.hangs_up(&call)?;
        s.give(write(0, 0, &[1]))?;
        s.expires(PATIENCE)?;
        s.hears_again(&dreq)?;
        s.expires(PATIENCE)?;
        s.is_disconnected(0)?;

        // The late DREP is not that of the next connection, whose DREQs cross.
        let (call, _) = s.dials(0)?;
        s.is_answered(&call, &call.rep())?;
        s.disconnect(0)?;
        let [dreq, own_drep] = s.hangs_up(&call)?;
        s.say(&drep)?;
        s.times_out()?;
        s.hears_again(&dreq)?;
        s.hang_up(&call)?;
        s.is_disconnected(0)?;
        s.say(&own_drep)?;
        s.is_free(0)
    })
}

fn lost_drep(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (old, _) = s.dials(0)?;
        s.is_answered(&old, &old.rep())?;
        let (_, old_packet) = s.wire.frame(&write(0, 0, &[9]).0[0]);
        s.hang_up(&old)?;
        s.is_disconnected(0)?;
        s.hang_up(&old)?;
        s.accepts(0)?;
        s.hang_up(&old)?;
        // By its PSN it is a duplicate or beyond a gap, and is answered so.
        s.hand(old_packet)?;
        s.untouched()?;
        s.sent()?;
        s.works(0)
    })
}

fn mra(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let (call, req) = s.dials(0)?;
        s.say(&call.says("MRA").with("service_timeout", SHORT + 2))?;
        s.expires(5 * PATIENCE)?;
        s.hears_again(&req)?;
        s.is_answered(&call, &call.rep())?;
        s.hang_up(&call)?;
        s.is_disconnected(0)?;

        let (call, rep) = s.is_called(0)?;
        s.say(
            &call
                .says("MRA")
                .with("message", 1u8)
                .with("service_timeout", SHORT + 1),
        )?;
        s.expires(3 * PATIENCE)?;
        s.hears_again(&rep)?;
        s.confirm(&call)
    })
}
