//! What QPs share: the wire, the room for requests, and the ways out.

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "sharing.waiting",
        "A QP that waits, retries or has failed holds up no other",
        waiting,
    ),
    Test::named(
        "sharing.fairness",
        "QPs take turns, as requesters and as responders",
        fairness,
    ),
    Test::named(
        "sharing.full",
        "Requests beyond the engine's room wait, and none is lost",
        full,
    ),
    Test::named(
        "sharing.completions",
        "A stalled reader of completions loses none",
        completions,
    ),
    Test::named(
        "sharing.events",
        "An event that waits holds nothing up, and is not lost",
        events,
    ),
    Test::named(
        "sharing.wire",
        "A stalled wire loses no packet, and requests are still taken",
        wire,
    ),
];

fn waiting(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| {
        (qp.attributes.window, qp.attributes.max_rd_atomic) = (32, 1)
    })?;
    let mut psn = 0;
    let mut goes_on = |s: &mut Script| {
        s.makes_write(OTHER, psn)?;
        psn += 1;
        s.takes_write(OTHER, psn - 1, psn as u32)
    };
    let (work, packets) = s.posts(0, [(Read, 1), (Read, 1), (Send, 40 * MTU)])?;
    s.sees(packets.at(0))?;
    goes_on(s)?;
    s.answer(&work[0], 0)?;
    s.succeeds(&work[..1])?;
    s.sees(packets.part(1..33))?;
    goes_on(s)?;
    s.give(nak(1, NOT_READY, 0))?;
    goes_on(s)?;
    s.ask(send(0, &[1]), nak(0, NOT_READY, 0))?;
    goes_on(s)?;
    s.halt(0)?;
    s.completes(&[ended(&work[1], WrFlushErr), ended(&work[2], WrFlushErr)])?;
    goes_on(s)
}

fn fairness(s: &mut Script) -> Outcome {
    const PACKETS: u32 = 120;
    let work = [0, OTHER].map(|qp| s.work(qp, Write, PACKETS * MTU));
    s.check()?;
    work.iter().try_for_each(|it| s.probe.end.post(it))?;
    s.queue(&(read(0, 0, PACKETS * MTU) + read(0, 0, PACKETS * MTU).on(OTHER)));
    s.settle()?;
    let sent = s.sent()?;
    let answer = response(0, &s.region(0, PACKETS * MTU), 1);
    let expected =
        s.packets(&work[0], 0) + s.packets(&work[1], 0) + answer.clone() + answer.on(OTHER);
    s.are(&sent, expected)?;
    // Once all four have begun, each has a place in any dozen packets.
    let streams: Vec<_> = sent
        .iter()
        .map(|it| 2 * it.qp + usize::from(it.is_response()))
        .collect();
    let begun = (0..4)
        .filter_map(|own| streams.iter().position(|&it| it == own))
        .max();
    let begun = begun.unwrap_or(0);
    s.require(
        begun < PACKETS as usize,
        "taking turns",
        format!("one began after {begun} packets"),
    )?;
    let mut dozens = streams[begun..][..PACKETS as usize].windows(12);
    let unfair = dozens.find(|dozen| (0..4).any(|own| !dozen.contains(&own)));
    s.require(
        unfair.is_none(),
        "taking turns",
        format!("they came as {unfair:?}"),
    )
}

fn full(s: &mut Script) -> Outcome {
    let count = s.probe.target.config.requests.min(512) as i32 + 20;
    s.restart_with(0, |qp| qp.attributes.window = 4096)?;
    let work: Vec<_> = (0..count).map(|_| s.work(0, Write, 0)).collect();
    let packets: Burst = (0..count)
        .map(|psn| s.packets(&work[psn as usize], psn))
        .collect();
    s.post(&work)?;
    let mut done = 0;
    while done < work.len() {
        let open = s.probe.sent.len();
        let least = s.probe.target.config.requests.min(work.len() - done);
        s.require(
            open >= least,
            "requests in flight",
            format!("there are only {open}"),
        )?;
        s.sees(packets.part(done..work.len().min(done + open)))?;
        s.give(ack((done + open) as i32 - 1, 0))?;
        s.succeeds(&work[done..done + open])?;
        done += open;
    }

    let number = s.qp(0).number;
    let receives =
        (0..count as u32).map(|id| ibforge_model::rdma::ReceiveRequest::new(id, number, 0, 0));
    let receives: Vec<_> = receives.collect();
    receives
        .iter()
        .try_for_each(|it| s.probe.end.post_receive(it))?;
    s.settle()?;
    for (chunk, first) in receives.chunks(16).zip((0..).step_by(16)) {
        let end = first + chunk.len() as i32;
        s.ask(
            (first..end).map(|psn| send(psn, &[])).collect(),
            ack(end - 1, end as u32),
        )?;
        s.completes(&chunk.iter().map(|it| received(it, 0)).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn completions(s: &mut Script) -> Outcome {
    let count = s.probe.target.config.requests.min(48) as i32;
    let work: Vec<_> = (0..count).map(|_| s.work(0, Write, 1)).collect();
    let receives = (0..count)
        .map(|_| s.receive(OTHER, 1))
        .collect::<Outcome<Vec<_>>>()?;
    s.post(&work)?;
    s.sees(
        (0..count)
            .map(|psn| s.packets(&work[psn as usize], psn))
            .collect(),
    )?;
    s.stall(Bus::Completions, true)?;
    s.give(
        (0..count)
            .map(|psn| ack(psn, 0) + send(psn, &[psn as u8]).on(OTHER))
            .collect(),
    )?;
    s.probe.end.stall(Bus::Completions, false);
    s.settle()?;
    s.sees(ack(count - 1, count as u32).on(OTHER))?;
    receives
        .iter()
        .zip(0..)
        .for_each(|(it, byte)| s.stored(it.local_addr, &[byte]));
    let sends = work.iter().map(|it| ended(it, Success));
    s.completes(
        &sends
            .chain(receives.iter().map(|it| received(it, 1)))
            .collect::<Vec<_>>(),
    )
}

fn events(s: &mut Script) -> Outcome {
    s.stall(Bus::Events, true)?;
    s.ask(read(0, LENGTH, 1), nak(0, DENIED, 0))?;
    s.makes_write(OTHER, 0)?;
    s.ask(bare(1, 0).on(OTHER), nak(0, INVALID, 0).on(OTHER))?;
    let late = s.receive(0, 1)?;
    s.completes(&[unused(&late, WrFlushErr)])?;
    s.stall(Bus::Events, false)?;
    s.events(&[(0, RemAccessErr), (OTHER, RemInvReqErr)])
}

fn wire(s: &mut Script) -> Outcome {
    s.stall(Bus::Wire, true)?;
    let (work, packets) = s.posts(0, [(Write, 100 * MTU), (Read, 1)])?;
    s.give(read(0, 0, 600) + write(3, 0x1000, &[1]))?;
    s.stored(ADDRESS + 0x1000, &[1]);
    s.give(
        (0..60)
            .map(|psn| write(psn, 0x2000 + psn as u64, &[2]).on(OTHER))
            .collect(),
    )?;
    s.stored(ADDRESS + 0x2000, &[2; 60]);
    s.stall(Bus::Wire, false)?;
    s.sees(packets + response(0, &s.region(0, 600), 1) + ack(3, 2) + ack(59, 60).on(OTHER))?;
    s.answer(&work[1], 100)?;
    s.succeeds(&work)
}
