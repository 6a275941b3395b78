//! Two engines with all their services, and what mangled frames do to them.

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Settings};
use ibforge_model::rdma::{ConnectRequest, Engine, EventKind, Status, WorkRequest, WrOpcode};
use ibforge_model::{Frame, Link, Options, Verdict, parse};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::resealed;

const RC: QpNumber = QpNumber(17);
const UD: QpNumber = QpNumber(18);
/// It is joined by hand, and lends its path to the calls.
const JOINED: usize = 2;

/// What becomes of the frame with this number: a bit to flip, and whether it is cut there.
type Damage = (usize, usize, bool);

struct Pair<'a> {
    ends: [Engine<Vec<u8>>; 2],
    damage: &'a [Damage],
    carried: usize,
    time: u32,
}

fn engine(kind: usize, side: usize) -> Engine<Vec<u8>> {
    let (own, other) = (1 + side, 2 - side);
    let subnet = ["192.0.2.", "2001:db8::", ""][kind];
    let (link, port, peer) = match subnet {
        "" => (
            Link::Ib,
            format!("lid = {own}"),
            format!("peer_lid = {other}"),
        ),
        _ => (
            Link::Roce,
            format!("mac = '02:00:00:00:00:0{own}', gids = '{subnet}{own}'"),
            format!("peer_gid = '{subnet}{other}', peer_tclass = 3, peer_vid = 7"),
        ),
    };
    let file = format!(
        "port = {{ {port}, mtu = 256 }}
         qp = [{{ number = 17, transport = 'rc' }}, {{ number = 18, transport = 'ud' }},
               {{ number = 19, transport = 'rc', peer_qp = 19, {peer} }}]
         listen = {{ port = 7174, qps = [17, 18] }}
         region = {{ r_key = 1, va = 0, length = 8192, address = 0, access = 'write' }}"
    );
    let mut limits = Limits::default();
    let all = &mut limits.services;
    (all.neighbours, all.cm, all.congestion) = (true, true, true);
    let settings = Settings::from_toml(&file, link, &limits).unwrap();
    Engine::new(settings, limits, Options::default(), vec![side as u8; 8192])
}

impl Pair<'_> {
    fn mangle(&mut self, mut frame: Frame) -> Frame {
        self.carried += 1;
        for &(_, bit, is_cut) in self.damage.iter().filter(|it| it.0 == self.carried) {
            let at = bit / 8 % frame.bytes.len();
            frame = resealed(frame, |bytes| {
                bytes[at] ^= 1 << (bit % 8);
                bytes.truncate(if is_cut { at + 1 } else { usize::MAX });
            });
        }
        frame
    }

    /// Carries frames and lets timers run out, until nothing is left to do.
    fn settle(&mut self) {
        for _ in 0..100_000 {
            let before = self.carried;
            for side in [0, 1] {
                while let Some(frame) = self.ends[side].transmit() {
                    let verdict = parse(&frame, &Options::default()).verdict;
                    assert!(matches!(verdict, Verdict::Ok | Verdict::NotRdma));
                    let frame = self.mangle(frame);
                    self.ends[1 - side].receive(&frame);
                }
            }
            if self.carried == before {
                let deadlines = self.ends.iter().filter_map(Engine::deadline);
                let Some(time) = deadlines.min_by_key(|it| it.wrapping_sub(self.time)) else {
                    return;
                };
                self.time = time;
                self.ends.iter_mut().for_each(|end| end.set_time(time));
            }
        }
        panic!("they never fall silent");
    }

    /// Both QPs call, the RC QP writes, and both ends hang up. Returns the caller's events.
    fn converse(&mut self) -> (Vec<EventKind>, Option<Status>) {
        let peer = self.ends[0].settings().qps[JOINED].peer;
        for qp in [UD, RC] {
            self.ends[0].connect(ConnectRequest::new(qp, peer, 7174));
            self.settle();
        }
        self.ends[0].post(WorkRequest::new(1, RC, WrOpcode::Write, 0, 8192).remote(0, 1));
        self.settle();
        for side in [0, 1] {
            self.ends[side].disconnect(RC);
            self.settle();
        }
        let events = std::iter::from_fn(|| self.ends[0].event()).map(|it| it.kind);
        (
            events.collect(),
            self.ends[0].completion().map(|it| it.status),
        )
    }
}

fn pair(kind: usize, damage: &[Damage]) -> Pair<'_> {
    Pair {
        ends: [0, 1].map(|side| engine(kind, side)),
        damage,
        carried: 0,
        time: 0,
    }
}

fn success() -> (Vec<EventKind>, Option<Status>) {
    use EventKind::*;
    (
        vec![Connected, Connected, Disconnected],
        Some(Status::Success),
    )
}

#[test]
fn a_peer_is_found_called_and_slowed() {
    for (kind, is_roce) in [(0, true), (1, true), (2, false)] {
        let mut pair = pair(kind, &[]);
        assert_eq!(pair.converse(), success());
        assert_eq!(*pair.ends[1].memory(), [0; 8192]);
        let counts = ["neighbours_asked", "rate_cuts"].map(|it| pair.ends[0].counters().get(it));
        assert_eq!(counts.map(|it| it > 0), [is_roce; 2]);
        assert_eq!(pair.ends[0].rate(RC), None);
    }
}

#[test]
fn a_flood_that_is_never_answered_takes_bounded_room() {
    let [mut near, mut far] = pair(0, &[]).ends;
    near.connect(ConnectRequest::new(
        RC,
        near.settings().qps[JOINED].peer,
        7174,
    ));
    let question = near.transmit().unwrap();
    assert!(!far.bypasses(&question) && near.bypasses(&question));
    (0..2000).for_each(|_| _ = far.receive(&question));
    assert_eq!(std::iter::from_fn(|| far.transmit()).count(), 1024);
    assert_eq!(far.counters().get("service_overflows"), 976);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() })]

    #[test]
    fn mangled_frames_leak_no_qp(
        kind in 0..3usize,
        damage in prop::collection::vec((prop_oneof![1..12usize, 1..60usize], 0..2400usize, prop::bool::weighted(0.2)), 1..16),
    ) {
        let mut pair = pair(kind, &damage);
        pair.converse();
        pair.damage = &[];
        prop_assert_eq!(pair.converse(), success());
    }
}
