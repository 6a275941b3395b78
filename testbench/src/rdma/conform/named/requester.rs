//! What the RC requester does when nothing is lost.

use ibforge_model::Operation;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "requester.messages",
        "Each kind of Send and Write is cut at the MTU, and completes at its last ACK",
        messages,
    ),
    Test::named(
        "requester.read",
        "A Read takes a PSN for each response, and fills its buffer",
        reads,
    ),
    Test::named(
        "requester.atomics",
        "Atomics, Atomic Write and Flush carry their operands, and use 8 bytes or none",
        atomics,
    ),
    Test::named(
        "requester.cumulative",
        "An ACK covers its PSN, and a NAK or a response those before",
        cumulative,
    ),
    Test::named(
        "requester.unsignaled",
        "A request that is not signaled completes only if it fails",
        unsignaled,
    ),
    Test::named(
        "requester.stale",
        "A response for a PSN that is not open is ignored",
        stale,
    ),
    Test::named(
        "requester.ack_req",
        "A long message asks for an ACK on every 16th packet",
        ack_req,
    ),
    Test::named(
        "requester.window",
        "It sends no further ahead than its window",
        window,
    ),
    Test::named(
        "requester.read_limit",
        "A Read or atomic over the limit holds up the queue",
        read_limit,
    ),
    Test::named(
        "requester.fence",
        "A fenced request waits for earlier Reads and atomics, and then reads its buffer",
        fence,
    ),
    Test::named(
        "requester.acks",
        "Each of many ACKs back to back is handled",
        acks,
    ),
    Test::named(
        "requester.longest",
        "Messages of 2^31 bytes are begun, and a Read takes 2^23 PSNs",
        longest,
    ),
];

fn messages(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for (index, opcode) in [Write, WriteImm, Send, SendImm, SendInv]
        .into_iter()
        .enumerate()
    {
        for length in [LENGTHS[index], LENGTHS[index + 5], 600] {
            let (work, _) = s.sends(psn, [(opcode, length)])?;
            psn += span(length);
            s.give(ack(psn - 2, 0))?;
            s.give(ack(psn - 1, 0).each(|it| it.bth.mig_req = false))?;
            s.succeeds(&work)?;
        }
    }
    Ok(())
}

fn reads(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for length in LENGTHS {
        let (work, _) = s.sends(psn, [(Read, length)])?;
        s.answer(&work[0], psn)?;
        s.succeeds(&work)?;
        psn += span(length);
    }
    Ok(())
}

fn atomics(s: &mut Script) -> Outcome {
    let kinds = [
        (CompareSwap, 0),
        (FetchAdd, 1000),
        (AtomicWrite, 3),
        (Flush, 5000),
    ];
    let (work, _) = s.sends(0, kinds)?;
    for psn in 0..2 {
        let original = s.noise.word();
        s.give(atomic_ack(psn, original, 0))?;
        s.stored(work[psn as usize].local_addr, &original.to_le_bytes());
        s.succeeds(&[work[psn as usize]])?;
    }
    s.give(response(2, &[], 0) + response(3, &[], 0))?;
    s.untouched()?;
    s.succeeds(&work[2..])?;
    s.makes_write(0, 4)
}

fn cumulative(s: &mut Script) -> Outcome {
    let kinds = [
        (Write, 1),
        (Send, 1),
        (Write, 300),
        (Send, 1),
        (Read, 1),
        (Write, 1),
        (Write, 1),
    ];
    let (work, packets) = s.sends(0, kinds)?;
    // It has a credit count, which is no reason to wait.
    s.give(nak(2, 0, 0))?;
    s.succeeds(&work[..2])?;
    s.answer(&work[4], 5)?;
    s.succeeds(&work[2..5])?;
    s.ask(nak(7, GAP, 0), packets.at(7))?;
    s.succeeds(&work[5..6])?;
    let (more, _) = s.sends(8, [(Send, 1)])?;
    s.give(nak(8, NOT_READY, 0))?;
    s.succeeds(&work[6..])?;
    s.wait(RNR_WAIT + 2)?;
    s.sees(s.packets(&more[0], 8))
}

fn unsignaled(s: &mut Script) -> Outcome {
    let mut work = [Write, Read, Send, Write, Write].map(|opcode| s.work(0, opcode, 4));
    for index in [0, 1, 3, 4] {
        work[index].signaled = false;
    }
    s.post(&work)?;
    s.sees(
        (0..5)
            .map(|psn| s.packets(&work[psn], psn as i32))
            .collect(),
    )?;
    s.answer(&work[1], 1)?;
    s.give(nak(3, DENIED, 0))?;
    s.fails(&work[2..3], &work[3..], RemAccessErr)
}

fn stale(s: &mut Script) -> Outcome {
    let every_kind = |psn| {
        let naks = [GAP, INVALID, NOT_READY].map(|syndrome| nak(psn, syndrome, 0));
        ack(psn, 0) + response(psn, &[1], 0) + atomic_ack(psn, 1, 0) + naks.into_iter().collect()
    };
    s.give(every_kind(0) + every_kind(-1))?;
    s.makes_write(0, 0)?;
    let (work, _) = s.sends(1, [(Write, 1), (Read, 1)])?;
    s.give(
        [0, -1, 3, 4, 258, 1 << 22, 1 << 23, (1 << 23) + 2]
            .map(every_kind)
            .into_iter()
            .collect(),
    )?;
    s.give(every_kind(1).on(OTHER))?;
    s.answer(&work[1], 2)?;
    s.succeeds(&work)?;
    s.give(every_kind(2))?;
    s.makes_write(0, 3)
}

fn ack_req(s: &mut Script) -> Outcome {
    let (_, packets) = s.posts(0, [(Write, 50 * MTU)])?;
    let sent = s.sent()?;
    s.are(&sent, packets)?;
    let asking = sent.iter().filter(|it| it.bth.ack_req);
    let asking = asking.filter(|it| it.bth.opcode.operation() != Some(Operation::WriteLast));
    let psns: Vec<_> = asking.map(|it| it.psn()).collect();
    let every_16th = (psns.first().map_or(0, |first| first % 16)..49).step_by(16);
    s.equal("the packets with AckReq", psns, every_16th.collect())
}

fn window(s: &mut Script) -> Outcome {
    for window in [32, 128] {
        s.restart_with(0, |qp| qp.attributes.window = window as u16)?;
        let (work, packets) = s.posts(0, [(Send, (window as u32 + 9) * MTU), (Read, 1)])?;
        s.sees(packets.part(..window))?;
        s.ask(ack(0, 0), packets.at(window))?;
        s.ask(ack(8, 0), packets.part(window + 1..window + 9))?;
        s.ask(ack(9, 0), packets.part(window + 9..))?;
        s.answer(&work[1], window as i32 + 9)?;
        s.succeeds(&work)?;
    }
    Ok(())
}

fn read_limit(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.attributes.max_rd_atomic = 2)?;
    let kinds = [
        (Read, 300),
        (FetchAdd, 8),
        (Write, 1),
        (Flush, 1),
        (Write, 1),
        (AtomicWrite, 8),
    ];
    let (work, packets) = s.posts(0, kinds)?;
    s.sees(packets.part(..3))?;
    let data = s.data(300);
    s.give(response(0, &data, 0).at(0))?;
    s.stored(work[0].local_addr, &data[..256]);
    s.ask(response(0, &data, 0).at(1), packets.part(3..5))?;
    s.stored(work[0].local_addr, &data);
    s.succeeds(&work[..1])?;
    // Going back opens no more of them, and no fewer.
    s.wait(TIMEOUT)?;
    s.sees(packets.part(1..5))?;
    s.ask(atomic_ack(2, 0, 0), packets.at(5))?;
    s.stored(work[1].local_addr, &[0; 8]);
    s.succeeds(&work[1..2])
}

fn fence(s: &mut Script) -> Outcome {
    let mut work = [Write, Read, FetchAdd, Write, Send].map(|opcode| s.work(0, opcode, 8));
    (work[1].fence, work[3].fence) = (true, true);
    work[3].local_addr = work[2].local_addr;
    s.post(&work)?;
    s.sees(
        (0..3)
            .map(|psn| s.packets(&work[psn], psn as i32))
            .collect(),
    )?;
    s.answer(&work[1], 1)?;
    s.succeeds(&work[..2])?;
    let original = s.noise.word();
    s.give(atomic_ack(2, original, 0))?;
    s.stored(work[2].local_addr, &original.to_le_bytes());
    s.sees(s.packets(&work[3], 3) + s.packets(&work[4], 4))?;
    s.succeeds(&work[2..3])
}

fn acks(s: &mut Script) -> Outcome {
    let count = s.probe.target.config.requests.min(200);
    for qps in [1, 2] {
        let place = |index: usize| (index % qps, (index / qps) as i32);
        let work: Vec<_> = (0..count)
            .map(|index| s.work(place(index).0, Write, 1))
            .collect();
        s.post(&work)?;
        s.sees(
            (0..count)
                .map(|index| s.packets(&work[index], place(index).1))
                .collect(),
        )?;
        s.give(
            (0..count)
                .map(place)
                .map(|(qp, psn)| ack(psn, 0).on(qp))
                .collect(),
        )?;
        s.succeeds(&work)?;
        s.restart(0)?;
    }
    let counters = s.probe.end.counters()?;
    let lost = counters.iter().find(|(name, _)| *name == "overflows");
    s.equal("overflows", lost.map_or(0, |it| it.1), 0)
}

fn longest(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.attributes.window = 32)?;
    let mut work = s.work(0, Write, 40 * MTU);
    let packets = s.packets(&work, 0).stating(1 << 31);
    work.length = 1 << 31;
    s.post(&[work])?;
    s.sees(packets.part(..32))?;
    s.ask(nak(3, GAP, 0), packets.part(3..35))?;
    s.give(nak(4, BROKEN, 0))?;
    // It may have sent the packet for which that NAK made room.
    s.sent()?;
    s.fails(&[], &[work], RemOpErr)?;

    let mut work = [Read, Write].map(|opcode| s.work(0, opcode, 1024));
    work[0].length = 1 << 31;
    s.post(&work)?;
    s.sees(s.packets(&work[0], 0))?;
    let data = s.data(1024);
    s.give(response(0, &data, 0).part(..2))?;
    s.stored(work[0].local_addr, &data[..512]);
    // Its last PSN is open, and the one after is not.
    s.give(ack(1 << 23, 0))?;
    s.ask(
        response((1 << 23) - 2, &data[..512], 0).at(1),
        rest_of(&work[0], 0, 2),
    )
}
