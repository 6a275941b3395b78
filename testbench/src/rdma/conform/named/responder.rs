//! What the RC responder does with good requests.

use ibforge_model::port::Region;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "responder.write",
        "A Write of any length is stored and acknowledged, and the MSN counts it once",
        writes,
    ),
    Test::named(
        "responder.send",
        "Sends fill the receives in their order, with immediate data and the solicited bit",
        sends,
    ),
    Test::named(
        "responder.read",
        "A Read gets its bytes, and takes a PSN for each response",
        reads,
    ),
    Test::named(
        "responder.atomics",
        "Atomics return the old value and keep memory little-endian",
        atomics,
    ),
    Test::named(
        "responder.atomic_write",
        "Atomic Write and Flush are answered by an empty Read response",
        atomic_write_and_flush,
    ),
    Test::named(
        "responder.immediate",
        "A Write with immediate uses a receive, and reports the whole message's length",
        immediate,
    ),
    Test::named(
        "responder.invalidate",
        "A Send with invalidate revokes its key at its last packet",
        invalidate,
    ),
    Test::named(
        "responder.zero_length",
        "A Read or Write of no bytes needs no key",
        zero_length,
    ),
    Test::named(
        "responder.ack",
        "An ACK is owed for AckReq alone, and waits behind earlier responses",
        acks,
    ),
    Test::named(
        "responder.ordering",
        "A Read or an atomic sees every earlier Write",
        ordering,
    ),
    Test::named(
        "responder.gap",
        "A gap gets one NAK, and each later gap its own",
        gap,
    ),
    Test::named(
        "responder.window",
        "Half of the PSNs are a gap, and the other half duplicates",
        window,
    ),
    Test::named(
        "responder.rnr",
        "Without a receive there is an RNR NAK, then silence, and no error",
        rnr,
    ),
    Test::named(
        "responder.first_psn",
        "A QP with no first PSN takes any, and MigReq 0 too",
        first_psn,
    ),
    Test::named(
        "responder.longest",
        "A Write of 2^31 bytes is begun, and a Read takes 2^23 PSNs",
        longest,
    ),
    Test::named(
        "responder.accepted_read",
        "A Read that has been accepted is finished, whatever becomes of its region",
        accepted_read,
    ),
];

fn writes(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for (length, msn) in LENGTHS.into_iter().zip(1..) {
        let (data, offset) = (s.data(length), s.noise.below(1024));
        s.ask(write(psn, offset, &data), ack(psn + span(length) - 1, msn))?;
        s.stored(ADDRESS + offset, &data);
        psn += span(length);
    }
    Ok(())
}

fn sends(s: &mut Script) -> Outcome {
    let mut receives = Vec::new();
    for (index, length) in (0..).zip(LENGTHS) {
        receives.push(s.receive(0, length + index % 3)?);
    }
    let mut psn = 0;
    for ((length, receive), msn) in LENGTHS.into_iter().zip(receives).zip(1..) {
        let (data, mut completion) = (s.data(length), received(&receive, length));
        let mut work = theirs([Send, SendImm][msn as usize % 2], 0, length);
        (work.imm, work.solicited) = (s.noise.word() as u32, msn % 3 == 0);
        let packets = super::super::burst::request(&work, psn, &data, MTU);
        s.ask(packets, ack(psn + span(length) - 1, msn))?;
        s.stored(receive.local_addr, &data);
        completion.imm = (work.opcode == SendImm).then_some(work.imm);
        completion.solicited = work.solicited;
        s.completes(&[completion])?;
        psn += span(length);
    }
    s.takes_write(0, psn, 11)
}

fn reads(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for (length, msn) in LENGTHS.into_iter().chain([5000]).zip(1..) {
        let offset = s.noise.below(1024);
        s.ask(
            read(psn, offset, length),
            response(psn, &s.region(offset, length), msn),
        )?;
        psn += span(length);
    }
    Ok(())
}

fn atomics(s: &mut Script) -> Outcome {
    for psn in 0..16 {
        let (offset, msn) = (0x2C0 + 8 * psn as u64, psn as u32 + 1);
        let (old, operand) = (s.word(offset), s.noise.word());
        let near_miss = old ^ 1 << s.noise.below(64);
        let (request, new) = match psn % 4 {
            0 => (fetch_add(psn, offset, operand), old.wrapping_add(operand)),
            1 => (fetch_add(psn, offset, old.wrapping_neg()), 0),
            2 => (compare_swap(psn, offset, old, operand), operand),
            _ => (compare_swap(psn, offset, near_miss, operand), old),
        };
        s.ask(request, atomic_ack(psn, old, msn))?;
        s.stored(ADDRESS + offset, &new.to_le_bytes());
    }
    let old = s.word(0);
    for byte in 0..8 {
        let (psn, near_miss) = (16 + byte, old ^ 1 << (8 * byte as u64 + s.noise.below(8)));
        s.ask(
            compare_swap(psn, 0, near_miss, 1),
            atomic_ack(psn, old, psn as u32 + 1),
        )?;
    }
    Ok(())
}

fn atomic_write_and_flush(s: &mut Script) -> Outcome {
    let value = s.noise.word();
    s.ask(atomic_write(0, 40, value), response(0, &[], 1))?;
    s.stored(ADDRESS + 40, &value.to_le_bytes());
    s.ask(flush(1, 3, 5000, 1), response(1, &[], 2))?;
    s.ask(flush(2, 0, LENGTH as u32, 3), response(2, &[], 3))?;
    // A Flush of the whole region has no range to check.
    s.ask(flush(3, 1 << 40, 1 << 20, 0x12), response(3, &[], 4))?;
    s.takes_write(0, 4, 5)
}

fn immediate(s: &mut Script) -> Outcome {
    let mut psn = 0;
    for (length, msn) in [700, 0, 9].into_iter().zip(1..) {
        let (data, imm, receive) = (s.data(length), s.noise.word() as u32, s.receive(0, 4)?);
        let packets =
            message(WriteImm, psn, 7, &data, imm).each(|it| it.bth.se = it.bth.ack_req && msn == 3);
        s.ask(packets, ack(psn + span(length) - 1, msn))?;
        s.stored(ADDRESS + 7, &data);
        let mut completion = received(&receive, length);
        (completion.opcode, completion.imm) = (WcOpcode::RecvWriteImm, Some(imm));
        completion.solicited = msn == 3;
        s.completes(&[completion])?;
        psn += span(length);
    }
    Ok(())
}

fn invalidate(s: &mut Script) -> Outcome {
    for length in [3, 300] {
        let key = s.noise.word() as u32;
        s.set_region(1, Some(Region::new(key, VA, 64, ADDRESS)))?;
        let (data, receive) = (s.data(length), s.receive(0, length)?);
        let (packets, last) = (message(SendInv, 0, 0, &data, key), span(length) - 1);
        s.give(packets.part(..last as usize))?;
        s.stored(receive.local_addr, &data[..last as usize * 256]);
        s.restart(OTHER)?;
        let answer = response(0, &s.region(0, 8), 1);
        s.ask(read(0, 0, 8).keyed(key).on(OTHER), answer.on(OTHER))?;

        s.ask(packets.at(last as usize), ack(last, 1))?;
        s.stored(receive.local_addr, &data);
        let mut completion = received(&receive, length);
        completion.invalidated = Some(key);
        s.completes(&[completion])?;
        s.takes_write(0, last + 1, 2)?;
        s.restart(0)?;
        s.refuses(read(0, 0, 8).keyed(key), DENIED)?;
    }
    // The very next packet finds the key gone.
    let receive = s.receive(0, 0)?;
    let packets = message(SendInv, 0, 0, &[], KEY).asking(false) + write(1, 0, &[1]);
    s.ask(packets, nak(1, DENIED, 1))?;
    let mut completion = received(&receive, 0);
    completion.invalidated = Some(KEY);
    s.completes(&[completion])?;
    s.has_failed(RemAccessErr)
}

fn zero_length(s: &mut Script) -> Outcome {
    s.ask(read(0, 1 << 50, 0).keyed(!KEY), response(0, &[], 1))?;
    s.untouched()?;
    s.ask(write(1, 1 << 50, &[]).keyed(!KEY), ack(1, 2))?;
    s.untouched()?;
    s.ask(
        read(0, 1 << 50, 0).keyed(!KEY),
        response(0, &[], 0).any_msn(),
    )
}

fn acks(s: &mut Script) -> Outcome {
    let data = s.data(700);
    s.give(write(0, 0, &data).asking(false))?;
    s.stored(ADDRESS, &data);
    let packets = write(3, 1000, &data);
    s.ask(packets.at(0).asking(true), ack(3, 1))?;
    s.stored(ADDRESS + 1000, &data[..256]);
    s.ask(packets.part(1..), ack(5, 2))?;
    s.stored(ADDRESS + 1000, &data);

    let (bytes, old) = (s.region(0x1000, 3000), s.word(0x4000));
    let packets = read(6, 0x1000, 3000) + write(18, 0, &[1]) + fetch_add(19, 0x4000, 0);
    let answers = response(6, &bytes, 3) + ack(18, 4) + atomic_ack(19, old, 5);
    s.ask(packets + write(20, 1, &[2]), answers + ack(20, 6))?;
    s.stored(ADDRESS, &[1, 2]);

    s.ask(
        (0..40).map(|at| write(21 + at, at as u64, &[7])).collect(),
        ack(60, 46),
    )?;
    s.stored(ADDRESS, &[7; 40]);
    Ok(())
}

fn ordering(s: &mut Script) -> Outcome {
    let data = s.data(512);
    s.ask(
        write(0, 9, &data) + read(2, 509, 12),
        response(2, &data[500..], 2),
    )?;
    s.stored(ADDRESS + 9, &data);

    let packets = write(3, 0x1000, &5u64.to_le_bytes()) + fetch_add(4, 0x1000, 2);
    let packets = packets + compare_swap(5, 0x1000, 7, 9) + read(6, 0x1000, 8);
    let answers = atomic_ack(4, 5, 4) + atomic_ack(5, 7, 5);
    s.ask(packets, answers + response(6, &9u64.to_le_bytes(), 6))?;
    s.stored(ADDRESS + 0x1000, &9u64.to_le_bytes());

    let packets = atomic_write(7, 0x1000, 20) + fetch_add(8, 0x1000, 1);
    let answers = response(7, &[], 7) + atomic_ack(8, 20, 8);
    let other = fetch_add(0, 0x1000, 1).on(OTHER);
    s.ask(packets + other, answers + atomic_ack(0, 21, 1).on(OTHER))?;
    s.stored(ADDRESS + 0x1000, &22u64.to_le_bytes());
    Ok(())
}

fn gap(s: &mut Script) -> Outcome {
    let data = s.data(1500);
    let packets = write(0, 0, &data);
    s.ask(
        packets.at(0) + packets.at(2) + packets.part(4..),
        nak(1, GAP, 0),
    )?;
    s.stored(ADDRESS, &data[..256]);
    s.give(packets.at(3) + read(9, 0, 4))?;
    s.untouched()?;
    // A duplicate does not end the silence.
    s.ask(packets.at(0).asking(true), ack(0, 0))?;
    s.give(packets.at(3))?;
    s.ask(packets.part(1..3) + packets.part(4..), nak(3, GAP, 0))?;
    s.stored(ADDRESS, &data[..768]);
    s.ask(packets.part(3..), ack(5, 1))?;
    s.stored(ADDRESS, &data);
    // The NAK waits behind a response.
    let answers = response(6, &data, 2) + nak(12, GAP, 2);
    s.ask(read(6, 0, 1500) + write(13, 0, &[0]), answers)
}

fn window(s: &mut Script) -> Outcome {
    s.takes_write(0, 0, 1)?;
    s.ask(write(1 << 23, 0, &[0]), nak(1, GAP, 1))?;
    s.takes_write(0, 1, 2)?;
    s.ask(write(2 - (1 << 23), 0, &[0]), ack(1, 2))?;
    for bit in 0..23 {
        let psn = 2 + bit;
        s.ask(write(psn + (1 << bit), 0, &[0]), nak(psn, GAP, psn as u32))?;
        s.takes_write(0, psn, psn as u32 + 1)?;
    }
    Ok(())
}

fn rnr(s: &mut Script) -> Outcome {
    let data = s.data(300);
    for code in [0, 21, 10] {
        s.restart_with(0, |qp| qp.attributes.min_rnr_timer = code)?;
        s.ask(send(0, &data) + write(2, 0, &[1]), nak(0, RNR + code, 0))?;
        s.untouched()?;
    }
    s.ask(send(0, &data[..9]), nak(0, RNR + 10, 0))?;
    let receive = s.receive(0, 300)?;
    s.ask(send(0, &data), ack(1, 1))?;
    s.stored(receive.local_addr, &data);
    s.completes(&[received(&receive, 300)])?;

    let packets = message(WriteImm, 2, 0, &data, 5);
    s.ask(packets.clone(), nak(3, RNR + 10, 1))?;
    s.stored(ADDRESS, &data[..256]);
    let mut completion = received(&s.receive(0, 0)?, 300);
    s.ask(packets.at(1), ack(3, 2))?;
    s.stored(ADDRESS, &data);
    (completion.opcode, completion.imm) = (WcOpcode::RecvWriteImm, Some(5));
    s.completes(&[completion])?;
    s.ask(message(WriteImm, 4, 0, &[1], 5), nak(4, RNR + 10, 2))?;
    s.is_in(0, None)
}

fn first_psn(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.recv_psn = None)?;
    let psn = s.noise.below(1 << 22) as i32 + 2;
    s.ask(
        write(psn, 0, &[1]).each(|it| it.bth.mig_req = false),
        ack(psn, 1),
    )?;
    s.stored(ADDRESS, &[1]);
    s.ask(write(psn + 2, 0, &[2]), nak(psn + 1, GAP, 1))
}

fn longest(s: &mut Script) -> Outcome {
    s.set_region(0, Some(Region::new(KEY, VA, 1 << 31, ADDRESS)))?;
    let data = s.data(1024);
    s.ask(
        write(0, 0, &data).stating(1 << 31).part(..3).asking(true),
        ack(2, 0),
    )?;
    s.stored(ADDRESS, &data[..768]);
    s.restart(0)?;

    s.check()?;
    s.queue(&read(0, 0, 1 << 31));
    s.probe.run(|probe| probe.sent.len() >= 5)?;
    s.sees(response(0, &s.region(0, 2000), 1).part(..5))?;
    s.queue(&write(1 << 23, 0x7000, &[1, 2, 3]));
    s.probe.run(|probe| probe.sent.len() >= 60)?;
    s.stored(ADDRESS + 0x7000, &[1, 2, 3]);
    s.probe.end.halt_qp(&s.wire.own.qps[0])?;
    s.settle()?;
    s.sent().map(drop)
}

fn accepted_read(s: &mut Script) -> Outcome {
    s.stall(Bus::Wire, true)?;
    s.give(read(0, 0, LENGTH as u32))?;
    s.set_region(0, Some(Region::new(KEY, VA, 1, 0)))?;
    s.stall(Bus::Wire, false)?;
    s.sees(response(0, &s.region(0, LENGTH as u32), 1))
}
