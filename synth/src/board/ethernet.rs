//! A board's gigabit port: its table in the board file, and the clocks that follow from it.

use ibforge_hdl::Phy;
use serde::Deserialize;

/// RGMII's clock.
pub const RGMII_MHZ: f64 = 125.0;
/// The core's clock is RGMII's, divided by up to this. The MAC needs 20 MHz.
const MOST_DIVIDE: u32 = 6;
/// An ECP5's delay has this many steps of 25 ps.
const MOST_STEPS: f64 = 127.0;
const STEPS_PER_NS: f64 = 40.0;
const MOST_WRITES: usize = 64;
const MOST_RESET_US: usize = 1_000_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ethernet {
    /// The clock that an application runs at.
    pub core_mhz: f64,
    /// What the FPGA adds to the delays of the PHY and the board.
    tx_delay_ns: f64,
    rx_delay_ns: f64,
    pub phy_address: Option<u8>,
    phy_writes: Vec<Write>,
    phy_reset_us: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    register: u8,
    value: u16,
}

impl Default for Ethernet {
    fn default() -> Self {
        Self {
            core_mhz: 25.0,
            tx_delay_ns: 0.0,
            rx_delay_ns: 0.0,
            phy_address: None,
            phy_writes: Vec::new(),
            phy_reset_us: Phy::default().reset_us,
        }
    }
}

impl Ethernet {
    pub(super) fn check(&self, has_mdio: bool) -> Result<(), String> {
        let most_ns = MOST_STEPS / STEPS_PER_NS;
        let is_delay = |ns| (0.0..=most_ns).contains(ns);
        let is_wide = |number: u8| number > 31;
        let (key, what) = match self {
            _ if !is_delay(&self.tx_delay_ns) => ("tx_delay_ns", format!("0 to {most_ns}")),
            _ if !is_delay(&self.rx_delay_ns) => ("rx_delay_ns", format!("0 to {most_ns}")),
            _ if self.phy_address.is_some_and(is_wide) => ("phy_address", "0 to 31".into()),
            _ if self.phy_reset_us > MOST_RESET_US => {
                ("phy_reset_us", format!("0 to {MOST_RESET_US}"))
            }
            _ if self.phy_writes.len() > MOST_WRITES => {
                ("phy_writes", format!("at most {MOST_WRITES} writes"))
            }
            _ if self.phy_writes.iter().any(|it| is_wide(it.register)) => {
                ("phy_writes", "registers of 0 to 31".into())
            }
            _ if !self.phy_writes.is_empty() && (self.phy_address.is_none() || !has_mdio) => (
                "phy_writes",
                "phy_address, and the pins eth_mdc and eth_mdio".into(),
            ),
            _ => return self.divide().map(drop),
        };
        Err(format!("ethernet.{key} needs {what}"))
    }

    /// RGMII's cycles in one of the core's.
    pub fn divide(&self) -> Result<u32, String> {
        let mhz = |divide| RGMII_MHZ / f64::from(divide);
        let found =
            (1..=MOST_DIVIDE).find(|&divide| (self.core_mhz / mhz(divide) - 1.0).abs() < 0.005);
        found.ok_or_else(|| {
            let choices = Vec::from_iter((1..=MOST_DIVIDE).map(|it| format!("{:.2}", mhz(it))));
            format!(
                "an application cannot run at {} MHz: its clock is one of {}",
                self.core_mhz,
                choices.join(", ")
            )
        })
    }

    /// The transmit and the receive delay, in steps.
    pub(super) fn delays(&self) -> [String; 2] {
        [self.tx_delay_ns, self.rx_delay_ns]
            .map(|ns| ((ns * STEPS_PER_NS).round() as u8).to_string())
    }

    pub(super) fn phy(&self) -> Phy {
        let writes = self.phy_writes.iter().map(|it| (it.register, it.value));
        Phy {
            address: self.phy_address,
            writes: writes.collect(),
            reset_us: self.phy_reset_us,
        }
    }
}
