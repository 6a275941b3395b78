//! Asking the subnet administrator for the path to a GID.

use super::datagrams::{BODY, Body, HEADER_BYTES};
use super::headers::{HAS_GRH, MULTICAST_LID};
use super::layout::{MAD, OWN_GID, REASON, SM_LID, SM_SL, TEMPORARY, entry, record, state};
use crate::services::assembler::{Assembler, IT, Place, RETURN};
use crate::services::isa::Output;
use crate::services::isa::Test::{AtLeast, Differs, Equals, HasAny};

/// The base version, the class, its version, and Get or GetResp.
const QUERY: u32 = 0x0103_0201;
pub const RESPONSE: u32 = 0x0103_0281;
const PATH_RECORD: u32 = 0x35;
/// DGID, SGID, Reversible, NumbPath and P_Key.
const COMPONENTS: u32 = 1 << 2 | 1 << 3 | 1 << 11 | 1 << 12 | 1 << 13;
/// Where the record lies in the body.
const START: usize = 32;
const RECORD: Place = BODY.at(START, 64);
const BUSY: u32 = 1;
/// In `entry::SUBNET`.
const PATH_BITS: u32 = 0x7f0;

/// Only the agent knows where the administrator is.
pub fn is_asked_for(a: &Assembler) -> bool {
    a.has.cm && a.has.agents && a.config.has_gids()
}

pub fn routines(a: &mut Assembler) {
    a.routine("find_path")
        .load(SM_LID)
        .jump_if(Equals, 0, "reject_unreachable");
    a.load(state::FINDING).jump("transmit_as_cm");

    // The question goes in the partition of the table's first key. `REASON` keeps the QP's.
    a.routine("ask_path")
        .call("load_path")
        .set(REASON, entry::P_KEY);
    a.set(entry::P_KEY, 0).call("load_p_key");
    a.set(entry::LID, SM_LID).load(SM_SL).store(entry::SUBNET);
    a.load(1).call("begin_datagram");
    let mut head = Body::from(a, 0);
    head.field(0, 4, QUERY)
        .place(8, record::TID)
        .field(16, 2, PATH_RECORD)
        .leave(HEADER_BYTES, 0);
    let mut body = Body::from(a, 0);
    body.field(START - 4, 4, COMPONENTS)
        .place(START + 8, entry::GID)
        .place(START + 24, OWN_GID);
    // One path, which is reversible.
    body.field(START + 49, 1, 0x81)
        .place(START + 50, REASON)
        .end();

    a.routine("take_path")
        .load(MAD.at(8, 4))
        .tell(Output::Qp, IT);
    a.jump_unless_same(MAD.at(8, 8), record::TID, "drop_mad");
    a.load(record::STATE)
        .jump_if(Differs, state::FINDING, "drop_mad");
    a.load(MAD.at(16, 2))
        .jump_if(Differs, PATH_RECORD, "drop_mad");
    a.load(MAD.at(4, 2))
        .jump_if(HasAny, BUSY, RETURN)
        .jump_if(Differs, 0, "reject_unreachable");
    a.load(RECORD.at(40, 2))
        .subtract(1)
        .jump_if(AtLeast, MULTICAST_LID - 1, "reject_unreachable");
    a.load(RECORD.at(54, 1))
        .and(0x3f)
        .jump_if(Equals, 0, "reject_unreachable")
        .store(record::RESOURCES);
    a.call("load_path").set(entry::LID, RECORD.at(40, 2));
    a.load(RECORD.at(53, 1)).and(0xf).store(TEMPORARY);
    a.load(entry::SUBNET)
        .and(PATH_BITS)
        .or(TEMPORARY)
        .store(entry::SUBNET);
    a.load(RECORD.at(44, 3)).and(0xf_ffff).store(TEMPORARY);
    a.load(RECORD.at(48, 1))
        .left(20)
        .or(TEMPORARY)
        .store(entry::FLOW);
    // A path within the subnet needs no GRH.
    a.load(RECORD.at(47, 1))
        .store(entry::HOPS)
        .when(AtLeast, 2, |a| {
            a.load(entry::SUBNET).or(HAS_GRH).store(entry::SUBNET)
        });
    a.call("store_path").call("commit").jump("call_peer");
}
