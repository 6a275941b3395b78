//! The commands of `ibforge serve`, each a JSON object on one line.

mod object;
mod post;
mod tables;

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Qp, Region, Settings};
use ibforge_model::rdma::{ConnectRequest, ReceiveRequest, WorkRequest};

use object::Object;
pub use object::Refusal;
use tables::Tables;

/// The most bytes in one `poke` or `peek`.
pub const MAX_DATA_LEN: usize = 16 << 20;
/// Room for the longest `poke`, with a space after each byte.
pub const MAX_LINE_LEN: usize = 4 * MAX_DATA_LEN;

/// A command has exactly one of these keys.
const VERBS: &[&str] = &[
    "post",
    "poke",
    "peek",
    "wait",
    "set_qp",
    "halt_qp",
    "set_region",
    "drop_region",
    "counters",
    "loss",
    "connect",
    "disconnect",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Post(WorkRequest),
    Receive(ReceiveRequest),
    Poke {
        address: u64,
        data: Vec<u8>,
    },
    Peek {
        address: u64,
        length: usize,
    },
    /// Holds later commands until no signaled request with this id is open.
    Wait(u32),
    SetQp(Qp),
    HaltQp(QpNumber),
    SetRegion(Region),
    /// By its R_Key.
    DropRegion(u32),
    Counters,
    /// The probability with which the cable loses a frame from now on.
    Loss(f64),
    Connect(ConnectRequest),
    Disconnect(QpNumber),
}

pub struct Reader {
    tables: Tables,
    memory: u64,
    has_cm: bool,
}

impl Reader {
    /// For an engine with these settings and `memory` bytes from address 0.
    pub fn new(settings: &Settings, limits: Limits, memory: u64) -> Self {
        Self {
            tables: Tables::new(settings, limits),
            has_cm: limits.services.cm,
            memory,
        }
    }

    /// There is no command in a blank line or a comment.
    pub fn read(&self, line: &str) -> Result<Option<Command>, Refusal> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
            return Ok(None);
        }
        let mut object = Object::parse(line)?;
        let command = match object.verb(VERBS)? {
            "post" => post::read(&mut object, &self.tables)?,
            "poke" => {
                let (address, data) = (object.need("poke")?, object.bytes("data")?);
                self.check_span("poke", address, "data", data.len() as u64)?;
                Command::Poke { address, data }
            }
            "peek" => {
                let (address, length) = (object.need("peek")?, object.need("length")?);
                self.check_span("peek", address, "length", length)?;
                let length = length as usize;
                Command::Peek { address, length }
            }
            "wait" => Command::Wait(object.need("wait")?),
            "set_qp" => Command::SetQp(self.tables.qp(&mut object)?),
            "halt_qp" => Command::HaltQp(object.qp("halt_qp")?),
            "set_region" => Command::SetRegion(self.tables.region(&mut object)?),
            "drop_region" => Command::DropRegion(object.need("drop_region")?),
            "counters" => object.flag("counters").map(|_| Command::Counters)?,
            "loss" => {
                let loss = object.take("loss").and_then(|it| it.as_f64());
                let loss = loss.filter(|p| (0.0..=1.0).contains(p));
                Command::Loss(loss.ok_or(Refusal::new("loss", "expected a number from 0 to 1"))?)
            }
            verb if !self.has_cm => {
                let reason = "this engine lacks the service cm; join QPs by hand, with set_qp";
                return Err(Refusal::new(verb, reason));
            }
            "connect" => Command::Connect(self.tables.connect(&mut object)?),
            _ => Command::Disconnect(object.qp("disconnect")?),
        };
        object.finish().map(|()| Some(command))
    }

    fn check_span(&self, verb: &str, address: u64, key: &str, length: u64) -> Result<(), Refusal> {
        let size = self.memory;
        if length > MAX_DATA_LEN as u64 {
            let reason = format!("{length} bytes are over the limit of {MAX_DATA_LEN}");
            return Err(Refusal::new(key, reason));
        }
        if address.checked_add(length).is_none_or(|end| end > size) {
            let reason = format!(
                "{length} bytes from {address:#x} go past the memory's {size:#x}; --memory makes it larger"
            );
            return Err(Refusal::new(verb, reason));
        }
        Ok(())
    }
}
