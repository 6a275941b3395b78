//! The twin of InfiniBand's link layer and of its agents.
//!
//! A [`Port`](crate::port::Port) whose limits have those services keeps the link's state and answers
//! management packets, and so does an [`Engine`](crate::rdma::Engine). Credits depend on buffers,
//! which neither has, so they are a [`LinkLayer`] that stands between either and the wire.
//!
//! ```
//! use ibforge_model::fabric::{Arrival, LinkLayer};
//! use ibforge_model::{Format, Opcode, Options, Packet, build};
//!
//! let (mut near, mut far) = (LinkLayer::new(2, 100), LinkLayer::new(2, 100));
//! let packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY);
//! near.send(build(&packet, &Options::default())?.bytes);
//! assert_eq!(near.transmit(), None);
//!
//! near.receive(&far.flow_control(0));
//! let sent = near.transmit().unwrap();
//! assert_eq!(far.receive(&sent), Arrival::Data { vl: 0, blocks: 1 });
//! assert_eq!(near.credits(0), 99);
//! # Ok::<(), ibforge_model::Error>(())
//! ```

mod agents;
mod arbiter;
mod link;
mod performance;
mod port_info;
mod state;
mod tables;

pub(crate) use agents::Managed;
pub use link::{Arrival, LinkLayer};
pub use state::LinkState;
