//! The side of a connection that listens.

use super::datagrams::{BODY, Body};
use super::events::announce_with;
use super::headers::send;
use super::layout::{
    COUNT, ENTRY, HALT, IDS, IS_PARKED, IS_UD, LISTENER, LISTENER_BIT, LISTENER_WORD,
    MAY_SEND_OR_RECEIVE, OWN_GUID, REP_PRIVATE_BYTES, REQ_PRIVATE_BYTES, SENDER, TEMPORARY,
    TOP_BIT, TOTAL, TRANSPORT, entry, event, record, state,
};
use super::messages::{RECEIVERS_ID, SENDERS_ID, TCP_SPACE, TID, UDP_SPACE, attribute, reason};
use crate::blocks::registers::ENTRY_BYTES;
use crate::protocol::keywords::Link;
use crate::services::assembler::{Assembler, IT, Place, RETURN, THAT_MANY, mask, qp, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Code, Output, Pulse, Watch};
use crate::services::registers::{LISTENERS, PRIVATE_BYTES};

/// Of a REQ. A SIDR_REQ has its service ID in the same place.
const SERVICE: Place = BODY.at(8, 8);
const GUID: Place = BODY.at(16, 8);
const QP: Place = BODY.at(32, 3);
const IP_HEADER: Place = BODY.at(140, 36);
/// A probe is sent again so often.
const PROBE_RETRIES: u32 = 2;
const SIDR_PRIVATE_BYTES: usize = 136;
/// In a listener's `CONTROL`: its requests have no IP header.
const HAS_SERVICE: u32 = 1 << 30;

const fn byte(offset: usize) -> Place {
    BODY.at(offset, 1)
}

pub fn routines(a: &mut Assembler) {
    listeners(a);
    request(a);
    accept(a);
    reply(a);
    datagrams(a);
}

fn listeners(a: &mut Assembler) {
    // Looks for the service in the port space of the accumulator, and loads `LISTENER_BIT`, which is 0 for none.
    a.routine("find_listener").store(TOTAL);
    a.set(LISTENER_BIT, 1)
        .load(0)
        .label("next_listener")
        .store(LISTENER);
    a.left(ENTRY_BYTES.ilog2()).tell(Output::Offset, IT);
    a.load(register("listener", "control"))
        .jump_if(HasNone, TOP_BIT, "is_another_service");
    a.store(LISTENER_WORD)
        .and(0xffff)
        .jump_if(Differs, SERVICE.low(2), "is_another_service");
    a.set(COUNT, 0);
    a.only(a.config.link == Link::Ib, |a| {
        a.load(LISTENER_WORD).when(HasAny, HAS_SERVICE, |a| {
            a.load(register("listener", "service1")).jump_if(
                Differs,
                SERVICE.at(4, 2),
                "is_another_service",
            );
            a.set(COUNT, register("listener", "service0"))
                .jump("has_space")
        })
    });
    a.load(TOTAL)
        .jump_if(Differs, SERVICE.at(4, 2), "is_another_service");
    a.label("has_space")
        .load(COUNT)
        .when(Equals, SERVICE.at(0, 4), |a| a.load(LISTENER_BIT).finish());
    a.label("is_another_service");
    a.load(LISTENER_BIT).left(1).store(LISTENER_BIT);
    a.load(LISTENER)
        .add(1)
        .jump_if(Below, LISTENERS as u32, "next_listener");
    a.load(0).finish();

    // Sends that listener's private data, and zeros up to `TOTAL` bytes.
    a.routine("send_private")
        .load(LISTENER)
        .left(ENTRY_BYTES.ilog2())
        .tell(Output::Offset, IT);
    a.set(LISTENER_WORD, register("listener", "control"));
    a.load(LISTENER)
        .left(PRIVATE_BYTES.ilog2())
        .store(TEMPORARY);
    a.load(0).label("next_private_word").store(COUNT);
    a.when(Below, TOTAL, |a| {
        a.when(Below, LISTENER_WORD.at(1, 1), |a| {
            a.or(TEMPORARY).tell(Output::Offset, IT);
            let word = register("private", "word");
            send(a, 4, word)
                .load(COUNT)
                .add(4)
                .jump("next_private_word")
        })
    });
    a.load(TOTAL).subtract(COUNT);
    send(a, THAT_MANY, 0).finish();

    // The accumulator is zero if the QP is an RC one that is not in use.
    a.routine("is_free")
        .load(record::STATE)
        .jump_if(Differs, state::IDLE, RETURN);
    a.load(qp("limits")).and(HALT).jump_if(Differs, 0, RETURN);
    a.load(qp("control"))
        .and(MAY_SEND_OR_RECEIVE | TRANSPORT)
        .finish();
}

/// Changes the chosen QP.
fn request(a: &mut Assembler) {
    a.routine("take_req").set(IS_PARKED, 0);
    a.for_each_qp("is_another_peer", |a| {
        a.load(record::STATE)
            .jump_if(Below, state::ACCEPTING, "is_another_peer");
        a.jump_unless_same(GUID, record::PEER_GUID, "is_another_peer");
        a.load(SENDERS_ID).when(Equals, record::PEER_ID, |a| {
            a.load(record::STATE)
                .jump_if(Equals, state::ACCEPTING, "send_rep")
                .finish()
        });
        a.load(QP).when(Equals, record::PEER_QP, |a| {
            a.load(reason::STALE).call("send_rej").jump("leave")
        })
    });
    a.load(TCP_SPACE)
        .call("find_listener")
        .jump_if(Equals, 0, "refuse_service");
    a.load(byte(43)).when(HasAny, 0b110, |a| {
        a.load(reason::TRANSPORT).jump("send_rej")
    });
    a.load(LISTENER_WORD).when(HasNone, HAS_SERVICE, |a| {
        a.load(IP_HEADER.at(0, 1))
            .when(Differs, 0, |a| a.load(reason::CONSUMER).jump("send_rej"))
    });

    // `COUNT` tells whether the listener has an RC QP at all.
    a.set(COUNT, 0).for_each_qp("is_no_use", |a| {
        a.load(qp("listen"))
            .jump_if(HasNone, LISTENER_BIT, "is_no_use");
        a.load(qp("control"))
            .jump_if(HasAny, TRANSPORT, "is_no_use")
            .set(COUNT, 1);
        a.load(qp("p_key"))
            .xor(BODY.at(48, 2))
            .jump_if(HasAny, 0x7fff, "is_no_use");
        a.call("is_free")
            .jump_if(Equals, 0, "accept")
            .load(record::STATE);
        a.when(Differs, state::LEAVING, |a| {
            a.subtract(state::HALTING).jump_if(AtLeast, 2, "is_no_use")
        });
        a.set(IS_PARKED, 1)
    });
    a.load(IS_PARKED)
        .jump_if(Differs, 0, RETURN)
        .load(COUNT)
        .jump_if(Equals, 0, "refuse_service");
    a.load(reason::NO_QP).call("send_rej");
    a.for_each_qp("is_probed", |a| {
        a.load(qp("listen"))
            .jump_if(HasNone, LISTENER_BIT, "is_probed");
        a.load(record::LISTENER_BIT)
            .jump_if(Equals, 0, "is_probed")
            .load(record::STATE);
        a.when(Equals, state::ESTABLISHED, |a| {
            a.tell(Output::Watch, mask([Watch::Packet, Watch::Failure]));
            a.load(state::PROBING)
                .call("transmit_as_cm")
                .set(record::TRIES, PROBE_RETRIES)
        });
        // A caller that has vanished before its RTU gets no more time than the others.
        a.load(record::STATE).when(Equals, state::ACCEPTING, |a| {
            a.load(record::TRIES)
                .at_most(PROBE_RETRIES)
                .store(record::TRIES)
        })
    });
    a.finish();
    a.routine("refuse_service")
        .load(reason::SERVICE)
        .jump("send_rej");
}

fn accept(a: &mut Assembler) {
    let reads = a.config.reads as u32;
    a.routine("accept")
        .set(IS_PARKED, 0)
        .call("load_mtu")
        .store(COUNT);
    a.load(byte(50)).right(4).store(TOTAL).subtract(1);
    a.when(AtLeast, COUNT, |a| a.load(reason::MTU).jump("send_rej"));

    a.call("renew")
        .set(record::TID, TID)
        .set(record::PEER_ID, SENDERS_ID);
    a.set(record::PEER_GUID, GUID)
        .set(record::PEER_QP, QP)
        .set(record::PORT, SERVICE.low(2));
    a.set(record::LISTENER, LISTENER)
        .set(record::LISTENER_BIT, LISTENER_BIT);
    a.set(record::PRIVATE, IP_HEADER.then(REQ_PRIVATE_BYTES));
    a.only(a.config.link == Link::Ib, |a| {
        let whole = BODY.at(IP_HEADER.offset - BODY.offset, REQ_PRIVATE_BYTES);
        a.load(LISTENER_WORD)
            .when(HasAny, HAS_SERVICE, |a| a.set(record::PRIVATE, whole))
    });
    a.load(byte(39)).at_most(reads).store(record::RESOURCES);
    a.load(byte(47)).right(3).store(record::TIMEOUT);
    a.load(byte(51)).right(4).store(record::TRIES);

    a.set(ENTRY, SENDER).set(entry::QP.low(3), QP);
    a.load(byte(93))
        .when(Equals, 0, |a| a.load(64))
        .store(entry::HOPS);
    a.load(BODY.at(88, 3)).right(4).store(TEMPORARY);
    a.right(14).xor(TEMPORARY).or(0xc000).store(entry::UDP_PORT);
    a.load(byte(92)).left(20).or(TEMPORARY).store(entry::FLOW);
    a.call("store_path")
        .call("remember")
        .write("mtu", TOTAL)
        .write("send_psn", BODY.at(44, 3));
    a.set(COUNT, record::RETRY)
        .load(byte(50))
        .and(7)
        .store(COUNT.at(1, 1));
    a.load(byte(47))
        .and(7)
        .store(COUNT.at(2, 1))
        .load(byte(95))
        .right(3)
        .store(COUNT.low(1));
    a.load(byte(35)).call("start_qp");
    a.set(record::STATE, state::ACCEPTING)
        .tell(Output::Watch, mask([Watch::Packet, Watch::Failure]));
    a.jump("transmit");
}

fn reply(a: &mut Assembler) {
    a.routine("send_rep")
        .load(attribute::REP)
        .call("begin_own")
        .call("load_own_guid");
    a.set(LISTENER, record::LISTENER)
        .set(TOTAL, REP_PRIVATE_BYTES as u32);
    let (control, limits) = (qp("control"), qp("limits"));
    let mut body = Body::from(a, 4);
    body.place(4, IDS.low(4))
        .field(12, 3, control)
        .place(20, record::PSN);
    body.place(24, record::RESOURCES).field(25, 1, limits);
    body.computed(26, 1, |a| a.load(record::RETRY.low(1)).left(3));
    body.computed(27, 1, |a| a.load(record::RETRY.at(1, 1)).left(5))
        .place(28, OWN_GUID);
    body.leave(36, REP_PRIVATE_BYTES).call("send_private");
    body.end();

    a.routine("take_rtu")
        .call("find_connection")
        .jump_if(Below, state::ACCEPTING, "drop_mad");
    a.jump_if(Equals, state::PROBING, "settle")
        .jump_if(Differs, state::ACCEPTING, RETURN);
    a.routine("establish").call("connect");
    announce_with(a, record::PRIVATE, true);

    // Begins the event too.
    a.routine("connect")
        .pulse([Pulse::Connections])
        .set(record::ENDING, event::DISCONNECTED);
    a.load(event::CONNECTED).call("begin_event");
    a.routine("settle").set(record::STATE, state::ESTABLISHED);
    a.tell(Output::Watch, Watch::Failure.mask()).finish();
}

/// Changes the chosen QP.
fn datagrams(a: &mut Assembler) {
    // The answer bears the request's ID where others have their sender's.
    a.routine("take_sidr_req").set(RECEIVERS_ID, SENDERS_ID);
    a.load(UDP_SPACE)
        .call("find_listener")
        .when(Differs, 0, |a| {
            a.for_each_qp("is_no_datagram_qp", |a| {
                a.load(qp("listen"))
                    .jump_if(HasNone, LISTENER_BIT, "is_no_datagram_qp");
                a.load(qp("control"))
                    .and(TRANSPORT)
                    .jump_if(Equals, IS_UD, "send_sidr_rep")
            })
        });
    a.load(attribute::SIDR_REP).call("begin_answer");
    Body::from(a, 4).field(4, 1, 1).place(12, SERVICE).end();

    a.routine("send_sidr_rep")
        .load(attribute::SIDR_REP)
        .call("begin_answer");
    a.set(TOTAL, SIDR_PRIVATE_BYTES as u32);
    let (control, q_key) = (qp("control"), qp("q_key"));
    let mut body = Body::from(a, 4);
    body.field(8, 3, control)
        .place(12, SERVICE)
        .field(20, 4, q_key);
    body.leave(96, SIDR_PRIVATE_BYTES).call("send_private");
    body.end();
}
