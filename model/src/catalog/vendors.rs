//! The vendors' transports.

use super::layout::Layout;
use super::table::Table;
use crate::Opcode;

/// Adds the transport with this name, if there is one.
pub fn add(table: &mut Table, name: &str) -> Option<()> {
    match name {
        "dc" => dc(table),
        "psm" => psm(table),
        "tid_rdma" => tid_rdma(table),
        _ => return None,
    }
    Some(())
}

fn header(table: &mut Table, key: &str, is_little_endian: bool, fields: &[(&str, usize)]) {
    if table.layout(key).is_none() {
        let layout = Layout::new(key, is_little_endian, fields);
        table.layouts.push(layout);
    }
}

/// As Wireshark reads it: 8 bytes more than RD, whose RDETH and DETH mean something else here.
fn dc(table: &mut Table) {
    table.lacks_rd = true;
    for (key, bits) in [("dceth", 64), ("dc_rdeth", 32), ("dc_deth", 64)] {
        header(table, key, false, &[("unknown", bits)]);
    }
    for rd in (0x40..=0x54).map(Opcode) {
        let renamed = rd.headers().filter_map(|key| match key {
            "rdeth" if rd == Opcode(0x51) => None,
            "rdeth" => Some("dc_rdeth"),
            "deth" => Some("dc_deth"),
            own => Some(own),
        });
        let headers = Vec::from_iter(["dceth"].into_iter().chain(renamed));
        let name = rd.operation().map_or("", |operation| operation.name());
        let name = name.replace("RDMA_", "").replace("WITH_IMMEDIATE", "IMM");
        table.define(rd.0, format!("dc_{}", name.to_ascii_lowercase()), &headers);
    }
    // A connect has 16 more bytes than a disconnect. They are left in the payload.
    table.define(0x55, "dc_connect".into(), &["dceth"]);
}

/// Two little-endian words, by the shifts of Linux's hfi1.
fn kdeth(table: &mut Table) {
    #[rustfmt::skip]
    let fields = [
        ("offset", 15), ("om", 1), ("tid", 10), ("tid_ctrl", 2), ("intr", 1), ("sh", 1), ("kver", 2),
        ("j_key", 16), ("hcrc", 16),
    ];
    header(table, "kdeth", true, &fields);
}

/// libpsm2's message header, which is in the byte order of x86.
fn psm(table: &mut Table) {
    kdeth(table);
    #[rustfmt::skip]
    let fields = [
        ("flags", 6), ("connidx", 26), ("ack_seq_num", 31), ("", 1), ("mdata", 32),
        ("data0", 64), ("data1", 64),
    ];
    header(table, "psm", true, &fields);
    for code in 0xC0..=0xDA {
        let name = match code {
            0xC1 => "tiny",
            0xC2 => "short",
            0xC3 => "eager",
            0xC4 => "long_rts",
            0xC5 => "long_cts",
            0xC6 => "long_data",
            0xC7 => "exptid",
            0xC8 => "exptid_completion",
            0xC9 => "ack",
            0xCA => "nak",
            0xCB => "becn",
            0xCC => "err_chk",
            0xCD => "err_chk_gen",
            0xCE => "connect_request",
            0xCF => "connect_reply",
            0xD0 => "disconnect_request",
            0xD1 => "disconnect_reply",
            0xD2 => "am_request_noreply",
            0xD3 => "am_request",
            0xD4 => "am_reply",
            _ => &format!("reserved_{code:x}"),
        };
        table.define(code, format!("psm_{name}"), &["kdeth", "psm"]);
    }
}

/// The structs of Linux's tid_rdma_defs.h. After any RETH or AETH, each word is reserved or holds a
/// PSN or a QP number.
fn tid_rdma(table: &mut Table) {
    kdeth(table);
    #[rustfmt::skip]
    let headers: [(&str, usize, &[&str]); 6] = [
        ("tid_write_req",  2, &["verbs_qp"]),
        ("tid_write_resp", 3, &["flow_psn", "flow_qp", "verbs_qp"]),
        ("tid_data",       6, &["verbs_qp"]),
        ("tid_read_req",   0, &["flow_psn", "flow_qp", "verbs_qp"]),
        ("tid_read_resp",  4, &["verbs_psn", "verbs_qp"]),
        ("tid_ack",        2, &["flow_psn", "verbs_psn", "flow_qp", "verbs_qp"]),
    ];
    for (key, reserved_words, words) in headers {
        let mut fields = vec![("", 32 * reserved_words)];
        for &name in words {
            let bits = if name.ends_with("psn") { 31 } else { 24 };
            fields.extend([("", 32 - bits), (name, bits)]);
        }
        header(table, key, false, &fields);
    }
    let opcodes: [(&str, &[&str]); 8] = [
        ("write_req", &["reth", "tid_write_req"]),
        ("write_resp", &["aeth", "tid_write_resp"]),
        ("write_data", &["tid_data"]),
        ("write_data_last", &["tid_data"]),
        ("read_req", &["reth", "tid_read_req"]),
        ("read_resp", &["aeth", "tid_read_resp"]),
        ("resync", &["tid_data"]),
        ("ack", &["aeth", "tid_ack"]),
    ];
    for (code, (name, own)) in (0xE0..).zip(opcodes) {
        table.define(
            code,
            format!("tid_rdma_{name}"),
            &[&["kdeth"], own].concat(),
        );
    }
}
