//! The services. Management is rare and may be slow, so a narrow sequencer runs it from a ROM. Only what
//! must keep up with the wire is logic of its own: claiming frames, pauses, marks and pacing.

mod assembler;
mod claim;
mod clocks;
mod inlet;
mod isa;
mod marks;
mod outlet;
mod pacer;
mod pause;
mod program;
mod registers;
mod sequencer;
mod user;
mod watch;

use self::isa::{Code, Flag, Input, Pulse, Source};
use self::pacer::Paced;
use self::registers::Features;
pub use self::registers::{Congestion, exist, extend};
use self::sequencer::Orders;
use super::engine::Engine;
use super::inbox::Fill;
use super::parts::SERVICES;
use super::ports::Event;
use super::visit::{Glimpse, Holds};
use crate::blocks::arbiter::round_robin;
use crate::blocks::axis::FrameBeat;
use crate::blocks::buffer;
use crate::blocks::registers::RegisterMap;
use crate::blocks::share::Guest;
use crate::port::filter::Filtered;
use crate::port::wire::{self, Passing};
use crate::protocol::keywords::Link;
use crate::rtl::{Bundle, Expr, Label, Stream, any, bundle, concat, flag, zeros};

/// The events of the counters, under their names.
#[derive(Clone, Default)]
struct Counts(Vec<(&'static str, Expr)>);

impl Bundle for Counts {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let event =
            |(name, event): &(&'static str, Expr)| (*name, step(&label.member(name, ""), event));
        Self(self.0.iter().map(event).collect())
    }
}

bundle! {
    /// What the services tell the registers.
    pub struct Reports {
        counts: Counts as "",
        paced: Option<Paced> as "",
    }
}

pub struct Sources<'a> {
    pub filtered: &'a Filtered,
    pub fill: &'a Fill,
    pub glimpse: &'a Glimpse,
    /// The serial number of the next job to leave.
    pub departed: &'a Expr,
    pub errors: Stream<Event>,
    pub time: &'a Expr,
    pub registers: &'a Guest,
    /// The frames of the transport and of the bypass.
    pub built: Stream<FrameBeat>,
}

/// The services, which take shape in two steps since they stand on both sides of the transport.
pub struct Services<'a> {
    engine: &'a Engine<'a>,
    map: &'a RegisterMap,
    has: Features,
    congestion: Option<Congestion>,
    pub holds: Holds,
    /// The frames for the sequencer, and whether the wire is paused.
    claimed: Option<(Passing, Expr)>,
    counts: Counts,
}

/// What the parts around the sequencer give it.
#[derive(Default)]
struct Offers {
    reports: sequencer::Reports,
    flags: Vec<(Flag, Expr)>,
    overflows: Vec<Expr>,
}

impl<'a> Services<'a> {
    pub fn new(
        engine: &'a Engine<'a>,
        map: &'a RegisterMap,
        congestion: Option<Congestion>,
    ) -> Self {
        let has = Features::of(engine.config);
        let hold = |name: &str, exists: bool| match exists {
            true => engine.m.later_wire(name, 1),
            false => zeros(1),
        };
        Self {
            holds: Holds {
                lacks_mac: hold("c2_lacks_mac", has.neighbours),
                is_early: hold("c2_is_early", has.dcqcn),
            },
            claimed: None,
            counts: Counts::default(),
            engine,
            map,
            has,
            congestion,
        }
    }

    /// Takes its own from the frames that are not RoCE.
    pub fn sift(&mut self, frames: Passing) -> Passing {
        if !self.has.neighbours && !self.has.pause {
            return frames;
        }
        let (engine, settings) = (self.engine, self.congestion.as_ref());
        let _scope = engine.m.enter(SERVICES);
        let claimed = claim::claim(engine, settings, frames);
        let is_paused = settings.map_or(zeros(1), |settings| {
            self.counts
                .0
                .push(("pauses_received", claimed.pauses.clone()));
            pause::is_paused(engine, settings, &claimed.pauses, &claimed.quanta)
        });
        self.claimed = Some((claimed.for_sequencer, is_paused));
        claimed.for_host
    }

    /// Returns all the frames for the wire.
    pub fn serve(mut self, from: Sources) -> (Stream<FrameBeat>, Reports) {
        let (engine, has) = (self.engine, self.has);
        let (m, config) = (engine.m, engine.config);
        let scope = m.enter(SERVICES);
        scope.timing("that of the program, and none for other frames on their way to the wire");
        let (orders, now) = (&Orders::new(engine), &m.reg("now", from.time));
        let mut offers = Offers::default();
        self.offer_packets(&from, orders, &mut offers);
        let paced = self.offer_visits(&from, now, orders, &mut offers);
        let outlet = outlet::outlet(m, config, orders);
        let clocks = clocks::clocks(m, now, [&from.glimpse.serial, from.departed], orders);
        let has_event = user::events(engine, self.map.block("qp").expect("a port"), orders);
        offers.flags.extend([
            (Flag::Error, from.errors.valid.clone()),
            (Flag::Alarm, clocks.rings),
            (Flag::Tick, clocks.ticks & flag(has.dcqcn)),
            (Flag::MayAnnounce, !has_event),
            (Flag::Fenced, clocks.is_fenced),
            (Flag::Locked, from.registers.has_lock.clone()),
        ]);
        let flags = Flag::ALL.iter().map(|flag| {
            any(offers
                .flags
                .iter()
                .filter(|it| it.0 == *flag)
                .map(|it| &it.1))
        });
        let error = from.errors.take(m, orders.pulse(Pulse::Error));
        let is_used = |(input, _): &(Input, Expr)| *input != Input::Vcrc || config.link == Link::Ib;
        offers
            .reports
            .inputs
            .extend(outlet.inputs.into_iter().filter(is_used));
        offers.reports.inputs.extend([
            (Input::Flags, m.wire("flags", concat(flags))),
            (Input::Time, now.clone()),
            (Input::Noise, clocks.noise),
            (Input::Error, concat([error.qp, error.status])),
        ]);
        let program = program::assemble(config, self.map);
        sequencer::run(engine, program, from.registers, orders, offers.reports);

        m.section("The frames for the wire.");
        offers.overflows.push(outlet.overflows);
        self.count(orders, any(offers.overflows));
        let is_paused = self
            .claimed
            .take()
            .map_or(zeros(1), |(_, is_paused)| is_paused);
        let mut senders = vec![from.built, outlet.frames];
        if let Some(settings) = &self.congestion {
            senders = Vec::from_iter(senders.into_iter().map(|it| pause::gate(m, it, &is_paused)));
            let pauses = pause::frames(engine, settings, from.fill);
            let ends = pauses.moves() & &pauses.payload.beat.last;
            self.counts
                .0
                .push(("pauses_sent", m.wire("pause_ends", ends)));
            senders.push(pauses);
        }
        let is_held = m.reg("c3_is_early", &self.holds.is_early) & &from.glimpse.would_send;
        let is_busy = m.control("is_busy", !&orders.is_idle | is_paused | is_held);
        m.output(
            "services_busy",
            is_busy,
            "The services have work that shows on no bus",
        );
        let counts = self.counts;
        (round_robin(m, "wire", senders), Reports { counts, paced })
    }

    /// Frames, management packets and commands.
    fn offer_packets(&self, from: &Sources, orders: &Orders, offers: &mut Offers) {
        let (engine, qp) = (self.engine, self.map.block("qp").expect("a port"));
        let m = engine.m;
        if let Some((frames, _)) = self.claimed.as_ref().filter(|_| self.has.neighbours) {
            let scope = m.nest("frames", "The sequencer's frames wait here.");
            scope.timing(buffer::TIMING);
            let buffer = wire::frames(m, "frames", outlet::buffer_bytes(engine.config), frames);
            let Stream {
                valid,
                ready,
                payload,
            } = buffer.output;
            let beats = Stream {
                valid,
                ready,
                payload: payload.beat,
            };
            let inlet = inlet::inlet(m, beats, orders, Source::Frame, Pulse::Frame);
            offers.flags.extend([
                (Flag::Frame, inlet.is_offered),
                (Flag::Short, inlet.is_short),
            ]);
            offers.reports.sources.push((Source::Frame, inlet.byte));
            offers.overflows.push(buffer.overflow);
        }
        if self.has.cm {
            let mads = inlet::mads(engine, qp, from.filtered, orders);
            let (has_command, command) = user::command(engine, qp, orders);
            offers.flags.extend([
                (Flag::Mad, mads.inlet.is_offered),
                (Flag::Command, has_command),
            ]);
            offers.reports.sources.extend([
                (Source::Mad, mads.inlet.byte),
                (Source::Sender, mads.sender),
                (Source::Command, command),
            ]);
            offers.overflows.push(mads.overflows);
        }
    }

    /// What passes between the sequencer and the transport.
    fn offer_visits(
        &self,
        from: &Sources,
        now: &Expr,
        orders: &Orders,
        offers: &mut Offers,
    ) -> Option<Paced> {
        let (engine, holds) = (self.engine, &self.holds);
        if self.has.neighbours {
            engine
                .m
                .assign(&holds.lacks_mac, watch::lacks_mac(engine, from.glimpse));
        }
        let (has_hint, hint) = watch::hint(engine, from.glimpse, &holds.lacks_mac, orders);
        offers.flags.push((Flag::Hint, has_hint));
        offers.reports.inputs.push((Input::Hint, hint));
        let settings = self.congestion.as_ref().filter(|_| self.has.dcqcn)?;
        let [marked, notified] = marks::marks(engine, settings, from.filtered, now, orders);
        offers.flags.extend([
            (Flag::Marked, marked.valid),
            (Flag::Notified, notified.valid),
        ]);
        offers
            .reports
            .inputs
            .extend([(Input::Marked, marked.qp), (Input::Notified, notified.qp)]);
        let (is_early, paced) = pacer::pacer(engine, from.glimpse, orders);
        engine.m.assign(&holds.is_early, is_early);
        Some(paced)
    }

    /// The counters that the program moves.
    fn count(&mut self, orders: &Orders, overflows: Expr) {
        let has = self.has;
        let rows = [
            (
                has.neighbours,
                "neighbours_answered",
                Pulse::NeighboursAnswered,
            ),
            (has.neighbours, "pings_answered", Pulse::PingsAnswered),
            (has.neighbours, "neighbours_asked", Pulse::NeighboursAsked),
            (has.neighbours, "frames_dropped", Pulse::FramesDropped),
            (has.cm, "cm_received", Pulse::Mad),
            (has.cm, "cm_dropped", Pulse::CmDropped),
            (has.cm, "cm_resends", Pulse::CmResends),
            (has.cm, "connections", Pulse::Connections),
            (has.cm, "rejects_sent", Pulse::RejectsSent),
            (has.dcqcn, "cnps_sent", Pulse::CnpsSent),
            (has.dcqcn, "rate_cuts", Pulse::RateCuts),
        ];
        let rows = rows.into_iter().filter(|row| row.0);
        self.counts
            .0
            .extend(rows.map(|(_, name, pulse)| (name, orders.pulse(pulse))));
        self.counts.0.push((
            "service_overflows",
            self.engine.m.wire("overflows", overflows),
        ));
    }
}
