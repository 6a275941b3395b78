//! The sizes of tables and buffers, and their limits.

use std::ops::RangeInclusive;

use super::Config;
use crate::error::Error;

/// The smallest holds the largest packet.
const BUFFER: RangeInclusive<usize> = 8192..=1 << 22;

/// The size of one of the port's tables or buffers.
pub(super) struct Size {
    pub key: &'static str,
    pub value: usize,
    range: RangeInclusive<usize>,
    is_power_of_two: bool,
}

impl Size {
    pub fn check(self) -> Result<(), Error> {
        let Self { key, value, .. } = self;
        let fits =
            self.range.contains(&value) && (value.is_power_of_two() || !self.is_power_of_two);
        if fits || (key, value) == ("tx_buffer", 0) {
            return Ok(());
        }
        let kind = if self.is_power_of_two {
            "power of two"
        } else {
            "number"
        };
        let (least, most) = self.range.into_inner();
        Err(Error::Config(format!(
            "{key} {value} is not a {kind} from {least} to {most}"
        )))
    }
}

impl Config {
    pub(super) fn sizes(&self) -> Vec<Size> {
        let size = |key, value, range, is_power_of_two| Size {
            key,
            value,
            range,
            is_power_of_two,
        };
        vec![
            size("qps", self.qps, 2..=4096, true),
            size("gids", self.gids, 1..=64, false),
            size("groups", self.groups, 1..=64, false),
            size("p_keys", self.p_keys, 1..=128, false),
            size("rx_buffer", self.rx_buffer, BUFFER, true),
            size("tx_buffer", self.tx_buffer_bytes(), BUFFER, true),
            size("vls", self.vls, 1..=8, true),
            size("requests", self.requests, 2..=65536, true),
            size("regions", self.regions, 1..=256, false),
            size("reads", self.reads, 2..=64, true),
        ]
    }
}
