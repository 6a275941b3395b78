//! UC and UD.

use ibforge_model::Transport::{Uc, Ud};
use ibforge_model::address::{Lid, QKey};
use ibforge_model::rdma::{Completion, ReceiveRequest};
use ibforge_model::{Opcode, Parsed, Verdict, emit};

use super::peer::*;
use crate::port::twin;

pub const TESTS: &[Test] = &[
    Test::named(
        "uc.send",
        "Sends and Writes complete as they leave, and are never sent again",
        uc_send,
    )
    .with(Uc),
    Test::named(
        "uc.receive",
        "Sends and Writes are stored and completed, and get no answer",
        uc_receive,
    )
    .with(Uc),
    Test::named(
        "uc.loss",
        "A message that has lost a packet is dropped, and its receive is kept",
        uc_loss,
    )
    .with(Uc),
    Test::named(
        "uc.checks",
        "A message that fails a check or has no receive is dropped, with no error",
        uc_checks,
    )
    .with(Uc),
    Test::named(
        "uc.errors",
        "A send that fails leaves the QP as it was, and an AXI error on the way in does not",
        uc_errors,
    )
    .with(Uc),
    Test::named(
        "ud.send",
        "A datagram has its request's destination and Q_Key",
        ud_send,
    )
    .with(Ud),
    Test::named(
        "ud.receive",
        "A datagram lands 40 bytes in, and its completion names the sender",
        ud_receive,
    )
    .with(Ud),
    Test::named(
        "ud.errors",
        "A send that fails leaves the QP as it was, and an AXI error on the way in does not",
        ud_errors,
    )
    .with(Ud),
    Test::named(
        "ud.strangers",
        "A packet of another transport, or a CNP, reaches no QP",
        strangers,
    )
    .with(Ud),
];

/// The request leaves as it should and completes.
#[track_caller]
fn leaves(s: &mut Script, work: WorkRequest, psn: i32) -> Outcome {
    s.post(&[work])?;
    s.sees(s.packets(&work, psn))?;
    s.succeeds(&[work])
}

fn uc_send(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for opcode in [Write, WriteImm, Send, SendImm] {
        for length in [0, 256, 600] {
            let work = s.work(UC, opcode, length);
            leaves(s, work, psn)?;
            psn += span(length);
        }
    }
    // There is no window, and no timer.
    s.restart_with(UC, |qp| qp.attributes.window = 32)?;
    let mut work = [s.work(UC, Write, 40 * MTU), s.work(UC, Send, 1)];
    work[0].signaled = false;
    s.post(&work)?;
    s.sees(s.packets(&work[0], 0) + s.packets(&work[1], 40))?;
    s.succeeds(&work[1..])?;
    s.wait(TIMEOUT)
}

fn uc_receive(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for opcode in [Write, WriteImm, Send, SendImm] {
        for length in [0, 9, 600] {
            let (data, imm) = (s.data(length), s.noise.word() as u32);
            let receive = opcode
                .uses_receive()
                .then(|| s.receive(UC, length))
                .transpose()?;
            s.give(message(opcode, psn, 5, &data, imm).on(UC))?;
            let is_send = matches!(opcode, Send | SendImm);
            let buffer = receive.filter(|_| is_send).map(|it| it.local_addr);
            s.stored(buffer.unwrap_or(ADDRESS + 5), &data);
            if let Some(receive) = receive {
                let mut completion = received(&receive, length);
                completion.imm = (opcode != Send).then_some(imm);
                completion.opcode = if is_send {
                    WcOpcode::Recv
                } else {
                    WcOpcode::RecvWriteImm
                };
                s.completes(&[completion])?;
            }
            psn += span(length);
        }
    }
    Ok(())
}

/// A Send at this PSN gets that receive.
#[track_caller]
fn arrives(s: &mut Script, psn: i32, receive: &ReceiveRequest) -> Outcome {
    let data = s.data(300);
    s.give(send(psn, &data).on(UC))?;
    s.stored(receive.local_addr, &data);
    s.completes(&[received(receive, 300)])
}

fn uc_loss(s: &mut Script) -> Outcome {
    // The packets that come, and how many of them are stored.
    for (kept, stored) in [
        (&[0, 2, 3][..], 1),
        (&[1, 2, 3], 0),
        (&[0, 1, 2], 3),
        (&[0, 1, 1, 2, 3], 2),
    ] {
        let (data, receive) = (s.data(1000), s.receive(UC, 1000)?);
        let packets = send(0, &data).on(UC);
        s.give(kept.iter().map(|&index| packets.at(index)).collect())?;
        s.stored(receive.local_addr, &data[..256 * stored]);
        arrives(s, 4, &receive)?;
        s.restart(UC)?;
    }
    // A First is taken at any PSN, and even where a Middle should be.
    let (data, receive) = (s.data(1000), s.receive(UC, 1000)?);
    let packets = write(-77, 0, &data).on(UC);
    s.give(packets.at(0) + packets.part(2..) + write(5000, 0x1000, &data).on(UC).at(0))?;
    s.stored(ADDRESS, &data[..256]);
    s.stored(ADDRESS + 0x1000, &data[..256]);
    arrives(s, 5001, &receive)
}

fn uc_checks(s: &mut Script) -> Outcome {
    let data = s.data(600);
    s.give((send(0, &data) + message(WriteImm, 3, 0, &[1], 0)).on(UC))?;
    let receive = s.receive(UC, 300)?;
    let wrong = [
        write(4, 0, &data).keyed(!KEY),
        write(7, LENGTH - 599, &data),
        message(WriteImm, 10, 0, &[1], 0).keyed(!KEY),
        write(11, 0, &[1]).stating(2),
        send(12, &data).at(0).carrying(&data[..200]) + send(12, &data).part(1..),
    ];
    s.give(wrong.into_iter().collect::<Burst>().on(UC))?;
    s.untouched()?;
    s.give((write(15, 0, &data).at(0) + send(15, &data).part(1..)).on(UC))?;
    s.stored(ADDRESS, &data[..256]);
    arrives(s, 18, &receive)?;

    let (short, next) = (s.receive(UC, 511)?, s.receive(UC, 300)?);
    s.give(send(20, &data).on(UC))?;
    s.stored(short.local_addr, &data[..256]);
    s.completes(&[unused(&short, LocLenErr)])?;
    arrives(s, 23, &next)?;
    s.restart_with(UC, |qp| qp.attributes.access.write = false)?;
    s.give(write(0, 0x1000, &data).on(UC))?;
    s.is_in(UC, None)
}

/// Each of these fails between two that do not.
fn send_errors(s: &mut Script, qp: usize, cases: &[(WrOpcode, u32, Status)]) -> Outcome {
    for &(opcode, length, status) in cases {
        s.restart(qp)?;
        let mut work = [Send, opcode, Send].map(|opcode| s.work(qp, opcode, 9));
        (work[1].length, work[1].signaled) = (length, false);
        s.break_memory(work[1].local_addr, 1, true, false);
        s.post(&work)?;
        // A spoiled packet may have taken a PSN.
        let sent = s.sent()?;
        let last = sent.last().map_or(1, |it| it.psn());
        let last = if status == LocProtErr {
            last.clamp(1, 2)
        } else {
            1
        };
        let expected = s.packets(&work[0], 0) + s.packets(&work[2], last);
        s.are(&sent, expected)?;
        s.completes(&[
            ended(&work[0], Success),
            ended(&work[1], status),
            ended(&work[2], Success),
        ])?;
    }
    let (receive, next) = (s.receive(qp, 99)?, s.receive(qp, 99)?);
    s.break_memory(receive.local_addr + 45, 1, false, true);
    s.give(send(0, &[0; 50]).on(qp))?;
    s.undefined(receive.local_addr, 99);
    s.completes(&[unused(&receive, LocProtErr), unused(&next, WrFlushErr)])?;
    s.events(&[(qp, LocProtErr)])?;
    let late = s.work(qp, Send, 1);
    s.post(&[late])?;
    s.completes(&[ended(&late, WrFlushErr)])?;
    s.restart(qp)?;
    leaves(s, late, 0)
}

fn uc_errors(s: &mut Script) -> Outcome {
    let lacking =
        [Read, FetchAdd, SendInv, Flush, AtomicWrite].map(|opcode| (opcode, 8, LocQpOpErr));
    send_errors(
        s,
        UC,
        &[
            &lacking[..],
            &[(Write, (1 << 31) + 1, LocLenErr), (Send, 9, LocProtErr)],
        ]
        .concat(),
    )?;
    // A message keeps its error while its later packets leave.
    let work = s.work(UC, Write, 4 * MTU);
    s.break_memory(work.local_addr, 1, true, false);
    s.post(&[work])?;
    s.sent()?;
    s.completes(&[ended(&work, LocProtErr)])?;
    s.break_memory(ADDRESS, 1, false, true);
    s.give(write(0, 0, &[1]).on(UC))?;
    s.events(&[(UC, RemOpErr)])
}

fn ud_send(s: &mut Script) -> Outcome {
    for (psn, length) in (0..).zip([0, 1, 255, 256]) {
        let mut work = s.work(UD, [Send, SendImm][psn as usize % 2], length);
        // The QP's own Q_Key takes the place of a privileged one.
        if psn == 2 {
            work.q_key = QKey(0x8000_0001);
        }
        leaves(s, work, psn)?;
    }
    // Two in a row go to different places, neither of which the QP knows.
    let mut work = [(); 2].map(|()| s.work(UD, Send, 9));
    for it in &mut work {
        (it.peer.qp.0, it.q_key) = (
            2 + s.noise.below(1 << 23) as u32,
            QKey(s.noise.word() as u32 >> 1),
        );
        it.peer.lid.0 = it.peer.lid.0.min(1) + s.noise.below(0x8000) as u16;
        it.peer.mac ^= s.noise.below(1 << 32);
        it.peer
            .gid
            .iter_mut()
            .for_each(|gid| gid.0 ^= u128::from(s.noise.below(256)));
    }
    s.post(&work)?;
    let sent = std::mem::take(&mut s.probe.sent);
    s.equal("the number of packets", sent.len(), 2)?;
    for ((it, sent), psn) in work.iter().zip(sent).zip(4..) {
        (s.wire.own.qps[UD].peer, s.wire.own.qps[UD].q_key) = (it.peer, it.q_key);
        s.probe.sent.push_back(sent);
        s.sees(s.packets(it, psn))?;
    }
    s.succeeds(&work)
}

/// The completion of a datagram, with the sender that the plain port's model sees in it.
fn datagram(s: &Script, receive: &ReceiveRequest, packets: &Burst) -> Completion {
    let (packet, _) = s.wire.frame(&packets.0[0]);
    let mut completion = received(receive, 40 + packet.payload.len() as u32);
    completion.imm = packet.immdt.map(|it| it.data);
    completion.solicited = packets.0[0].bth.se;
    let mut port = twin(s.probe.target, &s.wire.own);
    completion.peer = port.receive(&Parsed::new(Verdict::Ok, packet)).sender;
    completion
}

fn ud_receive(s: &mut Script) -> Outcome {
    s.give(send(0, &[1]).on(UD))?;
    for (psn, length) in [(9, 0), (9, 1), (-5, 255), (70, 256)] {
        let (data, receive) = (s.data(length), s.receive(UD, 40 + length)?);
        let packets = message(
            [Send, SendImm][length as usize % 2],
            psn,
            0,
            &data,
            psn as u32,
        );
        let packets = packets.on(UD).each(|it| it.bth.se = length > 1);
        s.give(packets.clone())?;
        s.stored(receive.local_addr + 40, &data);
        s.completes(&[datagram(s, &receive, &packets)])?;
    }
    for room in [0, 39, 48] {
        let short = s.receive(UD, room)?;
        s.give(send(0, &[1; 9]).on(UD))?;
        s.completes(&[unused(&short, LocLenErr)])?;
    }
    // Datagrams back to back keep their own senders, and one with a wrong Q_Key uses no receive.
    let receives = [s.receive(UD, 99)?, s.receive(UD, 99)?];
    let (mut wrong, _) = s.wire.frame(&send(0, &[1]).on(UD).0[0]);
    wrong.deth.iter_mut().for_each(|deth| deth.q_key ^= 1);
    s.probe.end.arrive(emit(&wrong).bytes);
    let completions = receives.map(|receive| {
        s.wire.peer.qps[UD].number.0 ^= 0x5_0000;
        let packets = send(0, &[]).on(UD);
        s.queue(&packets);
        datagram(s, &receive, &packets)
    });
    s.settle()?;
    s.completes(&completions)?;

    let mut reply = s.work(UD, Send, 9);
    reply.peer = completions[1].peer;
    s.wire.own.qps[UD].peer = reply.peer;
    leaves(s, reply, 0)
}

fn ud_errors(s: &mut Script) -> Outcome {
    let mut lost = s.work(UD, Send, 9);
    (lost.peer.lid, lost.peer.mac) = (Lid(0), 0);
    s.post(&[lost])?;
    s.completes(&[ended(&lost, LocQpOpErr)])?;
    let lacking = [Write, WriteImm, Read, SendInv].map(|opcode| (opcode, 8, LocQpOpErr));
    send_errors(
        s,
        UD,
        &[
            &lacking[..],
            &[(Send, MTU + 1, LocLenErr), (Send, 9, LocProtErr)],
        ]
        .concat(),
    )
}

fn strangers(s: &mut Script) -> Outcome {
    let _receives = [s.receive(0, 99)?, s.receive(UD, 99)?];
    let cnp = Opcode::cnp(s.probe.target.link);
    for (qp, opcode) in [
        (0, Opcode(0x24)),
        (0, cnp),
        (UD, Opcode(4)),
        (UD, Opcode(0x7F)),
        (UD, cnp),
    ] {
        let (mut packet, _) = s.wire.frame(&send(0, &[0; 16]).on(qp).0[0]);
        packet.bth.iter_mut().for_each(|bth| bth.opcode = opcode);
        s.probe.end.arrive(emit(&packet).bytes);
    }
    s.settle()?;
    s.takes_write(0, 0, 1)
}
