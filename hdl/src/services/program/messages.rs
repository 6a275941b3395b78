//! The connection manager's messages: how they come, and what all of them share on the way out.

use super::datagrams::{BODY, Body, HEADER_BYTES};
use super::layout::{
    ATTRIBUTE, ENTRY, IDS, IS_PARKED, MAD, OWN_GID, OWN_GUID, OWN_MAC, REASON, SENDER, TEMPORARY,
    TOP_BIT, entry, record, state,
};
use super::path;
use crate::protocol::keywords::Link;
use crate::protocol::transport::MAD_BYTES;
use crate::services::assembler::{Assembler, IT, Place, RETURN, qp, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny};
use crate::services::isa::{Input, Output, Pulse, Source};

/// The base version, the class, its version and the method.
const CM_SEND: u32 = 0x0107_0203;
pub const TID: Place = MAD.at(8, 8);
pub const SENDERS_ID: Place = BODY.at(0, 4);
pub const RECEIVERS_ID: Place = BODY.at(4, 4);
/// The service ID of an rdma_cm port has these two bytes before the port.
pub const TCP_SPACE: u32 = 0x0106;
pub const UDP_SPACE: u32 = 0x0111;

pub mod attribute {
    pub const REQ: u32 = 0x10;
    pub const MRA: u32 = 0x11;
    pub const REJ: u32 = 0x12;
    pub const REP: u32 = 0x13;
    pub const RTU: u32 = 0x14;
    pub const DREQ: u32 = 0x15;
    pub const DREP: u32 = 0x16;
    pub const SIDR_REQ: u32 = 0x17;
    pub const SIDR_REP: u32 = 0x18;
}

pub mod reason {
    pub const NO_QP: u32 = 1;
    pub const TIMEOUT: u32 = 4;
    pub const UNKNOWN_ID: u32 = 6;
    pub const SERVICE: u32 = 8;
    pub const TRANSPORT: u32 = 9;
    pub const STALE: u32 = 10;
    pub const MTU: u32 = 26;
    pub const CONSUMER: u32 = 28;
    // The engine's own.
    pub const UNREACHABLE: u32 = 0x100;
    pub const WRONG_QP: u32 = 0x101;
    pub const SIDR: u32 = 0x200;
}

pub fn routines(a: &mut Assembler) {
    arrival(a);

    // Each of these two starts a message with the attribute in the accumulator, through the sender's ID.
    a.routine("begin_own")
        .store(ATTRIBUTE)
        .set(IDS, record::IDS)
        .call("load_path")
        .jump("begin_message");
    a.routine("begin_answer")
        .store(ATTRIBUTE)
        .set(IDS.at(0, 8), TID);
    a.set(IDS.at(8, 4), RECEIVERS_ID)
        .set(IDS.low(4), SENDERS_ID)
        .set(ENTRY, SENDER);
    a.call("load_p_key");
    a.label("begin_message").load(1).call("begin_datagram");
    let mut head = Body::from(a, 0);
    head.field(0, 4, CM_SEND)
        .place(8, IDS.at(0, 8))
        .place(16, ATTRIBUTE)
        .place(HEADER_BYTES, IDS.at(8, 4));
    a.finish();

    // The rest of a message that has only the two IDs.
    a.routine("end_plain");
    Body::from(a, 4).place(4, IDS.low(4)).end();

    // Refuses the packet that has come, for the reason in the accumulator.
    a.routine("send_rej")
        .store(REASON)
        .pulse([Pulse::RejectsSent]);
    a.load(MAD.at(16, 2))
        .when(Equals, attribute::REQ, |a| a.set(RECEIVERS_ID, 0));
    a.load(attribute::REJ).call("begin_answer");
    let mut body = Body::from(a, 4);
    body.place(4, IDS.low(4));
    // Only a REP is refused besides a REQ, and its attribute is the odd one.
    body.computed(8, 1, |a| a.load(MAD.at(17, 1)).and(1).left(6))
        .place(10, REASON)
        .end();

    // Fresh IDs and a fresh PSN. An ID names its QP, so a message finds that at once.
    let index = a.config.qps as u32 - 1;
    a.routine("renew")
        .load(Input::Noise)
        .and(!index)
        .or(Input::Qp);
    a.or(1 << 30)
        .store(record::OWN_ID)
        .set(record::PEER_ID, 0)
        .call("renew_tid");
    a.set(record::PSN, Input::Noise).finish();
    a.routine("renew_tid")
        .set(record::TID.at(0, 4), record::OWN_ID)
        .set(record::TID.low(4), Input::Noise);
    a.finish();

    a.routine("load_own_guid");
    if a.config.link == Link::Roce {
        a.set(OWN_GUID.at(0, 3), OWN_MAC.at(0, 3))
            .set(OWN_GUID.at(3, 2), 0xfffe);
        a.set(OWN_GUID.low(3), OWN_MAC.low(3))
            .load(OWN_MAC.at(0, 1))
            .xor(2)
            .store(OWN_GUID.at(0, 1));
    } else if a.has.agents {
        a.set(OWN_GUID.at(0, 4), register("agent", "guid0"))
            .set(OWN_GUID.low(4), register("agent", "guid1"));
    } else {
        a.set(OWN_GUID, 0);
        if a.config.has_gids() {
            a.tell(Output::Offset, 0)
                .set(OWN_GUID.at(0, 4), register("gid", "gid2"));
            a.set(OWN_GUID.low(4), register("gid", "gid3"));
        }
        a.load(OWN_GUID.at(0, 4))
            .or(OWN_GUID.low(4))
            .jump_if(Differs, 0, RETURN);
        a.set(OWN_GUID.low(2), register("general", "lid"));
    }
    a.finish();

    // The QP's path MTU, into the accumulator.
    a.routine("load_mtu")
        .set(TEMPORARY, register("general", "mtu"))
        .load(qp("mtu"));
    a.when(Equals, 0, |a| a.load(5)).at_most(TEMPORARY).finish();

    // The header of rdma_cm, which has an IPv4 address behind zeros.
    a.routine("send_ip_header")
        .call("is_ipv4")
        .when(Equals, 0, |a| {
            a.set(OWN_GID.at(10, 2), 0)
                .set(entry::GID.at(10, 2), 0)
                .load(0x40)
                .jump("has_ip_version")
        });
    a.load(0x60).label("has_ip_version");
    let mut header = Body::from(a, 0);
    header
        .field(0, 2, IT)
        .computed(2, 2, |a| a.load(record::OWN_ID).or(0xc000));
    header
        .place(4, OWN_GID)
        .place(20, entry::GID)
        .place(36, record::PRIVATE);
    a.finish();
}

fn arrival(a: &mut Assembler) {
    a.routine("take_mad");
    a.only(a.has.agents, |a| {
        a.load(Place::new(Source::Sender, 0, 4))
            .jump_if(HasAny, TOP_BIT, "take_request")
    });
    a.set(IS_PARKED, 0)
        .set(SENDER, Place::new(Source::Sender, 0, SENDER.bytes));
    a.set(MAD, Place::new(Source::Mad, 0, MAD_BYTES))
        .pulse([Pulse::Mad]);
    a.load(MAD.at(0, 4));
    a.only(path::is_asked_for(a), |a| {
        a.jump_if(Equals, path::RESPONSE, "take_path")
    });
    a.jump_if(Differs, CM_SEND, "drop_mad").load(MAD.at(16, 2));
    for (attribute, routine) in [
        (attribute::REQ, "take_req"),
        (attribute::MRA, "take_mra"),
        (attribute::REJ, "take_rej"),
        (attribute::REP, "take_rep"),
        (attribute::RTU, "take_rtu"),
        (attribute::DREQ, "take_dreq"),
        (attribute::DREP, "take_drep"),
        (attribute::SIDR_REQ, "take_sidr_req"),
        (attribute::SIDR_REP, "take_sidr_rep"),
    ] {
        a.jump_if(Equals, attribute, routine);
    }
    a.routine("drop_mad").pulse([Pulse::CmDropped]).finish();

    // Chooses the QP that the message names, and loads its state, or `IDLE` if the IDs do not fit.
    a.routine("find_connection")
        .load(RECEIVERS_ID)
        .tell(Output::Qp, IT);
    a.jump_if(Differs, record::OWN_ID, "is_unknown");
    a.load(record::STATE)
        .jump_if(Below, state::ASKING, "is_unknown");
    a.when(AtLeast, state::ACCEPTING, |a| {
        a.load(SENDERS_ID)
            .jump_if(Differs, record::PEER_ID, "is_unknown")
    });
    a.load(record::STATE).finish();
    a.label("is_unknown").load(state::IDLE).finish();

    a.routine("take_mra").call("find_connection");
    a.when(Differs, state::CALLING, |a| {
        a.jump_if(Differs, state::ACCEPTING, "drop_mad")
    });
    a.load(register("services", "cm"))
        .and(0x1f)
        .call("period")
        .store(record::DEADLINE);
    a.load(BODY.at(9, 1))
        .right(3)
        .call("period")
        .add(record::DEADLINE);
    a.at_most(i32::MAX as u32).jump("start_timer_for");
}
