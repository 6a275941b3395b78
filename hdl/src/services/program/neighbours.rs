//! ARP, neighbour discovery and ping. A frame gets here only if it is one of those, and for the port.

use super::headers::IPV4;
use super::layout::{
    COUNT, HALT, HAS_HEARD, HEARD_GID, HEARD_MAC, HEARD_VLAN, ICMP, IS_SEEKING, LENGTH, NETWORK,
    OWN_GID, OWN_MAC, PATH, PROTOCOL, TEMPORARY, TOP_BIT, TOP_OF_BYTE, TOTAL, entry, event, record,
    state,
};
use crate::blocks::registers::ENTRY_BYTES;
use crate::port::GID_WORDS;
use crate::protocol::neighbours::{LEAST_FRAME, arp, icmp};
use crate::protocol::roce::Network;
use crate::services::assembler::{Assembler, IT, Place, RETURN, THAT_MANY, qp, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Check, Code, Flag, Input, Output, Pulse, Sink, Source, Watch};

const ARP: Place = NETWORK.at(0, arp::BYTES);
const ARP_TARGET_MAC: Place = ARP.at(18, 6);
/// Ethernet and IPv4, and the sizes of their addresses.
const ARP_KINDS: (u32, u32) = (0x0001_0800, 0x0604);
/// Of an ICMP message: its type and code, and its checksum.
const TYPE: Place = ICMP.at(0, 2);
const CHECKSUM: Place = ICMP.at(2, 2);
/// Of a solicitation or an advertisement. Only its first option is looked at.
const FLAGS: Place = ICMP.at(4, 4);
const TARGET: Place = ICMP.at(8, 16);
const OPTION: Place = ICMP.at(24, 2);
const OPTION_MAC: Place = ICMP.low(6);
/// The options with the source's and the target's MAC address.
const OPTIONS: [u32; 2] = [0x0101, 0x0201];
const SOLICITED: u32 = 1 << 30;
const OVERRIDE: u32 = 1 << 29;
const USUAL_HOPS: u32 = 64;
/// The bytes behind the EtherType in the shortest frame.
const LEAST_PAYLOAD: usize = LEAST_FRAME - 14;

const fn frame(bytes: usize) -> Place {
    Place::new(Source::Frame, 0, bytes)
}

const fn type_of(kind: usize) -> u32 {
    (kind as u32) << 8
}

pub fn routines(a: &mut Assembler) {
    a.routine("take_frame")
        .call("read_frame")
        .pulse([Pulse::Frame])
        .finish();

    // The path becomes that of the answer.
    a.routine("read_frame")
        .set(PATH, 0)
        .set(entry::HOPS, USUAL_HOPS);
    a.set(entry::MAC, frame(6)).set(entry::MAC, frame(6));
    a.load(entry::MAC.at(0, 1)).jump_if(HasAny, 1, "drop_frame");
    a.load(frame(2)).when(Equals, 0x8100, |a| {
        a.set(entry::HAS_VLAN, TOP_OF_BYTE)
            .set(entry::VLAN, frame(2))
            .load(frame(2))
    });
    a.jump_if(Equals, arp::ETHER_TYPE as u32, "take_arp");
    a.jump_if(Equals, 0x0800, "take_ipv4").jump("take_ipv6");

    a.routine("discard_reply").pulse([Pulse::Discard]);
    a.routine("drop_frame")
        .pulse([Pulse::FramesDropped])
        .finish();

    // The accumulator is zero if the frame was long enough, and its sum right.
    a.routine("check_frame")
        .load(Input::Flags)
        .jump_if(HasAny, Flag::Short.mask(), RETURN);
    a.call("fold_sum").xor(0xffff).finish();

    arp(a);
    ping(a);
    discovery(a);
    seeking(a);
    next_hop(a);
}

fn arp(a: &mut Assembler) {
    a.routine("take_arp").set(ARP, frame(arp::BYTES));
    a.load(ARP.at(0, 4))
        .jump_if(Differs, ARP_KINDS.0, "drop_frame");
    a.load(ARP.at(4, 2))
        .jump_if(Differs, ARP_KINDS.1, "drop_frame");
    a.load(ARP.at(8, 1)).jump_if(HasAny, 1, "drop_frame");
    a.set(entry::MAC, ARP.at(8, 6))
        .set(entry::GID.at(10, 2), 0xffff);
    a.set(entry::GID.low(4), ARP.at(14, 4));
    a.load(ARP.at(6, 2))
        .jump_if(Equals, arp::REPLY as u32, "hear");
    a.set(OWN_GID.low(4), ARP.low(4))
        .set(ARP_TARGET_MAC, entry::MAC);
    a.set(ARP.at(6, 2), arp::REPLY as u32)
        .pulse([Pulse::NeighboursAnswered]);

    a.routine("send_arp")
        .call("send_ethernet")
        .emit(2, arp::ETHER_TYPE as u32);
    a.emit(4, ARP_KINDS.0)
        .emit(2, ARP_KINDS.1)
        .emit(2, ARP.at(6, 2));
    a.emit(6, OWN_MAC).emit(4, OWN_GID.low(4));
    a.emit(6, ARP_TARGET_MAC).emit(4, entry::GID.low(4));
    a.emit(LEAST_PAYLOAD - arp::BYTES, 0)
        .pulse([Pulse::Send])
        .finish();
}

/// The echo is built while the request is read, and is discarded if that turns out bad.
fn ping(a: &mut Assembler) {
    a.routine("take_ipv4")
        .pulse([Pulse::ClearSum])
        .take(IPV4, frame(20), &[Check::Sum]);
    a.call("check_frame").jump_if(Differs, 0, "drop_frame");
    a.set(OWN_GID.low(4), IPV4.low(4))
        .set(entry::GID.low(4), IPV4.at(12, 4));
    a.load(IPV4.at(2, 2))
        .jump_if(Below, 20, "drop_frame")
        .subtract(20)
        .store(LENGTH);
    a.set(PROTOCOL, icmp::PROTOCOL as u32)
        .set(ICMP.at(0, 4), frame(4));
    a.load(TYPE)
        .jump_if(Differs, type_of(icmp::ECHO), "drop_frame");
    a.call("send_network")
        .pulse([Pulse::ClearSum])
        .load(0)
        .jump("echo");

    a.routine("take_ipv6")
        .set(NETWORK, frame(40))
        .set(ICMP.at(0, 4), frame(4));
    a.set(OWN_GID, NETWORK.low(16))
        .set(entry::GID, NETWORK.at(8, 16))
        .set(LENGTH, NETWORK.at(4, 2));
    a.set(entry::NETWORK, Network::Ipv6 as u32)
        .set(PROTOCOL, icmp::PROTOCOL6 as u32);
    a.load(TYPE)
        .jump_if(Differs, type_of(icmp::ECHO6), "take_discovery");
    a.call("send_network")
        .call("sum_pseudo_header")
        .load(type_of(icmp::ECHO6 + 1));

    // The accumulator is the type of the reply, whose checksum differs from the request's as the types do.
    a.routine("echo")
        .emit(2, IT)
        .xor(0xffff)
        .add(TYPE)
        .add(CHECKSUM)
        .call("fold")
        .emit(2, IT);
    a.load(LENGTH)
        .jump_if(Below, 8, "discard_reply")
        .jump_if(AtLeast, 1 << 14, "discard_reply");
    a.check(Check::Sum, 4, ICMP.at(0, 4)).subtract(4);
    a.carry((Sink::Wire, 0), THAT_MANY, frame(THAT_MANY), &[Check::Sum]);
    a.call("check_frame").jump_if(Differs, 0, "discard_reply");
    a.load(entry::NETWORK)
        .when(Equals, Network::Ipv4 as u32, |a| {
            a.load(LEAST_PAYLOAD as u32 - 20).subtract(LENGTH);
            a.when(HasNone, TOP_BIT, |a| a.emit(THAT_MANY, 0))
        });
    a.pulse([Pulse::Send, Pulse::PingsAnswered]).finish();

    a.routine("sum_pseudo_header").pulse([Pulse::ClearSum]);
    a.check(Check::Sum, 16, OWN_GID)
        .check(Check::Sum, 16, entry::GID);
    a.check(Check::Sum, 2, LENGTH)
        .check(Check::Sum, 2, icmp::PROTOCOL6 as u32)
        .finish();
}

fn discovery(a: &mut Assembler) {
    let (least, with_option) = (icmp::DISCOVERY_BYTES as u32, ICMP.bytes as u32);
    a.routine("take_discovery")
        .load(TYPE)
        .jump_if(HasAny, 0xff, "drop_frame");
    a.load(NETWORK.at(7, 1)).jump_if(Differs, 255, "drop_frame");
    a.call("sum_pseudo_header")
        .check(Check::Sum, 4, ICMP.at(0, 4));
    a.take(ICMP.at(4, 20), frame(20), &[Check::Sum])
        .set(OPTION, 0);
    a.load(LENGTH)
        .jump_if(Below, least, "drop_frame")
        .jump_if(AtLeast, 1 << 14, "drop_frame");
    a.when(AtLeast, with_option, |a| {
        a.take(ICMP.low(8), frame(8), &[Check::Sum]).subtract(8)
    });
    a.subtract(least)
        .check(Check::Sum, THAT_MANY, frame(THAT_MANY));
    a.call("check_frame").jump_if(Differs, 0, "drop_frame");
    a.load(TYPE)
        .when(Equals, type_of(icmp::ADVERTISEMENT), |a| {
            a.load(OPTION)
                .when(Equals, OPTIONS[1], |a| a.set(entry::MAC, OPTION_MAC));
            a.load(entry::MAC.at(0, 1)).jump_if(HasAny, 1, "drop_frame");
            a.set(entry::GID, TARGET).jump("hear")
        });

    a.set(OWN_GID, TARGET)
        .set(TYPE, type_of(icmp::ADVERTISEMENT));
    a.set(FLAGS, SOLICITED | OVERRIDE)
        .set(OPTION, OPTIONS[1])
        .pulse([Pulse::NeighboursAnswered]);
    a.load(0);
    for word in 0..4 {
        a.or(entry::GID.at(4 * word, 4));
    }
    // The asker is making sure that the address is unused, and has none itself.
    a.when(Equals, 0, |a| {
        a.set(FLAGS, OVERRIDE)
            .set(entry::GID.low(1), 1)
            .call("make_link_group")
    });

    a.routine("send_discovery")
        .set(entry::HOPS, 255)
        .set(LENGTH, with_option);
    a.set(entry::NETWORK, Network::Ipv6 as u32)
        .set(PROTOCOL, icmp::PROTOCOL6 as u32);
    a.call("send_network")
        .set(OPTION_MAC, OWN_MAC)
        .set(CHECKSUM, 0);
    a.call("sum_pseudo_header")
        .check(Check::Sum, ICMP.bytes, ICMP);
    a.call("fold_sum").xor(0xffff).store(CHECKSUM);
    a.emit(ICMP.bytes, ICMP).pulse([Pulse::Send]).finish();

    // The destination becomes a group of the link.
    a.routine("make_link_group")
        .set(entry::GID.at(0, 2), 0xff02);
    a.set(entry::MAC.at(0, 2), 0x3333)
        .set(entry::MAC.low(4), entry::GID.low(4))
        .finish();
}

fn seeking(a: &mut Assembler) {
    let mute = Watch::Starved.mask();
    // The accumulator is zero if the QP has no MAC address for its peer.
    a.routine("has_mac")
        .load(qp("peer_mac0"))
        .or(qp("peer_mac1"))
        .finish();

    a.routine("seek")
        .load(record::STATE)
        .jump_if(Differs, state::IDLE, RETURN);
    a.call("has_mac").jump_if(Differs, 0, RETURN);
    a.load(qp("limits")).jump_if(HasAny, HALT, RETURN);
    a.tell(Output::Watch, mute)
        .load(state::SEEKING)
        .jump("transmit_as_arp");

    a.routine("ask_neighbour")
        .set(IS_SEEKING, 1)
        .pulse([Pulse::NeighboursAsked]);
    a.call("find_next_hop")
        .call("is_ipv4")
        .when(Equals, 0, |a| {
            a.set(entry::MAC, u32::MAX).set(ARP_TARGET_MAC, 0);
            a.set(ARP.at(6, 2), arp::REQUEST as u32).jump("send_arp")
        });
    a.set(TYPE, type_of(icmp::SOLICITATION))
        .set(FLAGS, 0)
        .set(TARGET, entry::GID);
    a.set(OPTION, OPTIONS[0]).set(entry::FLOW, 0);
    a.set(entry::GID.at(0, 11), 0)
        .set(entry::GID.at(11, 2), 0x01ff);
    a.call("make_link_group").jump("send_discovery");

    // The path is that of a neighbour. A sweep tells those who wait for it.
    a.routine("hear")
        .load(IS_SEEKING)
        .jump_if(Equals, 0, RETURN);
    a.set(HEARD_GID, entry::GID)
        .set(HEARD_MAC, entry::MAC)
        .set(HAS_HEARD, 1);
    a.call("load_vlan")
        .store(HEARD_VLAN)
        .pulse([Pulse::Ring])
        .finish();

    // The path's VLAN ID, or 0 for none.
    a.routine("load_vlan")
        .load(entry::HAS_VLAN)
        .and(TOP_OF_BYTE)
        .jump_if(Equals, 0, RETURN);
    a.load(entry::VLAN).and(0xfff).finish();

    // Software may have given the address meanwhile.
    a.routine("attend_seeker")
        .call("has_mac")
        .jump_if(Differs, 0, "found");
    a.load(HAS_HEARD).when(Differs, 0, |a| {
        a.call("find_next_hop")
            .jump_unless_same(entry::GID, HEARD_GID, "seeks_on");
        a.call("load_vlan").jump_if(Differs, HEARD_VLAN, "seeks_on");
        a.call("lock")
            .write("peer_mac0", HEARD_MAC.at(0, 2))
            .write("peer_mac1", HEARD_MAC.low(4));
        a.call("commit").jump("found")
    });
    a.label("seeks_on").set(IS_SEEKING, 1).jump("check_timer");

    a.routine("stop_seeking").call("halt");
    a.load(event::UNREACHABLE)
        .call("begin_event")
        .call("announce");
    a.routine("found");
    a.only(a.has.cm, |a| {
        a.load(record::STATE)
            .jump_if(Equals, state::FINDING, "call_peer")
    });
    a.set(record::STATE, state::IDLE)
        .tell(Output::Watch, 0)
        .finish();
}

/// Loads the QP's path and `OWN_GID`, with the gateway in place of a peer on another subnet.
fn next_hop(a: &mut Assembler) {
    let control = register("gateway", "control");
    a.routine("find_next_hop")
        .call("load_path")
        .call("load_own_gid");
    a.load(entry::GID.at(0, 2))
        .and(0xffc0)
        .jump_if(Equals, 0xfe80, RETURN);
    a.call("is_ipv4")
        .when(Differs, 0, |a| a.load(ENTRY_BYTES as u32))
        .tell(Output::Offset, IT);
    a.load(control)
        .jump_if(HasNone, TOP_BIT, RETURN)
        .and(0xff)
        .store(COUNT);
    for word in 0..4 {
        a.load(entry::GID.at(4 * word, 4))
            .xor(OWN_GID.at(4 * word, 4))
            .store(TOTAL);
        a.call("mask_prefix").jump_if(Differs, 0, "take_gateway");
    }
    a.finish().label("take_gateway");
    for (i, word) in GID_WORDS.into_iter().enumerate() {
        a.set(entry::GID.at(4 * i, 4), register("gateway", word));
    }
    a.finish();

    // The bits of `TOTAL` that are among the next `COUNT`, which it uses up.
    a.routine("mask_prefix")
        .load(COUNT)
        .jump_if(Equals, 0, RETURN);
    a.when(AtLeast, 32, |a| {
        a.subtract(32).store(COUNT).load(TOTAL).finish()
    });
    a.load(32).subtract(COUNT).store(TEMPORARY).set(COUNT, 0);
    a.load(TOTAL).right(TEMPORARY).finish();
}
