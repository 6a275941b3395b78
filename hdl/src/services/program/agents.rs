//! What the two agents share: how a request comes and is answered. Also the subnet agent's M_Key, and
//! what it tells of the node.

use super::headers::{PERMISSIVE_LID, send};
use super::layout::{
    ENTRY, HIDES_M_KEY, IS_SMP, LEASE, LEASE_LEFT, LEASE_TICK, M_KEY, M_KEY_VIOLATIONS, MANAGED,
    PREFIX, PROTECTION, REQUEST, TOP_BIT, entry,
};
use crate::protocol::transport::{DIRECTED_ROUTE, MAD_BYTES};
use crate::services::assembler::{Assembler, IT, Place, RETURN, Register, THAT_MANY, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Code, Flag, Input, Output, Pulse, Sink, Source};
use crate::services::mads::PERFORMANCE;
use crate::services::registers::DESCRIPTION_BYTES;

const CLASS: Place = REQUEST.at(1, 1);
pub const METHOD: Place = REQUEST.at(3, 1);
/// Its first byte has the direction of a directed route.
const STATUS: Place = REQUEST.at(4, 2);
const HOP_POINTER: Place = REQUEST.at(6, 1);
const HOP_COUNT: Place = REQUEST.at(7, 1);
pub const ATTRIBUTE: Place = REQUEST.at(16, 2);
pub const MODIFIER: Place = REQUEST.at(20, 4);
const KEY: Place = REQUEST.at(24, 8);
const DR_DLID: Place = REQUEST.at(34, 2);
pub const DATA: Place = REQUEST.at(64, 64);

pub const GET: u32 = 0x01;
pub const SET: u32 = 0x02;
const TRAP: u32 = 0x05;
const TRAP_REPRESS: u32 = 0x07;
const RESPONSE: u32 = 0x80;
const ROUTED_BY_LID: u32 = 0x01;
const RETURNING: u32 = 0x8000;
/// The bytes of each of a directed route's two paths.
const PATH_BYTES: u32 = 64;
pub const PORT: u32 = 1;
/// The class, its version and the method; and the vendor.
const PING: u32 = 0x32_0101;
const PING_OUI: u32 = 0x00_1405;
const SECOND: u32 = 1_000_000;

/// Routines that answer with a status.
pub const BAD_ATTRIBUTE: &str = "refuse_attribute";
pub const BAD_VALUE: &str = "refuse_value";

/// In a Set, writes `place` to the register. Then gives `place` what the register holds.
pub fn exchange(a: &mut Assembler, register: Register, place: Place) {
    a.load(METHOD)
        .when(Equals, SET, |a| a.write_to(register, place));
    a.set(place, register);
}

pub fn routines(a: &mut Assembler) {
    a.routine("reset_agents")
        .set(MANAGED, 0)
        .set(PREFIX, 0)
        .set(PREFIX.at(0, 2), 0xfe80)
        .finish();
    arrival(a);
    m_key(a);
    replies(a);
    node(a);
}

fn arrival(a: &mut Assembler) {
    // A subnet manager must not wait for the reader of events, so the connection manager's packets give way.
    a.routine("reach_agents");
    a.only(a.has.cm, |a| {
        a.load(Place::new(Source::Sender, 0, 4))
            .when(HasNone, TOP_BIT, |a| {
                a.load(Input::Flags)
                    .jump_if(HasAny, Flag::MayAnnounce.mask(), RETURN);
                a.pulse([Pulse::Mad, Pulse::CmDropped]).finish()
            })
    });
    a.routine("take_request")
        .set(ENTRY, Place::new(Source::Sender, 0, ENTRY.bytes))
        .set(REQUEST, Place::new(Source::Mad, 0, REQUEST.bytes));
    a.call("answer").set(IS_SMP, 0).pulse([Pulse::Mad]).finish();

    a.routine("answer").load(METHOD);
    a.jump_if(HasAny, RESPONSE, "ignore")
        .jump_if(Equals, TRAP, "ignore")
        .jump_if(Equals, TRAP_REPRESS, "ignore");
    a.load(entry::CONTROL.low(1)).xor(1).store(IS_SMP);
    a.when(Differs, 0, |a| {
        a.load(CLASS).when(Differs, ROUTED_BY_LID, |a| {
            a.jump_if(Differs, DIRECTED_ROUTE as u32, "ignore");
            // An adapter forwards nothing, so the route must end here.
            a.load(STATUS).jump_if(HasAny, RETURNING, "ignore");
            a.load(DR_DLID).jump_if(Differs, PERMISSIVE_LID, "ignore");
            a.load(HOP_COUNT)
                .jump_if(AtLeast, PATH_BYTES, "ignore")
                .jump_if(Differs, HOP_POINTER, "ignore")
        })
    });
    a.load(REQUEST.at(0, 1))
        .jump_if(Differs, 1, "refuse_version");
    a.only(a.has.engine, |a| {
        a.load(IS_SMP).when(Equals, 0, |a| {
            a.load(CLASS)
                .jump_if(Differs, PERFORMANCE as u32, "answer_other")
        })
    });
    a.load(REQUEST.at(2, 1))
        .jump_if(Differs, 1, "refuse_version");
    a.load(METHOD)
        .when(Differs, GET, |a| a.jump_if(Differs, SET, "refuse_method"));
    a.load(IS_SMP).jump_if(Equals, 0, "answer_performance");
}

/// The code before it runs on into it.
fn m_key(a: &mut Assembler) {
    a.routine("check_m_key").set(HIDES_M_KEY, 0);
    a.load(M_KEY.at(0, 4))
        .or(M_KEY.low(4))
        .when(Differs, 0, |a| {
            a.jump_unless_same(KEY, M_KEY, "has_wrong_key")
        });
    a.call("stop_lease").label("answer_subnet").load(ATTRIBUTE);
    for (attribute, routine) in [
        (0x10, "node_description"),
        (0x11, "node_info"),
        (0x14, "guid_info"),
        (0x15, "port_info"),
        (0x16, "p_key_table"),
        (0x17, "sl_to_vl_table"),
        (0x18, "vl_arbitration_table"),
    ] {
        a.jump_if(Equals, attribute, routine);
    }
    a.jump(BAD_ATTRIBUTE);

    a.label("has_wrong_key")
        .load(METHOD)
        .when(Equals, GET, |a| {
            a.load(PROTECTION)
                .store(HIDES_M_KEY)
                .jump_if(Below, 2 << 6, "answer_subnet")
        });
    a.load(M_KEY_VIOLATIONS)
        .add(1)
        .at_most(0xffff)
        .store(M_KEY_VIOLATIONS);
    a.load(LEASE_LEFT).when(Equals, 0, |a| {
        a.load(LEASE).store(LEASE_LEFT).when(Differs, 0, |a| {
            a.load(Input::Time).add(SECOND).store(LEASE_TICK);
            a.tell(Output::Tick, IT)
        })
    });
    a.routine("ignore").pulse([Pulse::AgentDrops]).finish();

    a.routine("shorten_lease").load(LEASE_LEFT).subtract(1);
    a.store(LEASE_LEFT).when(Differs, 0, |a| {
        a.load(LEASE_TICK).add(SECOND).store(LEASE_TICK);
        // The time may have jumped by many seconds.
        a.load(Input::Time)
            .subtract(LEASE_TICK)
            .jump_if(HasNone, TOP_BIT, "shorten_lease");
        a.tell(Output::Tick, LEASE_TICK).finish()
    });
    a.set(PROTECTION, 0);
    a.routine("stop_lease")
        .set(LEASE_LEFT, 0)
        .pulse([Pulse::StopTicking])
        .finish();
}

fn replies(a: &mut Assembler) {
    for (routine, status) in [
        ("refuse_version", 0x04),
        ("refuse_method", 0x08),
        (BAD_ATTRIBUTE, 0x0c),
        (BAD_VALUE, 0x1c),
    ] {
        a.routine(routine).load(status).jump("reply_with");
    }
    a.routine("reply").load(0);
    // With the status in the accumulator.
    a.routine("reply_with")
        .store(STATUS)
        .set(METHOD, RESPONSE | GET)
        .pulse([Pulse::AgentAnswers]);
    let rest = MAD_BYTES - REQUEST.bytes;
    a.load(IS_SMP).when(Equals, 0, |a| {
        a.call("load_p_key").load(entry::QP).call("begin_datagram");
        send(a, REQUEST.bytes, REQUEST);
        send(a, rest, 0).jump("end_packet")
    });
    a.set(entry::P_KEY, 0xffff).load(0).call("begin_datagram");

    // The two paths go straight from the request to the wire.
    let next = |bytes: usize| Place::new(Source::Mad, 0, bytes);
    a.load(CLASS).when(Differs, ROUTED_BY_LID, |a| {
        a.load(STATUS).or(RETURNING).store(STATUS);
        a.load(HOP_POINTER).when(Differs, 0, |a| {
            send(a, REQUEST.bytes, REQUEST).add(PATH_BYTES);
            send(a, THAT_MANY, next(THAT_MANY)).carry((Sink::Nowhere, 0), 1, next(1), &[]);
            send(a, 1, PORT).load(PATH_BYTES - 1).subtract(HOP_POINTER);
            send(a, THAT_MANY, next(THAT_MANY)).jump("end_packet")
        })
    });
    send(a, REQUEST.bytes, REQUEST);
    send(a, rest, next(rest)).jump("end_packet");
}

fn node(a: &mut Assembler) {
    let begin = |a: &mut Assembler, routine| {
        a.routine(routine)
            .load(METHOD)
            .jump_if(Equals, SET, BAD_ATTRIBUTE);
        a.load(MODIFIER).jump_if(Differs, 0, BAD_VALUE).set(DATA, 0);
    };
    begin(a, "node_description");
    a.call("load_description").jump("reply");

    // Of the other classes, only `ibping` gets more than a refusal.
    a.only(a.has.engine, |a| {
        a.routine("answer_other")
            .load(REQUEST.at(1, 3))
            .jump_if(Differs, PING, BAD_ATTRIBUTE);
        a.load(REQUEST.at(37, 3))
            .jump_if(Differs, PING_OUI, BAD_ATTRIBUTE);
        a.call("load_description")
            .set(REQUEST.at(40, DATA.bytes), DATA)
            .set(REQUEST.low(24), 0)
            .jump("reply")
    });

    a.routine("load_description").set(DATA, 0);
    a.load(register("agent", "port"))
        .when(HasNone, 1 << 24, |a| {
            a.set(DATA.at(0, 4), u32::from_be_bytes(*b"ibfo"))
                .set(DATA.at(4, 4), u32::from_be_bytes(*b"rge\0"))
                .finish()
        });
    for offset in (0..DESCRIPTION_BYTES).step_by(4) {
        a.tell(Output::Offset, offset as u32)
            .set(DATA.at(offset, 4), register("description", "word"));
    }
    a.finish();

    begin(a, "node_info");
    // The versions, a channel adapter, and its one port.
    a.set(DATA.at(0, 4), 0x0101_0101)
        .set(DATA.at(4, 4), register("agent", "guid0"))
        .set(DATA.at(8, 4), register("agent", "guid1"));
    a.set(DATA.at(12, 8), DATA.at(4, 8))
        .set(DATA.at(20, 8), DATA.at(4, 8));
    let p_keys = a.config.p_keys as u32;
    a.set(DATA.at(28, 2), p_keys)
        .set(DATA.at(36, 1), PORT)
        .jump("reply");
}
