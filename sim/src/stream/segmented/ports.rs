//! The ports of a segmented bus.

use crate::handshake::Handshake;
use crate::stream::beside::{Beside, Vector};
use crate::{Error, Signal, Simulator};

/// The bytes in one segment.
pub const SEGMENT_BYTES: usize = 16;

pub struct Ports {
    pub segments: usize,
    /// A packet that does not start a beat must start straight after an end.
    pub is_gapless: bool,
    pub handshake: Handshake,
    pub data: Signal,
    pub enable: Vector,
    pub start: Vector,
    pub end: Vector,
    pub empty: Vector,
    /// The leading fields have one value for each pair of segments.
    pub beside: Beside,
}

impl Ports {
    pub fn find(sim: &Simulator, end: &str, trailing: &[&str]) -> Result<Self, Error> {
        let signal = |name: &str| sim.signal(&format!("{end}_{name}"));
        let data = signal("axis_tdata")?;
        let segments = data.width() / (8 * SEGMENT_BYTES);
        let vector = |name: &str, segments_each: usize| {
            let (signal, count) = (signal(name)?, segments / segments_each);
            if !signal.width().is_multiple_of(count) {
                return Err(Error::Port(format!(
                    "{end}_{name} has {} bits, which is not {count} equal parts",
                    signal.width()
                )));
            }
            Ok(Vector {
                signal,
                bits: signal.width() / count,
                segments_each,
            })
        };
        let (prefix, mut beside) = (format!("{end}_"), Beside::default());
        let names = sim.ports().iter().map(|port| &port.name);
        for name in names.filter_map(|name| name.strip_prefix(&prefix)) {
            match name {
                "sideband" => beside.sideband = Some(vector(name, 1)?),
                "axis_tuser_err" => beside.error = Some(vector(name, 1)?),
                _ if name.starts_with("axis_") || name.starts_with("bypass_") => {}
                _ if trailing.contains(&name) => {
                    beside.trailing.push((name.into(), vector(name, 1)?))
                }
                _ => beside.leading.push((name.into(), vector(name, 2)?)),
            }
        }
        Ok(Self {
            segments,
            is_gapless: false,
            handshake: Handshake::find(sim, &format!("{end}_axis_t"))?,
            data,
            enable: vector("axis_tuser_ena", 1)?,
            start: vector("axis_tuser_sop", 1)?,
            end: vector("axis_tuser_eop", 1)?,
            empty: vector("axis_tuser_mty", 1)?,
            beside,
        })
    }

    /// Only the user side can say that a whole segment is empty.
    pub fn is_user_side(&self) -> bool {
        1 << self.empty.bits > SEGMENT_BYTES
    }
}
