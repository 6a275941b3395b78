//! How a receive buffer is shared out as credits.

use super::packets::BLOCK_BYTES;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::limits::IB_MAX_WORDS;

/// The cycles from one grant to the next.
pub const ROUND: usize = 4;
/// What may be between the wire and the buffer, and so in neither's count.
const ON_THE_WAY: usize = 32;
/// A receiver may offer no more.
const MOST_CREDITS: usize = 2048;
const LARGEST_PACKET: usize = (4 * IB_MAX_WORDS + 2).div_ceil(BLOCK_BYTES);

/// All in blocks.
pub struct Sizes {
    /// A VL gets more while it has less.
    pub quota: usize,
    /// What it gets in a round: twice what the bus can bring.
    pub step: usize,
    /// Nothing is granted unless credits and contents together are less.
    pub limit: usize,
}

impl Sizes {
    pub fn of(config: &Config) -> Self {
        Self::with(config, config.rx_buffer)
    }

    fn with(config: &Config, bytes: usize) -> Self {
        // A packet of one block takes a whole beat.
        let blocks = bytes / BLOCK_BYTES.max(config.width / 8);
        let step = (2 * ROUND * config.width / 8 / BLOCK_BYTES).max(2);
        // The sum of the credits is known up to two rounds late.
        let limit = blocks.saturating_sub(ON_THE_WAY + 2 * step * config.vls);
        Self {
            quota: (limit / config.vls).min(MOST_CREDITS).saturating_sub(step),
            step,
            limit,
        }
    }

    /// Each VL must be able to get the credits for the largest packet, whatever the others hold.
    pub fn check(config: &Config) -> Result<(), Error> {
        let mut sizes = (0..).map(|doublings| config.rx_buffer << doublings);
        match sizes.find(|&bytes| Self::with(config, bytes).quota >= LARGEST_PACKET) {
            Some(least) if least > config.rx_buffer => Err(Error::Config(format!(
                "with vls {} at this width, the link layer needs an rx_buffer of {least} or more",
                config.vls
            ))),
            _ => Ok(()),
        }
    }
}
