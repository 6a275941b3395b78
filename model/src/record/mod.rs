//! Packet records: one JSON object per packet, written by [`Record`] and read by [`read`].
//!
//! ```
//! use ibforge_model::record::{self, Record};
//! use ibforge_model::{Link, Options, parse};
//!
//! let options = Options::default();
//! let line = r#"{"lrh":{"dlid":4},"bth":{"opcode":"RC_ACKNOWLEDGE"},"aeth":{"msn":1}}"#;
//! let frame = record::read(line, Link::Ib, &options)?.frame;
//!
//! let full = Record::new(1, &parse(&frame, &options)).to_string();
//! assert!(full.starts_with(r#"{"index":1,"verdict":"ok","icrc_ok":true,"#));
//! assert_eq!(record::read(&full, Link::Ib, &options)?.frame, frame);
//! # Ok::<(), ibforge_model::Error>(())
//! ```

mod json;
mod read;
mod value;
mod write;

pub(crate) use read::is_key;
pub use read::{Entry, read};
pub use write::Record;
