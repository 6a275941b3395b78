//! The connection manager's messages.

use super::layout::Kind::*;
use super::layout::{Attribute, Field, Names, Part, bits, bytes, part};

const DATA: usize = 24;

pub(super) const ATTRIBUTES: &[Attribute] = &[
    (0x10, "REQ", REQ_PARTS),
    (0x11, "MRA", &[part(DATA, IDS), part(DATA, MRA)]),
    (0x12, "REJ", &[part(DATA, IDS), part(DATA, REJ)]),
    (0x13, "REP", &[part(DATA, IDS), part(DATA, REP)]),
    (0x14, "RTU", &[part(DATA, IDS), part(DATA, PRIVATE)]),
    (0x15, "DREQ", &[part(DATA, IDS), part(DATA, DREQ)]),
    (0x16, "DREP", &[part(DATA, IDS), part(DATA, PRIVATE)]),
    (0x17, "SIDR_REQ", &[part(DATA, SIDR_REQ)]),
    (0x18, "SIDR_REP", &[part(DATA, SIDR_REP)]),
    (0x19, "LAP", &[part(DATA, IDS)]),
    (0x1A, "APR", &[part(DATA, IDS)]),
];

const IDS: &[Field] = &[
    bytes("local_comm_id", 0, 4).is(Hex),
    bytes("remote_comm_id", 4, 4).is(Hex),
];

const PRIVATE: &[Field] = &[bytes("private_data", 8, 224).is(Bytes)];

const REQ_PARTS: &[Part] = &[
    part(DATA, REQ),
    part(DATA + 52, PATH),
    Part {
        prefix: "alt_",
        ..part(DATA + 96, PATH)
    },
    part(DATA, &[bytes("private_data", 140, 92).is(Bytes)]),
];

const REQ: &[Field] = &[
    bytes("local_comm_id", 0, 4).is(Hex),
    bytes("service_id", 8, 8).is(Service),
    bytes("local_ca_guid", 16, 8).is(Hex),
    bytes("local_q_key", 28, 4).is(Hex),
    bytes("local_qpn", 32, 3).is(Hex),
    bytes("responder_resources", 35, 1),
    bytes("local_eecn", 36, 3).is(Hex),
    bytes("initiator_depth", 39, 1),
    bytes("remote_eecn", 40, 3).is(Hex),
    bits("remote_cm_timeout", 43, 7, 5).is(Timeout),
    bits("transport", 43, 2, 2).is(Named(&[(0, "RC"), (1, "UC"), (2, "RD")])),
    bits("flow_control", 43, 0, 1),
    bytes("starting_psn", 44, 3),
    bits("local_cm_timeout", 47, 7, 5).is(Timeout),
    bits("retry_count", 47, 2, 3),
    bytes("p_key", 48, 2).is(Hex),
    bits("mtu", 50, 7, 4).is(Mtu),
    bits("rdc_exists", 50, 3, 1),
    bits("rnr_retry_count", 50, 2, 3),
    bits("max_cm_retries", 51, 7, 4),
    bits("srq", 51, 3, 1),
    bits("extended_transport", 51, 2, 3),
];

const PATH: &[Field] = &[
    bytes("local_lid", 0, 2),
    bytes("remote_lid", 2, 2),
    bytes("local_gid", 4, 16).is(Gid),
    bytes("remote_gid", 20, 16).is(Gid),
    bits("flow_label", 36, 7, 20),
    bits("packet_rate", 39, 5, 6),
    bytes("tclass", 40, 1),
    bytes("hop_limit", 41, 1),
    bits("sl", 42, 7, 4),
    bits("subnet_local", 42, 3, 1),
    bits("ack_timeout", 43, 7, 5).is(Timeout),
];

/// What `rdma_cm` puts at the start of a request's private data.
const IP_V4: &[Field] = &[
    bits("ip_version", 1, 7, 4),
    bytes("src_port", 2, 2),
    bytes("src_ip", 16, 4).is(Ipv4),
    bytes("dst_ip", 32, 4).is(Ipv4),
];

const IP_V6: &[Field] = &[
    bits("ip_version", 1, 7, 4),
    bytes("src_port", 2, 2),
    bytes("src_ip", 4, 16).is(Gid),
    bytes("dst_ip", 20, 16).is(Gid),
];

/// The further parts of a request whose service ID is a port of an IP protocol.
pub(super) fn ip_parts(attribute: u16, datagram: &[u8]) -> [Option<Part>; 2] {
    let private = match attribute {
        _ if datagram.get(DATA + 8..DATA + 13) != Some(&[0, 0, 0, 0, 1]) => return [None; 2],
        0x10 => DATA + 140,
        0x17 => DATA + 16,
        _ => return [None; 2],
    };
    let addresses = match datagram.get(private + 1).map(|byte| byte >> 4) {
        Some(4) => Some(part(private, IP_V4)),
        Some(6) => Some(part(private, IP_V6)),
        _ => None,
    };
    const PORT: Part = part(DATA, &[bytes("port", 14, 2)]);
    [Some(PORT), addresses]
}

const MESSAGES: Names = &[(0, "REQ"), (1, "REP"), (2, "another message")];

const MRA: &[Field] = &[
    bits("message", 8, 7, 2).is(Named(MESSAGES)),
    bits("service_timeout", 9, 7, 5).is(Timeout),
    bytes("private_data", 10, 222).is(Bytes),
];

const REASONS: Names = &[
    (1, "no QP available"),
    (2, "no EE context available"),
    (3, "no resources"),
    (4, "timeout"),
    (5, "unsupported request"),
    (6, "invalid communication ID"),
    (7, "invalid communication instance"),
    (8, "invalid service ID"),
    (9, "invalid transport type"),
    (10, "stale connection"),
    (11, "no such RDC"),
    (12, "invalid GID"),
    (13, "invalid LID"),
    (14, "invalid SL"),
    (15, "invalid traffic class"),
    (16, "invalid hop limit"),
    (17, "invalid packet rate"),
    (18, "invalid alternate GID"),
    (19, "invalid alternate LID"),
    (20, "invalid alternate SL"),
    (21, "invalid alternate traffic class"),
    (22, "invalid alternate hop limit"),
    (23, "invalid alternate packet rate"),
    (24, "port and CM redirected"),
    (25, "port redirected"),
    (26, "invalid MTU"),
    (27, "too few responder resources"),
    (28, "rejected by the application"),
    (29, "invalid RNR retry count"),
    (30, "duplicate communication ID"),
    (31, "unsupported class version"),
    (32, "invalid flow label"),
    (33, "invalid alternate flow label"),
    (35, "unsupported vendor option"),
];

const REJ: &[Field] = &[
    bits("message", 8, 7, 2).is(Named(MESSAGES)),
    bits("info_length", 9, 7, 7),
    bytes("reason", 10, 2).is(Named(REASONS)),
    bytes("info", 12, 72).is(Bytes),
    bytes("private_data", 84, 148).is(Bytes),
];

const REP: &[Field] = &[
    bytes("local_q_key", 8, 4).is(Hex),
    bytes("local_qpn", 12, 3).is(Hex),
    bytes("local_eecn", 16, 3).is(Hex),
    bytes("starting_psn", 20, 3),
    bytes("responder_resources", 24, 1),
    bytes("initiator_depth", 25, 1),
    bits("target_ack_delay", 26, 7, 5).is(Timeout),
    bits("failover_accepted", 26, 2, 2),
    bits("flow_control", 26, 0, 1),
    bits("rnr_retry_count", 27, 7, 3),
    bits("srq", 27, 4, 1),
    bytes("local_ca_guid", 28, 8).is(Hex),
    bytes("private_data", 36, 196).is(Bytes),
];

const DREQ: &[Field] = &[
    bytes("remote_qpn", 8, 3).is(Hex),
    bytes("private_data", 12, 220).is(Bytes),
];

const SIDR_REQ: &[Field] = &[
    bytes("request_id", 0, 4).is(Hex),
    bytes("p_key", 4, 2).is(Hex),
    bytes("service_id", 8, 8).is(Service),
    bytes("private_data", 16, 216).is(Bytes),
];

const SIDR_STATUSES: Names = &[
    (0, "resolved"),
    (1, "unsupported service ID"),
    (2, "rejected by the application"),
    (3, "no QP available"),
    (4, "redirected"),
    (5, "unsupported class version"),
];

const SIDR_REP: &[Field] = &[
    bytes("request_id", 0, 4).is(Hex),
    bytes("sidr_status", 4, 1).is(Named(SIDR_STATUSES)),
    bytes("info_length", 5, 1),
    bytes("qpn", 8, 3).is(Hex),
    bytes("service_id", 12, 8).is(Service),
    bytes("q_key", 20, 4).is(Hex),
    bytes("info", 24, 72).is(Bytes),
    bytes("private_data", 96, 136).is(Bytes),
];
