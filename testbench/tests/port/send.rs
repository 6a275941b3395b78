//! Messages into packets, and two ports that talk to each other.

use std::collections::BTreeSet;

use ibforge_model::address::{Lid, Mtu, Psn, QKey, QpNumber};
use ibforge_model::port::{Message, Network, Refusal};
use ibforge_model::{Options, Packet, Verdict, parse};
use ibforge_sim::stream::{Frame, Pace};
use ibforge_testbench::fields::from_wire;
use ibforge_testbench::port::{Board, peer_of, request};
use ibforge_testbench::scoreboard::Setup;

use crate::{FULL, Fixture, HALTING, UC, UC_SMALL, UD, UD_SMALL, count, fixtures};

fn read(port: &Fixture, wire: &Frame) -> (Verdict, Packet) {
    let parsed = parse(&from_wire(port.dut.target.link, wire), &Options::default());
    (parsed.verdict, parsed.packet)
}

fn has_tx_buffer(port: &Fixture) -> bool {
    port.dut.address("count", 0, "tx_oversize").is_some()
}

#[test]
fn packets_and_refusals_equal_the_models() {
    for mut port in fixtures() {
        for (setup, active) in [(FULL, true), (HALTING, true), (FULL, false)] {
            port.settings.active = active;
            let mut board = port.start(setup);
            let mut outcomes = BTreeSet::new();
            for _ in 0..800 {
                let (message, sideband) = (port.traffic.message(), port.traffic.sideband());
                outcomes.insert(
                    board
                        .send(&message, &sideband)
                        .map(|packets| packets.min(3)),
                );
            }
            board.finish().unwrap();
            assert!(!active || outcomes.len() == 3 + 4, "{outcomes:?}");
        }
    }
}

#[test]
fn the_wire_has_no_idle_cycle() {
    for mut port in fixtures() {
        let mut board = port.start(FULL);
        // A transmit buffer waits for each frame's end, so it starts on the longest.
        port.send(&mut board, UD, 1024);
        let mut write = port.message(UC, 20_000);
        (write.write, write.immediate) = (Some((1 << 40, 7)), Some(9));
        let lead = usize::from(has_tx_buffer(&port));
        board.send(&write, &port.traffic.sideband()).unwrap();
        for _ in 0..1000 {
            let position = port
                .traffic
                .random
                .pick(&[UD, UD_SMALL, UC_SMALL, UC_SMALL, UC]);
            port.send(&mut board, position, 0);
        }
        board.finish().unwrap();
        let timings: Vec<_> = board
            .sent
            .iter()
            .skip(lead)
            .map(|(_, timing)| timing)
            .collect();
        assert!(timings.len() >= 1020 && timings.iter().all(|t| !t.idled.middle));
        assert!(
            timings
                .windows(2)
                .all(|pair| pair[1].first == pair[0].last + 1 && !pair[1].idled.any())
        );
    }
}

#[test]
fn an_empty_send_takes_a_psn_and_the_psn_wraps() {
    for mut port in fixtures() {
        for position in [UD, UC] {
            port.settings.qps[position].send_psn = Psn(0xff_ffff);
            let mut board = port.start(FULL);
            port.send(&mut board, position, 0);
            port.send(&mut board, position, 1);
            board.finish().unwrap();
            let psns: Vec<u32> = board
                .sent
                .iter()
                .map(|(wire, _)| read(&port, wire).1.bth.unwrap().psn)
                .collect();
            assert_eq!(psns, [0xff_ffff, 0]);
        }
    }
}

#[test]
fn messages_around_each_mtu_do_not_hang() {
    for mut port in fixtures() {
        for code in 1..=5 {
            port.settings.mtu = Mtu::from_code(code).unwrap();
            let (mtu, mut board) = (port.settings.mtu.bytes(), port.start(HALTING));
            assert_eq!(
                [mtu, mtu + 1, 2 * mtu].map(|len| port.send(&mut board, UC, len)),
                [1, 2, 2]
            );
            let (long, sideband) = (port.message(UD, mtu + 1), port.traffic.sideband());
            assert_eq!(board.send(&long, &sideband), Err(Refusal::TooLong));
            port.send(&mut board, UD, mtu);
            let counts = board.finish().unwrap();
            assert_eq!(
                (board.sent.len(), count(&counts, "port_xmit_discards")),
                (6, 1)
            );
        }
    }
}

#[test]
fn sending_survives_other_traffic() {
    for mut port in fixtures() {
        let mut board = port.start(HALTING);
        for index in 0..400 {
            port.send(&mut board, UC_SMALL, 300);
            board.arrive(index, port.traffic.arrival()).unwrap();
            if port.is_roce() {
                let frame = port.traffic.random.foreign();
                board.send_bypass(port.traffic.random.arriving(frame).frame);
            }
        }
        assert_eq!(count(&board.finish().unwrap(), "port_xmit_pkts"), 800);
    }
}

#[test]
fn a_message_that_contradicts_its_length_ends_in_a_spoiled_packet() {
    for mut port in fixtures() {
        let beat = port.dut.target.bus_bytes();
        let mut rig = port.start(HALTING).rig;
        // Stated length, real length, good packets before the spoiled one at an MTU of 256.
        let cases = [
            (0, 1, 0),
            (1, 0, 0),
            (5, 6, 0),
            (beat, beat + 1, 0),
            (256, 9000, 0),
            (600, 256, 0),
            (600, 257, 1),
            (512, 511, 1),
            (1 << 31, 700, 2),
        ];
        for (stated, real, good) in cases {
            let mut wrong = request(&port.message(UC_SMALL, real));
            wrong.fields.insert("length".into(), stated as u128);
            rig.send().push(wrong);
            rig.send().push(request(&port.message(UC_SMALL, 7)));
            rig.bench.settle().unwrap();
            let frames = rig.tx().received.drain(..);
            let marks: Vec<_> = frames
                .map(|(wire, _)| {
                    (
                        wire.error,
                        read(&port, &Frame::new(wire.data)).0 == Verdict::Ok,
                    )
                })
                .collect();
            let expected = [
                vec![(false, true); good],
                vec![(true, false), (false, true)],
            ]
            .concat();
            assert_eq!(marks, expected, "{stated} for {real}");
        }
        let mut huge = request(&port.message(UC_SMALL, 700));
        huge.fields.insert("length".into(), (1 << 31) + 1);
        rig.send().push(huge);
        rig.bench.settle().unwrap();
        assert_eq!(
            (rig.events().results.pop_back(), rig.tx().received.len()),
            (Some(Refusal::TooLong as u8), 0)
        );
        let spoiled = rig.read(port.dut.address("count", 0, "tx_spoiled").unwrap());
        assert_eq!(spoiled.unwrap() as usize, cases.len());
    }
}

#[test]
fn the_transmit_buffer_leaves_no_gap_inside_a_frame() {
    for mut port in fixtures().filter(has_tx_buffer) {
        for sink in [Pace::FULL, Pace::pausing(10, 300)] {
            let mut board = port.start(Setup {
                seed: 3,
                source: Pace::pausing(40, 9),
                sink,
            });
            for _ in 0..60 {
                let len = port.traffic.random.between(0..=3000);
                port.send(&mut board, UC, len);
                if port.is_roce() {
                    let mut frame = port.traffic.random.foreign();
                    frame.bytes.resize(3 * len + 60, 0);
                    board.send_bypass(port.traffic.random.arriving(frame).frame);
                }
            }
            board.finish().unwrap();
            let beat = port.dut.target.bus_bytes();
            let mut long = board.sent.iter().filter(|(wire, _)| wire.data.len() > beat);
            assert!(long.all(|(_, timing)| !timing.idled.middle && !timing.idled.last));
        }
    }
}

#[test]
fn a_frame_larger_than_the_transmit_buffer_is_dropped_and_counted() {
    for mut port in fixtures().filter(|port| port.is_roce() && has_tx_buffer(port)) {
        let mut rig = port.start(HALTING).rig;
        for len in [16384, 60, 16385, 61, 50_000, 16384] {
            rig.bypass_in().unwrap().push(Frame::new(vec![0xee; len]));
        }
        rig.bench.settle().unwrap();
        let lengths: Vec<usize> = rig
            .tx()
            .received
            .iter()
            .map(|(wire, _)| wire.data.len())
            .collect();
        assert_eq!(lengths, [16384, 60, 61, 16384]);
        assert_eq!(
            rig.read(port.dut.address("count", 0, "tx_oversize").unwrap())
                .unwrap(),
            2
        );
    }
}

#[test]
fn a_reply_to_a_group_comes_from_an_address_of_its_family() {
    for mut port in fixtures().filter(Fixture::is_roce) {
        // fe80::, then 10.0.0.2.
        port.settings.gids.swap(0, 1);
        let mut board = port.start(FULL);
        let datagrams = std::iter::repeat_with(|| port.traffic.welcome());
        let mut to_group =
            datagrams.filter(|packet| packet.ipv4.is_some_and(|ip| ip.dst == 0xef01_0203));
        let packet = to_group.next().unwrap();
        board.arrive(0, port.traffic.wire(&packet)).unwrap();
        board.drain().unwrap();

        let mut reply = Message::new(port.number(UD), b"pong".to_vec());
        reply.peer = peer_of(
            port.dut.target.link,
            board.readings[0].user.as_ref().unwrap(),
        )
        .unwrap();
        let sideband = port.traffic.sideband();
        board.send(&reply, &sideband).unwrap();
        for (gid_index, network) in [(0, Network::Ipv4), (1, Network::Ipv6)] {
            (reply.peer.gid_index, reply.peer.network) = (gid_index, network);
            assert_eq!(board.send(&reply, &sideband), Err(Refusal::NoRoute));
        }
        board.finish().unwrap();
        assert_eq!(
            read(&port, &board.sent[0].0).1.ipv4.unwrap().src,
            0x0a00_0002
        );
    }
}

/// Runs two ports on one clock, each one's output on the other's input.
fn exchange(ports: [&mut Board; 2]) {
    let [a, b] = ports;
    let mut quiet = 0;
    while quiet < 100 {
        quiet = if a.step().unwrap() | b.step().unwrap() {
            0
        } else {
            quiet + 1
        };
        let (from_a, from_b) = (a.sent.pop_front(), b.sent.pop_front());
        from_a
            .into_iter()
            .for_each(|(wire, _)| b.arrive(0, wire).unwrap());
        from_b
            .into_iter()
            .for_each(|(wire, _)| a.arrive(0, wire).unwrap());
    }
}

#[test]
fn two_ports_exchange_datagrams_multicast_and_a_mebibyte() {
    for (mut near, mut far) in fixtures().zip(fixtures()) {
        let (link, sideband) = (near.dut.target.link, near.traffic.sideband());
        let there = near.settings.qps[UC_SMALL].peer;
        (far.settings.lid, far.settings.lmc, far.settings.mac) = (there.lid, 0, there.mac);
        far.settings.gids[0] = there.gid.unwrap_or(far.settings.gids[0]);
        let sender = &mut near.settings.qps[UC_SMALL];
        (
            sender.peer.qp,
            sender.peer.path_bits,
            sender.mtu,
            sender.send_psn,
        ) = (sender.number, 0, None, Psn(0xff_ff00));
        let receiver = &mut far.settings.qps[UC_SMALL];
        (receiver.mtu, receiver.recv_psn) = (None, Some(Psn(0xff_ff00)));
        (receiver.peer.lid, receiver.peer.gid) = (
            near.settings.lid,
            there.gid.and(Some(near.settings.gids[0])),
        );
        let (mut a, mut b) = (near.start(FULL), far.start(FULL));

        let mut datagram = near.message(UD, 100);
        (datagram.peer, datagram.q_key) = (there, QKey(1 << 31));
        datagram.peer.qp = far.number(UD);
        let mut multicast = datagram.clone();
        (multicast.peer.lid, multicast.peer.mac) = (Lid::FIRST_MULTICAST, 0x0100_5e01_0203);
        (multicast.peer.qp, multicast.peer.gid) =
            (QpNumber::MULTICAST, Some(far.settings.qps[UD].groups[0]));
        let mut write = near.message(UC_SMALL, 1 << 20);
        (write.write, write.immediate) = (Some((0x7f00_0000_1000, 0x1234)), Some(0xcafe));
        for message in [&datagram, &multicast, &write] {
            a.send(message, &sideband).unwrap();
        }
        exchange([&mut a, &mut b]);

        let got: Vec<Frame> = b
            .readings
            .drain(..)
            .map(|reading| reading.user.unwrap())
            .collect();
        assert_eq!(
            (&got[0].data, got[0].fields["multicast"]),
            (&datagram.data, 0)
        );
        assert_eq!(
            (
                &got[1].data,
                got[1].fields["multicast"],
                got[1].fields["group_index"]
            ),
            (&datagram.data, 1, 0)
        );
        let parts = &got[2..];
        assert!(parts.iter().flat_map(|part| &part.data).eq(&write.data));
        assert!(parts.iter().all(|part| part.fields["psn_gap"] == 0));
        let (first, last) = (&parts[0].fields, &parts[1023].fields);
        assert_eq!(
            (first["reth_va"], first["reth_dma_len"], first["bth_psn"]),
            (0x7f00_0000_1000, 1 << 20, 0xff_ff00)
        );
        assert_eq!(
            (last["bth_opcode"], last["immdt_data"], last["bth_psn"]),
            (0x29, 0xcafe, 0x2ff)
        );

        let mut reply = Message::new(far.number(UD), b"pong".to_vec());
        (reply.peer, reply.q_key) = (peer_of(link, &got[0]).unwrap(), QKey(1 << 31));
        b.send(&reply, &sideband).unwrap();
        exchange([&mut a, &mut b]);
        assert_eq!(a.readings[0].user.as_ref().unwrap().data, b"pong");
        a.finish().unwrap();
        b.finish().unwrap();
    }
}
