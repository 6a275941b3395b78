//! Between the model's packets and a core's ports. The port of a field is `<header>_<field>`, and
//! `has_<header>` says that the header is there, so a new header needs nothing here.

use std::ops::Bound;

use ibforge_model::{self as model, Catalog, FieldValue, Format, Link, Packet};
use ibforge_sim::stream::{Fields, Frame};

use crate::described::full_options;
use crate::dut::Target;

/// The builder works these out, so their ports, where they exist, get random bits.
const DERIVED: &[&str] = &[
    "lrh_pkt_len",
    "grh_pay_len",
    "bth_pad_cnt",
    "opa16b_length",
    "ipv4_total_len",
    "ipv4_checksum",
    "ipv6_pay_len",
    "udp_length",
];

pub fn port_name(field: &FieldValue) -> String {
    [field.header, "_", field.name].concat()
}

pub fn presence_name(header: &str) -> String {
    ["has_", header].concat()
}

/// The value of the `format` port, which only Omni-Path has.
fn format_code(format: Format) -> Option<u128> {
    (format.link() == Link::Opa).then_some((format == Format::Opa16b).into())
}

fn format_of(link: Link, fields: &Fields) -> Format {
    let is_16b = fields.get("format").or(fields.get("has_opa16b")) == Some(&1);
    match link {
        Link::Opa if is_16b => Format::Opa16b,
        link => link.into(),
    }
}

/// A packet as it crosses the wire side of a core.
pub fn to_wire(frame: model::Frame) -> Frame {
    let mut fields = Fields::new();
    fields.extend(format_code(frame.format).map(|code| ("format".into(), code)));
    if frame.format == Format::Opa9b {
        fields.insert("sc4".into(), frame.sc4.into());
    }
    Frame {
        error: frame.phy_error,
        fields,
        ..Frame::new(frame.bytes)
    }
}

pub fn from_wire(link: Link, wire: &Frame) -> model::Frame {
    let mut frame = model::Frame::new(format_of(link, &wire.fields), wire.data.clone());
    frame.sc4 = frame.format == Format::Opa9b && wire.fields.get("sc4") == Some(&1);
    frame.phy_error = wire.error;
    frame.bad_keep = !wire.is_packed() || wire.data.is_empty();
    frame
}

/// The key of every header that a packet with this description can have.
fn keys(catalog: Catalog) -> impl Iterator<Item = &'static str> {
    Packet::HEADERS.iter().copied().chain(catalog.keys())
}

/// Every user-side port that a packet defines.
pub fn of_packet(packet: &Packet) -> Fields {
    let values = packet.fields().into_iter();
    let values = values.map(|field| (port_name(&field).into(), field.value));
    let headers = keys(packet.catalog());
    let presence = headers.map(|key| (presence_name(key).into(), packet.has(key).into()));
    let others = [
        ("payload_len", Some(packet.payload.len() as u128)),
        ("format", format_code(packet.format)),
        ("icrc", packet.icrc.map(u128::from)),
    ];
    let others = others.into_iter();
    let others = others.filter_map(|(name, value)| Some((name.into(), value?)));
    values.chain(presence).chain(others).collect()
}

/// The builder's input for a packet, which need not be one that it can build.
pub fn to_request(packet: &Packet) -> Frame {
    // Deriving sets the fields that choose the headers.
    let (mut complete, options) = (packet.clone(), full_options(packet.catalog()));
    complete.fit(&options);
    let derived = model::derive(&mut complete, &options);
    let mut fields = of_packet(if derived.is_ok() { &complete } else { packet });
    let raw_ipv6 = |name: &str| name == "grh_pay_len" && packet.bth.is_none();
    for name in DERIVED.iter().filter(|name| !raw_ipv6(name)) {
        fields.remove(*name);
    }
    fields.insert("payload_len".into(), packet.payload.len() as u128);
    Frame {
        fields,
        ..Frame::new(packet.payload.clone())
    }
}

/// Whether the ports show a header. One without a `has_` port is there if its fields are.
fn has_header(format: Format, fields: &Fields, flag: &str) -> bool {
    if let Some(&flag) = fields.get(flag) {
        return flag == 1;
    }
    let header = &flag["has_".len()..];
    if let ("lrh", Format::Opa16b) | ("opa16b", Format::Opa9b) = (header, format) {
        return false;
    }
    // A described header that the core has always has a flag.
    if !Packet::HEADERS.contains(&header) {
        return false;
    }
    let later = fields.range::<str, _>((Bound::Excluded(header), Bound::Unbounded));
    let mut rests = later.map_while(|(name, _)| name.strip_prefix(header));
    rests.any(|rest| rest.starts_with('_'))
}

/// What a core's outputs say for the port `name`. Only the flag of a header that is always or
/// never there has a value without a port.
pub fn shown(link: Link, fields: &Fields, name: &str) -> Option<u128> {
    let implied = || has_header(format_of(link, fields), fields, name).into();
    let port = fields.get(name).copied();
    port.or_else(|| name.starts_with("has_").then(implied))
}

/// The packet on the user side of a core.
pub fn to_packet(target: &Target, user: &Frame) -> Packet {
    let (fields, catalog) = (&user.fields, target.options.catalog);
    let mut packet = Packet::new(format_of(target.link, fields)).with_catalog(catalog);
    for key in keys(catalog) {
        if has_header(packet.format, fields, &presence_name(key)) {
            packet.add(key).expect("the key is one of the model's");
        }
    }
    packet.update(|field| {
        let value = fields.get(port_name(&field).as_str());
        value.copied().unwrap_or(field.value)
    });
    packet.icrc = fields.get("icrc").map(|&icrc| icrc as u32);
    packet.payload = user.data.clone();
    packet
}
