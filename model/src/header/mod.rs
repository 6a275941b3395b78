//! The headers, as plain structs. `Default` gives the values of a record that names no field.
//!
//! ```
//! use ibforge_model::{Format, header::Lrh};
//!
//! let bytes = [0x00, 0x02, 0x00, 0x04, 0x00, 0x07, 0x00, 0x01];
//! let lrh = Lrh::parse(&bytes, Format::Ib).unwrap();
//! assert_eq!((lrh.dlid, lrh.pkt_len, lrh.slid), (4, 7, 1));
//!
//! let mut again = Vec::new();
//! lrh.emit(&mut again, Format::Ib);
//! assert_eq!(again, bytes);
//! ```

mod ethernet;
mod infiniband;
mod omnipath;
mod syndrome;
mod transport;

pub use ethernet::{Eth, Ipv4, Ipv6, Udp, Vlan};
pub use infiniband::{FlowControl, Grh, Lrh, Rwh};
pub use omnipath::{Opa16b, OpaEthr, OpaFm};
pub use syndrome::{Nak, Syndrome};
pub use transport::{
    Aeth, AtomicAckEth, AtomicEth, Bth, Deth, Feth, Ieth, Immdt, Rdeth, Reth, Xrceth,
};
