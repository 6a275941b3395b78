//! The side of a connection that calls, and the user's commands.

use super::datagrams::{BODY, Body};
use super::events::announce_with;
use super::headers::HAS_GRH;
use super::layout::{
    COMMAND_PRIVATE, COUNT, ENTRY, IS_UD, LRH, NUMBER, OWN_GID, OWN_GUID, REASON,
    REP_PRIVATE_BYTES, TOP_BIT, TRANSPORT, entry, event, record, state,
};
use super::messages::{SENDERS_ID, TCP_SPACE, UDP_SPACE, attribute, reason};
use super::path;
use crate::protocol::keywords::Link;
use crate::services::assembler::{Assembler, IT, Place, qp, register};
use crate::services::isa::Test::{Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Output, Pulse, Source};

/// The IP header and the private data behind it.
const IP_HEADER_BYTES: usize = 92;
const LARGEST_MTU: u32 = 5;

pub fn routines(a: &mut Assembler) {
    commands(a);
    request(a);
    reply(a);
    datagrams(a);
}

fn commands(a: &mut Assembler) {
    a.routine("take_command")
        .call("obey")
        .pulse([Pulse::Command])
        .finish();

    a.routine("obey")
        .set(ENTRY, Place::new(Source::Command, 0, ENTRY.bytes));
    a.load(entry::CONTROL)
        .and(NUMBER)
        .tell(Output::Qp, IT)
        .jump_if(Below, 2, "refuse_command");
    a.call("load_number")
        .jump_if(Differs, entry::CONTROL.low(3), "refuse_command");
    a.load(entry::CONTROL)
        .jump_if(HasAny, TOP_BIT, "disconnect");
    a.load(record::STATE)
        .jump_if(Differs, state::IDLE, "refuse_command");
    a.call("is_datagram_qp").when(Differs, 0, |a| {
        a.call("is_free").jump_if(Differs, 0, "refuse_command")
    });
    a.set(record::PORT, entry::P_KEY)
        .set(record::PRIVATE, COMMAND_PRIVATE);
    a.set(record::LISTENER_BIT, 0)
        .call("renew")
        .call("store_path")
        .call("commit");
    if a.config.link == Link::Roce {
        a.load(entry::MAC.at(0, 2))
            .or(entry::MAC.low(4))
            .jump_if(Differs, 0, "call_peer");
        match a.has.neighbours {
            true => a.load(state::FINDING).jump("transmit_as_arp"),
            false => a.jump("reject_unreachable"),
        };
    }

    a.only(path::is_asked_for(a), |a| {
        a.set(record::RESOURCES, LARGEST_MTU)
            .load(entry::LID)
            .jump_if(Equals, 0, "find_path")
    });

    a.routine("call_peer").call("is_datagram_qp");
    a.when(Differs, 0, |a| {
        a.load(state::CALLING).jump("transmit_as_cm")
    });
    a.load(record::PORT)
        .when(Differs, 0, |a| a.load(state::ASKING).jump("transmit_as_cm"));
    a.call("answer_datagram_qp")
        .call("shift_peer")
        .jump("announce_no_data");

    // The accumulator is zero if it is.
    a.routine("is_datagram_qp")
        .load(qp("control"))
        .and(TRANSPORT)
        .xor(IS_UD)
        .finish();

    a.routine("refuse_command")
        .set(event::HEAD, 0)
        .set(event::KIND, event::REJECTED);
    a.set(event::QP, entry::CONTROL.low(3))
        .set(event::REASON, reason::WRONG_QP)
        .jump("announce");

    a.routine("reject_unreachable").load(reason::UNREACHABLE);
    a.routine("reject_call")
        .call("begin_rejection")
        .jump("announce");
    // The call has failed for the reason in the accumulator, and its QP was never started.
    a.routine("begin_rejection")
        .store(REASON)
        .set(record::STATE, state::IDLE);
    a.load(event::REJECTED)
        .call("begin_event")
        .set(event::REASON, REASON)
        .finish();
}

fn load_path_mtu<'a, 'b>(a: &'a mut Assembler<'b>) -> &'a mut Assembler<'b> {
    let has_paths = path::is_asked_for(a);
    a.call("load_mtu")
        .only(has_paths, |a| a.at_most(record::RESOURCES))
}

fn request(a: &mut Assembler) {
    a.routine("send_req")
        .load(attribute::REQ)
        .call("begin_own")
        .call("load_own_guid");
    a.set(COUNT, qp("retry"));
    let (control, limits, timers) = (qp("control"), qp("limits"), register("services", "cm"));
    let (reads, is_roce) = (a.config.reads as u32, a.config.link == Link::Roce);
    let mut body = Body::from(a, 4);
    body.field(12, 2, TCP_SPACE)
        .place(14, record::PORT)
        .place(16, OWN_GUID);
    body.field(32, 3, control)
        .field(35, 1, reads)
        .field(39, 1, limits);
    body.computed(43, 1, |a| a.load(timers).left(3))
        .place(44, record::PSN);
    body.computed(47, 1, |a| a.load(timers).left(3).or(COUNT.at(2, 1)))
        .place(48, entry::P_KEY);
    body.computed(50, 1, |a| load_path_mtu(a).left(4).or(COUNT.at(1, 1)));
    body.computed(51, 1, |a| a.load(timers).right(4).and(0xf0));
    match is_roce {
        true => body.field(52, 4, u32::MAX),
        false => body.place(52, LRH.low(2)).place(54, entry::LID),
    };
    body.place(56, OWN_GID).place(72, entry::GID);
    body.computed(88, 3, |a| a.load(entry::FLOW).left(4));
    body.computed(92, 1, |a| a.load(entry::FLOW.at(0, 2)).right(4))
        .place(93, entry::HOPS);
    if !is_roce {
        body.computed(94, 1, |a| {
            a.load(entry::SUBNET)
                .left(4)
                .when(HasNone, HAS_GRH << 4, |a| a.or(8))
        });
    }
    body.computed(95, 1, |a| a.load(COUNT).left(3));
    body.leave(140, IP_HEADER_BYTES).call("send_ip_header");
    body.end();
}

fn reply(a: &mut Assembler) {
    let has_paths = path::is_asked_for(a);
    a.routine("take_rep").call("find_connection");
    a.when(Equals, state::IDLE, |a| {
        a.load(reason::UNKNOWN_ID).jump("send_rej")
    });
    a.when(Equals, state::ESTABLISHED, |a| {
        a.load(record::LISTENER_BIT)
            .jump_if(Equals, 0, "send_rtu")
            .jump("drop_mad")
    });
    a.jump_if(Differs, state::CALLING, "drop_mad");
    a.set(record::PEER_ID, SENDERS_ID)
        .set(record::PEER_QP, BODY.at(12, 3));
    a.set(record::PEER_GUID, BODY.at(28, 8));
    a.call("lock")
        .call("remember")
        .only(has_paths, |a| load_path_mtu(a).write("mtu", IT))
        .write("peer_qp", record::PEER_QP)
        .write("send_psn", BODY.at(20, 3));
    a.set(COUNT, record::RETRY)
        .load(BODY.at(27, 1))
        .right(5)
        .store(COUNT.at(1, 1));
    a.load(BODY.at(24, 1))
        .call("start_qp")
        .call("send_rtu")
        .call("connect");
    announce_with(a, BODY.low(REP_PRIVATE_BYTES), true);

    a.routine("send_rtu")
        .load(attribute::RTU)
        .call("begin_own")
        .jump("end_plain");
}

fn datagrams(a: &mut Assembler) {
    a.routine("send_sidr_req")
        .load(attribute::SIDR_REQ)
        .call("begin_own");
    let mut body = Body::from(a, 4);
    body.place(4, entry::P_KEY)
        .field(12, 2, UDP_SPACE)
        .place(14, record::PORT);
    body.leave(16, IP_HEADER_BYTES).call("send_ip_header");
    body.end();

    a.routine("take_sidr_rep")
        .load(SENDERS_ID)
        .tell(Output::Qp, IT);
    a.jump_if(Differs, record::OWN_ID, "drop_mad");
    a.load(record::STATE)
        .jump_if(Differs, state::ASKING, "drop_mad");
    a.load(BODY.at(4, 1)).when(Differs, 0, |a| {
        a.or(reason::SIDR).call("begin_rejection");
        announce_with(a, BODY.low(136), false);
        a
    });
    a.call("lock")
        .write("peer_qp", BODY.at(8, 3))
        .call("commit");
    a.call("answer_datagram_qp")
        .set(event::Q_KEY, BODY.at(20, 4));
    announce_with(a, BODY.low(136), true);

    a.routine("answer_datagram_qp")
        .set(record::STATE, state::IDLE);
    a.load(event::CONNECTED).jump("begin_event");
}
