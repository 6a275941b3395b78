//! Checks, counters, the buffer and the line rate of the receive side.

use std::collections::BTreeSet;

use ibforge_model::address::{Gid, Mtu, PKey};
use ibforge_model::{Opcode, Verdict};
use ibforge_sim::stream::{Pace, Timing};
use ibforge_testbench::port::{Board, limits};
use ibforge_testbench::scoreboard::Setup;

use crate::{FULL, Fixture, HALTING, UC, UC_SMALL, UD, UD_SMALL, count, fixtures};

fn verdicts(board: &Board) -> Vec<Verdict> {
    board
        .readings
        .iter()
        .map(|reading| reading.reception.verdict)
        .collect()
}

fn random_run(port: &mut Fixture, setup: Setup, packets: u64) -> Board<'static> {
    let mut board = port.start(setup);
    for index in 1..=packets {
        board.arrive(index, port.traffic.arrival()).unwrap();
    }
    board.drain().unwrap();
    board
}

#[test]
fn verdicts_and_counters_equal_the_models() {
    for mut port in fixtures() {
        for setup in [FULL, HALTING] {
            let counts = random_run(&mut port, setup, 2500).finish().unwrap();
            let checks = [
                "ok",
                "bad_dlid",
                "bad_dgid",
                "bad_qp",
                "bad_pkey",
                "bad_qkey",
                "over_mtu",
                "bad_length",
            ];
            let others = ["psn_gaps", "port_rcv_errors", "port_rcv_constraint_errors"];
            let own = if port.is_roce() { "not_rdma" } else { "bad_vl" };
            for name in checks.into_iter().chain(others).chain([own]) {
                assert!(count(&counts, name) >= 5, "{name} in {counts:?}");
            }
        }
    }
}

#[test]
fn every_setting_of_the_port_counts() {
    for mut port in fixtures() {
        for step in 0..8u8 {
            let settings = &mut port.settings;
            (settings.lmc, settings.lid.0) = (step, 0xbf80 >> step << step);
            settings.vls = [1, 2, 4, 8, 15][usize::from(step % 5)];
            settings.mtu = Mtu::from_code(step % 5 + 1).unwrap();
            (settings.active, settings.accept_cnp) = (step != 6, step % 2 == 0);
            settings
                .qps
                .iter_mut()
                .for_each(|qp| qp.mtu = qp.mtu.min(Some(settings.mtu)));
            random_run(
                &mut port,
                Setup {
                    seed: step.into(),
                    ..FULL
                },
                300,
            )
            .finish()
            .unwrap();
        }
    }
}

#[test]
fn every_entry_of_the_address_tables_counts() {
    for mut port in fixtures() {
        let (limits, settings) = (limits(&port.dut.target), &mut port.settings);
        for entry in settings.gids.len()..limits.gids {
            settings.gids.push(Gid(settings.gids[entry - 1].0 + 1));
        }
        for entry in settings.p_keys.len()..limits.p_keys {
            settings.p_keys.push(PKey(0x8100 + entry as u16));
        }
        for entry in settings.groups().len()..limits.groups {
            let groups = &mut settings.qps[UD].groups;
            groups.push(Gid(groups[1].0 ^ (entry as u128) << 8));
        }
        assert_eq!(settings.groups().len(), limits.groups);
        random_run(&mut port, FULL, 1500).finish().unwrap();
    }
}

#[test]
fn each_bit_of_a_length_can_put_it_over_the_mtu() {
    for mut port in fixtures() {
        for code in 1..=4 {
            let mtu = Mtu::from_code(code).unwrap();
            port.settings.mtu = mtu;
            port.settings.qps.iter_mut().for_each(|qp| qp.mtu = None);
            let mut board = port.start(FULL);
            let bits = mtu.bytes().ilog2() as usize + 1;
            for bit in 0..bits {
                port.arrive(&mut board, UD, mtu.bytes() + (1 << bit));
            }
            board.drain().unwrap();
            assert_eq!(count(&board.finish().unwrap(), "over_mtu"), bits as u32);
        }
    }
}

#[test]
fn a_promiscuous_port_delivers_everything_with_its_verdict() {
    for mut port in fixtures() {
        port.settings.promiscuous = true;
        let mut board = random_run(&mut port, FULL, 600);
        assert!(board.readings.iter().all(|reading| reading.user.is_some()));
        assert!(BTreeSet::from_iter(verdicts(&board)).len() >= 10);
        board.finish().unwrap();
    }
}

#[test]
fn one_beat_per_cycle_on_minimum_packets_for_different_qps() {
    for mut port in fixtures() {
        let mut board = port.start(FULL);
        for _ in 0..1000 {
            // Runs of one QP put every distance between two packets of it through the PSN logic.
            let position = port
                .traffic
                .random
                .pick(&[UD, UD_SMALL, UC_SMALL, UC_SMALL, UC]);
            port.arrive(&mut board, position, 0);
        }
        let counts = board.finish().unwrap();
        assert_eq!(
            (count(&counts, "delivered"), count(&counts, "psn_gaps")),
            (1000, 0)
        );
        let timings: Vec<Timing> = board.rig.rx().sent.iter().copied().collect();
        assert!(
            timings
                .windows(2)
                .all(|pair| pair[1].first == pair[0].last + 1)
        );
    }
}

#[test]
fn under_overload_every_packet_is_delivered_whole_or_counted() {
    for mut port in fixtures() {
        for (longest, sink) in [(1024, Pace::pausing(60, 30)), (4, Pace::pausing(20, 400))] {
            let mut board = port.start(Setup { sink, ..FULL });
            for _ in 0..1500 {
                let (position, len) = (
                    port.traffic.random.pick(&[UD, UC]),
                    port.traffic.random.between(0..=longest),
                );
                port.arrive(&mut board, position, len);
            }
            // The board compares each delivered packet with the one that went in.
            let counts = board.finish().unwrap();
            let delivered = board
                .readings
                .iter()
                .filter(|reading| reading.user.is_some())
                .count() as u32;
            assert_eq!(delivered + count(&counts, "overflows"), 1500);
            assert!(
                count(&counts, "overflows") > 100 && count(&counts, "psn_gaps") > 0,
                "{counts:?}"
            );
        }
    }
}

#[test]
fn an_error_on_the_last_beat_costs_one_packet() {
    for mut port in fixtures() {
        let (beat, buffer) = (
            port.dut.target.bus_bytes(),
            port.dut.target.config.rx_buffer,
        );
        let mut board = port.start(FULL);
        let packet = port.packet(UD, 3 * beat);
        let mut wire = port.traffic.wire(&packet);
        wire.error = true;
        board.arrive(1, wire).unwrap();
        port.arrive(&mut board, UD, 5);
        board.drain().unwrap();
        assert_eq!(verdicts(&board), [Verdict::PhyError, Verdict::Ok]);

        // Two more beats wait in the output registers, so this leaves room for exactly two.
        board.rig.recv().stalled = true;
        (0..buffer / 1024).for_each(|_| port.arrive(&mut board, UD, 1024));
        port.arrive(&mut board, UD, 2 * beat + 1);
        port.arrive(&mut board, UD, 2 * beat);
        board.drain().unwrap();
        board.rig.recv().stalled = false;
        assert_eq!(count(&board.finish().unwrap(), "overflows"), 1);
        let lost: Vec<bool> = board
            .readings
            .iter()
            .map(|reading| reading.reception.overflow)
            .collect();
        assert!(lost.ends_with(&[false, true, false]));
    }
}

#[test]
fn a_lost_management_packet_is_counted_apart() {
    for mut port in fixtures().filter(|port| !port.is_roce()) {
        let mut board = port.start(FULL);
        board.rig.recv().stalled = true;
        for index in 0..600 {
            let packet = port.traffic.welcome();
            board.arrive(index, port.traffic.wire(&packet)).unwrap();
        }
        board.rig.recv().stalled = false;
        assert!(count(&board.finish().unwrap(), "vl15_dropped") > 0);
    }
}

#[test]
fn a_gap_is_flagged_once_and_a_read_takes_a_psn_for_each_response() {
    for mut port in fixtures() {
        let rc = port
            .settings
            .qps
            .iter()
            .position(|qp| qp.number.0 == 0x12)
            .unwrap();
        port.settings.qps[rc].recv_psn = None;
        let mut board = port.start(FULL);
        let (send, read, ack) = (0x04, 0x0c, 0x11);
        let script = [
            (send, 0xff_fffd),
            (read, 0xff_fffe),
            (ack, 77),
            (send, 1),
            (send, 3),
            (send, 4),
            (send, 4),
        ];
        for (opcode, psn) in script {
            let mut packet = port.traffic.for_qp(rc, Opcode(opcode), None).unwrap();
            packet.set("bth", "psn", psn).unwrap();
            // Three packets at this QP's MTU of 512.
            packet.reth.iter_mut().for_each(|reth| reth.dma_len = 1025);
            board.arrive(0, port.traffic.wire(&packet)).unwrap();
        }
        board.finish().unwrap();
        let gaps: Vec<bool> = board
            .readings
            .iter()
            .map(|reading| reading.reception.psn_gap)
            .collect();
        assert_eq!(gaps, [false, false, false, false, true, false, true]);
    }
}

#[test]
fn the_first_psn_after_set_up_moves_on_for_a_packet_at_any_distance() {
    for mut port in fixtures() {
        for between in 0..8 {
            let mut board = port.start(FULL);
            port.arrive(&mut board, UC_SMALL, 0);
            (0..between).for_each(|_| port.arrive(&mut board, UC, 0));
            port.arrive(&mut board, UC_SMALL, 0);
            let counts = board.finish().unwrap();
            assert_eq!(count(&counts, "delivered"), between + 2);
            assert_eq!(count(&counts, "psn_gaps"), 0, "{between} packets between");
        }
    }
}

#[test]
fn a_write_must_agree_with_its_dma_length() {
    for mut port in fixtures() {
        let mut board = port.start(FULL);
        let (first, only) = (0x26, 0x2a);
        // At an MTU of 256.
        let cases = [
            (only, 5, 5, Verdict::Ok),
            (only, 0, 0, Verdict::Ok),
            (only, 5, 4, Verdict::BadLength),
            (only, 5, 6, Verdict::BadLength),
            (only + 1, 5, 0x8000_0005, Verdict::BadLength),
            (first, 256, 257, Verdict::Ok),
            (first, 256, 1 << 31, Verdict::Ok),
            (first, 256, 256, Verdict::BadLength),
        ];
        for (opcode, len, dma_len, _) in cases {
            let mut packet = port
                .traffic
                .for_qp(UC_SMALL, Opcode(opcode), Some(len))
                .unwrap();
            packet.set("reth", "dma_len", dma_len).unwrap();
            board.arrive(0, port.traffic.wire(&packet)).unwrap();
        }
        board.finish().unwrap();
        assert_eq!(verdicts(&board), cases.map(|case| case.3));
    }
}

#[test]
fn a_stalled_bypass_loses_whole_frames_and_no_rdma() {
    for mut port in fixtures().filter(Fixture::is_roce) {
        let mut board = port.start(FULL);
        board.rig.bypass_out().unwrap().stalled = true;
        for index in 0..500u64 {
            let mut frame = port.traffic.random.foreign();
            frame.bytes.resize(frame.bytes.len().max(60), 0);
            frame.bytes[..6].copy_from_slice(&index.to_le_bytes()[..6]);
            board
                .arrive(index, port.traffic.random.arriving(frame).frame)
                .unwrap();
            port.arrive(&mut board, UD, 9);
        }
        board.rig.bypass_out().unwrap().stalled = false;
        let counts = board.finish().unwrap();
        assert_eq!(
            (count(&counts, "not_rdma"), count(&counts, "delivered")),
            (500, 500)
        );
        assert!(count(&counts, "bypass_overflows") > 0);
    }
}
