//! Packets on a bus. One [`Source`] and one [`Sink`] serve every [`Shape`] of bus.

mod axis;
mod beside;
mod frame;
mod segmented;
mod shape;
mod sink;
mod source;

pub use axis::Axis;
pub use frame::{Frame, Positions, Timing};
pub use segmented::{SEGMENT_BYTES, Segmented};
pub use shape::Shape;
pub use sink::Sink;
pub use source::Source;

pub use crate::bench::{Fields, Pace};
