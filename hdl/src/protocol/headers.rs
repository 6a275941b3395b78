//! One table for each header.

use std::ops::Range;

/// Where a builder gets a field from. A parser hands out all but the fixed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Port,
    Derived,
    Fixed(usize),
}

/// Bits `msb` to `lsb` of the integer in `bytes`. A field in two places has two rows, low part first.
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    pub name: &'static str,
    bytes: Range<usize>,
    msb: usize,
    lsb: usize,
    pub source: Source,
    pub description: &'static str,
}

#[derive(Debug, Eq)]
pub struct Header {
    /// Unique among headers.
    pub name: &'static str,
    /// The middle part of its port names. A link's variant of a header shares the key.
    pub key: &'static str,
    pub bytes: usize,
    little_endian: bool,
    rows: &'static [Field],
}

impl PartialEq for Header {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Header {
    /// Each field once, in table order.
    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.rows
            .chunk_by(|a, b| a.name == b.name)
            .map(|rows| &rows[0])
    }

    /// Where the bits of a field lie, least significant first, as indices into the header with
    /// its first byte in bits 7:0. Empty if the header has no such field.
    pub fn bits(&self, field: &str) -> Vec<usize> {
        let place = |row: &Field, bit: usize| {
            let byte = if self.little_endian {
                row.bytes.start + bit / 8
            } else {
                row.bytes.end - 1 - bit / 8
            };
            8 * byte + bit % 8
        };
        let rows = self.rows.iter().filter(|row| row.name == field);
        rows.flat_map(|row| (row.lsb..=row.msb).map(move |bit| place(row, bit)))
            .collect()
    }

    /// The port that carries a field, without its `m_` or `s_`.
    pub fn port(&self, field: &Field) -> String {
        format!("{}_{}", self.key, field.name)
    }

    pub fn describe(&self, field: &Field) -> String {
        format!("{}: {}", self.key.to_uppercase(), field.description)
    }
}

const fn header(name: &'static str, bytes: usize, rows: &'static [Field]) -> Header {
    Header {
        name,
        key: name,
        bytes,
        little_endian: false,
        rows,
    }
}

const fn bits(
    name: &'static str,
    bytes: Range<usize>,
    msb: usize,
    lsb: usize,
    description: &'static str,
) -> Field {
    Field {
        name,
        bytes,
        msb,
        lsb,
        source: Source::Port,
        description,
    }
}

const fn whole(name: &'static str, bytes: Range<usize>, description: &'static str) -> Field {
    let msb = 8 * (bytes.end - bytes.start) - 1;
    bits(name, bytes, msb, 0, description)
}

const fn derived(field: Field) -> Field {
    Field {
        source: Source::Derived,
        ..field
    }
}

const fn fixed(value: usize, field: Field) -> Field {
    Field {
        source: Source::Fixed(value),
        ..field
    }
}

#[rustfmt::skip]
mod table {
    use super::{Field, Header, bits, derived, fixed, header, whole};
    use crate::protocol::limits::{IPV4_WITHOUT_OPTIONS, L2_16B, PROTOCOL_UDP};

    pub static LRH: Header = header("lrh", 8, &[
        bits("vl",   0..1, 7, 4, "virtual lane"),
        bits("lver", 0..1, 3, 0, "link version, 0"),
        bits("sl",   1..2, 7, 4, "service level"),
        bits("lnh",  1..2, 1, 0, "next header: 0 RWH, 1 raw IPv6, 2 BTH, 3 GRH and BTH"),
        whole("dlid", 2..4, "destination LID"),
        derived(bits("pkt_len", 4..6, 10, 0, "packet length in 4-byte words, without the VCRC")),
        whole("slid", 6..8, "source LID"),
    ]);

    pub static RWH: Header = header("rwh", 4, &[
        whole("ether_type", 2..4, "EtherType"),
    ]);

    pub static GRH: Header = header("grh", 40, &[
        bits("ip_ver",     0..4, 31, 28, "IP version, 6"),
        bits("tclass",     0..4, 27, 20, "traffic class"),
        bits("flow_label", 0..4, 19, 0,  "flow label"),
        derived(whole("pay_len", 4..6, "bytes from the BTH through the ICRC")),
        whole("nxt_hdr", 6..7,   "next header, 0x1b for a BTH"),
        whole("hop_lmt", 7..8,   "hop limit"),
        whole("sgid",    8..24,  "source GID"),
        whole("dgid",    24..40, "destination GID"),
    ]);

    pub static BTH: Header = header("bth", 12, &[
        whole("opcode", 0..1, "opcode"),
        bits("se",      1..2, 7, 7, "solicited event"),
        bits("mig_req", 1..2, 6, 6, "migration state"),
        derived(bits("pad_cnt", 1..2, 5, 4, "pad bytes after the payload")),
        bits("tver",    1..2, 3, 0, "transport version, 0"),
        whole("p_key",  2..4, "partition key"),
        bits("fecn",    4..5, 7, 7, "forward congestion mark"),
        bits("becn",    4..5, 6, 6, "backward congestion mark"),
        whole("dest_qp", 5..8, "destination QP"),
        bits("ack_req", 8..9, 7, 7, "acknowledge request"),
        whole("psn",    9..12, "packet sequence number"),
    ]);

    pub static RDETH: Header = header("rdeth", 4, &[
        whole("ee_context", 1..4, "end-to-end context"),
    ]);

    pub static DETH: Header = header("deth", 8, &[
        whole("q_key",  0..4, "queue key"),
        whole("src_qp", 5..8, "source QP"),
    ]);

    pub static XRCETH: Header = header("xrceth", 4, &[
        whole("xrc_srq", 1..4, "shared receive queue"),
    ]);

    pub static FETH: Header = header("feth", 4, &[
        bits("selectivity", 3..4, 5, 4, "0 the RETH range, 1 the whole region"),
        bits("placement",   3..4, 3, 0, "placement type"),
    ]);

    pub static RETH: Header = header("reth", 16, &[
        whole("va",      0..8,   "virtual address"),
        whole("r_key",   8..12,  "remote key"),
        whole("dma_len", 12..16, "bytes in the whole message"),
    ]);

    pub static ATOMIC_ETH: Header = header("atomic_eth", 28, &[
        whole("va",       0..8,   "virtual address"),
        whole("r_key",    8..12,  "remote key"),
        whole("swap_add", 12..20, "value to swap in or add"),
        whole("compare",  20..28, "value to compare with"),
    ]);

    pub static AETH: Header = header("aeth", 4, &[
        whole("syndrome", 0..1, "ACK, RNR or NAK syndrome"),
        whole("msn",      1..4, "message sequence number"),
    ]);

    pub static ATOMIC_ACK_ETH: Header = header("atomic_ack_eth", 8, &[
        whole("original", 0..8, "original remote value"),
    ]);

    pub static IMMDT: Header = header("immdt", 4, &[
        whole("data", 0..4, "immediate data"),
    ]);

    pub static IETH: Header = header("ieth", 4, &[
        whole("r_key", 0..4, "remote key to invalidate"),
    ]);

    pub static LRH_9B: Header = Header { key: "lrh", ..header("lrh_9b", 8, &[
        bits("vl",   0..1, 7, 4, "service channel, bits 3:0"),
        bits("lver", 0..1, 3, 0, "link version, 0"),
        bits("sl",   1..2, 7, 4, "service level"),
        bits("lnh",  1..2, 1, 0, "next header: 2 BTH, 3 GRH and BTH"),
        whole("dlid", 2..4, "destination LID"),
        derived(bits("pkt_len", 4..6, 11, 0, "packet length in 4-byte words")),
        whole("slid", 6..8, "source LID"),
    ]) };

    pub static BTH_9B: Header = Header { key: "bth", ..header("bth_9b", 12, &[
        whole("opcode", 0..1, "opcode"),
        bits("se",      1..2, 7, 7, "solicited event"),
        bits("mig_req", 1..2, 6, 6, "migration state"),
        derived(bits("pad_cnt", 1..2, 5, 4, "pad bytes after the payload")),
        bits("tver",    1..2, 3, 0, "transport version, 0"),
        whole("p_key",  2..4, "partition key; in 16B the one that counts is in the 16B header"),
        bits("fecn",    4..5, 7, 7, "forward congestion mark, in 9B"),
        bits("becn",    4..5, 6, 6, "backward congestion mark, in 9B"),
        whole("dest_qp", 5..8, "destination QP"),
        bits("ack_req", 8..9,  7,  7, "acknowledge request"),
        bits("psn",     8..12, 30, 0, "packet sequence number"),
    ]) };

    pub static BTH_16B: Header = Header { key: "bth", ..header("bth_16b", 12, &[
        whole("opcode", 0..1, "opcode"),
        bits("se",      1..2, 7, 7, "solicited event"),
        derived(bits("pad_cnt", 1..2, 6, 4, "pad bytes after the payload")),
        bits("tver",    1..2, 3, 0, "transport version, 0"),
        whole("p_key",  2..4, "reserved, or a copy of the partition key"),
        bits("mig_req", 4..5, 7, 7, "migration state"),
        whole("dest_qp", 5..8, "destination QP"),
        bits("ack_req", 8..9,  7,  7, "acknowledge request"),
        bits("psn",     8..12, 30, 0, "packet sequence number"),
    ]) };

    pub static OPA_16B: Header = Header { little_endian: true, ..header("opa16b", 16, &[
        bits("slid", 0..4,  19, 0,  "source LID"),
        bits("slid", 8..12, 11, 8,  ""),
        bits("dlid", 4..8,  19, 0,  "destination LID"),
        bits("dlid", 8..12, 15, 12, ""),
        derived(bits("length", 0..4, 30, 20, "packet length in 8-byte flits")),
        bits("becn", 0..4,  31, 31, "backward congestion mark"),
        bits("sc",   4..8,  24, 20, "service channel"),
        bits("rc",   4..8,  27, 25, "routing control"),
        bits("fecn", 4..8,  28, 28, "forward congestion mark"),
        fixed(L2_16B, bits("l2", 4..8, 30, 29, "")),
        fixed(1,      bits("lt", 4..8, 31, 31, "")),
        whole("l4",      8..9,   "L4 type: 0x08 FM, 0x09 IB_LOCAL, 0x0a IB_GLOBAL, 0x78 ETHR"),
        whole("p_key",   10..12, "partition key"),
        whole("entropy", 12..14, "entropy"),
        whole("age",     14..15, "age"),
    ]) };

    pub static OPA_FM: Header = header("opa_fm", 8, &[
        whole("dest_qp", 1..4, "destination QP"),
        whole("src_qp",  5..8, "source QP"),
    ]);

    pub static OPA_ETHR: Header = Header { little_endian: true, ..header("opa_ethr", 4, &[
        whole("vesw_id", 2..4, "virtual switch"),
    ]) };

    pub static ETH: Header = header("eth", 12, &[
        whole("dst", 0..6,  "destination MAC address"),
        whole("src", 6..12, "source MAC address"),
    ]);

    const TAG: &[Field] = &[
        whole("tpid", 0..2, "tag protocol, 0x8100 or 0x88a8"),
        bits("pcp", 2..4, 15, 13, "priority"),
        bits("dei", 2..4, 12, 12, "drop eligible"),
        bits("vid", 2..4, 11, 0,  "VLAN"),
    ];

    /// The outer tag, then the inner.
    pub static VLANS: [&Header; 2] = [&header("vlan0", 4, TAG), &header("vlan1", 4, TAG)];

    /// The end of the Ethernet header, which comes after any tags.
    pub static ETHER_TYPE: Header = Header { key: "eth", ..header("ether_type", 2, &[
        whole("ether_type", 0..2, "EtherType: 0x8915 RoCE v1, 0x0800 IPv4, 0x86dd IPv6"),
    ]) };

    pub static IPV4: Header = header("ipv4", 20, &[
        fixed(IPV4_WITHOUT_OPTIONS, whole("version_ihl", 0..1, "")),
        bits("dscp", 1..2, 7, 2, "differentiated services"),
        bits("ecn",  1..2, 1, 0, "congestion notification"),
        derived(whole("total_len", 2..4, "bytes from this header through the ICRC")),
        whole("id", 4..6, "identification"),
        bits("flags", 6..8, 15, 13, "flags: 2 is don't fragment"),
        fixed(0, bits("fragment", 6..8, 12, 0, "")),
        whole("ttl", 8..9, "time to live"),
        fixed(PROTOCOL_UDP, whole("protocol", 9..10, "")),
        derived(whole("checksum", 10..12, "header checksum")),
        whole("src", 12..16, "source address"),
        whole("dst", 16..20, "destination address"),
    ]);

    pub static IPV6: Header = header("ipv6", 40, &[
        fixed(6, bits("version", 0..4, 31, 28, "")),
        bits("tclass",     0..4, 27, 20, "traffic class, with ECN in bits 1:0"),
        bits("flow_label", 0..4, 19, 0,  "flow label"),
        derived(whole("pay_len", 4..6, "bytes from the UDP header through the ICRC")),
        fixed(PROTOCOL_UDP, whole("protocol", 6..7, "")),
        whole("hop_lmt", 7..8,   "hop limit"),
        whole("src",     8..24,  "source address"),
        whole("dst",     24..40, "destination address"),
    ]);

    pub static UDP: Header = header("udp", 8, &[
        whole("src_port", 0..2, "source port"),
        whole("dst_port", 2..4, "destination port, 4791"),
        derived(whole("length", 4..6, "bytes from this header through the ICRC")),
        whole("checksum", 6..8, "checksum; 0 for none"),
    ]);
}

pub use table::*;
