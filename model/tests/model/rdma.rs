//! One engine against another, over a cable that loses frames, with a monitor on it.

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Settings};
use ibforge_model::rc::{Event, Monitor, Seen, Terms};
use ibforge_model::rdma::{Engine, ReceiveRequest, Status, WorkRequest, WrOpcode};
use ibforge_model::{Frame, Link, Options, parse};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const QP: QpNumber = QpNumber(17);
const SLOT: usize = 2048;
const SLOTS: usize = 24;

fn engine(lid: u16, fill: u8) -> Engine<Vec<u8>> {
    let file = format!(
        "port = {{ lid = {lid}, mtu = 256 }}
         region = {{ r_key = 1, va = 0, length = 0x10000, address = 0, access = ['read', 'write', 'atomic'] }}
         [[qp]]\nnumber = 17\ntransport = 'rc'\npeer_qp = 17\npeer_lid = {}
         send_psn = 0xfffff0\nrecv_psn = 0xfffff0\nwindow = 32\nmax_rd_atomic = 3",
        3 - lid
    );
    let settings = Settings::from_toml(&file, Link::Ib, &Limits::default()).unwrap();
    let memory = (0..SLOT * SLOTS)
        .map(|at| (at % 251) as u8 ^ fill)
        .collect();
    Engine::new(settings, Limits::default(), Options::default(), memory)
}

/// Carries frames until nothing is left to do. Those whose numbers are in `lost` never arrive.
fn exchange(ends: &mut [Engine<Vec<u8>>; 2], lost: &[u64]) -> Vec<Event> {
    let mut monitor = Monitor::new(Terms {
        is_complete: true,
        read_limit: Some(3),
        ..Terms::default()
    });
    let (mut events, mut index, mut time) = (Vec::new(), 0, 0);
    loop {
        let before = index;
        for side in [0, 1] {
            let frames: Vec<Frame> = std::iter::from_fn(|| ends[side].transmit()).collect();
            for frame in frames {
                let packet = parse(&frame, &Options::default()).packet;
                let seen = Seen::new(index, u64::from(time) * 1000, &packet).unwrap();
                monitor.watch(&seen, &mut events);
                if !lost.contains(&index) {
                    ends[1 - side].receive(&frame);
                }
                index += 1;
            }
        }
        if index == before {
            let Some(deadline) = ends[0].deadline() else {
                monitor.finish(&mut events);
                return events;
            };
            time = deadline;
            ends[0].set_time(time);
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_request_is_done_once_whatever_is_lost(
        work in prop::collection::vec((0..WrOpcode::ALL.len(), 0..SLOT as u32), 1..SLOTS),
        lost in prop::collection::vec(0..120u64, 0..8),
    ) {
        let mut ends = [engine(1, 0), engine(2, 0x5A)];
        let [mut near, mut far] = [0, 1].map(|side| ends[side].memory().clone());
        let mut receives = Vec::new();
        for (id, &(opcode, length)) in work.iter().enumerate() {
            let opcode = match WrOpcode::ALL[opcode] {
                WrOpcode::SendInv => WrOpcode::Send,
                other => other,
            };
            let (at, id) = (id * SLOT, id as u32);
            let mut request = WorkRequest::new(id, QP, opcode, at as u64, length).remote(at as u64, 1);
            let word = u64::from_le_bytes(*far[at..].first_chunk().unwrap());
            (request.compare, request.swap_add) = (word, 5);
            ends[0].post(request);
            if opcode.uses_receive() {
                ends[1].post_receive(ReceiveRequest::new(id, QP, at as u64, length));
                receives.push((id, length));
            }
            let span = at..at + request.message_len() as usize;
            match opcode {
                WrOpcode::Flush => {}
                WrOpcode::Read => near[span.clone()].copy_from_slice(&far[span]),
                WrOpcode::CompareSwap | WrOpcode::FetchAdd => {
                    let base = if opcode == WrOpcode::FetchAdd { word } else { 0 };
                    near[span.clone()].copy_from_slice(&word.to_le_bytes());
                    far[span].copy_from_slice(&(base + 5).to_le_bytes());
                }
                _ => far[span.clone()].copy_from_slice(&near[span]),
            }
        }
        let events = exchange(&mut ends, &lost);

        let breach = events.iter().find(|event| matches!(event, Event::Breach { .. }));
        prop_assert_eq!(breach, None);
        let sent: Vec<_> = std::iter::from_fn(|| ends[0].completion()).map(|it| (it.id, it.status)).collect();
        let posted: Vec<_> = (0..work.len() as u32).map(|id| (id, Status::Success)).collect();
        prop_assert_eq!(sent, posted);
        let received: Vec<_> = std::iter::from_fn(|| ends[1].completion()).map(|it| (it.id, it.length)).collect();
        prop_assert_eq!(received, receives);
        prop_assert!(*ends[0].memory() == near && *ends[1].memory() == far);
    }
}

#[test]
fn a_failed_qp_works_again_once_it_is_started() {
    let mut ends = [engine(1, 0), engine(2, 1)];
    let write = WorkRequest::new(1, QP, WrOpcode::Write, 0, 4);
    // The region is larger than the memory behind it.
    ends[0].post(write.remote(0xF000, 1));
    ends[0].post(write.remote(0, 1));
    exchange(&mut ends, &[]);
    let statuses = [(); 2].map(|()| ends[0].completion().unwrap().status);
    assert_eq!(statuses, [Status::RemOpErr, Status::WrFlushErr]);
    assert_eq!(ends[1].event().unwrap().status, Status::RemOpErr);

    for end in &mut ends {
        end.start(end.settings().qps[0].clone());
        assert_eq!(end.failure(QP), None);
    }
    ends[0].post(write.remote(0, 1));
    exchange(&mut ends, &[]);
    assert_eq!(ends[0].completion().unwrap().status, Status::Success);
    assert_eq!(ends[1].memory()[..5], [0, 1, 2, 3, 5]);
}
