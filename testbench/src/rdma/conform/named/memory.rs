//! A memory that fails or stalls.

use ibforge_model::address::Psn;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "memory.region_write",
        "An AXI error under a Write gets NAK 0x63, and nothing from there on is acknowledged",
        region_write,
    ),
    Test::named(
        "memory.region_read",
        "An AXI error under a Read gets NAK 0x63 in place of that response",
        region_read,
    ),
    Test::named(
        "memory.region_atomic",
        "An AXI error in either half of an atomic gets NAK 0x63",
        region_atomic,
    ),
    Test::named(
        "memory.receive",
        "An AXI error in a receive's buffer gives it status 4, and the peer NAK 0x63",
        receive,
    ),
    Test::named(
        "memory.source",
        "An AXI error in a buffer that is sent gives status 4 to that request alone",
        source,
    ),
    Test::named(
        "memory.source_resend",
        "The requests before such a buffer are still sent again",
        source_resend,
    ),
    Test::named(
        "memory.sink",
        "An AXI error in the buffer of a Read or an atomic gives status 4",
        sink,
    ),
    Test::named(
        "memory.stall",
        "Nothing is acknowledged or completed before memory has answered",
        stall,
    ),
    Test::named(
        "memory.overflow",
        "Packets that find no room while memory stalls are dropped whole",
        overflow,
    ),
    Test::named(
        "memory.bad_frames",
        "A packet that fails its CRC or the port's checks reaches no memory and gets no answer",
        bad_frames,
    ),
    Test::named(
        "memory.one_burst",
        "A packet fails if any of its bursts does",
        one_burst,
    ),
    Test::named(
        "memory.first_fault",
        "Of several AXI errors under a Read, only the first gets a NAK",
        first_fault,
    ),
    Test::named(
        "memory.many_faults",
        "AXI errors that come together each fail their own QP",
        many_faults,
    ),
    Test::named(
        "memory.backlog",
        "Requests that are posted while a stall has filled every queue are not lost",
        backlog,
    ),
];

/// An offset at which no beat of any bus holds bytes of two packets.
const AT: u64 = 0x300;

fn region_write(s: &mut Script) -> Outcome {
    for index in 0..3 {
        let data = s.data(700);
        s.break_memory(ADDRESS + AT + 256 * index + 100, 1, false, true);
        let packets = write(0, 0, &data[..9]) + write(1, AT, &data) + write(4, 0x1000, &[1]);
        s.ask(
            packets + read(5, 0, 1),
            nak(1 + index as i32, BROKEN, 0).any_msn(),
        )?;
        s.stored(ADDRESS, &data[..9]);
        s.stored(ADDRESS + AT, &data[..256 * index as usize]);
        // Later packets were on their way to memory before it answered.
        s.undefined(ADDRESS + AT + 256 * index, 700 - 256 * index as u32);
        s.undefined(ADDRESS + 0x1000, 1);
        s.takes_write_after(RemOpErr)?;
    }
    let (first, second) = (s.receive(0, 1)?, s.receive(0, 1)?);
    s.break_memory(ADDRESS, 1, false, true);
    s.ask(
        write(0, 0, &[1]) + send(1, &[]) + send(2, &[]),
        nak(0, BROKEN, 0).any_msn(),
    )?;
    s.completes(&[first, second].map(|it| unused(&it, WrFlushErr)))?;
    s.has_failed(RemOpErr)?;
    let receive = s.receive(0, 1)?;
    s.ask(
        message(WriteImm, 0, 0, &[1], 0),
        nak(0, BROKEN, 0).any_msn(),
    )?;
    s.completes(&[unused(&receive, WrFlushErr)])?;
    s.has_failed(RemOpErr)
}

impl Script<'_> {
    /// QP #0 has failed, and the other goes on.
    #[track_caller]
    fn takes_write_after(&mut self, cause: Status) -> Outcome {
        self.has_failed(cause)?;
        self.restart(OTHER)?;
        self.takes_write(OTHER, 0, 1)
    }
}

fn region_read(s: &mut Script) -> Outcome {
    for (index, byte) in [(0, 0), (1, 255), (2, 100)] {
        s.break_memory(ADDRESS + AT + 256 * index + byte, 1, true, false);
        let answers = response(0, &s.region(0, 9), 1)
            + response(1, &s.region(AT, 700), 2)
            + response(4, &s.region(0, 1), 3);
        s.give(read(0, 0, 9) + read(1, AT, 700) + read(4, 0, 1))?;
        // Responses behind the spoiled one may have left before the NAK.
        let (sent, good) = (s.sent()?, index as usize + 1);
        let late = sent.len().saturating_sub(good + 1).min(4 - good);
        let expected = answers.part(..good) + answers.part(good + 1..good + 1 + late);
        s.are(&sent, expected + nak(good as i32, BROKEN, 0).any_msn())?;
        s.takes_write_after(RemOpErr)?;
    }
    Ok(())
}

fn region_atomic(s: &mut Script) -> Outcome {
    let swap = compare_swap(0, AT, s.word(AT), 1);
    let cases = [
        (fetch_add(0, AT, 1), true),
        (swap.clone(), true),
        (fetch_add(0, AT, 1), false),
        (swap, false),
        (atomic_write(0, AT, 1), false),
    ];
    for (request, on_read) in cases {
        s.break_memory(ADDRESS + AT, 8, on_read, !on_read);
        s.ask(request, nak(0, BROKEN, 0).any_msn())?;
        s.takes_write_after(RemOpErr)?;
    }
    Ok(())
}

fn receive(s: &mut Script) -> Outcome {
    for index in 0..3 {
        let receives = [s.receive(0, 9)?, s.receive(0, 700)?, s.receive(0, 9)?];
        let data = s.data(700);
        s.break_memory(receives[1].local_addr + 256 * index + 9, 1, false, true);
        let packets = send(0, &data[..9]) + send(1, &data) + send(4, &[]);
        s.ask(packets, nak(1 + index as i32, BROKEN, 0).any_msn())?;
        s.stored(receives[0].local_addr, &data[..9]);
        s.undefined(receives[1].local_addr, 700);
        let failed = [
            unused(&receives[1], LocProtErr),
            unused(&receives[2], WrFlushErr),
        ];
        s.completes(&[&[received(&receives[0], 9)], &failed[..]].concat())?;
        s.takes_write_after(LocProtErr)?;
    }
    Ok(())
}

fn source(s: &mut Script) -> Outcome {
    for (opcode, length, index) in [
        (Write, 700, 0),
        (Send, 700, 1),
        (WriteImm, 700, 2),
        (AtomicWrite, 8, 0),
    ] {
        let mut work = [(Write, 9), (opcode, length), (Write, 9)].map(|it| s.work(0, it.0, it.1));
        work[1].local_addr &= !127;
        s.break_memory(work[1].local_addr + 256 * index + 7, 1, true, false);
        let other = s.work(OTHER, Write, 300);
        s.post(&[work[0], work[1], other, work[2]])?;
        // Packets behind the spoiled one may have left. The peer takes them for a gap.
        let mut sent = s.sent()?;
        sent.retain(|it| it.qp == OTHER || it.psn() <= 1 + index as i32);
        let good = s.packets(&work[0], 0) + s.packets(&work[1], 1).part(..index as usize);
        let expected = good + s.packets(&other, 0);
        s.are(&sent, expected)?;
        s.give(ack(0, 0) + ack(1, 0).on(OTHER))?;
        s.fails(&[other, work[0]], &work[1..], LocProtErr)?;
        s.restart(OTHER)?;
    }
    // It may fail only when it is read again.
    let (work, _) = s.sends(0, [(Write, 9)])?;
    s.break_memory(work[0].local_addr, 1, true, false);
    s.wait(TIMEOUT)?;
    s.fails(&[], &work, LocProtErr)
}

fn source_resend(s: &mut Script) -> Outcome {
    for first in [0x10_0000, 0x60_0000, 0xFF_FFFF] {
        s.restart_with(0, |qp| qp.send_psn = Psn(first))?;
        let work = [Write, Send].map(|opcode| s.work(0, opcode, 9));
        s.break_memory(work[1].local_addr, 1, true, false);
        s.post(&work)?;
        s.sees(s.packets(&work[0], 0))?;
        s.wait(TIMEOUT)?;
        s.sees(s.packets(&work[0], 0))?;
        s.give(ack(0, 0))?;
        s.fails(&work[..1], &work[1..], LocProtErr)?;
    }
    Ok(())
}

fn sink(s: &mut Script) -> Outcome {
    let data = s.data(700);
    for (opcode, byte) in [(Read, 0), (Read, 300), (Read, 699), (FetchAdd, 7)] {
        let (work, _) = s.sends(0, [(Write, 1), (opcode, 700), (Write, 1)])?;
        s.break_memory(work[1].local_addr + byte, 1, false, true);
        s.give(match opcode {
            Read => response(1, &data, 0) + ack(4, 0),
            _ => atomic_ack(1, 1, 0) + ack(2, 0),
        })?;
        s.undefined(work[1].local_addr, work[1].message_len());
        s.fails(&work[..1], &work[1..], LocProtErr)?;
    }
    Ok(())
}

fn stall(s: &mut Script) -> Outcome {
    let (work, _) = s.sends(0, [(Read, 300), (FetchAdd, 8), (Write, 1)])?;
    let (data, receive) = (s.data(300), s.receive(0, 300)?);
    s.stall(Bus::Memory, true)?;
    s.give(write(0, 0, &data) + flush(2, 0, 300, 1) + send(3, &data) + write(0, 0, &[0]))?;
    s.give(response(0, &data, 0) + atomic_ack(2, 0, 0) + ack(3, 0))?;
    s.give(atomic_write(0, AT, 0).on(OTHER) + write(2, 0, &[0]).on(OTHER))?;
    s.stall(Bus::Memory, false)?;
    for address in [ADDRESS, receive.local_addr, work[0].local_addr] {
        s.stored(address, &data);
    }
    s.stored(work[1].local_addr, &[0; 8]);
    s.stored(ADDRESS + AT, &[0; 8]);
    // The duplicate's ACK may come or be covered.
    let mut sent = s.sent()?;
    sent.retain(|it| !it.is_plain_ack() || it.psn() > 0);
    let other = (response(0, &[], 1) + nak(1, GAP, 1)).on(OTHER);
    let expected = response(2, &[], 2) + ack(4, 3) + other;
    s.are(&sent, expected)?;
    let sends = work.map(|it| ended(&it, Success));
    s.completes(&[&sends[..], &[received(&receive, 300)]].concat())
}

fn overflow(s: &mut Script) -> Outcome {
    let length = 2 * s.probe.target.config.rx_buffer.min(1 << 16) as u32;
    let (data, receive) = (s.data(length), s.receive(0, length)?);
    let (packets, last) = (send(0, &data), span(length) - 1);
    s.stall(Bus::Memory, true)?;
    s.give(packets.clone())?;
    s.stall(Bus::Memory, false)?;
    let taken = |s: &mut Script| {
        let found = s
            .probe
            .end
            .memory()
            .store
            .read(receive.local_addr, data.len());
        let whole = found.chunks(256).zip(data.chunks(256));
        whole.take_while(|(found, sent)| found == sent).count()
    };
    // Each round gets further, unless it is the engine's buffer that holds the rest.
    let mut next = 0;
    while taken(s) <= last as usize {
        let has_moved = taken(s) > next;
        s.require(has_moved, "a resend", "it made no progress")?;
        next = taken(s);
        s.stored(receive.local_addr, &data[..256 * next]);
        let sent = s.sent()?;
        s.require(
            sent.iter().all(|it| it.psn() == next as i32),
            "a NAK",
            "it is for another PSN",
        )?;
        s.give(packets.part(next..packets.0.len().min(next + 16)))?;
    }
    s.stored(receive.local_addr, &data);
    s.sees(ack(last, 1))?;
    s.completes(&[received(&receive, length)])
}

fn bad_frames(s: &mut Script) -> Outcome {
    let (work, _) = s.sends(0, [(Read, 200)])?;
    let data = s.data(200);
    let packets =
        write(0, 0, &data) + response(0, &data, 0) + bare(0x18, 0) + write(0, 0, &data).stating(1);
    for sketch in &packets.0 {
        let (packet, frame) = s.wire.frame(sketch);
        for from_end in [3, 5, 9] {
            let mut frame = frame.clone();
            *frame.iter_mut().nth_back(from_end).expect("it has headers") ^= 0x10;
            s.probe.end.arrive(frame);
        }
        let strangers = [
            ("bth", "p_key"),
            ("bth", "dest_qp"),
            ("bth", "tver"),
            ("lrh", "slid"),
            ("lrh", "dlid"),
            ("eth", "dst"),
            ("grh", "sgid"),
            ("ipv6", "src"),
        ];
        for (header, name) in strangers {
            let (mut packet, field) = (packet.clone(), packet.get(header, name));
            if let Some(field) = field {
                packet
                    .set(header, name, field.value ^ 1 << (field.width - 2))
                    .expect("it fits");
                s.probe.end.arrive(ibforge_model::emit(&packet).bytes);
            }
        }
    }
    s.settle()?;
    s.untouched()?;
    s.restart_with(OTHER, |qp| qp.receive = false)?;
    s.give(write(0, 0, &data).on(OTHER))?;
    s.answer(&work[0], 0)?;
    s.succeeds(&work)?;
    s.takes_write(0, 0, 1)
}

fn one_burst(s: &mut Script) -> Outcome {
    // `AT` is on a 4 KiB boundary, so that each packet takes two bursts.
    for byte in [AT - 100, AT + 99] {
        s.break_memory(ADDRESS + byte, 1, true, true);
        s.ask(write(0, AT - 100, &[1; 200]), nak(0, BROKEN, 0).any_msn())?;
        s.undefined(ADDRESS + AT - 100, 200);
        s.has_failed(RemOpErr)?;
        s.ask(read(0, AT - 100, 200), nak(0, BROKEN, 0).any_msn())?;
        s.takes_write_after(RemOpErr)?;
    }
    Ok(())
}

fn first_fault(s: &mut Script) -> Outcome {
    s.break_memory(ADDRESS + AT + 256, 1024, true, false);
    for _ in 0..2 {
        let first = response(0, &s.region(AT, 1280), 1).at(0);
        s.ask(read(0, AT, 1280), first + nak(1, BROKEN, 0).any_msn())?;
        s.has_failed(RemOpErr)?;
    }
    Ok(())
}

fn many_faults(s: &mut Script) -> Outcome {
    s.break_memory(ADDRESS, 1, false, true);
    let both = |burst: Burst| burst.clone() + burst.on(OTHER);
    let mut stray = s.work(0, Write, 1);
    stray.qp.0 ^= 1 << 23;
    // Behind many completions that wait, memory's answers gather and are then taken back to back.
    for strays in [vec![], vec![stray; 140]] {
        s.stall(Bus::Completions, true)?;
        s.post(&strays)?;
        s.give(both(write(0, 0, &[1])))?;
        s.probe.end.stall(Bus::Completions, false);
        s.settle()?;
        s.sees(both(nak(0, BROKEN, 0).any_msn()))?;
        s.completes(&vec![ended(&stray, LocQpOpErr); strays.len()])?;
        s.events(&[(0, RemOpErr), (OTHER, RemOpErr)])?;
        s.restart(0)?;
        s.restart(OTHER)?;
    }
    Ok(())
}

fn backlog(s: &mut Script) -> Outcome {
    // The receive buffer holds them all, on any bus.
    let count = (s.probe.target.config.rx_buffer / 192).min(160) as i32;
    let data = s.data(count as u32);
    let writes = (0..count).map(|psn| write(psn, psn as u64, &[data[psn as usize]]));
    s.stall(Bus::Memory, true)?;
    s.give(writes.collect::<Burst>().on(OTHER))?;
    let (work, packets) = s.posts(0, [(Write, 1); 16])?;
    s.stall(Bus::Memory, false)?;
    s.stored(ADDRESS, &data);
    s.sees(packets + ack(count - 1, count as u32).on(OTHER))?;
    s.give(ack(15, 0))?;
    s.succeeds(&work)
}
