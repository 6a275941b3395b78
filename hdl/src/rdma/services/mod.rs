//! The engine's services. Only what must keep up with the wire is logic of its own: claiming frames,
//! pauses, marks and pacing. The sequencer does the rest.

mod claim;
mod marks;
mod pacer;
mod pause;
mod user;
mod watch;

use self::pacer::Paced;
use super::engine::Engine;
use super::inbox::Fill;
use super::ports::Event;
use super::visit::{Glimpse, Holds};
use crate::blocks::arbiter::round_robin;
use crate::blocks::axis::FrameBeat;
use crate::blocks::buffer;
use crate::blocks::registers::RegisterMap;
use crate::blocks::share::Guest;
use crate::link::Own;
use crate::port::filter::Filtered;
use crate::port::wire::{self, Passing};
use crate::protocol::keywords::Service;
use crate::rtl::{Expr, Stream, bundle, concat, zeros};
use crate::services::isa::{Flag, Input, Pulse, Source};
use crate::services::registers::{Congestion, Features};
use crate::services::{Desk, Named, SERVICES, inlet, outlet};

bundle! {
    /// What the services tell the registers.
    pub struct Reports {
        counts: Named as "",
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
    counts: Named,
}

pub struct Served {
    /// All the frames for the wire, unless a link layer is to join `own` to them.
    pub frames: Stream<FrameBeat>,
    pub own: Option<Own>,
    pub reports: Reports,
    pub vl15_dropped: Expr,
    pub is_busy: Expr,
}

impl<'a> Services<'a> {
    pub fn new(
        engine: &'a Engine<'a>,
        map: &'a RegisterMap,
        congestion: Option<Congestion>,
    ) -> Self {
        let has = Features::of(engine.config);
        let has_link = engine.config.serves(Service::Link);
        let hold = |name: &str, exists: bool| match exists || has_link {
            true => engine.m.later_wire(name, 1),
            false => zeros(1),
        };
        Self {
            holds: Holds {
                is_blocked: hold("c2_is_blocked", has.neighbours),
                is_early: hold("c2_is_early", has.dcqcn),
            },
            claimed: None,
            counts: Named::default(),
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

    pub fn serve(mut self, from: Sources) -> Served {
        let engine = self.engine;
        let (m, qp) = (engine.m, self.map.block("qp").expect("a port"));
        let scope = m.enter(SERVICES);
        scope.timing("that of the program, and none for other frames on their way to the wire");
        let mut desk = Desk::new(engine.port, self.map, self.has, from.time);
        self.offer_packets(&from, &mut desk);
        let paced = self.offer_visits(&from, &mut desk);
        let has_event = user::events(engine, qp, &desk.orders);
        desk.flags.extend([
            (Flag::Error, from.errors.valid.clone()),
            (Flag::MayAnnounce, !has_event),
        ]);
        let error = from.errors.take(m, desk.orders.pulse(Pulse::Error));
        let error = concat([error.qp, error.status]);
        desk.reports.inputs.push((Input::Error, error));
        let is_working = !&desk.orders.is_idle;
        let served = desk.run(from.registers, [&from.glimpse.serial, from.departed]);
        self.counts.0.extend(served.counts.0);

        m.section("The frames for the wire.");
        let is_paused = self
            .claimed
            .take()
            .map_or(zeros(1), |(_, is_paused)| is_paused);
        let (mut senders, mut own) = (vec![from.built], None);
        match engine.config.serves(Service::Link) {
            true => own = Some(served.own),
            false => senders.push(served.own.frames),
        }
        if let Some(settings) = &self.congestion {
            senders = Vec::from_iter(senders.into_iter().map(|it| pause::gate(m, it, &is_paused)));
            let pauses = pause::frames(engine, settings, from.fill);
            let ends = pauses.moves() & &pauses.payload.beat.last;
            self.counts
                .0
                .push(("pauses_sent", m.wire("pause_ends", ends)));
            senders.push(pauses);
        }
        let counts = self.counts;
        Served {
            is_busy: m.wire("is_working", is_working | is_paused),
            frames: round_robin(m, "wire", senders),
            reports: Reports { counts, paced },
            vl15_dropped: served.vl15_dropped,
            own,
        }
    }

    /// Frames, management packets and commands.
    fn offer_packets(&self, from: &Sources, desk: &mut Desk) {
        let (engine, has) = (self.engine, self.has);
        let m = engine.m;
        if let Some((frames, _)) = self.claimed.as_ref().filter(|_| has.neighbours) {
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
            let inlet = inlet::inlet(m, beats, &desk.orders, Source::Frame, Pulse::Frame);
            desk.flags.extend([
                (Flag::Frame, inlet.is_offered),
                (Flag::Short, inlet.is_short),
            ]);
            desk.reports.sources.push((Source::Frame, inlet.byte));
            desk.overflows.push(buffer.overflow);
        }
        if has.cm || has.agents {
            desk.take_mads(from.filtered);
        }
        if has.cm {
            let qp = self.map.block("qp").expect("a port");
            let (has_command, command) = user::command(engine, qp, &desk.orders);
            desk.flags.push((Flag::Command, has_command));
            desk.reports.sources.push((Source::Command, command));
        }
    }

    /// What passes between the sequencer and the transport.
    fn offer_visits(&self, from: &Sources, desk: &mut Desk) -> Option<Paced> {
        let (engine, holds, orders) = (self.engine, &self.holds, &desk.orders);
        let mut lacks_mac = zeros(1);
        if self.has.neighbours {
            lacks_mac = watch::lacks_mac(engine, from.glimpse);
            engine.m.assign(&holds.is_blocked, &lacks_mac);
        }
        let (has_hint, hint) = watch::hint(engine, from.glimpse, &lacks_mac, orders);
        desk.flags.push((Flag::Hint, has_hint));
        desk.reports.inputs.push((Input::Hint, hint));
        let settings = self.congestion.as_ref().filter(|_| self.has.dcqcn)?;
        let [marked, notified] = marks::marks(engine, settings, from.filtered, &desk.now, orders);
        desk.flags.extend([
            (Flag::Marked, marked.valid),
            (Flag::Notified, notified.valid),
        ]);
        desk.reports
            .inputs
            .extend([(Input::Marked, marked.qp), (Input::Notified, notified.qp)]);
        let (is_early, paced) = pacer::pacer(engine, from.glimpse, orders);
        engine.m.assign(&holds.is_early, is_early);
        Some(paced)
    }
}
