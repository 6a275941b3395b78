//! Subnet management packets.

use super::common::NOTICE;
use super::layout::Kind::*;
use super::layout::{Attribute, Field, Names, bits, bytes, part};

const DATA: usize = 64;

pub(super) const ATTRIBUTES: &[Attribute] = &[
    (0x02, "Notice", &[part(DATA, NOTICE)]),
    (0x10, "NodeDescription", &[part(DATA, NODE_DESCRIPTION)]),
    (0x11, "NodeInfo", &[part(DATA, NODE_INFO)]),
    (0x12, "SwitchInfo", &[part(DATA, SWITCH_INFO)]),
    (0x14, "GUIDInfo", &[part(DATA, GUIDS)]),
    (0x15, "PortInfo", &[part(DATA, PORT_INFO)]),
    (0x16, "P_KeyTable", &[part(DATA, P_KEYS)]),
    (0x17, "SLtoVLMappingTable", &[part(DATA, VLS)]),
    (0x18, "VLArbitrationTable", &[part(DATA, ARBITRATION)]),
    (0x19, "LinearForwardingTable", &[part(DATA, PORTS)]),
    (0x1A, "RandomForwardingTable", &[]),
    (0x1B, "MulticastForwardingTable", &[]),
    (0x1C, "LinkSpeedWidthPairsTable", &[]),
    (0x20, "SMInfo", &[part(DATA, SM_INFO)]),
    (0x30, "VendorDiag", &[]),
    (0x31, "LedInfo", &[]),
    (0x32, "CableInfo", &[]),
    (0x33, "PortInfoExtended", &[]),
];

pub(super) const ROUTED_BY_LID: &[Field] = &[bytes("m_key", 24, 8).is(Hex)];

pub(super) const DIRECTED: &[Field] = &[
    bits("direction", 4, 7, 1).is(Named(&[(0, "outbound"), (1, "returning")])),
    bits("status", 4, 6, 15).is(Hex),
    bytes("hop_pointer", 6, 1),
    bytes("hop_count", 7, 1),
    bytes("m_key", 24, 8).is(Hex),
    bytes("dr_slid", 32, 2),
    bytes("dr_dlid", 34, 2),
    bytes("initial_path", 128, 64).is(Bytes),
    bytes("return_path", 192, 64).is(Bytes),
];

const GUIDS: &[Field] = &[bytes("guids", 0, 64).is(List(64))];
const P_KEYS: &[Field] = &[bytes("p_keys", 0, 64).is(List(16))];
const VLS: &[Field] = &[bytes("vls", 0, 8).is(List(4))];
/// Each entry is a VL in the high byte and its weight in the low.
const ARBITRATION: &[Field] = &[bytes("entries", 0, 64).is(List(16))];
const PORTS: &[Field] = &[bytes("ports", 0, 64).is(List(8))];

pub(super) const NODE_DESCRIPTION: &[Field] = &[bytes("description", 0, 64).is(Text)];

const NODE_TYPES: Names = &[(1, "channel adapter"), (2, "switch"), (3, "router")];

pub(super) const NODE_INFO: &[Field] = &[
    bytes("node_base_version", 0, 1),
    bytes("node_class_version", 1, 1),
    bytes("node_type", 2, 1).is(Named(NODE_TYPES)),
    bytes("num_ports", 3, 1),
    bytes("system_image_guid", 4, 8).is(Hex),
    bytes("node_guid", 12, 8).is(Hex),
    bytes("port_guid", 20, 8).is(Hex),
    bytes("partition_cap", 28, 2),
    bytes("device_id", 30, 2).is(Hex),
    bytes("revision", 32, 4).is(Hex),
    bytes("local_port_num", 36, 1),
    bytes("vendor_id", 37, 3).is(Hex),
];

pub(super) const SWITCH_INFO: &[Field] = &[
    bytes("linear_fdb_cap", 0, 2),
    bytes("random_fdb_cap", 2, 2),
    bytes("multicast_fdb_cap", 4, 2),
    bytes("linear_fdb_top", 6, 2),
    bytes("default_port", 8, 1),
    bytes("default_multicast_primary_port", 9, 1),
    bytes("default_multicast_not_primary_port", 10, 1),
    bits("life_time_value", 11, 7, 5).is(Timeout),
    bits("port_state_change", 11, 2, 1),
    bytes("lids_per_port", 12, 2),
    bytes("partition_enforcement_cap", 14, 2),
    bits("inbound_enforcement_cap", 16, 7, 1),
    bits("outbound_enforcement_cap", 16, 6, 1),
    bits("filter_raw_inbound_cap", 16, 5, 1),
    bits("filter_raw_outbound_cap", 16, 4, 1),
    bits("enhanced_port_zero", 16, 3, 1),
];

const STATES: Names = &[
    (0, "no change"),
    (1, "Down"),
    (2, "Initialize"),
    (3, "Armed"),
    (4, "Active"),
];
const PHYSICAL_STATES: Names = &[
    (0, "no change"),
    (2, "Polling"),
    (3, "Disabled"),
    (5, "LinkUp"),
];
const WIDTHS: Names = &[(1, "1x"), (2, "4x"), (4, "8x"), (8, "12x")];
const SPEEDS: Names = &[(1, "SDR"), (2, "DDR"), (4, "QDR")];

pub(super) const PORT_INFO: &[Field] = &[
    bytes("port_m_key", 0, 8).is(Hex),
    bytes("gid_prefix", 8, 8).is(Hex),
    bytes("lid", 16, 2),
    bytes("master_sm_lid", 18, 2),
    bytes("capability_mask", 20, 4).is(Hex),
    bytes("diag_code", 24, 2).is(Hex),
    bytes("m_key_lease_period", 26, 2),
    bytes("local_port_num", 28, 1),
    bytes("link_width_enabled", 29, 1),
    bytes("link_width_supported", 30, 1),
    bytes("link_width_active", 31, 1).is(Named(WIDTHS)),
    bits("link_speed_supported", 32, 7, 4),
    bits("port_state", 32, 3, 4).is(Named(STATES)),
    bits("port_physical_state", 33, 7, 4).is(Named(PHYSICAL_STATES)),
    bits("link_down_default_state", 33, 3, 4),
    bits("m_key_protect_bits", 34, 7, 2),
    bits("lmc", 34, 2, 3),
    bits("link_speed_active", 35, 7, 4).is(Named(SPEEDS)),
    bits("link_speed_enabled", 35, 3, 4),
    bits("neighbor_mtu", 36, 7, 4).is(Mtu),
    bits("master_sm_sl", 36, 3, 4),
    bits("vl_cap", 37, 7, 4),
    bits("init_type", 37, 3, 4),
    bytes("vl_high_limit", 38, 1),
    bytes("vl_arbitration_high_cap", 39, 1),
    bytes("vl_arbitration_low_cap", 40, 1),
    bits("init_type_reply", 41, 7, 4),
    bits("mtu_cap", 41, 3, 4).is(Mtu),
    bits("vl_stall_count", 42, 7, 3),
    bits("hoq_life", 42, 4, 5),
    bits("operational_vls", 43, 7, 4),
    bits("partition_enforcement_inbound", 43, 3, 1),
    bits("partition_enforcement_outbound", 43, 2, 1),
    bits("filter_raw_inbound", 43, 1, 1),
    bits("filter_raw_outbound", 43, 0, 1),
    bytes("m_key_violations", 44, 2),
    bytes("p_key_violations", 46, 2),
    bytes("q_key_violations", 48, 2),
    bytes("guid_cap", 50, 1),
    bits("client_reregister", 51, 7, 1),
    bits("subnet_timeout", 51, 4, 5).is(Timeout),
    bits("resp_time_value", 52, 4, 5).is(Timeout),
    bits("local_phy_errors", 53, 7, 4),
    bits("overrun_errors", 53, 3, 4),
    bytes("max_credit_hint", 54, 2),
    bytes("link_round_trip_latency", 57, 3),
];

const SM_STATES: Names = &[
    (0, "not active"),
    (1, "discovering"),
    (2, "standby"),
    (3, "master"),
];

pub(super) const SM_INFO: &[Field] = &[
    bytes("guid", 0, 8).is(Hex),
    bytes("sm_key", 8, 8).is(Hex),
    bytes("act_count", 16, 4),
    bits("priority", 20, 7, 4),
    bits("sm_state", 20, 3, 4).is(Named(SM_STATES)),
];
