//! The outer headers of what is sent, from `ENTRY`, and the checksums.

use super::layout::{
    BTH, IS_SMP, LENGTH, LRH, NETWORK, OWN_GID, OWN_MAC, PROTOCOL, TEMPORARY, TOP_OF_BYTE, entry,
};
use crate::blocks::registers::ENTRY_BYTES;
use crate::port::GID_WORDS;
use crate::protocol::keywords::Link;
use crate::protocol::roce::Network;
use crate::services::assembler::{Assembler, IT, Place, RETURN, Value, register};
use crate::services::isa::Test::{Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Check, Input, Output, Pulse, Sink};

pub const IPV4: Place = NETWORK.at(0, 20);
const ONES: u32 = u32::MAX;
const UDP: u32 = 17;
/// The next header of a GRH.
const IBA: u32 = 0x1b;
/// The flag in `entry::SUBNET`.
pub const HAS_GRH: u32 = 0x8000;
pub const PERMISSIVE_LID: u32 = 0xffff;
/// The lowest LID that is no port's.
pub const MULTICAST_LID: u32 = 0xc000;

/// To the wire, and through the ICRC.
pub fn send<'a, 'b>(
    a: &'a mut Assembler<'b>,
    bytes: usize,
    value: impl Into<Value>,
) -> &'a mut Assembler<'b> {
    a.carry((Sink::Wire, 0), bytes, value, &[Check::Icrc])
}

pub fn routines(a: &mut Assembler) {
    a.routine("load_own_gid");
    if a.config.has_gids() {
        a.load(entry::GID_INDEX)
            .left(ENTRY_BYTES.ilog2())
            .tell(Output::Offset, IT);
        for (i, word) in GID_WORDS.into_iter().enumerate() {
            a.set(OWN_GID.at(4 * i, 4), register("gid", word));
        }
    } else {
        a.set(OWN_GID, 0);
    }
    a.finish();

    // An IPv6 header or a GRH, into `NETWORK`.
    a.routine("make_ipv6")
        .load(entry::FLOW)
        .or(6 << 28)
        .store(NETWORK.at(0, 4));
    a.set(NETWORK.at(4, 2), LENGTH)
        .set(NETWORK.at(6, 1), PROTOCOL);
    a.set(NETWORK.at(7, 1), entry::HOPS);
    a.set(NETWORK.at(8, 16), OWN_GID)
        .set(NETWORK.at(24, 16), entry::GID)
        .finish();

    // Either of them through the ICRC.
    a.routine("cover_ipv6")
        .check(Check::Icrc, 8, ONES)
        .check(Check::Icrc, 4, 0x6fff_ffff);
    a.set(NETWORK.at(7, 1), ONES)
        .check(Check::Icrc, 36, NETWORK.at(4, 36))
        .finish();

    match a.config.link {
        Link::Roce => roce(a),
        _ => infiniband(a),
    }
    // Both links end here.
    a.routine("send_bth");
    send(a, 4, BTH.at(0, 4))
        .emit(1, BTH.at(4, 1))
        .check(Check::Icrc, 1, ONES);
    send(a, 3, BTH.low(3));
    send(a, 4, 0).finish();

    a.routine("end_packet").emit(4, Input::Icrc);
    a.only(a.config.link == Link::Ib, |a| a.emit(2, Input::Vcrc));
    a.pulse([Pulse::Send]).finish();
}

fn roce(a: &mut Assembler) {
    // The ones' complement sum, into the accumulator. The second routine folds the accumulator itself.
    a.routine("fold_sum").load(Input::Sum);
    a.routine("fold");
    for _ in 0..2 {
        a.store(TEMPORARY).and(0xffff).add(TEMPORARY.at(0, 2));
    }
    a.finish();

    a.routine("load_own_mac")
        .set(OWN_MAC.at(0, 2), register("mac", "mac0"));
    a.set(OWN_MAC.low(4), register("mac", "mac1")).finish();

    // All but the EtherType.
    a.routine("send_ethernet")
        .call("load_own_mac")
        .emit(6, entry::MAC)
        .emit(6, OWN_MAC);
    a.load(entry::HAS_VLAN)
        .jump_if(HasNone, TOP_OF_BYTE, RETURN);
    a.emit(2, 0x8100).emit(2, entry::VLAN).finish();

    // Ethernet and IP, for `LENGTH` bytes of `PROTOCOL` from `OWN_GID`.
    a.routine("send_network")
        .call("send_ethernet")
        .load(entry::NETWORK);
    a.when(Differs, Network::Ipv4 as u32, |a| {
        a.load(0x86dd).store(TEMPORARY.low(2)).load(entry::NETWORK);
        a.when(Equals, Network::V1 as u32, |a| {
            a.set(TEMPORARY.low(2), 0x8915)
        });
        a.emit(2, TEMPORARY.low(2))
            .call("make_ipv6")
            .emit(40, NETWORK)
            .finish()
    });
    a.load(entry::FLOW.at(0, 2))
        .right(4)
        .or(0x4500)
        .store(IPV4.at(0, 2));
    a.load(LENGTH)
        .add(20)
        .store(IPV4.at(2, 2))
        .set(IPV4.at(4, 4), 0x4000);
    a.set(IPV4.at(8, 1), entry::HOPS)
        .set(IPV4.at(9, 1), PROTOCOL)
        .set(IPV4.at(10, 2), 0);
    a.set(IPV4.at(12, 4), OWN_GID.low(4))
        .set(IPV4.low(4), entry::GID.low(4));
    a.pulse([Pulse::ClearSum]).check(Check::Sum, 20, IPV4);
    a.call("fold_sum").xor(ONES).store(IPV4.at(10, 2));
    a.emit(2, 0x0800).emit(20, IPV4).finish();

    // Everything through `BTH` and its PSN, for `LENGTH` bytes from there through the ICRC.
    a.routine("begin_packet")
        .pulse([Pulse::ClearIcrc])
        .call("load_own_gid")
        .load(entry::NETWORK);
    a.when(Equals, Network::V1 as u32, |a| {
        a.set(PROTOCOL, IBA)
            .call("send_network")
            .call("cover_ipv6")
            .jump("send_bth")
    });
    a.set(PROTOCOL, UDP)
        .load(LENGTH)
        .add(8)
        .store(LENGTH)
        .call("send_network");
    a.load(entry::NETWORK);
    a.when(Differs, Network::Ipv4 as u32, |a| {
        a.call("cover_ipv6").jump("send_udp")
    });
    a.set(IPV4.at(1, 1), ONES)
        .set(IPV4.at(8, 1), ONES)
        .set(IPV4.at(10, 2), ONES);
    a.check(Check::Icrc, 8, ONES).check(Check::Icrc, 20, IPV4);
    a.label("send_udp");
    send(a, 2, entry::UDP_PORT);
    send(a, 2, 4791);
    send(a, 2, LENGTH).emit(2, 0).check(Check::Icrc, 2, ONES);
}

fn infiniband(a: &mut Assembler) {
    a.routine("begin_packet")
        .pulse([Pulse::ClearIcrc])
        .call("load_own_gid");
    let lanes = ["sl_to_vl0", "sl_to_vl1"].map(|name| register("general", name));
    a.load(entry::SUBNET).and(7).left(2).store(TEMPORARY);
    a.load(entry::SUBNET)
        .when(HasAny, 8, |a| a.load(lanes[1]).jump("has_lanes"));
    a.load(lanes[0])
        .label("has_lanes")
        .right(TEMPORARY)
        .left(4)
        .store(LRH.at(0, 1));
    a.load(entry::SUBNET)
        .left(4)
        .or(2)
        .store(LRH.at(1, 1))
        .set(LRH.at(2, 2), entry::LID);
    a.load(LENGTH).add(8).right(2).store(LRH.at(4, 2));
    a.load(entry::SUBNET)
        .right(4)
        .and(0x7f)
        .or(register("general", "lid"))
        .store(LRH.low(2));
    a.only(a.has.agents, |a| {
        a.load(IS_SMP).when(Differs, 0, |a| {
            a.set(LRH.at(0, 1), 0xf0)
                .load(entry::LID)
                .when(Equals, PERMISSIVE_LID, |a| a.store(LRH.low(2)))
        })
    });
    a.load(entry::SUBNET).when(HasAny, HAS_GRH, |a| {
        a.load(LRH.at(1, 1)).or(1).store(LRH.at(1, 1));
        a.load(LRH.at(4, 2))
            .add(10)
            .store(LRH.at(4, 2))
            .emit(8, LRH);
        a.set(PROTOCOL, IBA).call("make_ipv6").emit(40, NETWORK);
        a.call("cover_ipv6").jump("send_bth")
    });
    a.emit(8, LRH)
        .set(LRH.at(0, 1), 0xf0)
        .check(Check::Icrc, 8, LRH);
}
