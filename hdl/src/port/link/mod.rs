//! What InfiniBand and RoCE do differently: everything before the BTH.

mod addressing;
mod infiniband;
mod roce;

pub use addressing::{Addressing, Arrival, Departure, LocalEnd, Source};
pub use infiniband::InfiniBand;
pub use roce::Roce;
