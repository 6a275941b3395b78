//! The data for the application `stream`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use ibforge_sim::stream::Frame;
use ibforge_testbench::rdma::Device;

/// A simulation would take hours over more.
const MOST_BYTES: u64 = 1 << 30;
/// The 32-bit words in each packet of the counter.
const WORDS: u32 = 16 << 10;

pub enum Feed {
    /// As one packet, until it has been handed over.
    File(Option<Vec<u8>>),
    /// Little-endian words that count up for ever, from this one.
    Counter(u32),
}

impl Feed {
    pub fn new(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else {
            return Ok(Self::Counter(0));
        };
        let (name, mut bytes) = (format!("--input {}", path.display()), Vec::new());
        let read =
            File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        let length = read.context(name.clone())? as u64;
        ensure!(length > 0, "{name}: it is empty");
        ensure!(
            length <= MOST_BYTES,
            "{name}: it is over the limit of 1 GiB"
        );
        Ok(Self::File(Some(bytes)))
    }

    pub fn top_up(&mut self, device: &mut Device) {
        let Some(source) = device.app_input().filter(|source| source.queued() < 2) else {
            return;
        };
        source.sent.clear();
        let packet = match self {
            Self::File(bytes) => bytes.take(),
            Self::Counter(next) => {
                let first = std::mem::replace(next, next.wrapping_add(WORDS));
                Some(
                    (0..WORDS)
                        .flat_map(|word| (first + word).to_le_bytes())
                        .collect(),
                )
            }
        };
        packet
            .into_iter()
            .for_each(|bytes| source.push(Frame::new(bytes)));
    }
}
