//! A core's streams, whatever their shape. A new shape is a new case in [`source`] and [`sink`].

use ibforge_hdl::Config;
use ibforge_sim::axis::{AxisSink, AxisSource, Ports};
use ibforge_sim::segmented::{self, SegmentSink, SegmentSource};
use ibforge_sim::stream::{Pace, Sink, Source};
use ibforge_sim::{Error, Noise, Simulator};

/// The outputs that are valid with a packet's last beat.
pub const TRAILING: &[&str] = &["verdict", "icrc_ok", "vcrc_ok", "icrc"];

pub use segmented::SEGMENT_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// `s_axis` or `m_axis`, with the header ports beside it.
    Main = 0,
    /// The frames of a RoCE core that are not RDMA.
    Bypass = 1,
}

impl Stream {
    fn pick<T>(self, main: T, bypass: T) -> T {
        if self == Self::Main { main } else { bypass }
    }
}

fn plain(sim: &Simulator, end: &str, stream: Stream, trailing: &[&str]) -> Result<Ports, Error> {
    Ok(match stream {
        Stream::Main => {
            Ports::find(sim, &format!("{end}_axis"))?.with_fields(sim, &format!("{end}_"), trailing)
        }
        Stream::Bypass => Ports::find(sim, &format!("{end}_bypass_axis"))?
            .with_sideband(sim, &format!("{end}_bypass_sideband")),
    })
}

/// The driver of one of a core's inputs.
pub fn source(
    sim: &Simulator,
    config: &Config,
    stream: Stream,
    pace: Pace,
    noise: Noise,
) -> Result<Box<dyn Source>, Error> {
    if config.segmented {
        let ports = segmented::Ports::find(sim, stream.pick("s", "s_bypass"), &[])?;
        return Ok(Box::new(SegmentSource::new(ports, pace, noise)));
    }
    let ports = plain(sim, "s", stream, &[])?;
    Ok(Box::new(AxisSource::new(ports, pace, noise)))
}

/// The monitor of one of a core's outputs.
pub fn sink(
    sim: &Simulator,
    config: &Config,
    stream: Stream,
    pace: Pace,
    noise: Noise,
) -> Result<Box<dyn Sink>, Error> {
    if config.segmented {
        let ports = segmented::Ports::find(sim, stream.pick("m", "m_bypass"), TRAILING)?;
        let is_builder = sim.signal("s_payload_len").is_ok();
        let ports = ports.gapless(is_builder);
        return Ok(Box::new(SegmentSink::new(ports, pace, noise)));
    }
    let ports = plain(sim, "m", stream, TRAILING)?;
    Ok(Box::new(AxisSink::new(ports, pace, noise)))
}

/// The bytes to which a bus rounds each packet up: a beat or a segment.
pub fn unit_bytes(width: usize, segmented: bool) -> usize {
    if segmented { SEGMENT_BYTES } else { width / 8 }
}

/// The fewest cycles in which a bus carries packets of these sizes.
pub fn least_cycles(width: usize, segmented: bool, sizes: impl IntoIterator<Item = usize>) -> u64 {
    let unit = unit_bytes(width, segmented);
    let units = sizes.into_iter().map(|size| size.div_ceil(unit) as u64);
    units.sum::<u64>().div_ceil((width / 8 / unit) as u64)
}
