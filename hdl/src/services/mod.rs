//! Management is rare and may be slow, so a narrow sequencer runs it from a ROM: the connection manager,
//! the neighbours, congestion control, and InfiniBand's agents.

pub mod assembler;
mod clocks;
pub mod inlet;
pub mod isa;
pub mod mads;
pub mod outlet;
pub mod program;
pub mod registers;
pub mod sequencer;
mod totals;

use self::isa::{Code, Flag, Input, Pulse, Source};
use self::registers::{Features, TOTALS};
use self::sequencer::Orders;
use crate::blocks::registers::RegisterMap;
use crate::blocks::share::Guest;
use crate::link::Own;
use crate::port::counters::{Received, Transmitted};
use crate::port::filter::Filtered;
use crate::port::{Chassis, Context};
use crate::protocol::keywords::Link;
use crate::rtl::{Bundle, Expr, Label, Module, Part, any, concat, flag, zeros};

pub const SERVICES: Part = Part {
    name: "services",
    purpose: "Management: a narrow sequencer, and what joins it to the wide buses.",
};

/// What drives registers, under their names.
#[derive(Clone, Default)]
pub struct Named(pub Vec<(&'static str, Expr)>);

impl Bundle for Named {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let event =
            |(name, event): &(&'static str, Expr)| (*name, step(&label.member(name, ""), event));
        Self(self.0.iter().map(event).collect())
    }
}

/// The sequencer, and what the parts around it have offered so far. All of it belongs in [`SERVICES`].
pub struct Desk<'a> {
    port: &'a Context<'a>,
    map: &'a RegisterMap,
    has: Features,
    pub orders: Orders,
    pub now: Expr,
    pub reports: sequencer::Reports,
    pub flags: Vec<(Flag, Expr)>,
    pub overflows: Vec<Expr>,
    /// The oldest management packet is the agents', and one for them was lost on VL 15.
    is_agents: Expr,
    vl15_dropped: Expr,
}

pub struct Served {
    pub own: Own,
    pub counts: Named,
    pub vl15_dropped: Expr,
}

impl<'a> Desk<'a> {
    pub fn new(port: &'a Context<'a>, map: &'a RegisterMap, has: Features, time: &Expr) -> Self {
        Self {
            orders: Orders::new(port),
            now: port.m.reg("now", time),
            reports: sequencer::Reports::default(),
            flags: Vec::new(),
            overflows: Vec::new(),
            is_agents: zeros(1),
            vl15_dropped: zeros(1),
            port,
            map,
            has,
        }
    }

    /// Offers the management packets. Returns, with a packet's last beat, whether it is the agents'.
    pub fn take_mads(&mut self, packet: &Filtered) -> Expr {
        let qp = self.map.block("qp").expect("a port");
        let sorted = mads::sort(self.port, self.has, packet);
        let from = (packet, &sorted);
        let mads = mads::mads(self.port, self.has, qp, from, &self.orders);
        self.flags.extend([
            (Flag::Mad, mads.inlet.is_offered),
            (Flag::Agent, mads.has_agents),
        ]);
        self.reports.sources.extend([
            (Source::Mad, mads.inlet.byte),
            (Source::Sender, mads.sender),
        ]);
        self.overflows.push(mads.overflows);
        (self.is_agents, self.vl15_dropped) = (mads.is_agents, mads.vl15_dropped);
        sorted.for_agents
    }

    /// Runs the program. `jobs` are the serial numbers of the next packet at each end of an engine's way out.
    pub fn run(mut self, registers: &Guest, jobs: [&Expr; 2]) -> Served {
        let (m, config, has, orders) = (self.port.m, self.port.config, self.has, &self.orders);
        let outlet = outlet::outlet(m, config, orders);
        let clocks = clocks::clocks(m, &self.now, jobs, orders);
        self.flags.extend([
            (Flag::Alarm, clocks.rings & flag(has.engine)),
            (Flag::Tick, clocks.ticks & flag(has.dcqcn || has.agents)),
            (Flag::Fenced, clocks.is_fenced & flag(has.engine)),
            (Flag::Locked, registers.has_lock.clone()),
        ]);
        let flags = Flag::ALL.iter().map(|flag| {
            let offered = self.flags.iter().filter(|it| it.0 == *flag);
            any(offered.map(|it| &it.1))
        });
        let is_used = |(input, _): &(Input, Expr)| match input {
            Input::Vcrc => config.link == Link::Ib,
            Input::Sum => config.link == Link::Roce,
            Input::Noise => has.engine,
            _ => true,
        };
        let inputs = outlet.inputs.into_iter().chain([
            (Input::Flags, m.wire("flags", concat(flags))),
            (Input::Time, self.now.clone()),
            (Input::Noise, clocks.noise),
        ]);
        self.reports.inputs.extend(inputs.filter(is_used));
        let program = program::assemble(config, self.map, has);
        sequencer::run(self.port, program, registers, orders, self.reports);

        m.section("The counters that the program moves.");
        let pulse = |pulse| orders.pulse(pulse);
        #[rustfmt::skip]
        let rows = [
            (has.neighbours, "neighbours_answered", pulse(Pulse::NeighboursAnswered)),
            (has.neighbours, "pings_answered",      pulse(Pulse::PingsAnswered)),
            (has.neighbours, "neighbours_asked",    pulse(Pulse::NeighboursAsked)),
            (has.neighbours, "frames_dropped",      pulse(Pulse::FramesDropped)),
            (has.cm,         "cm_received",         pulse(Pulse::Mad) & !&self.is_agents),
            (has.cm,         "cm_dropped",          pulse(Pulse::CmDropped)),
            (has.cm,         "cm_resends",          pulse(Pulse::CmResends)),
            (has.cm,         "connections",         pulse(Pulse::Connections)),
            (has.cm,         "rejects_sent",        pulse(Pulse::RejectsSent)),
            (has.dcqcn,      "cnps_sent",           pulse(Pulse::CnpsSent)),
            (has.dcqcn,      "rate_cuts",           pulse(Pulse::RateCuts)),
            (has.agents,     "agent_answers",       pulse(Pulse::AgentAnswers)),
            (has.agents,     "agent_drops",         pulse(Pulse::AgentDrops)),
            (true,           "service_overflows",   m.wire("overflows", any(self.overflows) | outlet.overflows)),
        ];
        let rows = rows.into_iter().filter(|row| row.0);
        Served {
            own: Own {
                frames: outlet.frames,
                is_stored: outlet.is_stored,
            },
            counts: Named(rows.map(|(_, name, event)| (name, event)).collect()),
            vl15_dropped: self.vl15_dropped,
        }
    }
}

/// The agents' counters of 64 bits.
pub fn totals(chassis: &Chassis, sent: &Transmitted, received: &Received) -> Named {
    let clears = TOTALS.map(|[high, _]| chassis.written("agent", high).strobe);
    let (m, _scope) = (chassis.context.m, chassis.context.m.enter(SERVICES));
    Named(totals::totals(m, (sent, received), &clears))
}

/// For a simulation that sleeps while nothing happens.
pub fn report_busy(m: &Module, is_busy: Expr) {
    let meaning = "The services have work that shows on no bus";
    m.output("services_busy", is_busy, meaning);
}
