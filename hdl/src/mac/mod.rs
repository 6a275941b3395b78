//! A gigabit Ethernet MAC for RGMII. The DDR registers at its pins are the board's.

mod fcs;
mod management;
mod receiver;
mod speed;
mod transmitter;

use std::ops::RangeInclusive;

pub use self::management::Phy;
use crate::blocks::axis::{End, Frames, Meaning};
use crate::config::Config;
use crate::error::Error;
use crate::rtl::{Bundle, Core, Module, zeros};

/// The receiver gives a beat in every 7 of the PHY's cycles at most, so the slowest always keeps up.
const CORE_KHZ: RangeInclusive<usize> = 20_000..=400_000;
/// Holds a jumbo frame.
const BUFFER_BYTES: usize = 16384;

/// The options of a MAC, beside the name and the width.
#[derive(Clone, Debug)]
pub struct Mac {
    /// The core's clock.
    pub khz: usize,
    /// The size of its transmit buffer, and so of its largest frame: a power of two.
    pub buffer_bytes: usize,
    /// How it treats its PHY.
    pub phy: Phy,
}

impl Mac {
    /// A MAC for jumbo frames and any PHY.
    pub fn new(mhz: f64) -> Self {
        Self {
            khz: (mhz * 1000.0).round() as usize,
            buffer_bytes: BUFFER_BYTES,
            phy: Phy::default(),
        }
    }

    /// The submodules that run at 125 MHz.
    pub fn fast_modules(config: &Config) -> [String; 2] {
        [receiver::PART, transmitter::PART].map(|it| format!("{}_mac_{}", config.name, it.name))
    }

    /// Its module.
    pub fn core(&self, config: &Config) -> Result<Core, Error> {
        config.check()?;
        if !CORE_KHZ.contains(&self.khz) || config.segmented {
            let [least, most] = [CORE_KHZ.start(), CORE_KHZ.end()].map(|khz| khz / 1000);
            return Err(Error::Config(format!(
                "the MAC needs a plain bus, and a core clock of {least} to {most} MHz"
            )));
        }
        let purpose = format!(
            "Gigabit Ethernet MAC for RGMII, {} bits wide at {} MHz.",
            config.width,
            self.khz as f64 / 1000.0
        );
        let m = &Module::new(&format!("{}_mac", config.name), &purpose);
        let frames = |end, prefix, data, error| {
            let meaning = Meaning {
                data,
                error,
                sideband: "",
            };
            Frames::declare(m, end, prefix, (config.width, 0), &meaning)
        };
        let from_wire = frames(
            End::Source,
            "m_rx",
            "Frames without their FCS, which cannot wait",
            "the frame is bad",
        );
        let to_wire = frames(
            End::Sink,
            "s_tx",
            "Frames without their FCS",
            "drop the frame",
        );
        let core = m.domain();

        // That clock may stop, or start late, so no reset could be relied on to reach its logic.
        let rx_clk = m.input("rgmii_rx_clk", 1, "The PHY's receive clock");
        let on_rx = m.clocked_by(&rx_clk, &zeros(1));
        let pins = receiver::Pins {
            data: m.input(
                "rgmii_rxd",
                8,
                "At its rising edge in bits 3:0, and then at its falling edge",
            ),
            control: m.input(
                "rgmii_rx_ctl",
                2,
                "At its rising edge in bit 0, and then at its falling edge",
            ),
        };
        let received = receiver::receiver(m, config.width, &pins, &core);
        drop(on_rx);
        let arrivals = receiver::deliver(m, received.pieces, &from_wire);
        let is_gigabit = speed::is_gigabit(m, self.khz, &received.pulse);
        let departures = transmitter::transmitter(m, self.buffer_bytes, &to_wire, &is_gigabit);
        let in_band = m.synchronise("link_in_band", &received.link);
        let link = management::management(m, self.khz, &self.phy, &in_band);

        m.output("link", link, "The PHY has a link, at any speed");
        let meaning = "The PHY runs at 1 Gb/s. At other speeds nothing is carried";
        m.output("gigabit", is_gigabit, meaning);
        arrivals.outputs(m, "rx");
        departures.outputs(m, "tx");
        Ok(m.finish(()).core(&config.notice()))
    }
}
