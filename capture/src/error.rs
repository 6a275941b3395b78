//! What can go wrong with a capture.

use std::io;

use crate::MAX_RECORD_LEN;

/// Why a capture cannot be read or written. Offsets count bytes after any decompression.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused, or gzip data is corrupt.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is of a kind that is not read, or holds no packets of a kind that is.
    #[error("{0}")]
    Unsupported(String),
    /// The file ends inside a header or a record.
    #[error("the file is cut short: it ends at offset {end}, in the record at offset {offset}")]
    Truncated {
        /// Where the unfinished record starts.
        offset: u64,
        /// Where the file ends.
        end: u64,
    },
    /// A record states a length above [`MAX_RECORD_LEN`].
    #[error(
        "the record at offset {offset} claims {len} bytes, above the limit of {MAX_RECORD_LEN}"
    )]
    TooLarge {
        /// Where the record starts.
        offset: u64,
        /// The length that it states.
        len: usize,
    },
    /// A record breaks the rules of its container.
    #[error("the record at offset {offset} is corrupt: {reason}")]
    Corrupt {
        /// Where the record starts.
        offset: u64,
        /// What is wrong with it.
        reason: String,
    },
    /// A line of a hex dump cannot be read.
    #[error("line {line}: {reason}")]
    HexDump {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong with it.
        reason: String,
    },
    /// The output has no way to hold a frame as it is.
    #[error("{0}")]
    Unwritable(String),
}
