//! A design with a driver on each of its buses, and the loop that runs them.
//!
//! A whole bench for a block with valid/ready ports:
//!
//! ```
//! use ibforge_sim::bench::{Bench, Pace, fields};
//!
//! let verilog = "module add(input clk, rst, s_valid, m_ready, input [7:0] s_a, s_b,
//!         output s_ready, output reg m_valid, output reg [7:0] m_sum);
//!     assign s_ready = !m_valid;
//!     always @(posedge clk) begin
//!         m_valid <= !rst && (m_valid ? !m_ready : s_valid);
//!         if (s_ready) m_sum <= s_a + s_b;
//!     end
//! endmodule";
//! let mut bench = Bench::start(&ibforge_sim::Design::new("add", verilog), 1)?;
//! let input = bench.source("s_", Pace::pausing(30, 4))?;
//! let output = bench.sink("m_", Pace::pausing(50, 9))?;
//! bench.reset()?;
//! (0..100).try_for_each(|a| bench[input].push(fields([("a", a), ("b", 7)])))?;
//! bench.settle()?;
//! assert!(bench[output].received.iter().map(|out| out["sum"]).eq(7..107));
//! # Ok::<(), ibforge_sim::Error>(())
//! ```
//!
//! The drivers put random bits on the inputs that have no meaning, and check the rules of their
//! buses. The bench turns a hang into an error.
//!
//! | Bus | Methods that attach a driver |
//! |---|---|
//! | Named fields with `valid` and `ready` | [`Bench::source`], [`Bench::sink`] |
//! | Packets, on AXI4-Stream or in segments | [`Bench::stream_source`], [`Bench::stream_sink`] |
//! | AXI4-Lite | [`Bench::lite_master`] |
//! | An AXI4 master | [`Bench::memory`] |
//! | Any other | [`Bench::check`], [`Bench::attach`] |

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use crate::pace::Pace;
use crate::{Design, Error, Noise, Signal, Simulator};

/// Values of ports, by their names without a prefix.
pub type Fields = BTreeMap<Arc<str>, u128>;

pub fn fields<'a>(values: impl IntoIterator<Item = (&'a str, u128)>) -> Fields {
    let values = values.into_iter();
    values.map(|(name, value)| (name.into(), value)).collect()
}

/// What stands at some of a design's ports. In each cycle every driver drives, the design
/// settles, every driver samples, and the clock ticks.
pub trait Driver: Any {
    /// Sets the inputs of this cycle.
    fn drive(&mut self, _sim: &mut Simulator) {}

    /// Reads the outputs, and says whether anything moved.
    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error>;

    /// The output that has to rise before this driver's work can be done.
    fn waits_for(&self) -> Option<Signal> {
        None
    }

    /// Forgets all work and goes idle.
    fn reset(&mut self, _sim: &mut Simulator) {}
}

struct Check<F>(F);

impl<F: FnMut(&Simulator) -> Result<(), Error> + 'static> Driver for Check<F> {
    fn sample(&mut self, sim: &Simulator) -> Result<bool, Error> {
        self.0(sim).map(|()| false)
    }
}

/// Indexes the bench that gave it out, to reach a driver.
pub struct Handle<D>(usize, PhantomData<fn() -> D>);

impl<D> Clone for Handle<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Handle<D> {}

/// A clock that stays at each level for one or two cycles of `clk`, so it has no fixed phase.
struct SlowClock {
    port: Signal,
    noise: Noise,
    is_high: bool,
    remaining: u64,
    has_fallen: bool,
}

impl SlowClock {
    fn advance(&mut self, sim: &mut Simulator) {
        self.has_fallen = self.remaining == 0 && self.is_high;
        if self.remaining == 0 {
            (self.is_high, self.remaining) = (!self.is_high, 1 + self.noise.below(2));
        }
        self.remaining -= 1;
        sim.set(self.port, self.is_high.into());
    }

    fn rises_next(&self) -> bool {
        !self.is_high && self.remaining == 0
    }
}

struct Slot {
    driver: Box<dyn Driver>,
    /// Its entry in `Bench::clocks`, unless it runs on `clk`.
    clock: Option<usize>,
}

pub struct Bench {
    pub sim: Simulator,
    /// Each driver forks it once, so a run repeats if they are attached in the same order.
    pub noise: Noise,
    /// The most cycles in a row in which something waits and nothing moves.
    pub patience: u64,
    /// The cycles with nothing to do after which the design counts as empty.
    pub quiet: u64,
    /// The most cycles that one call of `run_until` or `settle` may take.
    pub longest_run: u64,
    slots: Vec<Slot>,
    clocks: Vec<SlowClock>,
    stuck_for: u64,
    has_moved: bool,
}

impl Bench {
    pub fn new(sim: Simulator, seed: u64) -> Self {
        Self {
            sim,
            noise: Noise::new(seed),
            patience: 2_000,
            quiet: 100,
            longest_run: 1_000_000,
            slots: Vec::new(),
            clocks: Vec::new(),
            stuck_for: 0,
            has_moved: false,
        }
    }

    /// Builds a design and starts it. Attach the drivers, then [`reset`](Self::reset).
    pub fn start(design: &Design, seed: u64) -> Result<Self, Error> {
        Ok(Self::new(design.build()?.start(seed, None)?, seed))
    }

    pub fn attach<D: Driver>(&mut self, driver: D) -> Handle<D> {
        let driver = Box::new(driver);
        self.slots.push(Slot {
            driver,
            clock: None,
        });
        Handle(self.slots.len() - 1, PhantomData)
    }

    /// Calls `check` in every cycle, once the design has settled.
    pub fn check(&mut self, check: impl FnMut(&Simulator) -> Result<(), Error> + 'static) {
        self.attach(Check(check));
    }

    /// Moves a driver to the input `clock`, which then runs at about a third of the rate of `clk`.
    pub fn run_on<D>(&mut self, driver: Handle<D>, clock: &str) -> Result<(), Error> {
        let port = self.sim.signal(clock)?;
        let known = self.clocks.iter().position(|clock| clock.port == port);
        self.slots[driver.0].clock = known.or(Some(self.clocks.len()));
        if known.is_none() {
            self.clocks.push(SlowClock {
                port,
                noise: self.noise.fork(),
                is_high: true,
                remaining: 0,
                has_fallen: false,
            });
        }
        Ok(())
    }

    /// Sets an input that no driver has.
    pub fn set(&mut self, port: &str, value: u128) -> Result<(), Error> {
        self.sim.set(self.sim.signal(port)?, value);
        Ok(())
    }

    pub fn get(&self, port: &str) -> Result<u128, Error> {
        Ok(self.sim.get(self.sim.signal(port)?))
    }

    /// Empties the drivers, and holds `rst` for one rising edge of every clock.
    pub fn reset(&mut self) -> Result<(), Error> {
        for slot in &mut self.slots {
            slot.driver.reset(&mut self.sim);
        }
        if !self.clocks.is_empty() {
            self.clocks
                .iter()
                .for_each(|clock| self.sim.set(clock.port, 0));
            self.sim.reset(1)?;
        }
        for clock in &mut self.clocks {
            (clock.is_high, clock.remaining) = (true, 0);
            self.sim.set(clock.port, 1);
        }
        self.sim.reset(1)
    }

    /// One cycle. Says whether anything moved or waits to.
    pub fn step(&mut self) -> Result<bool, Error> {
        self.step_awaiting(None)
    }

    /// The same for a caller that waits too. `overdue` says what is wrong if nothing moves for long.
    pub fn step_awaiting(&mut self, overdue: Option<&str>) -> Result<bool, Error> {
        let (sim, clocks) = (&mut self.sim, &mut self.clocks);
        clocks.iter_mut().for_each(|clock| clock.advance(sim));
        for Slot { driver, clock } in &mut self.slots {
            if clock.is_none_or(|clock| clocks[clock].has_fallen) {
                driver.drive(sim);
            }
        }
        sim.settle()?;
        let mut moved = false;
        for Slot { driver, clock } in &mut self.slots {
            if clock.is_none_or(|clock| clocks[clock].rises_next()) {
                moved |= driver.sample(sim)?;
            }
        }
        self.has_moved = moved;
        let awaited = || self.slots.iter().filter_map(|slot| slot.driver.waits_for());
        let is_stuck = !moved && (overdue.is_some() || awaited().next().is_some());
        self.stuck_for = if is_stuck { self.stuck_for + 1 } else { 0 };
        if self.stuck_for > self.patience {
            let ports: Vec<_> = awaited().map(|port| sim.name(port)).collect();
            let ports = format!("the bench waits for {}", ports.join(" and "));
            return Err(sim.violation(format!(
                "hang: nothing has moved for {} cycles; {}",
                self.patience,
                overdue.unwrap_or(&ports)
            )));
        }
        sim.tick()?;
        Ok(moved || is_stuck)
    }

    /// Whether anything moved in the last cycle.
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    pub fn run(&mut self, cycles: u64) -> Result<(), Error> {
        (0..cycles).try_for_each(|_| self.step().map(drop))
    }

    pub fn run_until(&mut self, mut is_done: impl FnMut(&Self) -> bool) -> Result<(), Error> {
        let start = self.sim.cycle();
        while !is_done(self) {
            self.step_since(start)?;
        }
        Ok(())
    }

    /// Runs until every driver is done and nothing has moved for a while.
    pub fn settle(&mut self) -> Result<(), Error> {
        let (start, mut quiet) = (self.sim.cycle(), 0);
        while quiet < self.quiet {
            quiet = if self.step_since(start)? {
                0
            } else {
                quiet + 1
            };
        }
        Ok(())
    }

    fn step_since(&mut self, start: u64) -> Result<bool, Error> {
        if self.sim.cycle() - start >= self.longest_run {
            let what = format!("the run has not ended after {} cycles", self.longest_run);
            return Err(self.sim.violation(what));
        }
        self.step()
    }
}

impl<D: Driver> Index<Handle<D>> for Bench {
    type Output = D;

    #[inline]
    fn index(&self, handle: Handle<D>) -> &D {
        let driver: &dyn Any = &*self.slots[handle.0].driver;
        driver.downcast_ref().expect("a handle of this bench")
    }
}

impl<D: Driver> IndexMut<Handle<D>> for Bench {
    #[inline]
    fn index_mut(&mut self, handle: Handle<D>) -> &mut D {
        let driver: &mut dyn Any = &mut *self.slots[handle.0].driver;
        driver.downcast_mut().expect("a handle of this bench")
    }
}
