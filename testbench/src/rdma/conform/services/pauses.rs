//! Pause frames and PFC, in both directions.

use ibforge_model::port::{Pause, Settings};

use super::super::case::Run;
use super::super::named::peer::*;
use super::super::probe::Probe;
use super::congestion::congested;
use super::frames::Ethernet;
use super::scene::{MHZ, Paths, Scene, play};
use super::{has_congestion, has_neighbours, test};

pub const TESTS: &[Test] = &[
    test(
        has_congestion,
        "congestion.paused",
        "A pause frame, or PFC of its priority, stops every frame for its time",
        paused,
    ),
    test(
        has_congestion,
        "congestion.pausing",
        "A buffer that fills asks for a pause, repeats that, and lifts it",
        pausing,
    ),
];

const PRIORITY: u8 = 5;
const LONGEST: u16 = 0xFFFF;
/// Cycles within which an engine acts on a frame.
const SOON: u64 = 1000;
const REPEAT: u64 = 16_384;

fn set_up(run: &Run, own: &mut Settings) {
    congested(run, own);
    (own.congestion.ecn, own.congestion.priority) = (false, PRIORITY);
}

/// PFC for one priority, or else a pause of the link.
fn pause(from: u64, priority: Option<u8>, quanta: u16) -> Ethernet {
    let mut words = vec![1, quanta];
    if let Some(priority) = priority {
        words = [&[0x0101, 1 << priority], &[0; 8][..]].concat();
        words[2 + usize::from(priority)] = quanta;
    }
    Ethernet {
        to: 0x0180_C200_0001,
        from,
        tags: Vec::new(),
        kind: 0x8808,
        body: words.into_iter().flat_map(u16::to_be_bytes).collect(),
    }
}

fn has_sent(probe: &Probe) -> bool {
    !probe.sent.is_empty() || !probe.served.is_empty()
}

impl Scene<'_> {
    /// The peer's frame arrives, and is acted on.
    fn pause(&mut self, priority: Option<u8>, quanta: u16) -> Outcome {
        let frame = pause(self.wire.peer.mac, priority, quanta);
        self.probe.end.arrive(frame.bytes());
        self.run_for(SOON, |_| false).map(drop)
    }
}

fn paused(run: &Run) -> Outcome {
    play(
        run,
        Paths::Calm,
        |own| set_up(run, own),
        |s| {
            let bits_per_cycle = u64::from(s.settings.congestion.line_mbps / MHZ);
            let quanta = (3 * SOON * bits_per_cycle / 512) as u16;
            for (psn, priority) in [(0, None), (1, Some(PRIORITY))] {
                s.pause(priority, quanta)?;
                s.queue(&write(psn, 0, &[]));
                let cycles = SOON + s.run_for(4 * SOON, has_sent)?;
                let is_right = (29 * SOON / 10..35 * SOON / 10).contains(&cycles);
                s.require(
                    is_right,
                    "the pause",
                    format!("it lasted {cycles} cycles in place of {}", 3 * SOON),
                )?;
                s.sees(ack(psn, psn as u32 + 1))?;
            }

            s.pause(Some(PRIORITY), LONGEST)?;
            let (work, [ping, echo]) = (s.work(0, Write, 1), s.ping(8));
            let pings = has_neighbours(s.probe.target);
            s.probe.end.post(&work)?;
            if pings {
                s.probe.end.arrive(ping.bytes());
            }
            s.pause(Some(PRIORITY - 1), 0)?;
            s.run_for(2 * SOON, has_sent)?;
            s.check()?;
            s.pause(Some(PRIORITY), 0)?;
            s.settle()?;
            s.sees(s.packets(&work, 0))?;
            if pings {
                s.emits(&echo)?;
            }

            s.pause(None, LONGEST)?;
            let foreign = ping.with(|it| it.kind = 0x88B5);
            let has_bypass = s.probe.end.offer(foreign.bytes());
            s.run_for(SOON, has_sent)?;
            s.check()?;
            s.pause(None, 0)?;
            if has_bypass {
                s.emits(&foreign)?;
            }

            s.pause(Some(PRIORITY + 1), LONGEST)?;
            s.takes_write(0, 2, 3)?;
            s.passes(&pause(s.wire.peer.mac, None, LONGEST).with(|it| it.body[1] = 2))?;
            s.takes_write(0, 3, 4)?;
            s.counted(&[("pauses_received", 6), ("pauses_sent", 0)])
        },
    )?;

    let deaf = |own: &mut Settings| own.congestion.obey_pause = false;
    play(run, Paths::Either, deaf, |s| {
        s.passes(&pause(s.wire.peer.mac, None, LONGEST))?;
        s.takes_write(0, 0, 1)
    })
}

fn pausing(run: &Run) -> Outcome {
    for (kind, priority) in [
        (Pause::Pfc, Some(PRIORITY)),
        (Pause::Link, None),
        (Pause::Off, None),
    ] {
        let set_up = |own: &mut Settings| {
            set_up(run, own);
            own.congestion.pause = kind;
        };
        play(run, Paths::Calm, set_up, |s| {
            if !s.has_timing {
                return Ok(());
            }
            let (own, data) = (s.wire.own.mac, s.data(MTU));
            s.stall(Bus::Memory, true)?;
            // Its own pause frames obey no pause.
            s.pause(None, LONGEST)?;
            let (most, mut count) = (2 * s.probe.target.config.rx_buffer as i32 / MTU as i32, 0);
            while count < most && !has_sent(&s.probe) {
                s.queue(&write(count, 0, &data).asking(false));
                s.run_for(
                    2 * u64::from(MTU) / s.probe.target.bus_bytes() as u64,
                    has_sent,
                )?;
                count += 1;
            }
            if kind == Pause::Off {
                return Ok(());
            }
            s.emits(&pause(own, priority, LONGEST))?;
            s.require(count > 1, "the pause", "one packet was enough for it")?;
            if kind == Pause::Pfc {
                let cycles = s.run_for(2 * REPEAT, has_sent)?;
                s.require(
                    cycles.abs_diff(REPEAT) < SOON,
                    "the repeat",
                    format!("it came after {cycles} cycles"),
                )?;
                s.emits(&pause(own, priority, LONGEST))?;
            }
            s.pause(None, 0)?;
            s.stall(Bus::Memory, false)?;
            s.emits(&pause(own, priority, 0))?;
            s.stored(ADDRESS, &data);
            s.takes_write(0, count, count as u32 + 1)?;
            s.counted(&[
                ("pauses_sent", 2 + u32::from(kind == Pause::Pfc)),
                ("overflows", 0),
            ])
        })?;
    }
    Ok(())
}
