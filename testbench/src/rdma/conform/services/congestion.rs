//! ECN and DCQCN.

use ibforge_model::header::Bth;
use ibforge_model::port::{Congestion, Pause, Settings};
use ibforge_model::{Link, Opcode, Packet, derive, emit};

use super::super::case::Run;
use super::super::named::peer::*;
use super::scene::{JOINED, MHZ, Paths, Scene, play};
use super::{has_ecn, test};

pub const TESTS: &[Test] = &[
    test(
        has_ecn,
        "congestion.marks",
        "Packets leave ECN-capable, and marks earn each QP one CNP in a period",
        marks,
    ),
    test(
        has_ecn,
        "congestion.off",
        "With ECN off, marks and CNPs are ignored",
        off,
    ),
    test(
        has_ecn,
        "congestion.cuts",
        "CNPs cut their own QP's rate, once in a period and down to the lowest",
        cuts,
    ),
    test(
        has_ecn,
        "congestion.recovery",
        "The rate rises by time and by bytes, as DCQCN says",
        recovery,
    ),
    test(
        has_ecn,
        "congestion.pace",
        "A rate holds for its QP's requests and Read responses, and not for ACKs or other QPs",
        pace,
    ),
];

const CUT_PERIOD: u16 = 40;
const CNP_PERIOD: u16 = 300;
const RATE_PERIOD: u16 = 1000;
/// The line's part of the bus's rate.
const LINE: f64 = 0.8;

/// No rate recovers within a test, and no pause is sent.
pub fn congested(run: &Run, own: &mut Settings) {
    let bus = run.subject.target().config.width as u32 * MHZ;
    own.congestion = Congestion::for_line((f64::from(bus) * LINE) as u32);
    let it = &mut own.congestion;
    (it.bus_mbps, it.pause, it.cnp_dscp) = (bus, Pause::Off, 43);
    (it.cnp_period, it.cut_period, it.rate_period) = (CNP_PERIOD, CUT_PERIOD, u16::MAX);
}

impl Scene<'_> {
    /// Expects the engine's packets to be ECN-capable.
    fn expect_ecn(&mut self) {
        self.wire
            .own
            .qps
            .iter_mut()
            .for_each(|qp| qp.peer.tclass |= 2);
    }

    /// Sets the ECN bits of the peer's packets.
    fn mark(&mut self, bits: u8) {
        let paths = self.wire.peer.qps.iter_mut().map(|qp| &mut qp.peer);
        paths.for_each(|path| path.tclass = path.tclass & !3 | bits);
    }

    fn cnp(&self, qp: usize, from_engine: bool) -> Packet {
        let sketch = &bare(4, 0).on(qp).0[0];
        let mut packet = self
            .wire
            .packet(sketch, from_engine)
            .expect("there is a route");
        packet.bth = packet.bth.map(|bth| Bth {
            opcode: Opcode::cnp(Link::Roce),
            becn: true,
            mig_req: false,
            psn: 0,
            ..bth
        });
        let dscp = u128::from(self.settings.congestion.cnp_dscp);
        packet.update(|it| match it.name {
            "dscp" => dscp,
            "tclass" => dscp << 2,
            "ecn" => 0,
            "pcp" => dscp >> 3,
            _ => it.value,
        });
        (packet.deth, packet.payload) = (None, vec![0; 16]);
        derive(&mut packet, &self.probe.target.options).expect("it is a CNP");
        packet
    }

    #[track_caller]
    fn notifies(&mut self, qp: usize) -> Outcome {
        let found = emit(&self.served_packet("a CNP")?).bytes;
        let expected = emit(&self.cnp(qp, true)).bytes;
        self.equal("the CNP", hex::encode(found), hex::encode(expected))
    }

    /// So many CNPs come back to back.
    #[track_caller]
    fn notify(&mut self, qp: usize, count: usize) -> Outcome {
        let frame = emit(&self.cnp(qp, false)).bytes;
        (1..count).for_each(|_| self.probe.end.arrive(frame.clone()));
        self.hand(frame)
    }

    #[track_caller]
    fn cut(&mut self, qp: usize) -> Outcome {
        self.wait(u32::from(CUT_PERIOD) + 1)?;
        self.notify(qp, 1)
    }

    /// Claims a QP's rate, as a part of the line's and to 1%. Returns whether it is limited.
    #[track_caller]
    fn has_rate(&mut self, qp: usize, expected: f64) -> Outcome<bool> {
        let number = self.qp(qp).number;
        let rate = self.probe.end.rate(number)?;
        let found = rate.map_or(1.0, |it| it / LINE);
        let is_off = (found / expected - 1.0).abs() > 0.01;
        let texts = (format!("{found:.4} of the line"), format!("{expected:.4}"));
        self.judge("the rate", is_off.then_some(texts))?;
        Ok(rate.is_some())
    }
}

fn marks(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        congested(run, own);
        own.qps[JOINED].peer.tclass |= 1;
    };
    play(run, Paths::Both, set_up, |s| {
        s.expect_ecn();
        s.wire.own.qps[JOINED].peer.tclass ^= 3;
        s.mark(1);
        s.makes_write(JOINED, 0)?;
        s.mark(2);
        s.takes_write(0, 0, 1)?;

        s.mark(3);
        s.takes_write(0, 1, 2)?;
        s.notifies(0)?;
        s.wait(u32::from(CNP_PERIOD) - 2)?;
        s.takes_write(0, 2, 3)?;
        s.makes_write(OTHER, 0)?;
        s.notifies(OTHER)?;
        s.wait(4)?;
        s.takes_write(OTHER, 0, 1)?;
        s.ask((3..9).map(|psn| write(psn, 0, &[])).collect(), ack(8, 9))?;
        s.notifies(0)?;
        if s.has_ud() {
            s.give(send(0, &[1]).on(UD))?;
        }
        s.counted(&[("cnps_sent", 3), ("rate_cuts", 0)])
    })
}

fn off(run: &Run) -> Outcome {
    play(
        run,
        Paths::Either,
        |_| {},
        |s| {
            s.mark(3);
            s.takes_write(0, 0, 1)?;
            s.notify(0, 1)?;
            s.has_rate(0, 1.0)?;
            s.counted(&[("cnps_sent", 0), ("rate_cuts", 0)])
        },
    )
}

fn cuts(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        congested(run, own);
        own.congestion.least_mbps = own.congestion.line_mbps / 5;
    };
    play(run, Paths::Either, set_up, |s| {
        s.notify(0, 8)?;
        s.has_rate(0, 0.5)?;
        s.has_rate(OTHER, 1.0)?;
        s.wait(u32::from(CUT_PERIOD) - 2)?;
        s.notify(0, 1)?;
        s.notify(OTHER, 1)?;
        s.has_rate(0, 0.5)?;
        s.wait(4)?;
        s.notify(0, 1)?;
        s.has_rate(0, 0.25)?;
        s.cut(0)?;
        s.has_rate(0, 0.2)?;
        s.has_rate(OTHER, 0.5)?;
        if s.has_ud() {
            s.notify(UD, 1)?;
            s.has_rate(UD, 1.0)?;
        }
        s.counted(&[("rate_cuts", 4), ("cnps_sent", 0)])
    })
}

/// DCQCN in real numbers, with g = 1/4, F = 2, and steps of 2% and 5% of the line.
struct Table {
    rate: f64,
    target: f64,
    alpha: f64,
    counts: [u32; 2],
}

impl Table {
    fn cut(&mut self) {
        (self.target, self.rate) = (self.rate, self.rate * (1.0 - self.alpha / 2.0));
        (self.alpha, self.counts) = (self.alpha + (1.0 - self.alpha) / 4.0, [0; 2]);
    }

    fn count(&mut self, counter: usize) {
        self.counts[counter] += 1;
        let [timed, sent] = self.counts;
        if timed.min(sent) > 2 {
            self.target += 0.05 * f64::from(timed.min(sent) - 2);
        } else if timed.max(sent) > 2 {
            self.target += 0.02;
        }
        self.target = self.target.min(1.0);
        self.rate = (self.rate + self.target) / 2.0;
    }
}

fn recovery(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        congested(run, own);
        let it = &mut own.congestion;
        (it.gain, it.rounds, it.rate_period, it.rate_bytes) = (2, 2, RATE_PERIOD, 600);
        (it.step_mbps, it.hyper_step_mbps) = (it.line_mbps / 50, it.line_mbps / 20);
    };
    play(run, Paths::Either, set_up, |s| {
        s.expect_ecn();
        let mut table = Table {
            rate: 1.0,
            target: 1.0,
            alpha: 1.0,
            counts: [0; 2],
        };
        let mut psn = 0;
        s.notify(0, 1)?;
        table.cut();
        // Each letter is a period: with a cut, idle, with too few bytes, or with enough after those.
        for letter in "iciiiiciifbBBBBBBBB".chars().chain(['i'; 20]) {
            match letter {
                'c' => s.notify(0, 1).map(|()| table.cut())?,
                'i' => {}
                _ => {
                    let length = if letter == 'B' { 2 * MTU } else { MTU };
                    let (work, _) = s.sends(psn, [(Write, length)])?;
                    psn += span(length);
                    s.give(ack(psn - 1, 0))?;
                    s.succeeds(&work)?;
                }
            }
            s.wait(u32::from(RATE_PERIOD) + 1)?;
            if letter != 'c' {
                table.alpha *= 0.75;
                table.count(0);
            }
            if letter.eq_ignore_ascii_case(&'b') {
                table.count(1);
            }
            if !s.has_rate(0, table.rate)? {
                s.notify(0, 1)?;
                return s.has_rate(0, 0.5).map(drop);
            }
        }
        s.require(false, "the rate", "it is still limited")
    })
}

fn pace(run: &Run) -> Outcome {
    const PACKETS: u32 = 60;
    play(
        run,
        Paths::Calm,
        |own| congested(run, own),
        |s| {
            s.expect_ecn();
            for qp in [0, JOINED] {
                (0..3).try_for_each(|_| s.cut(qp))?;
            }
            let bytes_per_cycle = s.probe.target.bus_bytes() as f64 * LINE / 8.0;
            let due = (f64::from(PACKETS * (MTU + 64) - 4096) / bytes_per_cycle) as u64;
            let takes_its_time = |s: &Scene, cycles: u64| {
                let is_right = (due * 9 / 10..due * 11 / 10 + 100).contains(&cycles);
                s.require(
                    is_right,
                    "the pace",
                    format!("it took {cycles} cycles in place of {due}"),
                )
            };

            let work = [0, OTHER].map(|qp| s.work(qp, Write, PACKETS * MTU));
            let free_peer = s.qp(OTHER).peer.qp.0;
            work.iter().try_for_each(|it| s.probe.end.post(it))?;
            let early = s.run_for(due / 2, |_| false)?;
            let headers = s.probe.sent.iter().filter_map(|it| it.packet.as_ref()?.bth);
            let free = headers.filter(|bth| bth.dest_qp == free_peer).count();
            s.equal(
                "the other QP's packets in half the time",
                free,
                PACKETS as usize,
            )?;
            let late = s.run_for(2 * due, |it| it.sent.len() == 2 * PACKETS as usize)?;
            takes_its_time(s, early + late)?;
            s.sees(s.packets(&work[0], 0) + s.packets(&work[1], 0))?;

            s.queue(&read(0, 0, PACKETS * MTU).on(JOINED));
            let cycles = s.run_for(2 * due, |it| it.sent.len() == PACKETS as usize)?;
            takes_its_time(s, cycles)?;
            s.sees(response(0, &s.region(0, PACKETS * MTU), 1).on(JOINED))?;

            // So slow that an ACK fits well between two packets, once the allowance is spent.
            (0..5).try_for_each(|_| s.cut(0))?;
            let work = s.work(0, Write, PACKETS * MTU);
            s.probe.end.post(&work)?;
            s.run_for(due / 4, |_| false)?;
            s.ignore_frames();
            s.run_for(4 * due, |it| !it.sent.is_empty())?;
            // A few may leave together.
            s.run_for(due / 8, |_| false)?;
            s.ignore_frames();
            s.queue(&write(0, 0, &[]));
            s.run_for(due / 4, |it| !it.sent.is_empty())?;
            s.sees(ack(0, 1))
        },
    )
}
