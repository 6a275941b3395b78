//! Performance management.

use super::common::CLASS_PORT_INFO;
use super::layout::Kind::*;
use super::layout::{Attribute, Field, bits, bytes, part};

const DATA: usize = 64;

pub(super) const ATTRIBUTES: &[Attribute] = &[
    (0x01, "ClassPortInfo", &[part(DATA, CLASS_PORT_INFO)]),
    (0x12, "PortCounters", &[part(DATA, COUNTERS)]),
    (0x1D, "PortCountersExtended", &[part(DATA, EXTENDED)]),
];

const COUNTERS: &[Field] = &[
    bytes("port_select", 1, 1),
    bytes("counter_select", 2, 2).is(Hex),
    bytes("symbol_error_counter", 4, 2),
    bytes("link_error_recovery_counter", 6, 1),
    bytes("link_downed_counter", 7, 1),
    bytes("port_rcv_errors", 8, 2),
    bytes("port_rcv_remote_physical_errors", 10, 2),
    bytes("port_rcv_switch_relay_errors", 12, 2),
    bytes("port_xmit_discards", 14, 2),
    bytes("port_xmit_constraint_errors", 16, 1),
    bytes("port_rcv_constraint_errors", 17, 1),
    bits("local_link_integrity_errors", 19, 7, 4),
    bits("excessive_buffer_overrun_errors", 19, 3, 4),
    bytes("vl15_dropped", 22, 2),
    bytes("port_xmit_data", 24, 4),
    bytes("port_rcv_data", 28, 4),
    bytes("port_xmit_pkts", 32, 4),
    bytes("port_rcv_pkts", 36, 4),
    bytes("port_xmit_wait", 40, 4),
];

const EXTENDED: &[Field] = &[
    bytes("port_select", 1, 1),
    bytes("counter_select", 2, 2).is(Hex),
    bytes("port_xmit_data", 8, 8).is(Counter),
    bytes("port_rcv_data", 16, 8).is(Counter),
    bytes("port_xmit_pkts", 24, 8).is(Counter),
    bytes("port_rcv_pkts", 32, 8).is(Counter),
    bytes("port_unicast_xmit_pkts", 40, 8).is(Counter),
    bytes("port_unicast_rcv_pkts", 48, 8).is(Counter),
    bytes("port_multicast_xmit_pkts", 56, 8).is(Counter),
    bytes("port_multicast_rcv_pkts", 64, 8).is(Counter),
];
