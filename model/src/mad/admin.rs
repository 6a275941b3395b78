//! Subnet administration. Of a table, only the first record is read.

use super::common::{CLASS_PORT_INFO, INFORM_INFO, NOTICE};
use super::layout::Kind::*;
use super::layout::{Attribute, Field, Names, Part, bits, bytes, part};
use super::subnet::{NODE_DESCRIPTION, NODE_INFO, PORT_INFO, SM_INFO, SWITCH_INFO};

const DATA: usize = 56;
/// Whose record it is. What subnet management would say of it follows.
const LID: Part = part(DATA, &[bytes("record_lid", 0, 2)]);
const PORT: Part = part(DATA, &[bytes("record_port", 2, 1)]);
const INNER: usize = DATA + 4;

const NODE_PARTS: &[Part] = &[
    LID,
    part(INNER, NODE_INFO),
    part(INNER + 40, NODE_DESCRIPTION),
];

pub(super) const ATTRIBUTES: &[Attribute] = &[
    (0x01, "ClassPortInfo", &[part(DATA, CLASS_PORT_INFO)]),
    (0x02, "Notice", &[part(DATA, NOTICE)]),
    (0x03, "InformInfo", &[part(DATA, INFORM_INFO)]),
    (0x11, "NodeRecord", NODE_PARTS),
    (0x12, "PortInfoRecord", &[LID, PORT, part(INNER, PORT_INFO)]),
    (0x13, "SLtoVLMappingTableRecord", &[LID]),
    (0x14, "SwitchInfoRecord", &[LID, part(INNER, SWITCH_INFO)]),
    (0x15, "LinearForwardingTableRecord", &[LID]),
    (0x16, "RandomForwardingTableRecord", &[LID]),
    (0x17, "MulticastForwardingTableRecord", &[LID]),
    (0x18, "SMInfoRecord", &[LID, part(INNER, SM_INFO)]),
    (0x20, "LinkRecord", &[part(DATA, LINK)]),
    (0x30, "GUIDInfoRecord", &[LID]),
    (0x31, "ServiceRecord", &[part(DATA, SERVICE)]),
    (0x33, "P_KeyTableRecord", &[LID]),
    (0x35, "PathRecord", &[part(DATA, PATH)]),
    (0x36, "VLArbitrationTableRecord", &[LID]),
    (0x38, "MCMemberRecord", &[part(DATA, MC_MEMBER)]),
    (0x39, "TraceRecord", &[]),
    (0x3A, "MultiPathRecord", &[]),
    (0x3B, "ServiceAssociationRecord", &[]),
    (0xF3, "InformInfoRecord", &[]),
];

/// The high byte of the status.
pub(super) const STATUSES: Names = &[
    (1, "no resources"),
    (2, "invalid request"),
    (3, "no records"),
    (4, "too many records"),
    (5, "invalid GID"),
    (6, "too few components"),
    (7, "request denied"),
];

const RMPP_TYPES: Names = &[(1, "data"), (2, "ACK"), (3, "stop"), (4, "abort")];

pub(super) const HEADER: &[Field] = &[
    bytes("rmpp_version", 24, 1),
    bytes("rmpp_type", 25, 1).is(Named(RMPP_TYPES)),
    bits("rmpp_flags", 26, 2, 3),
    bytes("rmpp_status", 27, 1),
    bytes("rmpp_segment", 28, 4),
    bytes("rmpp_length", 32, 4),
    bytes("sa_key", 36, 8).is(Hex),
    bytes("attribute_offset", 44, 2),
    bytes("component_mask", 48, 8).is(Hex),
];

/// Whether the data starts with a record. A later segment of a table may start in the middle of one.
pub(super) fn starts_a_record(datagram: &[u8]) -> bool {
    const ACTIVE: u8 = 1;
    const FIRST: u8 = 2;
    match datagram.get(25..27) {
        Some(&[kind, flags]) if flags & ACTIVE != 0 => kind == 1 && flags & FIRST != 0,
        _ => true,
    }
}

const LINK: &[Field] = &[
    bytes("from_lid", 0, 2),
    bytes("from_port", 2, 1),
    bytes("to_port", 3, 1),
    bytes("to_lid", 4, 2),
];

const SERVICE: &[Field] = &[
    bytes("service_id", 0, 8).is(Service),
    bytes("service_gid", 8, 16).is(Gid),
    bytes("service_p_key", 24, 2).is(Hex),
    bytes("service_lease", 28, 4),
    bytes("service_key", 32, 16).is(Bytes),
    bytes("service_name", 48, 64).is(Text),
];

const PATH: &[Field] = &[
    bytes("service_id", 0, 8).is(Service),
    bytes("dgid", 8, 16).is(Gid),
    bytes("sgid", 24, 16).is(Gid),
    bytes("dlid", 40, 2),
    bytes("slid", 42, 2),
    bits("raw_traffic", 44, 7, 1),
    bits("flow_label", 44, 3, 20),
    bytes("hop_limit", 47, 1),
    bytes("tclass", 48, 1),
    bits("reversible", 49, 7, 1),
    bits("numb_path", 49, 6, 7),
    bytes("p_key", 50, 2).is(Hex),
    bits("sl", 53, 3, 4),
    bits("mtu_selector", 54, 7, 2),
    bits("mtu", 54, 5, 6).is(Mtu),
    bits("rate_selector", 55, 7, 2),
    bits("rate", 55, 5, 6),
    bits("packet_life_time_selector", 56, 7, 2),
    bits("packet_life_time", 56, 5, 6).is(Timeout),
    bytes("preference", 57, 1),
];

const MC_MEMBER: &[Field] = &[
    bytes("mgid", 0, 16).is(Gid),
    bytes("port_gid", 16, 16).is(Gid),
    bytes("q_key", 32, 4).is(Hex),
    bytes("mlid", 36, 2).is(Hex),
    bits("mtu_selector", 38, 7, 2),
    bits("mtu", 38, 5, 6).is(Mtu),
    bytes("tclass", 39, 1),
    bytes("p_key", 40, 2).is(Hex),
    bits("rate_selector", 42, 7, 2),
    bits("rate", 42, 5, 6),
    bits("packet_life_time_selector", 43, 7, 2),
    bits("packet_life_time", 43, 5, 6).is(Timeout),
    bits("sl", 44, 7, 4),
    bits("flow_label", 44, 3, 20),
    bytes("hop_limit", 47, 1),
    bits("scope", 48, 7, 4),
    bits("join_state", 48, 3, 4),
    bits("proxy_join", 49, 7, 1),
];
