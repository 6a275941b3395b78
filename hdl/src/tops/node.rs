//! The engine with an application, the time, and what sets it up: all of an RDMA node but its wire.

use super::setup::setup;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::App;
use crate::protocol::reliable::TIME_BITS;
use crate::rdma::{engine, rdma_register_map};
use crate::rtl::{Core, Design, Expr, Module, Pins, bits_for, concat, lit, ones, zeros};

/// The counter's packets have 2 to this power words.
const PACKET_BITS: usize = 14;

pub struct Needs<'a> {
    pub app: App,
    pub memory_bytes: usize,
    /// What sets the engine up after reset.
    pub writes: Option<&'a [(u32, u32)]>,
    /// Somebody can read the engine's registers.
    pub has_host: bool,
}

/// The modules of a node, each of which has a file of its own.
pub struct Parts {
    pub engine: Core,
    pub app: Core,
    pub setup: Option<Core>,
}

/// Their instances. The engine's streams, registers and memory are still to be joined.
pub struct Node {
    pub engine: Pins,
    pub app: Pins,
    pub setup: Option<Pins>,
}

impl Parts {
    pub fn new(config: &Config, needs: &Needs) -> Result<Self, Error> {
        let map = rdma_register_map(config)?;
        let setup = needs.writes.map(|writes| setup(config, &map, writes));
        Ok(Self {
            app: needs.app.sized(config, needs.memory_bytes)?,
            setup: setup.transpose()?,
            engine: engine(config, needs.has_host)?,
        })
    }

    pub fn instantiate(&self, m: &Module, khz: usize) -> Node {
        let instance = |name, title, core| {
            m.section(title);
            m.instance(name, &Design::outline(core))
        };
        let engine = instance("engine", "The engine.", &self.engine);
        let app = instance("app", "The application.", &self.app);
        let setup = self.setup.as_ref();
        let setup = setup.map(|core| instance("setup", "What sets the engine up.", core));
        m.face(
            &app.starting(&["m_wr_", "m_rr_", "s_wc_", "s_event_"]),
            &engine,
        );
        m.assign(&engine.get("m_wc_ready"), ones(1));
        m.assign(&engine.get("m_event_ready"), ones(1));
        m.assign(&engine.get("time_us"), microseconds(m, khz));
        if app.find("s_axis_tdata").is_some() {
            count_words(m, &app);
        }
        Node { engine, app, setup }
    }
}

/// The time, from a clock of `khz`.
fn microseconds(m: &Module, khz: usize) -> Expr {
    let scope = m.nest("time", "Counts microseconds.");
    scope.latency(1);
    let shares_factor =
        |unit: &usize| khz.is_multiple_of(*unit) && 1000_usize.is_multiple_of(*unit);
    let unit = (1..=1000).rev().find(shares_factor).unwrap_or(1);
    let (microsecond, cycle) = (khz / unit, 1000 / unit);
    let left = m.state("left", zeros(bits_for(microsecond) + 1));
    let (ticks, modulus) = (left.msb(), 1 << left.width());
    let [refill, drain] = [microsecond - cycle, modulus - cycle].map(|it| lit(left.width(), it));
    m.next(&left, &left + ticks.mux(refill, drain));
    let time = m.state("time_us", zeros(TIME_BITS));
    m.next_if(&time, ticks, time.plus(1));
    time
}

/// Feeds the application's `s_axis_`.
fn count_words(m: &Module, app: &Pins) {
    let scope = m.nest("source", "The data: 32-bit words that count up.");
    scope.latency(0);
    let pin = |name: &str| app.get(&format!("s_axis_t{name}"));
    let words = pin("data").width() / 32;
    let low_bits = words.ilog2() as usize;
    let beat = m.state("beat", zeros(32 - low_bits));
    m.next_if(&beat, pin("ready"), beat.plus(1));
    let word = |word| concat([lit(low_bits, word), beat.clone()]);
    m.assign(&pin("data"), concat((0..words).map(word)));
    m.assign(&pin("keep"), ones(4 * words));
    m.assign(&pin("last"), beat.resize(PACKET_BITS - low_bits).all());
    m.assign(&pin("valid"), ones(1));
}
