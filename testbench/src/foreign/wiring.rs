//! A description's `[ports]` and `[tie]`, checked against our ports and the core's.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use toml::Value;

use super::claims::mask;
use super::description::{Description, Part, number};
use super::terminals::{ForeignPort, Terminal};
use super::verilog::is_identifier;
use crate::Error;

/// Those that may go to several ports. The error bits are ORed.
const SHARED: [&str; 3] = ["clk", "rst", "m_error"];

/// Some bits of a foreign port, counted from its lowest.
#[derive(Clone, Debug)]
pub struct Pin {
    pub port: String,
    pub bits: Range<usize>,
    pub inverted: bool,
    pub is_whole: bool,
}

pub struct Wiring {
    pub terminals: Vec<Terminal>,
    pub ports: Vec<ForeignPort>,
    /// By terminal.
    pub pins: BTreeMap<String, Vec<Pin>>,
    /// By terminal: the fields for which the core has a value of its own.
    pub constants: BTreeMap<String, u128>,
    /// By foreign input.
    pub ties: BTreeMap<String, u128>,
    /// The Verilog is not at hand, so `ports` has only what the description implies.
    is_assumed: bool,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.inverted { "!" } else { "" }, self.port)?;
        match (self.is_whole, self.bits.len()) {
            (true, _) => Ok(()),
            (_, 1) => write!(f, "[{}]", self.bits.start),
            _ => write!(f, "[{}:{}]", self.bits.end - 1, self.bits.start),
        }
    }
}

fn direction(is_input: bool) -> &'static str {
    if is_input { "an input" } else { "an output" }
}

impl Wiring {
    pub fn new(
        description: &Description,
        terminals: Vec<Terminal>,
        ports: Option<Vec<ForeignPort>>,
    ) -> Result<Self, Error> {
        let mut wiring = Self {
            terminals,
            is_assumed: ports.is_none(),
            ports: ports.unwrap_or_default(),
            pins: BTreeMap::new(),
            constants: BTreeMap::new(),
            ties: BTreeMap::new(),
        };
        let keys = &description.keys;
        let mut entries = Vec::from_iter(&keys.ports);
        entries.sort_by_key(|(name, _)| name.span().start);
        for (name, value) in entries {
            let connected = wiring.connect(name.get_ref(), value);
            connected
                .map_err(|reason| description.refuse(name, format_args!("{name}: {reason}")))?;
        }
        if keys.ports.is_empty() {
            wiring.connect_namesakes().map_err(Error::Input)?;
        }
        for (name, value) in &keys.tie {
            let tied = wiring.tie(name.get_ref(), value);
            tied.map_err(|reason| description.refuse(name, format_args!("{name}: {reason}")))?;
        }
        wiring.check_whole().map_err(Error::Input)?;
        Ok(wiring)
    }

    pub fn has(&self, terminal: &str) -> bool {
        self.pins.contains_key(terminal)
    }

    /// How many bits the core has for a terminal.
    pub fn width(&self, terminal: &str) -> usize {
        self.pins.get(terminal).map_or(0, |pins| pins[0].bits.len())
    }

    /// The terminals that are joined to a foreign port, each with its bits of that port.
    pub fn joined_to<'a>(&'a self, port: &'a str) -> impl Iterator<Item = (&'a str, &'a Pin)> {
        let all = self.pins.iter();
        let all = all.flat_map(|(name, pins)| pins.iter().map(move |pin| (name.as_str(), pin)));
        all.filter(move |(_, pin)| pin.port == port)
    }

    fn connect_namesakes(&mut self) -> Result<(), String> {
        for Terminal { name, is_ours, .. } in self.terminals.clone() {
            if is_ours {
                let connected = self.connect(&name, &name.as_str().into());
                connected.map_err(|reason| {
                    format!("without [ports] the core needs all of ours, and {reason}")
                })?;
            }
        }
        Ok(())
    }

    fn connect(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let terminal = self.terminals.iter().find(|terminal| terminal.name == name);
        let terminal = terminal.cloned().ok_or(
            "a core of this role with these options has no such port; ours stand to the left of `=`",
        )?;
        if let Some(constant) = number(value) {
            let constant = constant?;
            if !terminal.is_input || terminal.field().is_none_or(|key| key == "payload_len") {
                return Err("only a header field that goes in can have a fixed value".into());
            }
            if constant > mask(terminal.width) {
                return Err(format!("{value} does not fit in {} bits", terminal.width));
            }
            self.constants.insert(name.into(), constant);
            return Ok(());
        }
        let parts = match value {
            Value::Array(parts) if SHARED.contains(&name) && !parts.is_empty() => parts.as_slice(),
            one => std::slice::from_ref(one),
        };
        for part in parts {
            let text = part
                .as_str()
                .ok_or("expected the name of a port, in quotes")?;
            let pin = self.pin(&terminal, Part::parse(text)?)?;
            self.pins.entry(name.into()).or_default().push(pin);
        }
        Ok(())
    }

    /// The foreign port called `name`. An assumed one grows to `width`.
    fn port(&mut self, name: &str, width: usize, is_input: bool) -> Result<usize, String> {
        if self.is_assumed && self.ports.iter().all(|port| port.name != name) {
            self.ports.push(ForeignPort {
                name: name.into(),
                width,
                is_input,
            });
        }
        let port = self.ports.iter_mut().find(|port| port.name == name);
        let port = port.ok_or_else(|| format!("the core has no port {name}"))?;
        if port.is_input != is_input {
            return Err(format!(
                "{name} is {}, and must be {}",
                direction(port.is_input),
                direction(is_input)
            ));
        }
        if self.is_assumed {
            port.width = port.width.max(width);
        }
        Ok(port.width)
    }

    fn pin(&mut self, terminal: &Terminal, part: Part) -> Result<Pin, String> {
        let Part {
            port,
            bits,
            inverted,
        } = part;
        let least = bits
            .as_ref()
            .map_or(*terminal.widths().start(), |bits| bits.end);
        let usual = if bits.is_none() && !terminal.is_count() {
            terminal.width
        } else {
            least
        };
        let width = self.port(&port, usual, terminal.is_input)?;
        let bits = bits.unwrap_or(0..width);
        if bits.end > width {
            return Err(format!("{port} has only {width} bits"));
        }
        let pin = Pin {
            is_whole: bits.len() == width,
            port,
            bits,
            inverted,
        };
        if !terminal.widths().contains(&pin.bits.len()) {
            let advice = match terminal.name.ends_with("_tdata") {
                true => "; `width` under [core] gives that number",
                false => "",
            };
            let (has, needs) = (pin.bits.len(), *terminal.widths().start());
            return Err(format!("{pin} has {has} bits, and needs {needs}{advice}"));
        }
        if inverted && (pin.bits.len() > 1 || terminal.name == "clk") {
            return Err("only a single bit can be inverted, and not the clock".into());
        }
        let overlaps =
            |other: &Pin| other.bits.start < pin.bits.end && pin.bits.start < other.bits.end;
        let mut rivals = self.joined_to(&pin.port).filter(|_| terminal.is_input);
        if let Some((other, _)) = rivals.find(|(_, other)| overlaps(other)) {
            return Err(format!("{other} drives {pin} too"));
        }
        drop(rivals);
        Ok(pin)
    }

    fn tie(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let constant = number(value).ok_or("expected a number")??;
        if !is_identifier(name) {
            return Err("this is not the name of a port".into());
        }
        if let Some((other, _)) = self.joined_to(name).next() {
            return Err(format!("it is joined to {other} too"));
        }
        let width = self.port(name, constant.max(1).ilog2() as usize + 1, true)?;
        if constant > mask(width) {
            return Err(format!("{value} does not fit in {width} bits"));
        }
        self.ties.insert(name.into(), constant);
        Ok(())
    }

    /// Names all that is missing or is given twice over.
    fn check_whole(&self) -> Result<(), String> {
        let mut faults = Vec::new();
        let has_bypass = self.pins.keys().any(|name| name.contains("_bypass_"));
        for Terminal { name, .. } in self.terminals.iter().filter(|it| !self.has(&it.name)) {
            let is_needed = match name.split_once('_').map_or("", |(_, rest)| rest) {
                "" | "axis_tdata" | "axis_tvalid" | "axis_tlast" | "sideband" => true,
                rest => has_bypass && rest.starts_with("bypass_"),
            };
            faults.extend(is_needed.then(|| format!("[ports] lacks {name}")));
        }
        for end in ["s", "m"] {
            let names = ["tkeep", "empty", "bytes"].map(|kind| format!("{end}_axis_{kind}"));
            if names.iter().filter(|name| self.has(name)).count() != 1 {
                faults.push(format!("[ports] needs one of {}", names.join(", ")));
            }
            let [valid, ready] = ["valid", "ready"].map(|kind| format!("{end}_header_{kind}"));
            if self.has(&valid) != self.has(&ready)
                || self.has(&valid) && !self.has(&format!("{end}_axis_tready"))
            {
                faults.push(format!(
                    "{valid} and {ready} need each other, and {end}_axis_tready"
                ));
            }
        }
        if self.has("m_verdict") && self.has("m_error") {
            faults.push("[ports] has both m_verdict and m_error".into());
        }
        let inputs = self.ports.iter().filter(|port| port.is_input);
        for ForeignPort { name, .. } in inputs {
            if self.joined_to(name).next().is_none() && !self.ties.contains_key(name) {
                faults.push(format!(
                    "the input {name} is under neither [ports] nor [tie]"
                ));
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(faults.join("; "))
        }
    }
}
