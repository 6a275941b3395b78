//! What the RC responder does with requests that it has had before.

use ibforge_model::port::Region;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "duplicate.write",
        "A Send or Write is acknowledged again, and not carried out",
        sends_and_writes,
    ),
    Test::named(
        "duplicate.before_read",
        "Its ACK never reaches a later Read or atomic",
        before_read,
    ),
    Test::named(
        "duplicate.read",
        "A Read is read again, whole or in part, opening with First or Only",
        reads,
    ),
    Test::named(
        "duplicate.mid_write",
        "A duplicate leaves the message under way alone",
        mid_write,
    ),
    Test::named(
        "duplicate.atomic",
        "An atomic, Atomic Write or Flush gets its first answer, and touches no memory",
        atomics,
    ),
    Test::named(
        "duplicate.forgotten",
        "The last Reads and atomics are kept, and an older one is dropped",
        forgotten,
    ),
    Test::named(
        "duplicate.denied",
        "A Read that the regions no longer allow is dropped",
        denied,
    ),
    Test::named(
        "duplicate.in_flight",
        "A duplicate may come while its responses and later ones are leaving",
        in_flight,
    ),
    Test::named(
        "duplicate.owed",
        "A duplicate's ACK does not displace a later ACK or NAK that waits",
        owed,
    ),
];

fn sends_and_writes(s: &mut Script) -> Outcome {
    let (data, other) = (s.data(600), s.data(600));
    let (receive, _spare) = (s.receive(0, 600)?, s.receive(0, 600)?);
    s.ask(write(0, 0, &data) + send(3, &data), ack(5, 2))?;
    s.stored(ADDRESS, &data);
    s.stored(receive.local_addr, &data);
    s.completes(&[received(&receive, 600)])?;
    let again = write(0, 0, &other) + send(3, &other) + message(SendInv, 5, 0, &[], KEY);
    for index in 0..7 {
        s.ask(again.at(index), ack(5, 2))?;
        s.untouched()?;
    }
    s.takes_write(0, 6, 3)
}

fn before_read(s: &mut Script) -> Outcome {
    s.takes_write(0, 0, 1)?;
    s.ask(read(1, 0, 300), response(1, &s.region(0, 300), 2))?;
    s.ask(write(0, 0, &[1]), ack(0, 0).any_msn())?;
    s.takes_write(0, 3, 3)?;
    s.takes_write(0, 4, 4)?;
    s.ask(write(0, 0, &[1]), ack(0, 0).any_msn())?;
    s.ask(write(3, 0, &[1]), ack(4, 4))?;
    s.ask(fetch_add(5, 0, 0), atomic_ack(5, s.word(0), 5))?;
    s.ask(write(3, 0, &[1]), ack(3, 0).any_msn())
}

fn reads(s: &mut Script) -> Outcome {
    s.ask(read(0, 5, 900), response(0, &s.region(5, 900), 1))?;
    s.ask(read(4, 2000, 10), response(4, &s.region(2000, 10), 2))?;
    for psn in 0..4 {
        s.fill(ADDRESS, 1000);
        let (offset, length) = (5 + 256 * psn as u64, 900 - 256 * psn as u32);
        let answer = response(psn, &s.region(offset, length), 0);
        s.ask(read(psn, offset, length), answer.any_msn())?;
    }
    // A requester that goes back asks for all of them again.
    let answers = response(2, &s.region(517, 388), 0) + response(4, &s.region(2000, 10), 0);
    s.ask(read(2, 517, 388) + read(4, 2000, 10), answers.any_msn())?;
    // It may not take more PSNs than it had.
    s.give(read(3, 773, 1000))?;
    s.takes_write(0, 5, 3)
}

fn mid_write(s: &mut Script) -> Outcome {
    let (old, data) = (s.word(0), s.data(700));
    let answers = response(0, &s.region(0, 600), 1) + atomic_ack(3, old, 2);
    s.ask(read(0, 0, 600) + fetch_add(3, 0, 0), answers.clone())?;
    s.takes_write(0, 4, 3)?;
    let packets = write(5, 0x1000, &data);
    s.give(packets.at(0))?;
    s.stored(ADDRESS + 0x1000, &data[..256]);
    s.ask(read(0, 0, 600) + fetch_add(3, 0, 0), answers.any_msn())?;
    s.ask(write(4, 0, &[1]), ack(5, 3))?;
    s.ask(packets.at(0), ack(5, 3))?;
    s.ask(packets.part(1..), ack(7, 4))?;
    s.stored(ADDRESS + 0x1000, &data);
    Ok(())
}

fn atomics(s: &mut Script) -> Outcome {
    let old = [s.word(0), s.word(8)];
    let requests = fetch_add(0, 0, 3) + compare_swap(1, 8, old[1], 4);
    let requests = requests + atomic_write(2, 16, 5) + flush(3, 0, 8, 1);
    let answers = atomic_ack(0, old[0], 1) + atomic_ack(1, old[1], 2);
    let answers = answers + response(2, &[], 3) + response(3, &[], 4);
    s.ask(requests.clone(), answers.clone())?;
    s.stored(
        ADDRESS,
        &[old[0].wrapping_add(3), 4, 5]
            .map(u64::to_le_bytes)
            .concat(),
    );
    s.check()?;
    s.fill(ADDRESS, 24);
    for index in [3, 0, 2, 1] {
        s.ask(requests.at(index), answers.at(index).any_msn())?;
        s.untouched()?;
    }
    s.ask(requests, answers.any_msn())?;
    s.takes_write(0, 4, 5)?;
    // That PSN was a Write's.
    s.give(fetch_add(4, 0, 1) + read(4, 0, 1))?;
    s.untouched()
}

fn forgotten(s: &mut Script) -> Outcome {
    let kept = s.probe.target.config.reads as i32;
    let exchange = |s: &Script, psn: i32| match (8 * psn as u64, psn as u32 + 1) {
        (offset, msn) if psn % 3 == 0 => (
            fetch_add(psn, offset, 0),
            atomic_ack(psn, s.word(offset), msn),
        ),
        (offset, msn) => (
            read(psn, offset, 4),
            response(psn, &s.region(offset, 4), msn),
        ),
    };
    for psn in 0..kept + 2 {
        let (request, answer) = exchange(s, psn);
        s.ask(request, answer)?;
    }
    for psn in 0..kept + 2 {
        let (request, answer) = exchange(s, psn);
        s.ask(request, if psn < 2 { nothing() } else { answer.any_msn() })?;
    }
    // Nothing is kept from before a restart.
    let expected = s.qp(0).recv_psn.map(|psn| psn + (kept + 2) as u32);
    s.restart_with(0, |qp| qp.recv_psn = expected)?;
    s.give(read(-1, 0, 4) + fetch_add(-2, 0, 1) + fetch_add(-3, 0, 1))?;
    s.takes_write(0, 0, 1)
}

fn denied(s: &mut Script) -> Outcome {
    s.ask(read(0, 0, 100), response(0, &s.region(0, 100), 1))?;
    s.give(read(0, 0, 100).keyed(!KEY) + read(0, LENGTH - 99, 100))?;
    s.untouched()?;
    let mut region = Region::new(KEY, VA, LENGTH, ADDRESS);
    region.access.read = false;
    s.set_region(0, Some(region))?;
    s.give(read(0, 0, 100))?;
    s.untouched()?;
    s.takes_write(0, 1, 2)
}

fn in_flight(s: &mut Script) -> Outcome {
    let (length, old) = (100 * MTU, s.word(0x7000));
    let bytes = s.region(0, length);
    let later = fetch_add(100, 0x7000, 0) + read(101, 0, length);
    let answers = response(0, &bytes, 0) + atomic_ack(100, old, 0) + response(101, &bytes, 0);
    for left in [3, 60, 130] {
        s.check()?;
        s.queue(&(read(0, 0, length) + later.clone()));
        s.probe.run(|probe| probe.sent.len() >= left)?;
        s.queue(&(read(2, 512, length - 512) + later.clone()));
        s.settle()?;
        // The first answers break off anywhere. After the replay, each later one comes at least once.
        let sent = s.sent()?;
        let opens = |it: &_| response(2, &bytes[512..], 0).any_msn().0[0].allows(it);
        let before = sent.iter().position(opens).unwrap_or(0).min(201);
        s.are(&sent[..before], answers.part(..before).any_msn())?;
        s.are(
            &sent[before..],
            (response(2, &bytes[512..], 0) + answers.part(100..)).any_msn(),
        )?;
        s.restart(0)?;
    }
    Ok(())
}

fn owed(s: &mut Script) -> Outcome {
    let length = 100 * MTU;
    let answers = response(1, &s.region(0, length), 2);
    for (psn, owed) in [(101, ack(101, 3)), (102, nak(101, GAP, 2))] {
        s.takes_write(0, 0, 1)?;
        s.stall(Bus::Wire, true)?;
        s.give(read(1, 0, length) + write(psn, 0, &[]))?;
        s.give((0..3).map(|_| write(0, 0, &[])).collect())?;
        s.stall(Bus::Wire, false)?;
        // The duplicates get ACKs of their own if the way out had room for all before them.
        let mut sent = s.sent()?;
        sent.retain(|it| !it.is_plain_ack() || it.psn() > 0);
        s.are(&sent, answers.clone() + owed)?;
        s.restart(0)?;
    }
    Ok(())
}
