//! Two engines on one cable.

use ibforge_model::address::QpNumber;
use ibforge_model::fabric::{LinkLayer, LinkState};
use ibforge_model::rdma::{Status, WorkRequest, WrOpcode};
use ibforge_sim::bench::Pace;
use ibforge_sim::{Noise, axi};
use ibforge_testbench::rdma::conform::Dice;
use ibforge_testbench::rdma::{Device, Setup};

use crate::manager::counter;
use crate::{ENGINE, settings};

const CYCLES_IN_MICROSECOND: u64 = 250;
const HALF: u64 = 1 << 22;

struct Cable {
    ends: [Device<'static>; 2],
    noise: Noise,
    /// One flow-control packet in so many is lost.
    loses: Option<u64>,
    is_plugged: bool,
    /// For each end: the beats of its data packets, and the cycles of the first and the last.
    beats: [u64; 2],
    span: [Option<(u64, u64)>; 2],
}

impl Cable {
    /// QPs 8 and 9 are on VLs 0 and 1.
    fn new(keys: &str, timeout: u8, memory: axi::Setup) -> Self {
        let end = |lid: u64| {
            let qp = |sl: u64| {
                format!(
                    "[[qp]]\nnumber = {0}\ntransport = 'rc'\npeer_qp = {0}\npeer_lid = {1}\npeer_sl = {sl}\n\
                     recv_psn = 0\ntimeout = {timeout}\n",
                    8 + sl,
                    3 - lid
                )
            };
            let region = format!(
                "[[region]]\nr_key = 1\nva = 0\nlength = {}\naddress = 0",
                2 * HALF
            );
            let file = format!(
                "[port]\nlid = {lid}\nsl_to_vl = [0, 1]\n{keys}\n{}{}{region}\naccess = ['read', 'write']",
                qp(0),
                qp(1)
            );
            let setup = Setup {
                seed: lid,
                is_bare: true,
                memory,
                ..Setup::default()
            };
            Device::start(&ENGINE, &settings(&file), setup, None).unwrap()
        };
        let mut cable = Self {
            ends: [1, 2].map(end),
            noise: Noise::new(1),
            loses: None,
            is_plugged: false,
            beats: [0; 2],
            span: [None; 2],
        };
        cable.plug(true);
        (0..1000).for_each(|_| cable.step());
        cable
    }

    fn plug(&mut self, is_plugged: bool) {
        self.is_plugged = is_plugged;
        self.ends
            .iter_mut()
            .for_each(|end| _ = end.set_phy(is_plugged));
    }

    fn step(&mut self) {
        for from in 0..2 {
            let end = &mut self.ends[from];
            end.time_us = (end.cycle() / CYCLES_IN_MICROSECOND) as u32;
            end.step().unwrap();
            end.rx().sent.clear();
            while let Some((frame, timing)) = self.ends[from].sent() {
                let mut is_lost = !self.is_plugged;
                if LinkLayer::is_flow_control(&frame.data) {
                    is_lost |= self.loses.is_some_and(|one_in| self.noise.one_in(one_in));
                } else {
                    self.beats[from] += timing.last - timing.first + 1;
                    self.span[from].get_or_insert((timing.first, 0)).1 = timing.last;
                }
                if !is_lost {
                    self.ends[1 - from].arrive(frame.data);
                }
            }
        }
    }

    /// Writes from an end's lower half to the other's upper half, in `count` messages over both QPs.
    fn write(
        &mut self,
        from: usize,
        count: u64,
        mut length: impl FnMut(&mut Noise) -> u64,
    ) -> Vec<u8> {
        let mut all = Vec::new();
        for id in 0..count as u32 {
            let (at, mut data) = (all.len() as u64, vec![0; length(&mut self.noise) as usize]);
            self.noise.fill(&mut data);
            self.ends[from].poke(at, &data);
            let request = WorkRequest::new(
                id,
                QpNumber(8 + id % 2),
                WrOpcode::Write,
                at,
                data.len() as u32,
            );
            self.ends[from].post(&request.remote(HALF + at, 1)).unwrap();
            all.extend(data);
        }
        all
    }

    fn finish(&mut self, count: usize, data: &[Vec<u8>; 2], mut meddle: impl FnMut(&mut Self)) {
        while self.ends.iter().any(|end| end.completions.len() < count) {
            assert!(self.ends[0].cycle() < 2_000_000, "it hangs");
            meddle(self);
            self.step();
        }
        for (end, data) in self.ends.iter().zip(data.iter().rev()) {
            assert!(
                end.completions
                    .iter()
                    .all(|it| it.status == Status::Success)
            );
            assert!(end.peek(HALF, data.len()) == *data);
        }
    }

    fn assert_nothing_was_dropped(&mut self) {
        for end in &mut self.ends {
            for name in [
                "overflows",
                "credit_overruns",
                "link_discards",
                "link_errors",
                "resends",
                "psn_gaps",
            ] {
                assert_eq!(counter(end, name), 0, "{name}");
            }
        }
    }
}

#[test]
fn nothing_is_dropped_when_memory_stalls_and_flow_control_is_lost() {
    let cable = &mut Cable::new(
        "credit_period = 4",
        0,
        axi::Setup::new(20, Pace::pausing(10, 3)),
    );
    cable.loses = Some(3);
    let length = |noise: &mut Noise| noise.pick(&[1, 1, 30, 100, 1000, 4096, 9000]);
    let data = [0, 1].map(|from| cable.write(from, 200, length));
    // Each stall outlasts the filling of a receive buffer.
    let stall = 40_000 / ENGINE.target.bus_bytes() as u64;
    cable.finish(200, &data, |cable| {
        for end in &mut cable.ends {
            end.memory().stalled ^= cable.noise.one_in(2 * stall);
        }
    });
    cable.assert_nothing_was_dropped();
    assert!(
        cable
            .ends
            .iter_mut()
            .all(|end| u64::from(counter(end, "port_xmit_wait")) > stall)
    );
}

#[test]
fn the_link_carries_98_percent_of_its_rate_in_both_directions() {
    let cable = &mut Cable::new("mtu = 1024", 0, axi::Setup::new(100, Pace::FULL));
    let length = 4096 * ENGINE.target.bus_bytes() as u64;
    let data = [0, 1].map(|from| cable.write(from, 8, |_| length));
    cable.finish(8, &data, |_| {});
    cable.assert_nothing_was_dropped();
    for (beats, span) in cable.beats.into_iter().zip(cable.span) {
        let share = beats as f64 / span.map(|(first, last)| last - first + 1).unwrap() as f64;
        println!("packets fill {:.1}% of the cycles", 100.0 * share);
        assert!(share >= 0.98, "{share}");
    }
}

#[test]
fn traffic_goes_on_after_the_cable_is_pulled_and_put_back() {
    let cable = &mut Cable::new("mtu = 1024", 4, axi::Setup::new(2, Pace::FULL));
    let length = 1000 * ENGINE.target.bus_bytes() as u64;
    let data = [0, 1].map(|from| cable.write(from, 10, |_| length));
    // The second outage is of one cycle.
    for outage in [2000, 1] {
        (0..1777).for_each(|_| cable.step());
        cable.plug(false);
        (0..outage).for_each(|_| cable.step());
        assert!(outage == 1 || cable.ends[0].link_state() == LinkState::Down);
        cable.plug(true);
    }
    cable.finish(10, &data, |_| {});
    for end in &mut cable.ends {
        assert_eq!(
            ["link_downed", "overflows"].map(|it| counter(end, it)),
            [2, 0]
        );
    }
}
