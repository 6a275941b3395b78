//! How a connection starts its QP, and how it ends and gives the QP back.

use super::datagrams::{BODY, Body};
use super::events::announce_with;
use super::layout::{
    COUNT, HALT, IDS, MAY_SEND_OR_RECEIVE, PSN_IS_KNOWN, TEMPORARY, TOP_BIT, event, record, state,
};
use super::messages::{RECEIVERS_ID, SENDERS_ID, attribute, reason};
use crate::services::assembler::{Assembler, IT, RETURN, qp};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Code, Flag, Input, Output, Pulse, Watch};

pub fn routines(a: &mut Assembler) {
    lending(a);
    leaving(a);
    messages(a);
}

fn lending(a: &mut Assembler) {
    a.routine("remember")
        .set(record::MTU, qp("mtu"))
        .set(record::DEPTH, qp("limits"));
    a.set(record::RETRY, qp("retry"));
    a.set(record::ENDING, event::REJECTED)
        .set(record::REASON, reason::TIMEOUT)
        .finish();

    // Under the lock. The accumulator is the peer's responder resources, and `COUNT` the new `RETRY`.
    a.routine("start_qp")
        .at_most(record::DEPTH)
        .call("write_depth")
        .write("retry", COUNT);
    a.load(record::PSN).or(PSN_IS_KNOWN).write("recv_psn", IT);
    a.load(qp("control"))
        .or(MAY_SEND_OR_RECEIVE)
        .jump("commit_as");

    // Lifts a halt too.
    a.routine("write_depth")
        .store(TEMPORARY)
        .load(qp("limits"))
        .and(!(HALT | 0xff));
    a.or(TEMPORARY).write("limits", IT).finish();

    a.routine("end_connection")
        .call("halt")
        .set(record::STATE, state::HALTING);
    a.tell(Output::Watch, Watch::Failure.mask()).finish();

    a.routine("note_failure")
        .load(qp("state"))
        .jump_if(HasNone, TOP_BIT, RETURN);
    a.load(record::STATE)
        .jump_if(AtLeast, state::ACCEPTING, "leave");
    a.jump_if(Differs, state::HALTING, RETURN)
        .tell(Output::Watch, 0);
    a.call("lock")
        .load(qp("control"))
        .and(!MAY_SEND_OR_RECEIVE)
        .call("commit_as");
    a.set(record::STATE, state::DRAINING)
        .pulse([Pulse::Fence])
        .finish();

    // Writing the PSNs restarts the QP, once it has flushed its work.
    a.routine("release")
        .load(Input::Flags)
        .jump_if(HasAny, Flag::Fenced.mask(), RETURN);
    a.call("lock")
        .write("mtu", record::MTU)
        .write("retry", record::RETRY);
    a.load(record::DEPTH)
        .call("write_depth")
        .write("send_psn", 0)
        .write("recv_psn", 0)
        .call("commit");
    a.routine("announce_ending")
        .set(record::STATE, state::IDLE)
        .load(record::ENDING)
        .call("begin_event");
    a.load(record::ENDING).when(Equals, event::REJECTED, |a| {
        a.set(event::REASON, record::REASON)
    });
    a.jump("announce");
}

fn leaving(a: &mut Assembler) {
    a.routine("disconnect")
        .load(record::STATE)
        .jump_if(Equals, state::IDLE, "refuse_command");
    a.jump_if(Equals, state::SEEKING, "refuse_command")
        .set(record::ENDING, event::DISCONNECTED);
    a.jump_if(Below, state::SEEKING, RETURN)
        .jump_if(Below, state::ACCEPTING, "announce_ending");

    a.routine("leave")
        .load(record::STATE)
        .jump_if(Equals, state::LEAVING, RETURN);
    a.call("halt").tell(Output::Watch, 0).call("renew_tid");
    a.load(state::LEAVING).jump("transmit_as_cm");

    a.routine("send_dreq")
        .load(attribute::DREQ)
        .call("begin_own");
    Body::from(a, 4)
        .place(4, IDS.low(4))
        .place(8, record::PEER_QP)
        .end();
}

fn messages(a: &mut Assembler) {
    a.routine("take_drep").call("find_connection");
    a.jump_if(Equals, state::LEAVING, "end_connection")
        .jump("drop_mad");

    a.routine("take_dreq")
        .call("find_connection")
        .when(AtLeast, state::ACCEPTING, |a| {
            a.call("load_number")
                .jump_if(Differs, BODY.at(8, 3), "drop_mad")
                .call("end_connection")
        });
    a.load(attribute::DREP)
        .call("begin_answer")
        .jump("end_plain");

    // A caller that gives up before it has the REP knows no ID of ours, and names itself by its GUID.
    a.routine("take_rej")
        .load(RECEIVERS_ID)
        .when(Equals, 0, |a| {
            a.for_each_qp("is_another_caller", |a| {
                a.load(record::STATE)
                    .jump_if(Differs, state::ACCEPTING, "is_another_caller");
                a.load(SENDERS_ID)
                    .jump_if(Differs, record::PEER_ID, "is_another_caller");
                a.jump_unless_same(BODY.at(12, 8), record::PEER_GUID, "is_another_caller");
                a.jump("is_rejected")
            })
        });
    a.call("find_connection")
        .jump_if(Below, state::CALLING, "drop_mad");
    a.jump_if(AtLeast, state::ACCEPTING, "is_rejected");
    a.load(BODY.at(10, 2)).call("begin_rejection");
    announce_with(a, BODY.low(148), false);
    a.label("is_rejected")
        .set(record::REASON, BODY.at(10, 2))
        .jump("end_connection");
}
