//! Reads and writes packet captures as [`Frame`]s, one at a time.
//!
//! [`Reader`] recognises pcap, pcapng, bare ERF and hex dumps, plain or gzipped, by their content.
//! It holds one record in memory, and never panics on any bytes. [`Writer`] leaves either a whole
//! file or none.
//!
//! ```
//! use ibforge_capture::Reader;
//!
//! let dump = "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081";
//! let packets = Reader::new(dump.as_bytes())?.collect::<Result<Vec<_>, _>>()?;
//! assert_eq!((packets[0].index, packets[0].frame.bytes.len()), (1, 30));
//! # Ok::<(), ibforge_capture::Error>(())
//! ```

mod erf;
mod error;
mod ethernet;
mod hexdump;
mod link_type;
#[doc(hidden)]
pub mod other;
mod pcap;
mod pcapng;
mod reader;
mod source;
#[doc(hidden)]
pub mod text;
mod writer;

use std::time::Duration;

use ibforge_model::Frame;

pub use error::Error;
pub use reader::Reader;
pub use writer::{Encapsulation, Writer, save};

/// The largest record that is read, in bytes. It is also libpcap's largest snap length.
pub const MAX_RECORD_LEN: usize = 262_144;

/// One packet of a capture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Captured {
    /// Its number among the capture's records, counted from 1 as Wireshark does.
    pub index: u64,
    /// When it was captured, since 1970. Zero if the file does not say.
    pub time: Duration,
    /// The packet, without the capture's own headers.
    pub frame: Frame,
}

/// A record as a container holds it, still in its link type's encapsulation.
struct Record {
    link_type: u16,
    time: Duration,
    data: Vec<u8>,
    /// The length of `data` before the capture cut it.
    original_len: usize,
    /// The capturing hardware saw an error.
    damaged: bool,
}
