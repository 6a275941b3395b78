//! A core's streams, whatever their shape. A new shape is a new case in [`source`] and [`sink`].

use ibforge_hdl::Config;
use ibforge_sim::bench::{Bench, Handle, Pace};
use ibforge_sim::stream::{Axis, Segmented, Sink, Source};
use ibforge_sim::{Error, Simulator};

/// The outputs that are valid with a packet's last beat.
pub const TRAILING: &[&str] = &["verdict", "icrc_ok", "vcrc_ok", "icrc", "error"];

pub use ibforge_sim::stream::SEGMENT_BYTES;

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

fn plain(sim: &Simulator, end: &str, stream: Stream, trailing: &[&str]) -> Result<Axis, Error> {
    Ok(match stream {
        Stream::Main => {
            Axis::find(sim, &format!("{end}_axis"))?.with_fields(sim, &format!("{end}_"), trailing)
        }
        Stream::Bypass => Axis::find(sim, &format!("{end}_bypass_axis"))?
            .with_sideband(sim, &format!("{end}_bypass_sideband")),
    })
}

/// Attaches the driver of one of a core's inputs.
pub fn source(
    bench: &mut Bench,
    config: &Config,
    stream: Stream,
    pace: Pace,
) -> Result<Handle<Source>, Error> {
    Ok(match config.segmented {
        true => bench.stream_source(
            Segmented::find(&bench.sim, stream.pick("s", "s_bypass"), &[])?,
            pace,
        ),
        false => bench.stream_source(plain(&bench.sim, "s", stream, &[])?, pace),
    })
}

/// Attaches the monitor of one of a core's outputs.
pub fn sink(
    bench: &mut Bench,
    config: &Config,
    stream: Stream,
    pace: Pace,
) -> Result<Handle<Sink>, Error> {
    if config.segmented {
        let shape = Segmented::find(&bench.sim, stream.pick("m", "m_bypass"), TRAILING)?;
        let is_builder = bench.sim.signal("s_payload_len").is_ok();
        return Ok(bench.stream_sink(shape.gapless(is_builder), pace));
    }
    Ok(bench.stream_sink(plain(&bench.sim, "m", stream, TRAILING)?, pace))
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
