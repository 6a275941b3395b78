//! Vendors' transports, as descriptions like any user's.

use super::tables::{Description, UserOpcode};
use crate::protocol::keywords::Vendor;

/// Wireshark skips 8 bytes after the BTH and then reads RD's headers, but for an ACK's RDETH. No
/// public source says what the bytes before the operation's own headers mean.
const DC: &str = r#"
header = [
    { name = "dceth", fields = [{ name = "unknown", bits = 64, description = "not publicly known" }] },
    { name = "dc_rdeth", fields = [{ name = "unknown", bits = 32, description = "not publicly known; where RD has its RDETH" }] },
    { name = "dc_deth", fields = [{ name = "unknown", bits = 64, description = "not publicly known; where RD has its DETH" }] },
]
opcode = [
    { code = 0x40, name = "dc_send_first",           headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x41, name = "dc_send_middle",          headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x42, name = "dc_send_last",            headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x43, name = "dc_send_last_imm",        headers = ["dceth", "dc_rdeth", "dc_deth", "immdt"] },
    { code = 0x44, name = "dc_send_only",            headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x45, name = "dc_send_only_imm",        headers = ["dceth", "dc_rdeth", "dc_deth", "immdt"] },
    { code = 0x46, name = "dc_write_first",          headers = ["dceth", "dc_rdeth", "dc_deth", "reth"] },
    { code = 0x47, name = "dc_write_middle",         headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x48, name = "dc_write_last",           headers = ["dceth", "dc_rdeth", "dc_deth"] },
    { code = 0x49, name = "dc_write_last_imm",       headers = ["dceth", "dc_rdeth", "dc_deth", "immdt"] },
    { code = 0x4a, name = "dc_write_only",           headers = ["dceth", "dc_rdeth", "dc_deth", "reth"] },
    { code = 0x4b, name = "dc_write_only_imm",       headers = ["dceth", "dc_rdeth", "dc_deth", "reth", "immdt"] },
    { code = 0x4c, name = "dc_read_request",         headers = ["dceth", "dc_rdeth", "dc_deth", "reth"] },
    { code = 0x4d, name = "dc_read_response_first",  headers = ["dceth", "dc_rdeth", "aeth"] },
    { code = 0x4e, name = "dc_read_response_middle", headers = ["dceth", "dc_rdeth"] },
    { code = 0x4f, name = "dc_read_response_last",   headers = ["dceth", "dc_rdeth", "aeth"] },
    { code = 0x50, name = "dc_read_response_only",   headers = ["dceth", "dc_rdeth", "aeth"] },
    { code = 0x51, name = "dc_acknowledge",          headers = ["dceth", "aeth"] },
    { code = 0x52, name = "dc_atomic_acknowledge",   headers = ["dceth", "dc_rdeth", "aeth", "atomic_ack_eth"] },
    { code = 0x53, name = "dc_compare_swap",         headers = ["dceth", "dc_rdeth", "dc_deth", "atomic_eth"] },
    { code = 0x54, name = "dc_fetch_add",            headers = ["dceth", "dc_rdeth", "dc_deth", "atomic_eth"] },
    { code = 0x55, name = "dc_connect",              headers = ["dceth"] },
]
"#;

const KDETH: &str = r#"
[[header]]
name = "kdeth"
little_endian = true
fields = [
    { name = "offset",   bits = 15, description = "offset in the receive buffer" },
    { name = "om",       bits = 1,  description = "offset mode, which chooses its unit" },
    { name = "tid",      bits = 10, description = "the receive buffer's token" },
    { name = "tid_ctrl", bits = 2,  description = "which of a pair of tokens" },
    { name = "intr",     bits = 1,  description = "ask for an interrupt" },
    { name = "sh",       bits = 1,  description = "suppress the header" },
    { name = "kver",     bits = 2,  description = "version" },
    { name = "j_key",    bits = 16, description = "job key" },
    { name = "hcrc",     bits = 16, description = "header CRC, passed unchecked" },
]
"#;

const PSM: &str = r#"
[[header]]
name = "psm"
little_endian = true
fields = [
    { name = "flags",       bits = 6 },
    { name = "connidx",     bits = 26, description = "connection index" },
    { name = "ack_seq_num", bits = 31, description = "the next PSN that the sender expects" },
    { bits = 1 },
    { name = "mdata",       bits = 32, description = "depends on the opcode" },
    { name = "data0",       bits = 64, description = "depends on the opcode" },
    { name = "data1",       bits = 64, description = "depends on the opcode" },
]
"#;

/// From 0xc0 on, as libpsm2 names them. Wireshark's older list goes on to 0xda.
const PSM_OPCODES: &str = "reserved_c0 tiny short eager long_rts long_cts long_data exptid \
    exptid_completion ack nak becn err_chk err_chk_gen connect_request connect_reply \
    disconnect_request disconnect_reply am_request_noreply am_request am_reply reserved_d5 \
    reserved_d6 reserved_d7 reserved_d8 reserved_d9 reserved_da";

const TID_RDMA: &str = r#"
header = [
    { name = "tid_write_req", fields = [{ bits = 72 }, { name = "verbs_qp", bits = 24 }] },
    { name = "tid_write_resp", fields = [
        { bits = 97 }, { name = "flow_psn", bits = 31 },
        { bits = 8 }, { name = "flow_qp", bits = 24 },
        { bits = 8 }, { name = "verbs_qp", bits = 24 },
    ] },
    { name = "tid_data", fields = [{ bits = 200 }, { name = "verbs_qp", bits = 24 }] },
    { name = "tid_read_req", fields = [
        { bits = 1 }, { name = "flow_psn", bits = 31 },
        { bits = 8 }, { name = "flow_qp", bits = 24 },
        { bits = 8 }, { name = "verbs_qp", bits = 24 },
    ] },
    { name = "tid_read_resp", fields = [
        { bits = 129 }, { name = "verbs_psn", bits = 31 },
        { bits = 8 }, { name = "verbs_qp", bits = 24 },
    ] },
    { name = "tid_ack", fields = [
        { bits = 65 }, { name = "flow_psn", bits = 31 },
        { bits = 1 }, { name = "verbs_psn", bits = 31 },
        { bits = 8 }, { name = "flow_qp", bits = 24 },
        { bits = 8 }, { name = "verbs_qp", bits = 24 },
    ] },
]
opcode = [
    { code = 0xe0, name = "tid_rdma_write_req",       headers = ["kdeth", "reth", "tid_write_req"] },
    { code = 0xe1, name = "tid_rdma_write_resp",      headers = ["kdeth", "aeth", "tid_write_resp"] },
    { code = 0xe2, name = "tid_rdma_write_data",      headers = ["kdeth", "tid_data"] },
    { code = 0xe3, name = "tid_rdma_write_data_last", headers = ["kdeth", "tid_data"] },
    { code = 0xe4, name = "tid_rdma_read_req",        headers = ["kdeth", "reth", "tid_read_req"] },
    { code = 0xe5, name = "tid_rdma_read_resp",       headers = ["kdeth", "aeth", "tid_read_resp"] },
    { code = 0xe6, name = "tid_rdma_resync",          headers = ["kdeth", "tid_data"] },
    { code = 0xe7, name = "tid_rdma_ack",             headers = ["kdeth", "aeth", "tid_ack"] },
]
"#;

/// What these vendors' transports add.
pub fn description(vendors: &[Vendor]) -> Description {
    let [dc, psm, tid_rdma] =
        [Vendor::Dc, Vendor::Psm, Vendor::TidRdma].map(|vendor| vendors.contains(&vendor));
    let texts = [
        (dc, DC),
        (psm || tid_rdma, KDETH),
        (psm, PSM),
        (tid_rdma, TID_RDMA),
    ];
    let mut all = Description::default();
    for (_, text) in texts.into_iter().filter(|(is_wanted, _)| *is_wanted) {
        let part: Description = toml::from_str(text).expect("a built-in description");
        all.headers.extend(part.headers);
        all.opcodes.extend(part.opcodes);
    }
    if psm {
        let opcode =
            |(code, name)| UserOpcode::new(code, &format!("psm_{name}"), &["kdeth", "psm"]);
        let names = PSM_OPCODES.split(' ');
        all.opcodes.extend((0xc0..).zip(names).map(opcode));
    }
    all
}
