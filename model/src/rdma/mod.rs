//! The twin of the RDMA engine: a whole transport in software, with no I/O.
//!
//! An [`Engine`] is RC requester and responder, UC and UD. Its user posts requests, carries frames
//! to and from it, tells it the time, and takes its completions. Nothing happens between calls.
//! It also has the services that [`Limits::services`](crate::port::Limits::services) names.
//!
//! ```
//! use ibforge_model::address::QpNumber;
//! use ibforge_model::port::{Limits, Settings};
//! use ibforge_model::rdma::{Engine, Status, WorkRequest, WrOpcode};
//! use ibforge_model::{Link, Options};
//!
//! let engine = |lid: u16, peer_lid: u16| {
//!     let file = format!(
//!         "port = {{ lid = {lid}, mtu = 256 }}
//!          qp = {{ number = 17, transport = 'rc', peer_qp = 17, peer_lid = {peer_lid} }}
//!          region = {{ r_key = 1, va = 0x9000, length = 1024, address = 0, access = 'write' }}"
//!     );
//!     let settings = Settings::from_toml(&file, Link::Ib, &Limits::default()).unwrap();
//!     Engine::new(settings, Limits::default(), Options::default(), vec![0u8; 1024])
//! };
//! let (mut near, mut far) = (engine(1, 2), engine(2, 1));
//!
//! near.memory_mut()[..5].copy_from_slice(b"hello");
//! near.post(WorkRequest::new(7, QpNumber(17), WrOpcode::Write, 0, 5).remote(0x9010, 1));
//! let _lost = near.transmit();
//! near.set_time(near.deadline().unwrap());
//! far.receive(&near.transmit().unwrap());
//! near.receive(&far.transmit().unwrap());
//!
//! assert_eq!(near.completion().map(|it| (it.id, it.status)), Some((7, Status::Success)));
//! assert_eq!(&far.memory()[16..21], b"hello");
//! assert_eq!(near.counters().get("timeouts"), 1);
//! ```

mod answers;
mod completer;
mod connection;
mod context;
mod engine;
mod inbox;
mod memory;
mod queue_pair;
mod regions;
mod requester;
mod responder;
mod segment;
mod services;
mod unreliable;
mod verbs;

pub use connection::{ConnectRequest, PrivateData, Reason};
pub use engine::Engine;
pub use memory::{Memory, MemoryError};
pub use verbs::{
    Completion, Event, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest, WrOpcode,
};
