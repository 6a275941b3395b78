//! The registers: reset values, reading back, and changes under traffic.

use std::collections::BTreeSet;

use ibforge_hdl::registers::Access;
use ibforge_model::address::{Gid, PKey, Psn, QKey, QpNumber};
use ibforge_model::port::Qp;
use ibforge_model::{Options, Transport, Verdict, parse};
use ibforge_sim::lite::Transfer;
use ibforge_testbench::fields::from_wire;
use ibforge_testbench::port::{Board, Rig, limits, program, program_qp, request};

use crate::{FULL, Fixture, HALTING, UC, UC_SMALL, UD, count, fixtures};

impl Fixture {
    fn set_up(&self, rig: &mut Rig, qp: &Qp) {
        rig.post(&program_qp(&self.dut.registers, &limits(&self.dut.target), qp).unwrap());
    }

    /// Puts a packet on the wire input of a port that has no scoreboard.
    fn offer(&mut self, rig: &mut Rig, packet: &ibforge_model::Packet) {
        rig.rx().push(self.traffic.wire(packet));
        while rig.rx().queued() > 2 {
            rig.bench.step().unwrap();
        }
    }
}

fn verdicts(rig: &mut Rig) -> BTreeSet<Verdict> {
    let codes = rig
        .events()
        .statuses
        .drain(..)
        .map(|status| status.fields["verdict"] as u8);
    codes
        .map(|code| Verdict::from_code(code).unwrap())
        .collect()
}

#[test]
fn every_register_resets_and_reads_back_as_the_map_says() {
    for mut port in fixtures() {
        let mut rig = Rig::start(port.dut, FULL, None).unwrap();
        let mut written = Vec::new();
        for block in &port.dut.registers.blocks {
            for entry in BTreeSet::from([0, block.entries.unwrap_or(1) - 1]) {
                for register in block.registers.iter().rev() {
                    let address = block.address(entry, register);
                    assert_eq!(rig.read(address).unwrap(), register.reset(), "{address:#x}");
                    let data = port.traffic.random.noise.word() as u32;
                    rig.write(&[(address, data)]).unwrap();
                    let is_setting = matches!(register.access, Access::ReadWrite | Access::Live);
                    written.push((
                        address,
                        if is_setting {
                            data & register.mask()
                        } else {
                            register.reset()
                        },
                        register.reset(),
                    ));
                }
            }
        }
        for address in [
            0x0_000c, 0x0_0200, 0x0_1200, 0x0_8004, 0x7_ff80, 0x8_007c, 0xf_ff80,
        ] {
            rig.write(&[(address, u32::MAX)]).unwrap();
            assert_eq!(rig.read(address).unwrap(), 0, "{address:#x}");
        }
        for &(address, data, _) in &written {
            assert_eq!(rig.read(address).unwrap(), data, "{address:#x}");
        }
        rig.bench.reset().unwrap();
        for (address, _, reset) in written {
            assert_eq!(rig.read(address).unwrap(), reset, "{address:#x}");
        }
    }
}

#[test]
fn the_holes_of_an_entry_stay_empty_when_it_is_stored() {
    for port in fixtures() {
        let mut rig = Rig::start(port.dut, FULL, None).unwrap();
        let blocks = port.dut.registers.blocks.iter();
        for table in blocks.filter(|block| block.entries.is_some()) {
            let [start, end] = [0, 1].map(|entry| table.address(entry, &table.registers[0]));
            let words = (start..end).step_by(4);
            let writes = Vec::from_iter(words.clone().rev().map(|address| (address, u32::MAX)));
            rig.write(&writes).unwrap();
            let is_hole = |&at: &u32| table.registers.iter().all(|it| table.address(0, it) != at);
            for hole in words.filter(is_hole) {
                assert_eq!(rig.read(hole).unwrap(), 0, "{hole:#x}");
            }
        }
    }
}

#[test]
fn a_qp_starts_with_a_hop_limit_of_64() {
    for port in fixtures().filter(|port| port.dut.address("qp", 1, "peer_route").is_some()) {
        let mut rig = Rig::start(port.dut, FULL, None).unwrap();
        // The same word of a GID's entry is no register.
        let words = [
            port.at("qp", 1, "peer_route"),
            port.at("gid", 0, "control") + 0x34,
        ];
        assert_eq!(words.map(|address| rig.read(address).unwrap()), [64, 0]);
    }
}

#[test]
fn words_wait_for_their_entry_and_partial_writes_fail() {
    for port in fixtures() {
        let mut rig = Rig::start(port.dut, FULL, None).unwrap();
        let at = |entry, register| port.at("qp", entry, register);
        rig.write(&[
            (at(3, "p_key"), 0x8003),
            (at(3, "q_key"), 33),
            (at(3, "control"), 3),
        ])
        .unwrap();
        rig.write(&[(at(3, "q_key"), 34)]).unwrap();
        assert_eq!(rig.read(at(3, "q_key")).unwrap(), 33);
        rig.write(&[
            (at(3, "control"), 3),
            (at(3, "q_key"), 35),
            (at(4, "control"), 4),
            (at(3, "control"), 3),
        ])
        .unwrap();
        let words = [
            at(3, "p_key"),
            at(3, "q_key"),
            at(4, "p_key"),
            at(4, "q_key"),
        ];
        assert_eq!(
            words.map(|address| rig.read(address).unwrap()),
            [0x8003, 34, 0, 0]
        );

        let address = port.at("general", 0, "mtu");
        let write = |data, strobes| Transfer::Write {
            address,
            data,
            strobes,
        };
        assert_eq!(
            [write(2, 0xf), write(3, 0x7)].map(|write| rig.transfer(write).unwrap().0),
            [0, 2]
        );
        assert_eq!(rig.read(address).unwrap(), 2);
    }
}

#[test]
fn a_packet_never_sees_half_a_change() {
    for mut port in fixtures() {
        let mut rig = port.start(FULL).rig;
        let (old, mut new) = (port.settings.clone(), port.settings.clone());
        (new.qps[UD].p_key, new.qps[UD].q_key) = (PKey(0x8055), QKey(0x55));
        new.gids[1] = Gid(!old.gids[1].0 >> 1);
        new.mac ^= 0x0400_0000_0001;
        let writes =
            |settings| program(&port.dut.registers, &limits(&port.dut.target), settings).unwrap();
        (0..10).for_each(|_| rig.post(&[writes(&new), writes(&old)].concat()));
        while rig.is_writing() {
            // Each of these is half old and half new.
            let (mut packet, upper) = (port.packet(UD, 0), port.traffic.random.chance(50));
            let blend = |old: u128, new: u128, mask: u128| {
                if upper {
                    old & mask | new & !mask
                } else {
                    new & mask | old & !mask
                }
            };
            match port.traffic.random.between(0..=2) {
                0 if packet.grh.is_some() => packet.set(
                    "grh",
                    "dgid",
                    blend(old.gids[1].0, new.gids[1].0, u64::MAX.into()),
                ),
                1 if packet.eth.is_some() => {
                    packet.set("eth", "dst", blend(old.mac.into(), new.mac.into(), 0xffff))
                }
                _ if upper => packet.set("bth", "p_key", 0x8055),
                _ => packet.set("deth", "q_key", 0x55),
            }
            .unwrap();
            port.offer(&mut rig, &packet);
        }
        rig.bench.settle().unwrap();
        let seen = verdicts(&mut rig);
        assert!(
            !seen.contains(&Verdict::Ok)
                && seen.is_superset(&[Verdict::BadPkey, Verdict::BadQkey].into()),
            "{seen:?}"
        );
    }
}

#[test]
fn changes_at_line_rate_leave_other_psns_alone() {
    for mut port in fixtures() {
        let mut board = port.start(FULL);
        let index = limits(&port.dut.target).qp_index(port.number(UC_SMALL));
        let control = port.at("qp", index, "control");
        let rewrite = [
            (port.at("qp", index, "q_key"), 5),
            (control, board.rig.read(control).unwrap()),
        ];
        for _ in 0..10 {
            port.set_up(&mut board.rig, &port.settings.qps[UD]);
            board.rig.post(&rewrite);
        }
        while board.rig.is_writing() {
            let position = port.traffic.random.pick(&[UC_SMALL, UC_SMALL, UC]);
            port.arrive(&mut board, position, 0);
            port.send(&mut board, position, 0);
        }
        assert_eq!(count(&board.finish().unwrap(), "psn_gaps"), 0);
    }
}

#[test]
fn an_idle_qps_psns_read_back_while_another_is_busy() {
    for mut port in fixtures() {
        let mut rig = port.start(FULL).rig;
        let (limits, mut idle) = (limits(&port.dut.target), port.settings.qps[UC].clone());
        let busy = limits.qp_index(port.number(UC_SMALL));
        // Those that differ from the busy entry in one bit, and the last, which QP1's follow.
        let near = (0..limits.qps.ilog2()).map(|bit| busy ^ 1 << bit);
        for entry in near.chain(limits.qps - 2..limits.qps) {
            idle.number = QpNumber((limits.qps + entry) as u32);
            (idle.send_psn, idle.recv_psn) = (Psn(0x123456), Some(Psn(0x654321)));
            port.set_up(&mut rig, &idle);
            rig.bench.settle().unwrap();
            for _ in 0..200 {
                let len = port.traffic.random.between(0..=64);
                let packet = port.packet(UC_SMALL, len);
                rig.rx().push(port.traffic.wire(&packet));
                let mut message = port.message(UC_SMALL, len);
                message.qp = port.traffic.random.pick(&[message.qp, QpNumber(1)]);
                rig.send().push(request(&message));
            }
            while rig.rx().queued() + rig.send().queued() > 0 {
                let read = |name| rig.read(port.at("qp", entry, name)).unwrap();
                assert_eq!(["send_psn", "recv_psn"].map(read), [0x123456, 0x1654321]);
            }
        }
        assert!(verdicts(&mut rig).contains(&Verdict::Ok));
    }
}

#[test]
fn a_qp_that_is_set_up_again_starts_at_its_new_psn() {
    for mut port in fixtures() {
        for setup in [FULL, HALTING] {
            let mut rig = port.start(setup).rig;
            let mut qp = port.settings.qps[UC_SMALL].clone();
            // Each set-up has its own peer, so every packet tells which one it was sent under.
            for round in 1..=40 {
                (qp.peer.qp, qp.send_psn) = (QpNumber(round << 16), Psn(round << 16));
                port.set_up(&mut rig, &qp);
                while rig.is_writing() {
                    if rig.send().queued() < 2 {
                        let (position, len) = port.traffic.random.pick(&[
                            (UC_SMALL, 0),
                            (UC_SMALL, 0),
                            (UC_SMALL, 520),
                            (UD, 0),
                        ]);
                        rig.send().push(request(&port.message(position, len)));
                    }
                    rig.bench.step().unwrap();
                }
            }
            rig.bench.settle().unwrap();
            let read =
                |wire| parse(&from_wire(port.dut.target.link, wire), &Options::default()).packet;
            let packets = rig.tx().received.iter().map(|(wire, _)| read(wire));
            let headers: Vec<_> = packets
                .filter(|packet| packet.deth.is_none())
                .filter_map(|packet| packet.bth)
                .collect();
            let rounds: Vec<_> = headers
                .chunk_by(|a, b| a.dest_qp == b.dest_qp)
                .skip(1)
                .collect();
            assert!(rounds.len() > 30);
            for round in rounds {
                assert!(
                    round
                        .iter()
                        .zip(round[0].dest_qp..)
                        .all(|(bth, psn)| bth.psn == psn),
                    "{round:x?}"
                );
            }
        }
    }
}

#[test]
fn a_packet_in_flight_does_not_undo_a_new_expected_psn() {
    for mut port in fixtures() {
        let mut rig = port.start(FULL).rig;
        let mut qp = port.settings.qps[UC].clone();
        let address = port.at(
            "qp",
            limits(&port.dut.target).qp_index(qp.number),
            "recv_psn",
        );
        for round in 1..=40 {
            // The new P_Key shuts the traffic out, so nothing may move the new PSN.
            let len = port.traffic.random.pick(&[0, 0, 200, 1024]);
            let packet = port.packet(UC, len);
            (qp.p_key, qp.recv_psn) = (PKey(0x8066), Some(Psn(round)));
            port.set_up(&mut rig, &port.settings.qps[UC]);
            port.set_up(&mut rig, &qp);
            while rig.is_writing() {
                port.offer(&mut rig, &packet);
            }
            rig.bench.settle().unwrap();
            assert_eq!(rig.read(address).unwrap(), 1 << 24 | round);
        }
        assert_eq!(verdicts(&mut rig), [Verdict::Ok, Verdict::BadPkey].into());
    }
}

#[test]
fn a_runt_at_its_heels_does_not_let_a_packet_undo_a_new_expected_psn() {
    for mut port in fixtures().filter(Fixture::is_roce) {
        let mut rig = port.start(FULL).rig;
        let mut qp = port.settings.qps[UC].clone();
        let index = limits(&port.dut.target).qp_index(qp.number);
        for len in 1008..=1024 {
            let packet = port.packet(UC, len);
            let mut runt = port.traffic.wire(&packet);
            // The shortest frame that counts as RoCE ends with the EtherType of v1.
            runt.data.splice(12.., [0x89, 0x15]);
            qp.recv_psn = Some(Psn(len as u32));
            port.set_up(&mut rig, &qp);
            // The packet starts before the set-up ends, and on a narrow bus it outlasts it.
            rig.rx().push(port.traffic.wire(&packet));
            rig.rx().push(runt);
            rig.bench.settle().unwrap();
            let psn = rig.read(port.at("qp", index, "recv_psn")).unwrap();
            assert_eq!(psn, 1 << 24 | len as u32);
        }
        assert!(verdicts(&mut rig).contains(&Verdict::Ok));
    }
}

#[test]
fn a_reset_in_mid_packet_leaves_no_trace() {
    for mut port in fixtures() {
        let mut board = port.start(HALTING);
        for cycles in (1..60).step_by(7) {
            port.send(&mut board, UC, 5000);
            (0..3).for_each(|_| port.arrive(&mut board, UC, 1000));
            (0..cycles).for_each(|_| assert!(board.step().unwrap()));
            board.rig.bench.reset().unwrap();
            board = Board::on(board.rig, &port.settings).unwrap();
            port.arrive(&mut board, UD, 10);
            port.send(&mut board, UC, 10);
            let counts = board.finish().unwrap();
            assert_eq!((count(&counts, "delivered"), board.sent.len()), (1, 1));
        }
    }
}

#[test]
fn every_entry_of_the_qp_table_works() {
    for mut port in fixtures() {
        let (entries, peer) = (port.dut.target.config.qps, port.settings.qps[UC_SMALL].peer);
        let qp = |index: u32| {
            let mut qp = Qp::new(QpNumber(index + (index % 7 + 1) * 0x1000), Transport::Uc);
            (qp.p_key, qp.peer) = (PKey(0x8001 + index as u16), peer);
            (qp.send_psn, qp.recv_psn, qp.peer.qp) =
                (Psn(3 * index), Some(Psn(5 * index)), QpNumber(index));
            qp
        };
        port.settings.qps = (0..entries as u32).map(qp).collect();
        let mut board = port.start(FULL);
        for position in (0..entries).chain(0..entries) {
            let packet = port
                .traffic
                .for_qp(position, ibforge_model::Opcode(0x24), Some(0))
                .unwrap();
            board.arrive(0, port.traffic.wire(&packet)).unwrap();
            port.send(&mut board, position, 0);
        }
        let counts = board.finish().unwrap();
        let twice = 2 * entries as u32;
        assert_eq!(
            ["ok", "send_accepted", "psn_gaps"].map(|name| count(&counts, name)),
            [twice, twice, 0]
        );
    }
}
