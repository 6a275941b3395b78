//! Explains a packet field by field.

use std::io;

use ibforge_capture::Captured;
use ibforge_model::address::{Gid, Lid, OpaLid, PKey, QKey, QpNumber};
use ibforge_model::header::{Eth, Opa16b, Syndrome};
use ibforge_model::mad::Mad;
use ibforge_model::{FieldValue, Format, Link, Packet, Parsed, Verdict};

use super::output;

/// The opcode's name, or what the packet is if it has none.
pub fn kind(packet: &Packet) -> String {
    if let Some(bth) = packet.bth {
        return packet.catalog().name(bth.opcode, packet.format.link());
    }
    if let Some(eth) = packet.eth {
        return format!("EtherType {:#06x}", eth.ether_type);
    }
    match packet.lrh.map(|lrh| lrh.lnh) {
        Some(0) => "raw",
        Some(1) => "raw IPv6",
        _ if packet.opa_fm.is_some() => "management",
        _ if packet.opa_ethr.is_some() => "Ethernet",
        _ if packet.format == Format::FlowControl => "flow control",
        _ => "-",
    }
    .into()
}

/// `remarks` are lines to go below the first.
pub fn print(
    captured: &Captured,
    parsed: &Parsed,
    description: &str,
    remarks: &[String],
) -> io::Result<()> {
    let (packet, frame) = (&parsed.packet, &captured.frame);
    let kept = frame
        .snapped_from
        .map(|_| format!(" ({} captured)", frame.bytes.len()));
    let link = match parsed.verdict {
        Verdict::NotRdma => "Ethernet".into(),
        _ => packet.format.link().to_string(),
    };
    output::line(format_args!(
        "Packet {}: {}, {link}, {description}, {} bytes{}",
        captured.index,
        parsed.verdict,
        frame.wire_len(),
        kept.unwrap_or_default(),
    ))?;
    for remark in remarks {
        output::line(format_args!("  {remark}"))?;
    }
    for fields in packet.fields().chunk_by(|a, b| a.header == b.header) {
        output::line(format_args!("  {}", fields[0].header))?;
        for field in fields {
            let meaning = meaning(packet, field).map(|text| format!("  ({text})"));
            let (name, value) = (field.name, value(field));
            output::line(format_args!(
                "    {name:12} {value}{}",
                meaning.unwrap_or_default()
            ))?;
        }
    }
    Mad::of(packet).map_or(Ok(()), print_mad)?;
    if !packet.payload.is_empty() {
        output::line(format_args!("  payload, {} bytes", packet.payload.len()))?;
    }
    for (row, bytes) in packet.payload.chunks(16).enumerate() {
        let words: Vec<_> = bytes.chunks(4).map(hex::encode).collect();
        output::line(format_args!("    {:04x}  {}", 16 * row, words.join(" ")))?;
    }
    for (name, right) in [("icrc", parsed.icrc_ok), ("vcrc", parsed.vcrc_ok)] {
        match (right, packet.icrc) {
            (Some(true), _) => output::line(format_args!("  {name:14} right"))?,
            (Some(false), _) => output::line(format_args!("  {name:14} wrong"))?,
            (None, Some(icrc)) if name == "icrc" => {
                output::line(format_args!("  {name:14} {icrc:#010x}  (not checked)"))?;
            }
            _ => {}
        }
    }
    output::line("")
}

fn print_mad(mad: Mad) -> io::Result<()> {
    output::line(format_args!("  mad, {}", mad.title()))?;
    let width = mad
        .fields()
        .map(|field| field.name().len())
        .max()
        .unwrap_or(0);
    mad.fields().try_for_each(|field| {
        let name = field.name();
        let meaning = field
            .meaning()
            .or_else(|| mad.failure().filter(|_| name == "status"));
        let meaning = meaning.map_or(String::new(), |text| format!("  ({text})"));
        output::line(format_args!("    {name:width$} {field}{meaning}"))
    })
}

/// Keys, codes and QP numbers are known by their hex.
fn value(field: &FieldValue) -> String {
    let code = matches!(
        field.name,
        "opcode" | "syndrome" | "l4" | "nxt_hdr" | "ether_type" | "tpid"
    );
    let opaque = matches!(field.name, "data" | "checksum" | "ee_context" | "xrc_srq");
    let is_key = field.name.ends_with("_key") || field.name.ends_with("_qp");
    if (code || opaque || is_key) && !field.is_described {
        format!(
            "{:#0digits$x}",
            field.value,
            digits = 2 + field.width as usize / 4
        )
    } else {
        field.to_string()
    }
}

fn meaning(packet: &Packet, field: &FieldValue) -> Option<String> {
    let value = field.value;
    let pick = |names: &[&str]| names.get(value as usize).map(|name| name.to_string());
    match (field.header, field.name) {
        _ if field.is_described => (field.width <= 32 && value > 9).then(|| format!("{value:#x}")),
        ("lrh", "dlid" | "slid") => Some(Lid(value as u16).kind().to_string()),
        ("opa16b", "dlid" | "slid") => Some(OpaLid(value as u32).kind().to_string()),
        ("lrh", "vl") | ("opa16b", "sc")
            if value == 15 && !packet.lrh.is_some_and(|lrh| lrh.sc4) =>
        {
            Some("management".into())
        }
        ("lrh", "lnh") => pick(&["raw", "raw IPv6", "local", "global"]),
        ("lrh", "pkt_len") if packet.format.link() == Link::Ib => {
            Some(format!("{} bytes and the VCRC", 4 * value))
        }
        ("lrh", "pkt_len") => Some(format!("{} bytes", 4 * value)),
        ("opa16b", "length") => Some(format!("{} bytes", 8 * value)),
        ("opa16b", "l4") => l4_name(value as u8).map(Into::into),
        ("grh", "sgid" | "dgid") if packet.bth.is_some() => Some(Gid(value).describe()),
        ("bth", "opcode") => Some(kind(packet)).filter(|name| !name.starts_with("0x")),
        ("bth", "p_key") if packet.format == Format::Opa16b => Some("not used in 16B".into()),
        (_, "p_key") => Some(PKey(value as u16).describe()),
        (_, "q_key") => Some(QKey(value as u32).describe()),
        (_, "dest_qp" | "src_qp") => QpNumber(value as u32).role().map(Into::into),
        ("aeth", "syndrome") => Some(Syndrome::from(value as u8).to_string()),
        ("feth", "selectivity") => pick(&["the RETH's range", "the whole memory region"]),
        ("feth", "placement") => pick(&[
            "none",
            "global visibility",
            "persistence",
            "global visibility and persistence",
        ]),
        ("flow_control", "op") => pick(&["normal", "initialisation"]),
        (_, "ether_type") => ether_type_name(value as u16).map(Into::into),
        ("ipv4", "flags") => pick(&["none", "more fragments", "don't fragment"]),
        ("ipv4", "ecn") | ("ipv6", "tclass") => Some(
            [
                "not ECN-capable",
                "ECT(1)",
                "ECT(0)",
                "congestion experienced",
            ][value as usize & 3]
                .into(),
        ),
        _ => None,
    }
}

fn l4_name(l4: u8) -> Option<&'static str> {
    Some(match l4 {
        Opa16b::L4_FM => "FM",
        Opa16b::L4_IB_LOCAL => "IB_LOCAL",
        Opa16b::L4_IB_GLOBAL => "IB_GLOBAL",
        Opa16b::L4_ETHR => "ETHR",
        _ => return None,
    })
}

fn ether_type_name(ether_type: u16) -> Option<&'static str> {
    Some(match ether_type {
        Eth::IPV4 => "IPv4",
        Eth::IPV6 => "IPv6",
        Eth::ROCE_V1 => "RoCE v1",
        0x0806 => "ARP",
        _ => return None,
    })
}
