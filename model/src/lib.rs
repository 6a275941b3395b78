//! The golden model of ibforge: parses, checks and builds InfiniBand, Omni-Path and RoCE packets.
//!
//! A [`Frame`] is bytes as they travel and a [`Packet`] is headers and payload. [`parse`] goes one
//! way and gives a [`Verdict`]; [`build`] goes the other and derives lengths, pad and CRCs.
//! Neither panics, whatever it is given. The crate does no I/O and shares nothing with the
//! hardware generator.
//!
//! ```
//! use ibforge_model::{Format, Opcode, Options, Packet, Verdict, build, parse};
//!
//! let mut packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY);
//! packet.set("lrh", "dlid", 4)?;
//! packet.payload = b"hello".to_vec();
//!
//! let options = Options::default();
//! let mut frame = build(&packet, &options)?;
//! let parsed = parse(&frame, &options);
//! assert_eq!(parsed.verdict, Verdict::Ok);
//! assert_eq!(parsed.packet.payload, b"hello");
//! assert_eq!(parsed.packet.bth.unwrap().pad_cnt, 3);
//!
//! frame.bytes[30] ^= 1;
//! assert_eq!(parse(&frame, &options).verdict, Verdict::BadVcrc);
//! # Ok::<(), ibforge_model::Error>(())
//! ```

pub mod address;
mod catalog;
pub mod crc;
mod error;
#[doc(hidden)]
pub mod explain;
pub mod fabric;
mod field;
mod frame;
pub mod header;
mod link;
#[doc(hidden)]
pub mod mad;
mod opcode;
mod options;
mod packet;
pub mod port;
#[doc(hidden)]
pub mod rc;
pub mod rdma;
pub mod record;
mod verdict;

pub use catalog::Catalog;
pub use error::Error;
pub use field::FieldValue;
pub use frame::{Format, Frame, Link};
pub use link::{Parsed, build, derive, emit, parse, reseal};
pub use opcode::{Opcode, Operation, Transport};
pub use options::Options;
pub use packet::Packet;
pub use verdict::Verdict;
