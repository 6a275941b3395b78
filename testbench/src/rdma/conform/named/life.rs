//! A QP is halted and used again, and the counters count.

use ibforge_model::address::Psn;
use ibforge_model::{Frame, emit};

use super::super::twin;
use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "qp.halt",
        "A halted QP flushes its work, sends nothing, and raises no event",
        halt,
    ),
    Test::named(
        "qp.restart",
        "A restart keeps the receives, unless sends are open",
        restart,
    ),
    Test::named(
        "qp.reuse",
        "A QP that is used again inherits no PSN, MSN, message, silence, count or timer",
        reuse,
    ),
    Test::named(
        "qp.busy_halt",
        "A QP that is halted and restarted in mid-stream leaves nothing behind",
        busy_halt,
    ),
    Test::named(
        "qp.early_receive",
        "A receive may be posted before its QP may send or receive",
        early_receive,
    ),
    Test::named(
        "qp.counters",
        "Each counter counts its own events",
        counters,
    ),
    Test::named(
        "qp.one_side",
        "Each PSN register restarts its own side, and both of a QP in error",
        one_side,
    ),
    Test::named(
        "qp.verdicts",
        "The port's counters count each wrong field, CRC and size as the model's do",
        verdicts,
    ),
];

fn halt(s: &mut Script) -> Outcome {
    let (mut work, _) = s.sends(0, [(Write, 300), (Read, 1)])?;
    let (data, receives) = (s.data(300), [s.receive(0, 300)?, s.receive(0, 1)?]);
    s.give(send(0, &data).at(0))?;
    s.stored(receives[0].local_addr, &data[..256]);
    s.halt(0)?;
    let flushed = [
        work.map(|it| ended(&it, WrFlushErr)),
        receives.map(|it| unused(&it, WrFlushErr)),
    ];
    s.completes(&flushed.concat())?;
    let failure = s.probe.end.failure(s.wire.own.qps[0].number)?;
    s.require(failure.is_some(), "the QP's state", "it has not failed")?;
    s.give(send(0, &data) + response(2, &[1], 0))?;
    s.wait(TIMEOUT)?;
    work[0].signaled = false;
    s.post(&work[..1])?;
    s.completes(&[ended(&work[0], WrFlushErr)])?;
    s.makes_write(OTHER, 0)?;
    s.restart(0)?;
    s.is_in(0, None)?;
    s.makes_write(0, 0)?;
    s.takes_write(0, 0, 1)
}

fn restart(s: &mut Script) -> Outcome {
    let (data, receives) = (s.data(300), [s.receive(0, 300)?, s.receive(0, 1)?]);
    s.give(send(0, &data).at(0))?;
    s.stored(receives[0].local_addr, &data[..256]);
    s.restart(0)?;
    s.ask(send(0, &data[9..]), ack(1, 1))?;
    s.stored(receives[0].local_addr, &data[9..]);
    s.completes(&[received(&receives[0], 291)])?;
    let ([work], _) = s.sends(0, [(Write, 1)])?;
    s.restart(0)?;
    s.completes(&[ended(&work, WrFlushErr), unused(&receives[1], WrFlushErr)])?;
    s.is_in(0, None)?;
    s.makes_write(0, 0)?;
    s.takes_write(0, 0, 1)
}

fn reuse(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| {
        let own = &mut qp.attributes;
        (own.retry_cnt, own.rnr_retry, own.max_rd_atomic) = (1, 1, 1);
    })?;
    for _ in 0..3 {
        s.ask(write(1, 0, &[1]), nak(0, GAP, 0))?;
        s.takes_write(0, 0, 1)?;
        let data = s.data(600);
        s.ask(write(1, 0, &data).at(0) + write(3, 0, &[1]), nak(2, GAP, 1))?;
        s.stored(ADDRESS, &data[..256]);
        let (work, packets) = s.sends(0, [(Send, 1), (Read, 600)])?;
        s.ask(nak(0, GAP, 0), packets)?;
        s.give(nak(0, NOT_READY, 0))?;
        s.halt(0)?;
        s.completes(&work.map(|it| ended(&it, WrFlushErr)))?;
        s.restart(0)?;
    }
    s.wait(TIMEOUT)
}

fn busy_halt(s: &mut Script) -> Outcome {
    for (frames, halts) in [(1, true), (3, true), (7, true), (2, false), (6, false)] {
        let work = [s.work(0, Write, 20 * MTU), s.work(0, Send, 9)];
        let (data, receive) = (s.data(5 * MTU), s.receive(0, 5 * MTU)?);
        work.iter().try_for_each(|it| s.probe.end.post(it))?;
        s.queue(&(read(0, 0, 20 * MTU) + send(20, &data).part(..4)));
        s.probe.run(|probe| probe.sent.len() >= frames)?;
        if halts {
            s.probe.end.halt_qp(&s.wire.own.qps[0])?;
            s.probe.run(|probe| probe.completions.len() == 3)?;
        } else {
            // The packets that are still to come are duplicates then.
            let qp = &mut s.wire.own.qps[0];
            qp.recv_psn = qp.recv_psn.map(|psn| psn + 1000);
            s.probe.end.start_qp(qp)?;
            s.probe.run(|probe| probe.completions.len() == 3)?;
        }
        // The buffers are the user's again.
        s.undefined(receive.local_addr, 5 * MTU);
        s.probe.accesses.clear();
        s.settle()?;
        let buffer = work[0].local_addr..work[0].local_addr + u64::from(work[0].length);
        let late = s
            .probe
            .accesses
            .iter()
            .find(|it| buffer.contains(&it.address));
        s.require(
            late.is_none(),
            "a completed buffer",
            format!("there was {late:x?}"),
        )?;
        s.probe.sent.clear();
        let sends = work.map(|it| ended(&it, WrFlushErr));
        s.completes(&[&sends[..], &[unused(&receive, WrFlushErr)]].concat())?;
        s.restart(0)?;
        s.makes_write(0, 0)?;
        s.takes_write(0, 0, 1)?;
        s.restart(0)?;
    }
    Ok(())
}

fn early_receive(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| (qp.send, qp.receive) = (false, false))?;
    let receive = s.receive(0, 9)?;
    s.give(send(0, &[1]))?;
    s.restart_with(0, |qp| (qp.send, qp.receive) = (true, true))?;
    s.ask(send(0, &[2]), ack(0, 1))?;
    s.stored(receive.local_addr, &[2]);
    s.completes(&[received(&receive, 1)])
}

fn counters(s: &mut Script) -> Outcome {
    let (work, packets) = s.sends(0, [(Send, 1), (Send, 1)])?;
    s.ask(nak(0, GAP, 0), packets.clone())?;
    for _ in 0..2 {
        s.wait(TIMEOUT)?;
        s.sees(packets.clone())?;
    }
    for _ in 0..3 {
        s.give(nak(0, NOT_READY, 0))?;
        s.wait(RNR_WAIT + 2)?;
        s.sees(packets.clone())?;
    }
    s.give(ack(1, 0))?;
    s.succeeds(&work)?;
    s.ask(write(1, 0, &[1]) + write(2, 0, &[1]), nak(0, GAP, 0))?;
    (0..4).try_for_each(|_| s.ask(send(0, &[1]), nak(0, NOT_READY, 0)))?;
    s.takes_write(0, 0, 1)?;
    (0..5).try_for_each(|_| s.ask(write(0, 0, &[1]), ack(0, 1)))?;
    s.break_memory(ADDRESS, 1, true, true);
    s.ask(write(1, 0, &[1]), nak(1, BROKEN, 0).any_msn())?;
    s.has_failed(RemOpErr)?;
    s.refuses(read(0, LENGTH, 1), DENIED)?;
    let mut stray = s.work(0, Write, 1);
    stray.qp.0 ^= 1 << 23;
    s.post(&[stray])?;
    s.completes(&[ended(&stray, LocQpOpErr)])?;

    let counters = s.probe.end.counters()?;
    let expected = [
        ("resends", 6),
        ("timeouts", 2),
        ("naks_received", 1),
        ("rnr_naks_received", 3),
        ("naks_sent", 3),
        ("rnr_naks_sent", 4),
        ("duplicates", 5),
        ("memory_errors", 1),
        ("completions", 3),
        ("qp_errors", 2),
        ("delivered", 19),
        ("psn_gaps", 1),
        ("send_accepted", 2),
        ("send_refused", 1),
        ("port_xmit_pkts", 27),
    ];
    for (name, count) in expected {
        let found = counters.iter().find(|it| it.0 == name);
        s.equal(name, found.map_or(0, |it| it.1), count)?;
    }
    Ok(())
}

fn one_side(s: &mut Script) -> Outcome {
    s.takes_write(0, 0, 1)?;
    let (work, _) = s.sends(0, [(Write, 1)])?;
    s.wire.own.qps[0].recv_psn = Some(Psn(77));
    if !s
        .probe
        .end
        .start_qp_without(&s.wire.own.qps[0], "send_psn")?
    {
        return Ok(());
    }
    s.takes_write(0, 0, 1)?;
    s.give(ack(0, 0))?;
    s.succeeds(&work)?;

    s.wire.own.qps[0].send_psn = Psn(99);
    s.probe
        .end
        .start_qp_without(&s.wire.own.qps[0], "recv_psn")?;
    s.makes_write(0, 0)?;
    s.takes_write(0, 1, 2)?;
    for register in ["send_psn", "recv_psn"] {
        s.ask(read(2, LENGTH, 1), nak(2, DENIED, 2))?;
        s.events(&[(0, RemAccessErr)])?;
        s.probe.end.start_qp_without(&s.wire.own.qps[0], register)?;
        s.settle()?;
        s.makes_write(0, 0)?;
        s.takes_write(0, 0, 1)?;
        s.takes_write(0, 1, 2)?;
    }
    Ok(())
}

fn verdicts(s: &mut Script) -> Outcome {
    let mut model = twin::engine(s.probe.target, &s.wire.own, 0);
    let format = s.probe.target.link.into();
    // Whatever passes the port finds nothing open and no receive, or is a duplicate.
    let sends = send(-1, &[]) + send(-1, &[]).on(UD);
    let long = sends.at(0).carrying(&[0; MTU as usize + 4]);
    let wrong = long + bare(1, -1).carrying(&[0; 4]) + bare(0x1F, -1);
    let mut frames: Vec<_> = wrong.0.iter().map(|it| s.wire.frame(it).1).collect();
    let (mut stranger, _) = s.wire.frame(&sends.0[0]);
    for code in [0x24, 0x44, 0xA4, 0xFF] {
        stranger.bth.iter_mut().for_each(|bth| bth.opcode.0 = code);
        frames.push(emit(&stranger).bytes);
    }
    for sketch in (ack(0, 0) + sends.at(1)).0 {
        let (packet, frame) = s.wire.frame(&sketch);
        for field in packet.fields() {
            if ["opcode", "psn"].contains(&field.name) {
                continue;
            }
            for value in [0, field.value ^ 1, u128::MAX >> (128 - field.width)] {
                let mut packet = packet.clone();
                let set = packet.set(field.header, field.name, value);
                set.expect("it fits");
                frames.push(emit(&packet).bytes);
            }
        }
        for from_end in [0, 3] {
            let mut frame = frame.clone();
            *frame.iter_mut().nth_back(from_end).expect("it has a CRC") ^= 1;
            frames.push(frame);
        }
        frames.push(frame[..frame.len() - 4].to_vec());
    }
    for frame in frames {
        model.receive(&Frame::new(format, frame.clone()));
        s.probe.end.arrive(frame);
    }
    s.settle()?;
    // The duplicates' ACKs may be coalesced.
    s.probe.sent.clear();
    for (name, count) in s.probe.end.counters()? {
        if !name.starts_with("port_xmit") {
            s.equal(name, count, model.counters().get(name))?;
        }
    }
    Ok(())
}
