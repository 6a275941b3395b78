//! Writing records. The text is made directly, because `decode` spends most of its time here.

use std::fmt::{self, Write};
use std::time::Duration;

use crate::field::{Spelling, is_tag};
use crate::mad::Mad;
use crate::port::Reception;
use crate::{Frame, Link, Packet, Parsed, Verdict};

/// A packet's record. It displays as one line of JSON, without the line end.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    index: u64,
    parsed: &'a Parsed,
    frame: Option<&'a Frame>,
    time: Option<Duration>,
    reception: Option<&'a Reception>,
}

impl<'a> Record<'a> {
    /// The record of packet number `index`, counted from 1.
    pub fn new(index: u64, parsed: &'a Parsed) -> Self {
        Self {
            index,
            parsed,
            frame: None,
            time: None,
            reception: None,
        }
    }

    /// Adds the bytes as `frame` if the packet is malformed, since its fields cannot give them back.
    pub fn frame(self, frame: &'a Frame) -> Self {
        Self {
            frame: (!self.parsed.verdict.is_well_formed()).then_some(frame),
            ..self
        }
    }

    /// Adds `port`, which says where a port put the packet, if its verdict is `ok`.
    pub fn reception(self, reception: &'a Reception) -> Self {
        Self {
            reception: (reception.verdict == Verdict::Ok).then_some(reception),
            ..self
        }
    }

    /// Adds `time`, the time since 1970.
    pub fn time(self, time: Duration) -> Self {
        Self {
            time: Some(time),
            ..self
        }
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parsed {
            verdict,
            icrc_ok,
            vcrc_ok,
            packet,
        } = self.parsed;
        let mut out = String::with_capacity(1024 + 2 * packet.payload.len());
        write!(out, r#"{{"index":{}"#, self.index)?;
        if let Some(time) = self.time {
            write!(
                out,
                r#","time":"{}.{:09}""#,
                time.as_secs(),
                time.subsec_nanos()
            )?;
        }
        let (icrc_ok, vcrc_ok) = (flag(*icrc_ok), flag(*vcrc_ok));
        write!(
            out,
            r#","verdict":"{verdict}","icrc_ok":{icrc_ok},"vcrc_ok":{vcrc_ok}"#
        )?;
        if packet.format.link() == Link::Opa || self.frame.is_some() {
            write!(out, r#","format":"{}""#, packet.format.name())?;
        }
        if let Some(port) = self.reception {
            let group = port
                .group_index
                .map_or("null".into(), |index| index.to_string());
            write!(
                out,
                r#","port":{{"qp_index":{},"group_index":{group},"psn_gap":{},"delivered":{}}}"#,
                port.qp_index, port.psn_gap, port.delivered
            )?;
        }
        write_headers(&mut out, packet)?;
        if let Some(mad) = Mad::of(packet) {
            out.push_str(r#","mad":"#);
            mad.write_json(&mut out)?;
        }
        write_hex(&mut out, "payload", &packet.payload);
        if let Some(icrc) = packet.icrc {
            write!(out, r#","icrc":{icrc}"#)?;
        }
        if let Some(frame) = self.frame {
            let mut frame = frame.clone();
            frame.restore_vcrc();
            write_hex(&mut out, "frame", &frame.bytes);
            if let Some(len) = frame.snapped_from {
                write!(out, r#","wire_len":{len}"#)?;
            }
        }
        out.push('}');
        f.write_str(&out)
    }
}

fn flag(value: Option<bool>) -> &'static str {
    match value {
        Some(true) => "true",
        Some(false) => "false",
        None => "null",
    }
}

fn write_headers(out: &mut String, packet: &Packet) -> fmt::Result {
    let mut previous = "";
    for fields in packet.fields().chunk_by(|a, b| a.header == b.header) {
        let key = fields[0].header;
        match (is_tag(previous), is_tag(key)) {
            (false, true) => out.push_str(r#","vlan":["#),
            (true, true) => out.push(','),
            (true, false) => out.extend(["],\"", key, "\":"]),
            (false, false) => out.extend([",\"", key, "\":"]),
        }
        for (position, field) in fields.iter().enumerate() {
            out.extend([if position == 0 { "{\"" } else { ",\"" }, field.name, "\":"]);
            match field.spelling() {
                Spelling::Number => out.push_str(itoa::Buffer::new().format(field.value as u32)),
                _ => write!(out, "\"{field}\"")?,
            }
        }
        out.push('}');
        previous = key;
    }
    if is_tag(previous) {
        out.push(']');
    }
    Ok(())
}

fn write_hex(out: &mut String, key: &str, bytes: &[u8]) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let mut text = vec![0; 2 * bytes.len()];
    for (pair, &byte) in text.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
    out.extend([
        ",\"",
        key,
        "\":\"",
        str::from_utf8(&text).unwrap_or_default(),
        "\"",
    ]);
}
