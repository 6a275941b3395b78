//! The performance agent.

use super::agents::{ATTRIBUTE, BAD_ATTRIBUTE, BAD_VALUE, DATA, METHOD, PORT, SET};
use crate::services::assembler::{Assembler, Place, register};
use crate::services::isa::Test::{AtLeast, Differs, Equals, HasAny};
use crate::services::registers::TOTALS;

const CLASS_PORT_INFO: u32 = 0x01;
const COUNTERS: u32 = 0x12;
const EXTENDED: u32 = 0x1d;
/// The extended counters without those of unicast and multicast, and PortXmitWait.
const CAPABILITIES: u32 = 1 << 10 | 1 << 12;
const RESPONSE_TIME: u32 = 16;
const ALL_PORTS: u32 = 0xff;
const SELECT: Place = DATA.at(2, 2);
const SELECT_2: Place = DATA.at(18, 1);

/// A field of PortCounters, its bit in a selection, and the registers that add up to it.
type Counter = (Place, (Place, u32), &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const FIELDS: [Counter; 13] = [
    (DATA.at(4, 2),  (SELECT, 0),   &[("link_count", "symbol_errors")]),
    (DATA.at(6, 1),  (SELECT, 1),   &[("link_count", "link_recoveries")]),
    (DATA.at(7, 1),  (SELECT, 2),   &[("link_count", "link_downed")]),
    (DATA.at(8, 2),  (SELECT, 3),   &[("count", "port_rcv_errors"), ("link_count", "link_errors")]),
    (DATA.at(10, 2), (SELECT, 4),   &[("count", "port_rcv_remote_physical_errors")]),
    (DATA.at(14, 2), (SELECT, 6),   &[("count", "port_xmit_discards"), ("link_count", "link_discards")]),
    (DATA.at(17, 1), (SELECT, 8),   &[("count", "port_rcv_constraint_errors")]),
    (DATA.at(22, 2), (SELECT, 11),  &[("count", "vl15_dropped")]),
    (DATA.at(24, 4), (SELECT, 12),  &[("count", "port_xmit_data")]),
    (DATA.at(28, 4), (SELECT, 13),  &[("count", "port_rcv_data")]),
    (DATA.at(32, 4), (SELECT, 14),  &[("count", "port_xmit_pkts")]),
    (DATA.at(36, 4), (SELECT, 15),  &[("count", "port_rcv_pkts")]),
    (DATA.at(40, 4), (SELECT_2, 0), &[("count", "port_xmit_wait")]),
];

pub fn routines(a: &mut Assembler) {
    a.routine("answer_performance").load(ATTRIBUTE);
    a.when(Equals, CLASS_PORT_INFO, |a| {
        a.load(METHOD).jump_if(Equals, SET, BAD_ATTRIBUTE);
        a.set(DATA, 0)
            .set(DATA.at(0, 4), 0x0101_0000 | CAPABILITIES)
            .set(DATA.at(4, 4), RESPONSE_TIME)
            .jump("reply")
    });
    a.when(Differs, COUNTERS, |a| {
        a.jump_if(Differs, EXTENDED, BAD_ATTRIBUTE)
    });
    a.load(DATA.at(1, 1)).when(AtLeast, PORT + 1, |a| {
        a.jump_if(Differs, ALL_PORTS, BAD_VALUE)
    });
    a.load(ATTRIBUTE)
        .jump_if(Equals, EXTENDED, "extended_counters");

    a.load(METHOD).when(Equals, SET, |a| {
        for (_, (select, bit), registers) in FIELDS {
            a.load(select).when(HasAny, 1 << bit, |a| {
                registers
                    .iter()
                    .fold(a, |a, &(block, name)| a.write_to(register(block, name), 0))
            });
        }
        a
    });
    a.set(DATA.at(4, 14), 0).set(DATA.low(45), 0);
    for (place, _, registers) in FIELDS {
        match *registers {
            [(block, name)] => a.set(place, register(block, name)),
            _ => registers
                .iter()
                .fold(a.load(0), |a, &(block, name)| a.add(register(block, name)))
                .at_most(0xffff)
                .store(place),
        };
    }
    a.jump("reply");

    a.routine("extended_counters").set(DATA.low(60), 0);
    for (index, [high, low]) in TOTALS.into_iter().enumerate() {
        let (place, name) = (DATA.at(8 + 8 * index, 8), format!("read {high}"));
        let (high, low) = (register("agent", high), register("agent", low));
        a.load(METHOD).when(Equals, SET, |a| {
            a.load(SELECT)
                .when(HasAny, 1 << index, |a| a.write_to(high, 0))
        });
        // The low half may wrap between the two reads.
        a.label(&name)
            .set(place.at(0, 4), high)
            .set(place.low(4), low);
        a.load(high).jump_if(Differs, place.at(0, 4), &name);
    }
    a.jump("reply");
}
