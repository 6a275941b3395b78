//! Comparisons that name the first difference, and their way into a report.

use ibforge_model::{Link, Verdict};
use ibforge_sim::stream::{Fields, Frame};

use crate::bus::TRAILING;
use crate::{Disagreement, Error, fields};

/// A difference between what came out and what should have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub field: String,
    pub hardware: String,
    pub model: String,
    /// The offset of the output byte that shows it; `None` for the last beat.
    pub offset: Option<usize>,
}

/// A mismatch, and the packet that it concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub packet: Option<u64>,
    pub mismatch: Mismatch,
}

impl Mismatch {
    /// A broken rule, which has no expected value.
    pub fn rule(rule: &str, what: impl Into<String>) -> Self {
        Self {
            field: rule.into(),
            hardware: what.into(),
            model: String::new(),
            offset: None,
        }
    }

    pub fn missing(field: String, expected: impl ToString) -> Self {
        Self {
            field,
            hardware: "missing".into(),
            model: expected.to_string(),
            offset: None,
        }
    }

    pub fn of(self, packet: Option<u64>) -> Fault {
        Fault {
            packet,
            mismatch: self,
        }
    }
}

impl From<Mismatch> for Fault {
    fn from(mismatch: Mismatch) -> Self {
        mismatch.of(None)
    }
}

impl Fault {
    pub fn report(self, module: &str, cycle: u64) -> Error {
        Error::Disagreement(Box::new(Disagreement {
            module: module.into(),
            packet: self.packet,
            cycle,
            field: self.mismatch.field,
            hardware: self.mismatch.hardware,
            model: self.mismatch.model,
        }))
    }
}

/// Makes a broken rule of a bus the hardware's fault, with `oldest` as the packet inside it.
pub fn blame(module: &str, oldest: Option<u64>, error: ibforge_sim::Error) -> Error {
    match error {
        ibforge_sim::Error::Violation { cycle, what } => Mismatch::rule("protocol", what)
            .of(oldest)
            .report(module, cycle),
        error => error.into(),
    }
}

pub fn compare<T: PartialEq + ToString>(
    field: &str,
    offset: Option<usize>,
    hardware: T,
    model: T,
) -> Result<(), Mismatch> {
    if hardware == model {
        return Ok(());
    }
    Err(Mismatch {
        field: field.into(),
        hardware: hardware.to_string(),
        model: model.to_string(),
        offset,
    })
}

pub fn check_keep(got: &Frame, may_end_empty: bool) -> Result<(), Mismatch> {
    if let Some(&hole) = got.holes.first() {
        compare(&format!("tkeep of byte {hole}"), Some(hole), 0, 1)?;
    }
    if got.empty_beat && !may_end_empty {
        compare("tkeep of the last beat", None, "zero", "at least one byte")?;
    }
    Ok(())
}

pub fn check_bytes(what: &str, got: &[u8], expected: &[u8]) -> Result<(), Mismatch> {
    if got == expected {
        return Ok(());
    }
    let length = format!("the length of {what}");
    compare(&length, None, got.len(), expected.len())?;
    for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
        if got != expected {
            let (got, expected) = (format!("{got:#04x}"), format!("{expected:#04x}"));
            compare(&format!("byte {at} of {what}"), Some(at), got, expected)?;
        }
    }
    Ok(())
}

/// Compares the ports that start with `prefix`. A port that is missing is a difference.
pub fn check_ports(
    link: Link,
    prefix: &str,
    got: &Fields,
    expected: &Fields,
) -> Result<(), Mismatch> {
    for (name, &value) in expected {
        if fields::shown(link, got, name) != Some(value) {
            let got = got.get(name);
            return Err(Mismatch {
                field: format!("{prefix}{name}"),
                hardware: got.map_or("missing".into(), |got| format!("{got:#x}")),
                model: format!("{value:#x}"),
                offset: (!TRAILING.contains(&&**name)).then_some(0),
            });
        }
    }
    Ok(())
}

pub fn check_verdict(port: &str, got: &Fields, expected: Verdict) -> Result<(), Mismatch> {
    let &code = got
        .get("verdict")
        .ok_or_else(|| Mismatch::missing(port.into(), expected))?;
    match u8::try_from(code).ok().and_then(Verdict::from_code) {
        Some(verdict) => compare(port, None, verdict, expected),
        None => compare(port, None, code.to_string(), expected.to_string()),
    }
}

pub fn check_sideband(port: &str, got: &[u8], expected: &[u8]) -> Result<(), Mismatch> {
    if got == expected {
        return Ok(());
    }
    let number = |bytes: &[u8]| {
        let big_endian: Vec<_> = bytes.iter().rev().copied().collect();
        format!("0x{}", hex::encode(big_endian))
    };
    compare(port, Some(0), number(got), number(expected))
}

/// Whether two frames are equal but for their fields and the bytes in holes, which are undefined.
pub fn is_same_frame(a: &Frame, b: &Frame) -> bool {
    let marks = |frame: &Frame| (frame.data.len(), frame.error, frame.empty_beat);
    let mut bytes = a.data.iter().zip(&b.data).enumerate();
    (marks(a), &a.holes, &a.sideband) == (marks(b), &b.holes, &b.sideband)
        && (a.data == b.data || bytes.all(|(at, (x, y))| x == y || a.holes.contains(&at)))
}

/// Compares a whole frame on the stream `{end}_axis`.
pub fn check_frame(end: &str, got: &Frame, expected: &Frame) -> Result<(), Mismatch> {
    if is_same_frame(got, expected) {
        return Ok(());
    }
    let keep = |frame: &Frame| match frame.empty_beat {
        true => format!("low at {:?} and in a last beat", frame.holes),
        false => format!("low at {:?}", frame.holes),
    };
    compare(
        &format!("{end}_axis_tkeep"),
        None,
        keep(got),
        keep(expected),
    )?;
    compare(
        &format!("{end}_axis_tuser"),
        None,
        got.error,
        expected.error,
    )?;
    check_sideband(
        &format!("{end}_sideband"),
        &got.sideband,
        &expected.sideband,
    )?;
    check_bytes(
        &format!("the frame on {end}_axis"),
        &got.data,
        &expected.data,
    )
}
