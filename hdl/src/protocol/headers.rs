//! One table for each standard header. `BTH.psn` is a field, and `&BTH` the whole header.

use std::sync::LazyLock;

use super::header::{Shape, bits, derived, fixed, header, whole};
use super::limits::{IPV4_WITHOUT_OPTIONS, L2_16B, PROTOCOL_UDP};

pub static LRH: LazyLock<Lrh> = LazyLock::new(|| Lrh::new(Shape::new("lrh", 8)));
header! { Lrh;
    vl:      bits(0..1, 7, 4, "virtual lane"),
    lver:    bits(0..1, 3, 0, "link version, 0"),
    sl:      bits(1..2, 7, 4, "service level"),
    lnh:     bits(1..2, 1, 0, "next header: 0 RWH, 1 raw IPv6, 2 BTH, 3 GRH and BTH"),
    dlid:    whole(2..4, "destination LID"),
    pkt_len: derived(bits(4..6, 10, 0, "packet length in 4-byte words, without the VCRC")),
    slid:    whole(6..8, "source LID"),
}

pub static RWH: LazyLock<Rwh> = LazyLock::new(|| Rwh::new(Shape::new("rwh", 4)));
header! { Rwh;
    ether_type: whole(2..4, "EtherType"),
}

pub static GRH: LazyLock<Grh> = LazyLock::new(|| Grh::new(Shape::new("grh", 40)));
header! { Grh;
    ip_ver:     bits(0..4, 31, 28, "IP version, 6"),
    tclass:     bits(0..4, 27, 20, "traffic class"),
    flow_label: bits(0..4, 19, 0, "flow label"),
    pay_len:    derived(whole(4..6, "bytes from the BTH through the ICRC")),
    nxt_hdr:    whole(6..7, "next header, 0x1b for a BTH"),
    hop_lmt:    whole(7..8, "hop limit"),
    sgid:       whole(8..24, "source GID"),
    dgid:       whole(24..40, "destination GID"),
}

pub static BTH: LazyLock<Bth> = LazyLock::new(|| Bth::new(Shape::new("bth", 12)));
header! { Bth;
    opcode:  whole(0..1, "opcode"),
    se:      bits(1..2, 7, 7, "solicited event"),
    mig_req: bits(1..2, 6, 6, "migration state"),
    pad_cnt: derived(bits(1..2, 5, 4, "pad bytes after the payload")),
    tver:    bits(1..2, 3, 0, "transport version, 0"),
    p_key:   whole(2..4, "partition key"),
    fecn:    bits(4..5, 7, 7, "forward congestion mark"),
    becn:    bits(4..5, 6, 6, "backward congestion mark"),
    dest_qp: whole(5..8, "destination QP"),
    ack_req: bits(8..9, 7, 7, "acknowledge request"),
    psn:     whole(9..12, "packet sequence number"),
}

pub static RDETH: LazyLock<Rdeth> = LazyLock::new(|| Rdeth::new(Shape::new("rdeth", 4)));
header! { Rdeth;
    ee_context: whole(1..4, "end-to-end context"),
}

pub static DETH: LazyLock<Deth> = LazyLock::new(|| Deth::new(Shape::new("deth", 8)));
header! { Deth;
    q_key:  whole(0..4, "queue key"),
    src_qp: whole(5..8, "source QP"),
}

pub static XRCETH: LazyLock<Xrceth> = LazyLock::new(|| Xrceth::new(Shape::new("xrceth", 4)));
header! { Xrceth;
    xrc_srq: whole(1..4, "shared receive queue"),
}

pub static FETH: LazyLock<Feth> = LazyLock::new(|| Feth::new(Shape::new("feth", 4)));
header! { Feth;
    selectivity: bits(3..4, 5, 4, "0 the RETH range, 1 the whole region"),
    placement:   bits(3..4, 3, 0, "placement type"),
}

pub static RETH: LazyLock<Reth> = LazyLock::new(|| Reth::new(Shape::new("reth", 16)));
header! { Reth;
    va:      whole(0..8, "virtual address"),
    r_key:   whole(8..12, "remote key"),
    dma_len: whole(12..16, "bytes in the whole message"),
}

pub static ATOMIC_ETH: LazyLock<AtomicEth> =
    LazyLock::new(|| AtomicEth::new(Shape::new("atomic_eth", 28)));
header! { AtomicEth;
    va:       whole(0..8, "virtual address"),
    r_key:    whole(8..12, "remote key"),
    swap_add: whole(12..20, "value to swap in or add"),
    compare:  whole(20..28, "value to compare with"),
}

pub static AETH: LazyLock<Aeth> = LazyLock::new(|| Aeth::new(Shape::new("aeth", 4)));
header! { Aeth;
    syndrome: whole(0..1, "ACK, RNR or NAK syndrome"),
    msn:      whole(1..4, "message sequence number"),
}

pub static ATOMIC_ACK_ETH: LazyLock<AtomicAckEth> =
    LazyLock::new(|| AtomicAckEth::new(Shape::new("atomic_ack_eth", 8)));
header! { AtomicAckEth;
    original: whole(0..8, "original remote value"),
}

pub static IMMDT: LazyLock<Immdt> = LazyLock::new(|| Immdt::new(Shape::new("immdt", 4)));
header! { Immdt;
    data: whole(0..4, "immediate data"),
}

pub static IETH: LazyLock<Ieth> = LazyLock::new(|| Ieth::new(Shape::new("ieth", 4)));
header! { Ieth;
    r_key: whole(0..4, "remote key to invalidate"),
}

pub static LRH_9B: LazyLock<Lrh9b> =
    LazyLock::new(|| Lrh9b::new(Shape::new("lrh_9b", 8).with_key("lrh")));
header! { Lrh9b;
    vl:      bits(0..1, 7, 4, "service channel, bits 3:0"),
    lver:    bits(0..1, 3, 0, "link version, 0"),
    sl:      bits(1..2, 7, 4, "service level"),
    lnh:     bits(1..2, 1, 0, "next header: 2 BTH, 3 GRH and BTH"),
    dlid:    whole(2..4, "destination LID"),
    pkt_len: derived(bits(4..6, 11, 0, "packet length in 4-byte words")),
    slid:    whole(6..8, "source LID"),
}

pub static BTH_9B: LazyLock<Bth9b> =
    LazyLock::new(|| Bth9b::new(Shape::new("bth_9b", 12).with_key("bth")));
header! { Bth9b;
    opcode:  whole(0..1, "opcode"),
    se:      bits(1..2, 7, 7, "solicited event"),
    mig_req: bits(1..2, 6, 6, "migration state"),
    pad_cnt: derived(bits(1..2, 5, 4, "pad bytes after the payload")),
    tver:    bits(1..2, 3, 0, "transport version, 0"),
    p_key:   whole(2..4, "partition key; in 16B the one that counts is in the 16B header"),
    fecn:    bits(4..5, 7, 7, "forward congestion mark, in 9B"),
    becn:    bits(4..5, 6, 6, "backward congestion mark, in 9B"),
    dest_qp: whole(5..8, "destination QP"),
    ack_req: bits(8..9, 7, 7, "acknowledge request"),
    psn:     bits(8..12, 30, 0, "packet sequence number"),
}

pub static BTH_16B: LazyLock<Bth16b> =
    LazyLock::new(|| Bth16b::new(Shape::new("bth_16b", 12).with_key("bth")));
header! { Bth16b;
    opcode:  whole(0..1, "opcode"),
    se:      bits(1..2, 7, 7, "solicited event"),
    pad_cnt: derived(bits(1..2, 6, 4, "pad bytes after the payload")),
    tver:    bits(1..2, 3, 0, "transport version, 0"),
    p_key:   whole(2..4, "reserved, or a copy of the partition key"),
    mig_req: bits(4..5, 7, 7, "migration state"),
    dest_qp: whole(5..8, "destination QP"),
    ack_req: bits(8..9, 7, 7, "acknowledge request"),
    psn:     bits(8..12, 30, 0, "packet sequence number"),
}

pub static OPA_16B: LazyLock<Opa16b> =
    LazyLock::new(|| Opa16b::new(Shape::new("opa16b", 16).little_endian()));
header! { Opa16b;
    slid:    bits(0..4, 19, 0, "source LID").and(8..12, 11, 8),
    dlid:    bits(4..8, 19, 0, "destination LID").and(8..12, 15, 12),
    length:  derived(bits(0..4, 30, 20, "packet length in 8-byte flits")),
    becn:    bits(0..4, 31, 31, "backward congestion mark"),
    sc:      bits(4..8, 24, 20, "service channel"),
    rc:      bits(4..8, 27, 25, "routing control"),
    fecn:    bits(4..8, 28, 28, "forward congestion mark"),
    l2:      fixed(L2_16B, bits(4..8, 30, 29, "")),
    lt:      fixed(1, bits(4..8, 31, 31, "")),
    l4:      whole(8..9, "L4 type: 0x08 FM, 0x09 IB_LOCAL, 0x0a IB_GLOBAL, 0x78 ETHR"),
    p_key:   whole(10..12, "partition key"),
    entropy: whole(12..14, "entropy"),
    age:     whole(14..15, "age"),
}

pub static OPA_FM: LazyLock<OpaFm> = LazyLock::new(|| OpaFm::new(Shape::new("opa_fm", 8)));
header! { OpaFm;
    dest_qp: whole(1..4, "destination QP"),
    src_qp:  whole(5..8, "source QP"),
}

pub static OPA_ETHR: LazyLock<OpaEthr> =
    LazyLock::new(|| OpaEthr::new(Shape::new("opa_ethr", 4).little_endian()));
header! { OpaEthr;
    vesw_id: whole(2..4, "virtual switch"),
}

pub static ETH: LazyLock<Eth> = LazyLock::new(|| Eth::new(Shape::new("eth", 12)));
header! { Eth;
    dst: whole(0..6, "destination MAC address"),
    src: whole(6..12, "source MAC address"),
}

pub const MOST_VLAN_TAGS: usize = 2;
/// The outer tag, then the inner.
pub static VLANS: LazyLock<[Vlan; MOST_VLAN_TAGS]> =
    LazyLock::new(|| ["vlan0", "vlan1"].map(|name| Vlan::new(Shape::new(name, 4))));
header! { Vlan;
    tpid: whole(0..2, "tag protocol, 0x8100 or 0x88a8"),
    pcp:  bits(2..4, 15, 13, "priority"),
    dei:  bits(2..4, 12, 12, "drop eligible"),
    vid:  bits(2..4, 11, 0, "VLAN"),
}

/// The end of the Ethernet header, which comes after any tags.
pub static ETHER_TYPE: LazyLock<EtherType> =
    LazyLock::new(|| EtherType::new(Shape::new("ether_type", 2).with_key("eth")));
header! { EtherType;
    ether_type: whole(0..2, "EtherType: 0x8915 RoCE v1, 0x0800 IPv4, 0x86dd IPv6"),
}

pub static IPV4: LazyLock<Ipv4> = LazyLock::new(|| Ipv4::new(Shape::new("ipv4", 20)));
header! { Ipv4;
    version_ihl: fixed(IPV4_WITHOUT_OPTIONS, whole(0..1, "")),
    dscp:        bits(1..2, 7, 2, "differentiated services"),
    ecn:         bits(1..2, 1, 0, "congestion notification"),
    total_len:   derived(whole(2..4, "bytes from this header through the ICRC")),
    id:          whole(4..6, "identification"),
    flags:       bits(6..8, 15, 13, "flags: 2 is don't fragment"),
    fragment:    fixed(0, bits(6..8, 12, 0, "")),
    ttl:         whole(8..9, "time to live"),
    protocol:    fixed(PROTOCOL_UDP, whole(9..10, "")),
    checksum:    derived(whole(10..12, "header checksum")),
    src:         whole(12..16, "source address"),
    dst:         whole(16..20, "destination address"),
}

pub static IPV6: LazyLock<Ipv6> = LazyLock::new(|| Ipv6::new(Shape::new("ipv6", 40)));
header! { Ipv6;
    version:    fixed(6, bits(0..4, 31, 28, "")),
    tclass:     bits(0..4, 27, 20, "traffic class, with ECN in bits 1:0"),
    flow_label: bits(0..4, 19, 0, "flow label"),
    pay_len:    derived(whole(4..6, "bytes from the UDP header through the ICRC")),
    protocol:   fixed(PROTOCOL_UDP, whole(6..7, "")),
    hop_lmt:    whole(7..8, "hop limit"),
    src:        whole(8..24, "source address"),
    dst:        whole(24..40, "destination address"),
}

pub static UDP: LazyLock<Udp> = LazyLock::new(|| Udp::new(Shape::new("udp", 8)));
header! { Udp;
    src_port: whole(0..2, "source port"),
    dst_port: whole(2..4, "destination port, 4791"),
    length:   derived(whole(4..6, "bytes from this header through the ICRC")),
    checksum: whole(6..8, "checksum; 0 for none"),
}
