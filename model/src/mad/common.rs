//! The header of every management datagram, and the attributes that any class may have.

use super::layout::Kind::*;
use super::layout::{Field, Names, bits, bytes};

pub(super) const CLASSES: Names = &[
    (0x01, "SM"),
    (0x03, "SA"),
    (0x04, "Perf"),
    (0x05, "Baseboard"),
    (0x06, "Device"),
    (0x07, "CM"),
    (0x08, "SNMP"),
    (0x21, "Congestion"),
    (0x81, "SM"),
];

pub(super) const METHODS: Names = &[
    (0x01, "Get"),
    (0x02, "Set"),
    (0x03, "Send"),
    (0x05, "Trap"),
    (0x06, "Report"),
    (0x07, "TrapRepress"),
    (0x12, "GetTable"),
    (0x13, "GetTraceTable"),
    (0x14, "GetMulti"),
    (0x15, "Delete"),
    (0x81, "GetResp"),
    (0x86, "ReportResp"),
    (0x92, "GetTableResp"),
    (0x94, "GetMultiResp"),
    (0x95, "DeleteResp"),
];

/// The low byte of the status.
pub(super) const STATUSES: Names = &[
    (0x01, "busy"),
    (0x02, "redirected"),
    (0x04, "unsupported version"),
    (0x08, "unsupported method"),
    (0x0C, "unsupported method and attribute"),
    (0x1C, "invalid value or modifier"),
];

pub(super) const HEADER: &[Field] = &[
    bytes("base_version", 0, 1),
    bytes("class", 1, 1).is(Named(CLASSES)),
    bytes("class_version", 2, 1),
    bytes("method", 3, 1).is(Named(METHODS)),
    bytes("transaction_id", 8, 8).is(Hex),
    bytes("attribute", 16, 2).is(Hex),
    bytes("modifier", 20, 4).is(Hex),
];

/// Bytes 4 to 7, in every class but the directed route's.
pub(super) const STATUS: &[Field] = &[
    bytes("status", 4, 2).is(Hex),
    bytes("class_specific", 6, 2).is(Hex),
];

pub(super) const VENDOR: &[Field] = &[bytes("oui", 37, 3).is(Hex)];

pub(super) const CLASS_PORT_INFO: &[Field] = &[
    bytes("agent_base_version", 0, 1),
    bytes("agent_class_version", 1, 1),
    bytes("capability_mask", 2, 2).is(Hex),
    bits("capability_mask2", 4, 7, 27).is(Hex),
    bits("resp_time_value", 7, 4, 5).is(Timeout),
    bytes("redirect_gid", 8, 16).is(Gid),
    bytes("redirect_tclass", 24, 1),
    bits("redirect_sl", 25, 7, 4),
    bits("redirect_flow_label", 25, 3, 20),
    bytes("redirect_lid", 28, 2),
    bytes("redirect_p_key", 30, 2).is(Hex),
    bytes("redirect_qp", 33, 3).is(Hex),
    bytes("redirect_q_key", 36, 4).is(Hex),
    bytes("trap_gid", 40, 16).is(Gid),
    bytes("trap_tclass", 56, 1),
    bits("trap_sl", 57, 7, 4),
    bits("trap_flow_label", 57, 3, 20),
    bytes("trap_lid", 60, 2),
    bytes("trap_p_key", 62, 2).is(Hex),
    bytes("trap_qp", 65, 3).is(Hex),
    bytes("trap_q_key", 68, 4).is(Hex),
];

const TRAPS: Names = &[
    (64, "GID in service"),
    (65, "GID out of service"),
    (66, "group created"),
    (67, "group deleted"),
    (128, "link state changed"),
    (129, "link integrity threshold"),
    (130, "buffer overrun threshold"),
    (131, "flow-control watchdog"),
    (144, "local changes"),
    (145, "system image GUID changed"),
    (256, "bad M_Key"),
    (257, "bad P_Key"),
    (258, "bad Q_Key"),
    (259, "bad P_Key at a switch"),
];

pub(super) const NOTICE: &[Field] = &[
    bits("is_generic", 0, 7, 1),
    bits("type", 0, 6, 7),
    bytes("producer_type", 1, 3),
    bytes("trap_number", 4, 2).is(Named(TRAPS)),
    bytes("issuer_lid", 6, 2),
    bits("notice_toggle", 8, 7, 1),
    bits("notice_count", 8, 6, 15),
    bytes("data_details", 10, 54).is(Bytes),
];

pub(super) const INFORM_INFO: &[Field] = &[
    bytes("gid", 0, 16).is(Gid),
    bytes("lid_range_begin", 16, 2),
    bytes("lid_range_end", 18, 2),
    bytes("is_generic", 22, 1),
    bytes("subscribe", 23, 1),
    bytes("type", 24, 2),
    bytes("trap_number", 26, 2).is(Named(TRAPS)),
    bytes("qpn", 28, 3).is(Hex),
    bits("resp_time_value", 31, 4, 5).is(Timeout),
    bytes("producer_type", 33, 3),
];
