//! Reading a record, and making sure that the frame is the one that it describes.

use std::time::Duration;

use super::json::Json;
use super::value;
use crate::field::{is_tag, path};
use crate::{Error, FieldValue, Format, Frame, Link, Opcode, Options, Packet, Verdict};

/// The zeros that follow the BTH of a CNP on RoCE.
const CNP_RESERVED_LEN: usize = 16;

/// What a record describes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The packet with all its fields derived, or `None` if no builder can make these bytes.
    pub packet: Option<Packet>,
    /// The packet's bytes.
    pub frame: Frame,
    /// The record's `time`.
    pub time: Option<Duration>,
}

/// What a record says, before anything is derived.
#[derive(Default)]
struct Stated {
    packet: Packet,
    fields: Vec<FieldValue>,
    payload: Option<Vec<u8>>,
    verdict: Option<Verdict>,
    icrc_ok: Option<bool>,
    vcrc_ok: Option<bool>,
    frame: Option<Vec<u8>>,
    wire_len: Option<u32>,
    time: Option<Duration>,
}

/// Reads one record and builds its frame. `link` serves where the record's keys do not tell.
///
/// A stated value that contradicts a derived one is an error. So is the record of a failed packet
/// that would be built as another packet; with a `frame` key, it gives those very bytes.
pub fn read(text: &str, link: Link, options: &Options) -> Result<Entry, Error> {
    let members = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(Json::Object(members)) => members,
        Ok(other) => {
            return Err(Error::new(
                "record",
                format!("{other} is not a JSON object"),
            ));
        }
        Err(error) => {
            return Err(Error::new(
                "JSON",
                error.to_string().replace(" at line 1 column", " at column"),
            ));
        }
    };
    let members: Vec<_> = members
        .into_iter()
        .filter(|(key, json)| !(matches!(json, Json::Null) && may_be_null(key, options)))
        .collect();
    let mut stated = Stated {
        packet: Packet::new(format(&members, link)?).with_catalog(options.catalog),
        ..Stated::default()
    };
    for (key, json) in &members {
        stated.take(key, json)?;
    }
    match stated.frame.take() {
        Some(bytes) => stated.with_frame(bytes, options),
        None => stated.with_defaults(options),
    }
}

/// A null anywhere else is more likely a value that a script failed to find.
fn may_be_null(key: &str, options: &Options) -> bool {
    matches!(key, "icrc_ok" | "vcrc_ok" | "vlan")
        || Packet::HEADERS.contains(&key)
        || options.catalog.layout(key).is_some()
}

/// Whether a record can have this key without any description.
pub(crate) fn is_key(key: &str) -> bool {
    let others = "format port mad index sideband time verdict icrc_ok vcrc_ok payload frame \
                  wire_len icrc vlan";
    Packet::HEADERS.contains(&key) || others.split(' ').any(|other| other == key)
}

fn format(members: &[(String, Json)], link: Link) -> Result<Format, Error> {
    let get = |wanted: &str| {
        members
            .iter()
            .find(|(key, _)| key == wanted)
            .map(|(_, json)| json)
    };
    let any = |keys: &[&str]| keys.iter().any(|key| get(key).is_some());
    if let Some(json) = get("format") {
        let name = value::text(json).unwrap_or_default();
        let found = Format::ALL
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(name));
        let reason = || format!("{json} is not one of ib, 9b, 16b, roce and flow_control");
        return found.ok_or_else(|| Error::new("format", reason()));
    }
    Ok(match get("lrh") {
        Some(Json::Object(fields)) if fields.iter().any(|(name, _)| name == "sc4") => Format::Opa9b,
        Some(_) if link == Link::Opa => Format::Opa9b,
        Some(_) => Format::Ib,
        None if any(&["opa16b", "opa_fm", "opa_ethr"]) => Format::Opa16b,
        None if any(&["eth", "vlan", "ipv4", "ipv6", "udp"]) => Format::Roce,
        None if any(&["flow_control"]) => Format::FlowControl,
        None => link.into(),
    })
}

impl Stated {
    fn take(&mut self, key: &str, json: &Json) -> Result<(), Error> {
        let fault = |reason: String| Error::new(key.escape_debug().to_string(), reason);
        let word = || {
            let number = value::number(json).map_err(fault)?;
            u32::try_from(number).map_err(|_| fault(format!("{number} does not fit in 32 bits")))
        };
        match key {
            "format" | "port" | "mad" => {}
            "index" | "sideband" => drop(value::number(json).map_err(fault)?),
            "time" => self.time = Some(value::time(json).map_err(fault)?),
            "verdict" => self.verdict = Some(value::text(json).map_err(fault)?.parse()?),
            "icrc_ok" => self.icrc_ok = Some(value::flag(json).map_err(fault)?),
            "vcrc_ok" => self.vcrc_ok = Some(value::flag(json).map_err(fault)?),
            "payload" => self.payload = Some(value::bytes(json).map_err(fault)?),
            "frame" => self.frame = Some(value::bytes(json).map_err(fault)?),
            "wire_len" => self.wire_len = Some(word()?),
            "icrc" => self.packet.icrc = Some(word()?),
            "vlan" => match json {
                Json::List(tags) if tags.len() <= 2 => {
                    for (key, tag) in ["vlan0", "vlan1"].into_iter().zip(tags) {
                        self.take_header(key, tag)?;
                    }
                }
                _ => return Err(fault("expected a list of at most two tags".into())),
            },
            _ if Packet::HEADERS.contains(&key) && !is_tag(key) => self.take_header(key, json)?,
            _ if self.packet.catalog.layout(key).is_some() => self.take_header(key, json)?,
            _ => return Err(fault("unknown key".into())),
        }
        Ok(())
    }

    fn take_header(&mut self, key: &str, json: &Json) -> Result<(), Error> {
        let Json::Object(members) = json else {
            return Err(Error::new(
                key,
                format!("{json} is not an object of fields"),
            ));
        };
        self.packet.add(key)?;
        let mut known = self.packet.fields();
        known.retain(|field| field.header == key);
        for (name, json) in members {
            let fault = |reason| Error::new(path(key, &name.escape_debug().to_string()), reason);
            let Some(field) = known.iter().find(|field| field.name == name) else {
                let names: Vec<_> = known.iter().map(|field| field.name).collect();
                return Err(fault(format!(
                    "unknown field; the fields are {}",
                    names.join(", ")
                )));
            };
            let value = value::field(field, json, &self.packet).map_err(fault)?;
            self.packet.set(key, name, value)?;
            self.fields.push(FieldValue { value, ..*field });
        }
        Ok(())
    }

    /// Fails on the first stated value that `packet` does not have. `source` says where its own is from.
    fn check_against(&self, packet: &Packet, source: &str) -> Result<(), Error> {
        let differs = |field: String, stated: String, actual: Option<String>| {
            let actual = actual.unwrap_or("none".into());
            Err(Error::new(
                field,
                format!("the record says {stated}, but {source} {actual}"),
            ))
        };
        let actual = packet.fields();
        for stated in &self.fields {
            let found = actual
                .iter()
                .find(|f| f.name == stated.name && f.header == stated.header);
            if found != Some(stated) {
                return differs(
                    stated.path(),
                    stated.to_string(),
                    found.map(FieldValue::to_string),
                );
            }
        }
        match self.packet.icrc {
            Some(icrc) if packet.icrc != Some(icrc) => differs(
                "icrc".into(),
                icrc.to_string(),
                packet.icrc.map(|icrc| icrc.to_string()),
            ),
            _ => Ok(()),
        }
    }

    /// The failure that the record reports in the packet itself, with the key that says so.
    fn failure(&self) -> Option<(&'static str, Verdict)> {
        match self.verdict {
            Some(verdict) if !verdict.is_well_formed() => Some(("verdict", verdict)),
            _ if self.vcrc_ok == Some(false) => Some(("vcrc_ok", Verdict::BadVcrc)),
            _ if self.icrc_ok == Some(false) => Some(("icrc_ok", Verdict::BadIcrc)),
            _ => None,
        }
    }

    fn states(&self, header: &str, name: &str) -> bool {
        self.fields
            .iter()
            .any(|field| (field.header, field.name) == (header, name))
    }

    /// Builds from the fields. Where the record is silent, a CNP gets what adapters expect of one.
    fn with_defaults(mut self, options: &Options) -> Result<Entry, Error> {
        let format = self.packet.format;
        let cnp = Opcode::cnp(format.link());
        let is_cnp = self.packet.bth.is_some_and(|bth| bth.opcode == cnp);
        let marked = if format == Format::Opa16b {
            "opa16b"
        } else {
            "bth"
        };
        if is_cnp && !self.states(marked, "becn") {
            self.packet.add(marked)?;
            self.packet.set(marked, "becn", 1)?;
        }
        match self.payload.take() {
            // A length that the record states may leave no room for the reserved bytes.
            None if is_cnp && format == Format::Roce => self
                .with_fields(vec![0; CNP_RESERVED_LEN], options)
                .or_else(|error| self.with_fields(Vec::new(), options).or(Err(error))),
            payload => self.with_fields(payload.unwrap_or_default(), options),
        }
    }

    fn with_fields(&self, payload: Vec<u8>, options: &Options) -> Result<Entry, Error> {
        if self.wire_len.is_some() {
            return Err(Error::new(
                "wire_len",
                "it goes with `frame`, which is missing",
            ));
        }
        let mut packet = self.packet.clone();
        packet.payload = payload;
        let has_pay_len = self.states("grh", "pay_len");
        if let (Some(ipv6), None, false) = (&mut packet.grh, packet.bth, has_pay_len) {
            ipv6.pay_len = packet.payload.len() as u16;
        }
        crate::derive(&mut packet, options)?;
        let mut buildable = true;
        // One's complement has two zeros. Some routers leave the one that a builder never makes.
        if let (Some(ipv4), Some(stated)) = (&mut packet.ipv4, self.packet.ipv4)
            && (ipv4.checksum, stated.checksum) == (0, 0xFFFF)
        {
            (ipv4.checksum, buildable) = (stated.checksum, false);
        }
        self.check_against(&packet, "the packet's headers and payload give")?;
        let frame = crate::emit(&packet);
        if let Some((key, failure)) = self.failure() {
            let verdict = crate::parse(&frame, options).verdict;
            if verdict != failure {
                return Err(Error::new(
                    key,
                    format!(
                        "the packet was {failure}, but its fields would build one that is {verdict}; \
                         remove `verdict`, `icrc_ok` and `vcrc_ok` if that is what you want"
                    ),
                ));
            }
        }
        Ok(Entry {
            packet: buildable.then_some(packet),
            frame,
            time: self.time,
        })
    }

    fn with_frame(self, bytes: Vec<u8>, options: &Options) -> Result<Entry, Error> {
        let mut frame = Frame::new(self.packet.format, bytes);
        frame.sc4 = self.packet.lrh.is_some_and(|lrh| lrh.sc4);
        frame.phy_error = self.verdict == Some(Verdict::PhyError);
        frame.snapped_from = self.wire_len.map(|len| len as usize);
        if frame
            .snapped_from
            .is_some_and(|len| len < frame.bytes.len())
        {
            return Err(Error::new(
                "wire_len",
                "it is less than the bytes in `frame`",
            ));
        }
        let parsed = crate::parse(&frame, options);
        let hint = |error: Error| {
            let reason = format!(
                "{}; remove `frame` and `verdict` to build from the fields",
                error.reason
            );
            Error { reason, ..error }
        };
        self.check_against(&parsed.packet, "`frame` holds")
            .map_err(hint)?;
        // Hardware gives a failed packet no headers and no payload.
        let payload = self
            .payload
            .as_ref()
            .filter(|payload| !(payload.is_empty() && self.fields.is_empty()));
        if payload.is_some_and(|payload| *payload != parsed.packet.payload) {
            return Err(hint(Error::new("payload", "`frame` holds another one")));
        }
        if let Some((key, failure)) = self
            .failure()
            .filter(|(_, failure)| *failure != parsed.verdict)
        {
            let reason = format!(
                "the record says {failure}, but `frame` is {}",
                parsed.verdict
            );
            return Err(hint(Error::new(key, reason)));
        }
        let mut packet = parsed.packet;
        let buildable =
            crate::derive(&mut packet, options).is_ok() && crate::emit(&packet) == frame;
        Ok(Entry {
            packet: buildable.then_some(packet),
            frame,
            time: self.time,
        })
    }
}
