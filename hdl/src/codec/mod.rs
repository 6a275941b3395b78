//! The parsers and the builders.

mod icrc_mask;
pub mod plain;
pub mod ports;
mod segmented;
pub mod slots;
mod tap;

use self::plain::rx::Sinks;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::Link;
use crate::rtl::Core;

/// The parser, `ib_rx`.
pub fn parser(config: &Config) -> Result<Core, Error> {
    check(config, "parser")?;
    Ok(match config.segmented {
        true => segmented::rx::design(config).core(&config.notice()),
        false => plain::rx::design(config, Sinks::MayPause).core(&config.notice()),
    })
}

/// The builder, `ib_tx`.
pub fn builder(config: &Config) -> Result<Core, Error> {
    check(config, "builder")?;
    Ok(match config.segmented {
        true => segmented::tx::design(config).core(&config.notice()),
        false => plain::tx::design(config).core(&config.notice()),
    })
}

fn check(config: &Config, role: &str) -> Result<(), Error> {
    config.check()?;
    if config.segmented && config.link == Link::Opa {
        return Err(Error::Config(format!(
            "there is no segmented packet {role} for --link {}",
            config.link
        )));
    }
    Ok(())
}
