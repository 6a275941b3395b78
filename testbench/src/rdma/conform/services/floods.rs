//! What a flood for the services costs a QP. Only hardware has cycles to count.

use ibforge_hdl::Service;
use ibforge_model::address::ServiceId;
use ibforge_model::port::Settings;

use super::super::case::Run;
use super::super::named::peer::*;
use super::super::probe::Probe;
use super::calls::{PORT, TCP, listening};
use super::scene::{JOINED, Paths, Scene, play};
use super::{has_cm, has_neighbours, test};

pub const OF_PINGS: &[Test] = &[test(
    has_neighbours,
    "neighbours.flood",
    "A flood of pings costs a QP only the wire time of the echoes",
    pings,
)];
pub const OF_REQS: &[Test] = &[test(
    has_cm,
    "cm.flood",
    "A flood of REQs costs a QP only the wire time of the answers",
    reqs,
)];

/// About how long a transfer lasts: long enough for some answers.
const CYCLES: u64 = 8000;
/// The cycles that a change of sender may cost.
const TURN: u64 = 4;

fn widen(own: &mut Settings) {
    own.qps[JOINED].attributes.window = 4096;
}

fn beats(s: &Scene, frame: &[u8]) -> u64 {
    frame.len().div_ceil(s.probe.target.bus_bytes()) as u64
}

/// The cycles that a Write of so many packets takes to leave, while `flood` comes in.
#[track_caller]
fn transfer(
    s: &mut Scene,
    psn: i32,
    packets: usize,
    flood: Vec<Vec<u8>>,
) -> Outcome<(WorkRequest, u64)> {
    let work = s.work(JOINED, Write, packets as u32 * MTU);
    s.probe.end.post(&work)?;
    let (has_left, mut cycles) = (|it: &Probe| it.sent.len() == packets, 0);
    // At the pace of the wire, or the Write's credits would wait behind all of the flood.
    for frame in flood {
        let beats = beats(s, &frame);
        s.probe.end.arrive(frame);
        cycles += s.run_for(beats, has_left)?;
    }
    cycles += s.run_for(20 * CYCLES, has_left)?;
    s.sees(s.packets(&work, psn)).map(|()| (work, cycles))
}

fn flood(s: &mut Scene, frame: fn(&mut Scene) -> Vec<u8>) -> Outcome {
    if !s.has_timing {
        return Ok(());
    }
    let packets = (CYCLES / beats(s, &[0; 330])).min(1000) as usize;
    let (work, alone) = transfer(s, 0, packets, Vec::new())?;
    s.give(ack(packets as i32 - 1, 0).on(JOINED))?;
    s.succeeds(&[work])?;

    let (mut frames, mut queued) = (Vec::new(), 0);
    while queued < alone {
        let frame = frame(s);
        queued += beats(s, &frame);
        frames.push(frame);
    }
    let (_, flooded) = transfer(s, packets as i32, packets, frames)?;
    let answers = s.probe.served.iter().map(|it| beats(s, &it.bytes) + TURN);
    // A link layer has the flood's credits to give back.
    let credits = alone / 64 * u64::from(s.probe.target.config.serves(Service::Link));
    let most = alone + answers.sum::<u64>() + credits + TURN;
    s.require(
        flooded <= most,
        "the Write",
        format!("it took {flooded} cycles, and may take {most}"),
    )?;

    // Nor is a packet lost on its way in.
    let data = s.data(20);
    for (psn, &byte) in (0..).zip(&data) {
        let (frame, is_last) = (frame(s), psn + 1 == data.len() as i32);
        s.probe.end.arrive(frame);
        s.queue(&write(psn, psn as u64, &[byte]).asking(is_last).on(JOINED));
    }
    s.run_for(CYCLES, |it| !it.sent.is_empty())?;
    s.sees(ack(19, 20).on(JOINED))?;
    s.stored(ADDRESS, &data);
    s.run_for(CYCLES, |it| !it.served.is_empty())?;
    s.require(
        !s.probe.served.is_empty(),
        "the flood",
        "nothing was answered",
    )?;
    s.ignore_frames();
    Ok(())
}

fn pings(run: &Run) -> Outcome {
    play(run, Paths::Calm, widen, |s| {
        flood(s, |s| s.ping(56)[0].bytes())
    })
}

fn reqs(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        widen(own);
    };
    let req = |s: &mut Scene| {
        let (call, nobody) = (s.call(0), ServiceId::from_ip(TCP, PORT + 1));
        s.frame_of(&s.req(&call).with("service_id", nobody.0))
    };
    play(run, Paths::Calm, set_up, |s| flood(s, req))
}
