//! What the RC requester does about loss.

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "resend.go_back",
        "A NAK resumes within a message, with no RETH, and memory is read again",
        go_back,
    ),
    Test::named(
        "resend.lossy",
        "A long message ends although each round loses a packet",
        lossy,
    ),
    Test::named(
        "resend.once",
        "After going back it takes no further NAK until progress or a timeout",
        once,
    ),
    Test::named(
        "resend.implied_nak",
        "An ACK, a NAK or a response beyond a Read or an atomic means that its response was lost",
        implied_nak,
    ),
    Test::named(
        "resend.rest_of_read",
        "A Read is asked for again from the missing packet on, once for each hole",
        rest_of_read,
    ),
    Test::named(
        "resend.linux_replay",
        "A replay may open with Middle or Last, as Linux's does",
        linux_replay,
    ),
    Test::named(
        "resend.overtaken",
        "An ACK that overtakes a resend moves it forward",
        overtaken,
    ),
];

fn go_back(s: &mut Script) -> Outcome {
    let (work, _) = s.sends(0, [(WriteImm, 1000), (Send, 600), (AtomicWrite, 8)])?;
    for psn in [0, 2, 3, 4, 5, 7] {
        for it in &work {
            s.fill(it.local_addr, it.message_len());
        }
        let packets = s.packets(&work[0], 0) + s.packets(&work[1], 4) + s.packets(&work[2], 7);
        s.ask(nak(psn, GAP, 0), packets.part(psn as usize..))?;
        s.succeeds(match psn {
            4 => &work[..1],
            7 => &work[1..2],
            _ => &[],
        })?;
    }
    Ok(())
}

fn lossy(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| {
        (qp.attributes.retry_cnt, qp.attributes.window) = (1, 32)
    })?;
    let (work, packets) = s.posts(0, [(Write, 70 * MTU)])?;
    s.sees(packets.part(..32))?;
    for psn in (7..70).step_by(7) {
        s.give(nak(psn as i32, GAP, 0))?;
        s.sees(packets.part(psn..70.min(psn + 32)))?;
    }
    s.give(ack(69, 0))?;
    s.succeeds(&work)
}

fn once(s: &mut Script) -> Outcome {
    let (_, packets) = s.sends(0, [(Write, 1000)])?;
    s.ask(nak(1, GAP, 0), packets.part(1..))?;
    s.give(nak(1, GAP, 0))?;
    s.wait(TIMEOUT)?;
    s.sees(packets.part(1..))?;
    s.ask(nak(1, GAP, 0), packets.part(1..))?;
    s.give(ack(1, 0))?;
    s.ask(nak(2, GAP, 0), packets.part(2..))
}

fn implied_nak(s: &mut Script) -> Outcome {
    let beyond = [
        ack(2, 0),
        ack(1, 0),
        nak(2, GAP, 0),
        nak(2, NOT_READY, 0),
        response(3, &[1], 0),
    ];
    for (opcode, beyond) in [Read, FetchAdd, Flush, AtomicWrite, Read]
        .into_iter()
        .zip(beyond)
    {
        let (work, packets) = s.sends(0, [(Write, 1), (opcode, 8), (Send, 1), (Read, 1)])?;
        s.ask(beyond, packets.part(1..))?;
        s.succeeds(&work[..1])?;
        s.give(ack(2, 0) + response(3, &[1], 0))?;
        s.give(match opcode {
            Read => response(1, &s.bytes(work[1].local_addr, 8), 0),
            FetchAdd => atomic_ack(1, 0, 0),
            _ => response(1, &[], 0),
        })?;
        if opcode == FetchAdd {
            s.stored(work[1].local_addr, &[0; 8]);
        }
        s.succeeds(&work[1..2])?;
        s.answer(&work[3], 3)?;
        s.succeeds(&work[2..])?;
        s.restart(0)?;
    }
    Ok(())
}

fn rest_of_read(s: &mut Script) -> Outcome {
    let ([work, after], packets) = s.sends(0, [(Read, 2000), (Write, 1)])?;
    let data = s.data(2000);
    let all = response(0, &data, 0);
    s.ask(all.part(1..), packets.clone())?;
    s.ask(
        all.part(..2) + all.part(3..) + ack(8, 0),
        rest_of(&work, 0, 2) + packets.at(1),
    )?;
    s.stored(work.local_addr, &data[..512]);
    let replay = response(2, &data[512..], 0);
    s.ask(
        replay.part(..3) + replay.part(4..),
        rest_of(&work, 0, 5) + packets.at(1),
    )?;
    s.stored(work.local_addr, &data[..1280]);
    s.give(response(5, &data[1280..], 0).part(..2))?;
    s.stored(work.local_addr, &data[..1792]);
    s.wait(TIMEOUT)?;
    s.sees(rest_of(&work, 0, 7) + packets.at(1))?;
    s.give(response(7, &data[1792..], 0) + ack(8, 0))?;
    s.stored(work.local_addr, &data);
    s.succeeds(&[work, after])
}

fn linux_replay(s: &mut Script) -> Outcome {
    let (work, _) = s.sends(0, [(Read, 1000)])?;
    let data = s.data(1000);
    let all = response(0, &data, 0);
    s.ask(all.at(0) + all.at(2), rest_of(&work[0], 0, 1))?;
    s.stored(work[0].local_addr, &data[..256]);
    s.give(all.part(1..3))?;
    s.stored(work[0].local_addr, &data[..768]);
    s.wait(TIMEOUT)?;
    s.sees(rest_of(&work[0], 0, 3))?;
    s.give(all.at(3))?;
    s.stored(work[0].local_addr, &data);
    s.succeeds(&work)
}

fn overtaken(s: &mut Script) -> Outcome {
    // The stalled wire holds the resend far behind what was sent.
    s.restart_with(0, |qp| qp.attributes.window = 512)?;
    let (work, packets) = s.sends(0, [(Write, 200 * MTU), (Send, 100 * MTU), (Write, 300)])?;
    s.stall(Bus::Wire, true)?;
    s.wait(TIMEOUT)?;
    s.give(ack(279, 0))?;
    // A buffer that a packet on its way out still needs is not yet the user's.
    let early = std::mem::take(&mut s.probe.completions);
    s.stall(Bus::Wire, false)?;
    s.probe.completions.splice(..0, early);
    let sent = s.sent()?;
    let before = sent.iter().take_while(|it| it.psn() < 200).count();
    s.require(
        before < 200,
        "the resend",
        "it went on through what was acknowledged",
    )?;
    let expected = packets.part(..before) + packets.part(280..);
    s.are(&sent, expected)?;
    s.succeeds(&work[..1])?;
    s.give(ack(301, 0))?;
    s.succeeds(&work[1..])
}
