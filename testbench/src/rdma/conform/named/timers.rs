//! The RC requester's timers and retry counts.

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "timer.timeout",
        "The ACK timer lasts 4.096 µs × 2^timeout, and 0 turns it off",
        timeout,
    ),
    Test::named(
        "timer.restart",
        "It runs while anything is open, and restarts on progress alone",
        restart,
    ),
    Test::named(
        "timer.wrap",
        "Timers outlast a wrap of the time, and any jump",
        wrap,
    ),
    Test::named(
        "timer.retries",
        "A timeout or a NAK costs a retry, 7 means seven, and progress reloads them",
        retries,
    ),
    Test::named("timer.rnr_wait", "Each RNR code has its wait", rnr_wait),
    Test::named(
        "timer.long_rnr",
        "An RNR wait stops the ACK timer, and Linux's NAK 0x60 after it costs nothing",
        long_rnr,
    ),
    Test::named(
        "timer.rnr_retries",
        "RNR NAKs have a count of their own, in which 7 means for ever",
        rnr_retries,
    ),
    Test::named(
        "timer.lossy_rnr",
        "An RNR NAK reloads the retries, so that losses during a long wait do not add up",
        lossy_rnr,
    ),
    Test::named(
        "timer.no_retries",
        "With a count of 0, a NAK fails its request even if it brings progress",
        no_retries,
    ),
    Test::named(
        "timer.rnr_twice",
        "A second RNR NAK during the wait neither counts nor prolongs it",
        rnr_twice,
    ),
];

/// In units of 10 µs.
const RNR_WAITS: [u32; 32] = [
    65536, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536,
    2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
];

/// Nothing happens just before so many microseconds, and `packets` leave just after.
#[track_caller]
fn after(s: &mut Script, microseconds: u32, packets: &Burst) -> Outcome {
    s.wait(microseconds - 1)?;
    s.wait(3)?;
    s.sees(packets.clone())
}

fn timeout(s: &mut Script) -> Outcome {
    for timeout in 0..32 {
        s.restart_with(0, |qp| qp.attributes.timeout = timeout)?;
        let (work, packets) = s.sends(0, [(Write, 1)])?;
        if timeout == 0 {
            (0..5).try_for_each(|_| s.wait(1 << 30))?;
        } else {
            after(
                s,
                ((4096u64 << timeout) / 1000).min(1 << 31) as u32,
                &packets,
            )?;
        }
        s.give(ack(0, 0))?;
        s.succeeds(&work)?;
    }
    Ok(())
}

fn restart(s: &mut Script) -> Outcome {
    s.wait(TIMEOUT / 2)?;
    let (work, packets) = s.sends(0, [(Write, 600), (Read, 300)])?;
    s.wait(TIMEOUT - 100)?;
    s.give(ack(0, 0))?;
    s.wait(TIMEOUT - 100)?;
    s.give(ack(0, 0))?;
    s.wait(100)?;
    s.sees(packets.part(1..))?;
    after(s, TIMEOUT - 4, &packets.part(1..))?;
    let data = s.data(300);
    s.wait(TIMEOUT - 100)?;
    s.give(response(3, &data, 0).at(0))?;
    s.stored(work[1].local_addr, &data[..256]);
    s.succeeds(&work[..1])?;
    after(s, TIMEOUT - 4, &rest_of(&work[1], 3, 1))?;
    s.give(response(4, &data[256..], 0))?;
    s.stored(work[1].local_addr, &data);
    s.succeeds(&work[1..])?;
    (0..9).try_for_each(|_| s.wait(TIMEOUT))?;
    let (_, packets) = s.sends(5, [(Send, 1)])?;
    after(s, TIMEOUT - 4, &packets)
}

fn wrap(s: &mut Script) -> Outcome {
    let longest = (1 << 31) - 1;
    s.wait(longest)?;
    s.wait(longest - 100)?;
    let (_, packets) = s.sends(0, [(Send, 1)])?;
    s.wait(101)?;
    after(s, TIMEOUT - 105, &packets)?;
    for _ in 0..3 {
        s.wait(TIMEOUT - 10)?;
        s.wait(longest)?;
        s.sees(packets.clone())?;
    }
    s.wait(TIMEOUT - 10)?;
    s.give(nak(0, NOT_READY, 0))?;
    s.wait(longest)?;
    s.sees(packets)
}

fn retries(s: &mut Script) -> Outcome {
    for count in [0, 1, 2, 4, 7] {
        s.restart_with(0, |qp| qp.attributes.retry_cnt = count)?;
        let (work, packets) = s.sends(0, [(Write, 300), (Send, 1)])?;
        for oldest in 0..2 {
            for _ in 0..count {
                s.wait(TIMEOUT)?;
                s.sees(packets.part(oldest..))?;
            }
            s.give(ack(0, 0))?;
        }
        s.wait(TIMEOUT)?;
        s.fails(&[], &work, RetryExcErr)?;
    }
    for cost in [nak(0, GAP, 0), ack(1, 0)] {
        s.restart_with(0, |qp| qp.attributes.retry_cnt = 2)?;
        let (work, packets) = s.sends(0, [(Read, 1), (Send, 1)])?;
        s.ask(cost.clone(), packets.clone())?;
        s.wait(TIMEOUT)?;
        s.sees(packets)?;
        s.give(cost)?;
        s.fails(&[], &work, RetryExcErr)?;
    }
    Ok(())
}

fn rnr_wait(s: &mut Script) -> Outcome {
    let (work, packets) = s.sends(0, [(WriteImm, 300), (Send, 1)])?;
    for (code, wait) in (0..).zip(RNR_WAITS) {
        s.give(nak(1, RNR + code, 0))?;
        after(s, 10 * wait, &packets.part(1..))?;
    }
    s.give(ack(2, 0))?;
    s.succeeds(&work)
}

fn long_rnr(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.attributes.retry_cnt = 0)?;
    let (work, packets) = s.sends(0, [(Send, 300)])?;
    s.give(nak(0, RNR, 0) + nak(0, GAP, 0))?;
    s.wait(300_000)?;
    let (more, later) = s.posts(2, [(Write, 1)])?;
    after(s, 355_360, &(packets + later))?;
    s.wait(TIMEOUT - 10)?;
    s.give(ack(1, 0))?;
    s.succeeds(&work)?;
    s.wait(TIMEOUT)?;
    s.fails(&[], &more, RetryExcErr)
}

fn rnr_retries(s: &mut Script) -> Outcome {
    for count in [0, 1, 6, 7] {
        s.restart_with(0, |qp| {
            (qp.attributes.rnr_retry, qp.attributes.retry_cnt) = (count, 0)
        })?;
        let (work, packets) = s.sends(0, [(Send, 1), (Send, 1), (Send, 1)])?;
        for psn in 0..2 {
            for _ in 0..if count == 7 { 10 } else { count } {
                s.give(nak(psn, NOT_READY, 0))?;
                s.wait(RNR_WAIT + 2)?;
                s.sees(packets.part(psn as usize..))?;
            }
            s.give(ack(0, 0))?;
            s.succeeds(&work[psn as usize..1])?;
        }
        if count < 7 {
            s.give(nak(1, NOT_READY, 0))?;
            s.fails(&[], &work[1..], RnrRetryExcErr)?;
        }
    }
    Ok(())
}

fn lossy_rnr(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.attributes.retry_cnt = 1)?;
    let (_, packets) = s.sends(0, [(Send, 1)])?;
    for _ in 0..3 {
        s.wait(TIMEOUT)?;
        s.sees(packets.clone())?;
        s.give(nak(0, NOT_READY, 0))?;
        s.wait(RNR_WAIT + 2)?;
        s.sees(packets.clone())?;
    }
    Ok(())
}

fn no_retries(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| {
        (qp.attributes.rnr_retry, qp.attributes.retry_cnt) = (0, 0)
    })?;
    for (syndrome, status) in [(GAP, RetryExcErr), (NOT_READY, RnrRetryExcErr)] {
        let (work, _) = s.sends(0, [(WriteImm, 300)])?;
        s.give(nak(1, syndrome, 0))?;
        s.fails(&[], &work, status)?;
    }
    Ok(())
}

fn rnr_twice(s: &mut Script) -> Outcome {
    for opcode in [Send, Read] {
        s.restart_with(0, |qp| qp.attributes.rnr_retry = 1)?;
        let (work, packets) = s.sends(0, [(opcode, 1)])?;
        s.give(nak(0, NOT_READY, 0))?;
        s.wait(100)?;
        s.give(nak(0, NOT_READY, 0))?;
        after(s, RNR_WAIT - 100, &packets)?;
        s.give(nak(0, NOT_READY, 0))?;
        s.fails(&[], &work, RnrRetryExcErr)?;
    }
    Ok(())
}
