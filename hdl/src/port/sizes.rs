//! The sizes of a port's tables and buffers.

use std::ops::RangeInclusive;

use crate::{Config, Error, Link};

/// The smallest holds the largest packet.
const BUFFER: RangeInclusive<usize> = 8192..=1 << 22;
/// Holds a jumbo frame, or three of the largest RoCE frames.
const ROCE_TX_BUFFER: usize = 16384;

struct Size {
    key: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
    is_power_of_two: bool,
}

fn sizes(config: &Config) -> [Size; 6] {
    let size = |key, value, range, is_power_of_two| Size {
        key,
        value,
        range,
        is_power_of_two,
    };
    [
        size("qps", config.qps, 2..=4096, true),
        size("gids", config.gids, 1..=64, false),
        size("groups", config.groups, 1..=64, false),
        size("p_keys", config.p_keys, 1..=128, false),
        size("rx_buffer", config.rx_buffer, BUFFER, true),
        size("tx_buffer", tx_buffer(config), BUFFER, true),
    ]
}

/// Bytes in the transmit buffer; 0 for none.
pub fn tx_buffer(config: &Config) -> usize {
    let is_roce = config.link == Link::Roce;
    config
        .tx_buffer
        .unwrap_or(if is_roce { ROCE_TX_BUFFER } else { 0 })
}

pub fn check(config: &Config) -> Result<(), Error> {
    for size in sizes(config) {
        let Size { key, value, .. } = size;
        let fits =
            size.range.contains(&value) && (value.is_power_of_two() || !size.is_power_of_two);
        if fits || (key, value) == ("tx_buffer", 0) {
            continue;
        }
        let kind = if size.is_power_of_two {
            "power of two"
        } else {
            "number"
        };
        let (least, most) = size.range.into_inner();
        return Err(Error::Config(format!(
            "{key} {value} is not a {kind} from {least} to {most}"
        )));
    }
    Ok(())
}

/// The flags for the sizes that differ from their defaults, each after a space.
pub fn flags(config: &Config) -> String {
    let defaults = sizes(&Config {
        link: config.link,
        ..Config::default()
    });
    let pairs = sizes(config).into_iter().zip(defaults);
    pairs
        .filter(|(size, default)| size.value != default.value)
        .map(|(size, _)| format!(" --{} {}", size.key.replace('_', "-"), size.value))
        .collect()
}
