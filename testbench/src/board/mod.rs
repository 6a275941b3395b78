//! The pin-level top of a board in Verilator, with a PHY and a terminal on its pins.

mod mdio;
mod phy;
mod uart;

use ibforge_sim::{Design, Model, Signal, Simulator};

pub use self::mdio::Mdio;
pub use self::phy::{Cable, Departure, Phy, Symbol, symbols};
pub use self::uart::Status;
use self::uart::Uart;
use crate::Error;

/// The transmit clock. The bench drives the oscillator at this rate, as the PLL's stand-in cannot multiply.
pub const CYCLES_PER_US: u64 = 125;
/// In femtoseconds.
const HALF_CYCLE: u64 = 4_000_000;

struct Pins {
    clk: Signal,
    pressed: Signal,
    rx_clk: Signal,
    rx_ctl: Signal,
    rxd: Signal,
    tx_clk: Signal,
    tx_ctl: Signal,
    txd: Signal,
    reset_n: Signal,
    mdc: Signal,
    mdio: Signal,
    phy_drives: Signal,
    phy_level: Signal,
    uart_tx: Signal,
}

pub struct Board {
    sim: Simulator,
    pins: Pins,
    pub phy: Phy,
    pub mdio: Mdio,
    uart: Uart,
    /// Of the PHY's clock at 1 Gb/s, in femtoseconds, and the time to its next edge.
    half_cycle: u64,
    next_edge: u64,
    cycle: u64,
    /// The cycles in which the PHY has been in reset.
    pub reset_cycles: u64,
}

/// `files` are the Verilog of an application's folder, and `name` starts its modules' names.
pub fn compile(name: &str, mut files: Vec<(String, String)>) -> Result<Model, Error> {
    files.sort();
    Ok(Design::from_files(&format!("{name}_bench"), files).build()?)
}

impl Board {
    /// The PHY's clock is `ppm` faster than the board's.
    pub fn power_up(model: &Model, seed: u64, baud: u32, ppm: i32) -> Result<Self, Error> {
        let sim = model.start(seed, None)?;
        let pins = Pins {
            clk: sim.signal("clk")?,
            pressed: sim.signal("pressed")?,
            rx_clk: sim.signal("eth_rx_clk")?,
            rx_ctl: sim.signal("eth_rx_ctl")?,
            rxd: sim.signal("eth_rxd")?,
            tx_clk: sim.signal("eth_tx_clk")?,
            tx_ctl: sim.signal("eth_tx_ctl")?,
            txd: sim.signal("eth_txd")?,
            reset_n: sim.signal("eth_reset_n")?,
            mdc: sim.signal("eth_mdc")?,
            mdio: sim.signal("mdio")?,
            phy_drives: sim.signal("phy_drives")?,
            phy_level: sim.signal("phy_level")?,
            uart_tx: sim.signal("uart_tx")?,
        };
        let mut board = Self {
            sim,
            pins,
            phy: Phy::default(),
            mdio: Mdio::default(),
            uart: Uart::new(CYCLES_PER_US * 1_000_000 / u64::from(baud)),
            half_cycle: (HALF_CYCLE as f64 / (1.0 + f64::from(ppm) * 1e-6)) as u64,
            next_edge: HALF_CYCLE / 3,
            cycle: 0,
            reset_cycles: 0,
        };
        // The registers start at random, where an FPGA's would be zeros.
        for level in [true, false].repeat(64) {
            board.sim.edge(board.pins.clk, level)?;
        }
        Ok(board)
    }

    pub fn cycle(&self) -> u64 {
        self.cycle
    }

    pub fn is_high(&self, pin: &str) -> Result<bool, Error> {
        Ok(self.sim.is_high(self.sim.signal(pin)?))
    }

    pub fn press(&mut self, is_pressed: bool) {
        self.sim.set(self.pins.pressed, is_pressed.into());
    }

    /// The last whole line on the UART, once.
    pub fn status(&mut self) -> Option<Status> {
        self.uart.status.take()
    }

    pub fn is_phy_in_reset(&self) -> bool {
        !self.sim.is_high(self.pins.reset_n)
    }

    /// One cycle of the transmit clock, which is the time of a byte.
    pub fn step(&mut self) -> Result<(), Error> {
        let is_in_reset = self.is_phy_in_reset();
        self.reset_cycles += u64::from(is_in_reset);
        for level in [true, false] {
            self.sim.edge(self.pins.clk, level)?;
            let Self { sim, pins, .. } = self;
            let nibble = (sim.get(pins.txd) as u8, sim.is_high(pins.tx_ctl));
            let heard = self.phy.hear(self.cycle, sim.is_high(pins.tx_clk), nibble);
            heard.map_err(|what| self.violation(what))?;
            while self.next_edge < HALF_CYCLE {
                self.next_edge += self.half_cycle * self.phy.cable.slowness();
                if !is_in_reset && let Some((level, nibble, control)) = self.phy.edge() {
                    self.sim.set(self.pins.rxd, nibble.into());
                    self.sim.set(self.pins.rx_ctl, control.into());
                    self.sim.edge(self.pins.rx_clk, level)?;
                }
            }
            self.next_edge -= HALF_CYCLE;
        }
        let Self { sim, pins, .. } = self;
        let (mdc, level) = (sim.is_high(pins.mdc), sim.is_high(pins.mdio));
        let has_link = self.phy.cable != Cable::Out;
        let answer = self
            .mdio
            .watch(self.cycle, mdc && !is_in_reset, level, has_link);
        let answer = answer.map_err(|what| self.violation(what))?;
        self.sim.set(self.pins.phy_drives, answer.is_some().into());
        self.sim
            .set(self.pins.phy_level, (answer == Some(true)).into());
        self.uart.watch(self.sim.is_high(self.pins.uart_tx));
        self.cycle += 1;
        Ok(())
    }

    pub fn run(&mut self, cycles: u64) -> Result<(), Error> {
        (0..cycles).try_for_each(|_| self.step())
    }

    fn violation(&self, what: String) -> Error {
        let cycle = self.cycle;
        ibforge_sim::Error::Violation { cycle, what }.into()
    }
}
