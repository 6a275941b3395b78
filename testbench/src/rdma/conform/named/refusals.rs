//! The requests that put an RC responder in error.

use ibforge_model::port::{Access, Region};

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "refusal.sequence",
        "A packet that is out of its message's sequence gets NAK 0x61",
        sequence,
    ),
    Test::named("refusal.opcode", "An unknown opcode gets NAK 0x61", opcode),
    Test::named(
        "refusal.length",
        "A payload that suits neither its opcode nor its DMA length gets NAK 0x61",
        length,
    ),
    Test::named(
        "refusal.overrun",
        "A Send that is longer than its receive fails that receive, and stays inside it",
        overrun,
    ),
    Test::named(
        "refusal.atomic",
        "A misaligned atomic, or an Atomic Write of other than 8 bytes, gets NAK 0x61",
        atomic,
    ),
    Test::named(
        "refusal.too_many_reads",
        "More Reads than it keeps get NAK 0x61 while the oldest is unanswered",
        too_many_reads,
    ),
    Test::named(
        "refusal.key",
        "Each bit of the key and of the domain counts, in each entry",
        key,
    ),
    Test::named(
        "refusal.range",
        "A range may touch each end of its region, and neither pass it nor wrap",
        range,
    ),
    Test::named(
        "refusal.rights",
        "Each operation needs its own right, of the QP and of the region",
        rights,
    ),
    Test::named("refusal.order", "The checks come in their order", order),
    Test::named(
        "refusal.invalidate",
        "A key that is unknown, pinned or of another domain is not invalidated",
        invalidate,
    ),
    Test::named(
        "refusal.revoked",
        "A Write stops when its region is rewritten or invalidated",
        revoked,
    ),
    Test::named(
        "refusal.error_state",
        "Earlier requests are answered, all other work is flushed, and later packets are dropped",
        error_state,
    ),
];

fn sequence(s: &mut Script) -> Outcome {
    let data = s.data(600);
    for (opcode, index) in [
        (Write, 1),
        (Write, 2),
        (Send, 1),
        (SendImm, 2),
        (SendInv, 2),
    ] {
        s.refuses(
            message(opcode, -index, 0, &data, KEY).at(index as usize),
            INVALID,
        )?;
    }
    let intruders = write(1, 0, &[1]) + write(1, 0, &data).at(0) + send(0, &data).at(1);
    let intruders = intruders + read(1, 0, 1) + fetch_add(1, 0, 1) + flush(1, 0, 1, 1);
    for index in 0..6 {
        let data = s.data(600);
        s.ask(
            write(0, 0, &data).at(0) + intruders.at(index),
            nak(1, INVALID, 0),
        )?;
        s.stored(ADDRESS, &data[..256]);
        s.has_failed(RemInvReqErr)?;
    }
    for intruder in [send(1, &[1]), write(0, 0, &data).at(1)] {
        let receive = s.receive(0, 1000)?;
        s.ask(send(0, &data).at(0) + intruder, nak(1, INVALID, 0))?;
        s.stored(receive.local_addr, &data[..256]);
        s.completes(&[unused(&receive, RemInvReqErr)])?;
        s.has_failed(RemInvReqErr)?;
    }
    Ok(())
}

fn opcode(s: &mut Script) -> Outcome {
    for code in [0x15, 0x18, 0x19, 0x1A, 0x1B, 0x1E, 0x1F] {
        s.refuses(bare(code, 0), INVALID)?;
    }
    Ok(())
}

fn length(s: &mut Script) -> Outcome {
    let data = s.data(600);
    let (only, first) = (write(0, 0, &data[..9]), write(0, 0, &data).at(0));
    let wrong = [0, 8, 10, 9 + (1 << 16)].map(|dma_len| only.clone().stating(dma_len));
    let wrong = wrong.into_iter().chain([
        only.clone().carrying(&[]),
        only.carrying(&data[..257]).stating(257),
        first.clone().carrying(&data[..255]),
        first.clone().carrying(&data[..260]),
        first.clone().stating(256),
        first.clone().stating(100),
        first.clone().stating((1 << 31) + 1),
        read(0, 0, (1 << 31) + 1),
        read(0, 0, 4).carrying(&data[..4]),
        fetch_add(0, 0, 1).carrying(&data[..4]),
    ]);
    for burst in wrong {
        s.refuses(burst, INVALID)?;
    }
    // The DMA length, then the opcode and the payload of the second packet.
    let seconds = [
        (600, 7, 252),
        (512, 7, 256),
        (300, 7, 256),
        (300, 8, 43),
        (300, 8, 45),
        (300, 8, 0),
        (513, 8, 257),
        (600, 8, 256),
    ];
    for (dma_len, code, len) in seconds {
        let second = bare(code, 1).carrying(&data[..len]);
        s.fill(ADDRESS, 600);
        s.ask(first.clone().stating(dma_len) + second, nak(1, INVALID, 0))?;
        s.stored(ADDRESS, &data[..256]);
        s.has_failed(RemInvReqErr)?;
    }
    for (code, len) in [(1, 255), (2, 0), (2, 257)] {
        let receive = s.receive(0, 1000)?;
        s.ask(
            send(0, &data).at(0) + bare(code, 1).carrying(&data[..len]),
            nak(1, INVALID, 0),
        )?;
        s.stored(receive.local_addr, &data[..256]);
        s.completes(&[unused(&receive, RemInvReqErr)])?;
        s.has_failed(RemInvReqErr)?;
    }
    Ok(())
}

fn overrun(s: &mut Script) -> Outcome {
    for (room, length) in [(0, 1), (99, 100), (255, 300), (256, 257), (599, 600)] {
        let (data, receive, next) = (s.data(length), s.receive(0, room)?, s.receive(0, 999)?);
        let taken = room / MTU;
        s.ask(send(0, &data), nak(taken as i32, INVALID, 0))?;
        s.stored(receive.local_addr, &data[..(taken * MTU) as usize]);
        s.completes(&[unused(&receive, RemInvReqErr), unused(&next, WrFlushErr)])?;
        s.has_failed(RemInvReqErr)?;
    }
    Ok(())
}

fn atomic(s: &mut Script) -> Outcome {
    let good = atomic_write(0, 0, 1);
    let wrong = [
        fetch_add(0, 1, 1),
        fetch_add(0, 2, 1),
        compare_swap(0, 4, 0, 1),
        atomic_write(0, 4, 1),
        good.clone().carrying(&[]),
        good.clone().carrying(&[]).stating(0),
        good.clone().carrying(&[1; 4]).stating(4),
        good.clone().carrying(&[1; 16]),
        good.stating(16),
    ];
    wrong
        .into_iter()
        .try_for_each(|burst| s.refuses(burst, INVALID))
}

fn too_many_reads(s: &mut Script) -> Outcome {
    let kept = s.probe.target.config.reads as i32;
    // The first is too long for any buffer on the way out.
    let length = 2 * s.probe.target.config.tx_buffer.unwrap_or(16384).max(16384) as u32;
    s.set_region(0, Some(Region::new(KEY, VA, length.into(), ADDRESS)))?;
    let (bytes, psn) = (s.region(0, length), span(length));
    s.stall(Bus::Wire, true)?;
    s.give(read(0, 0, length) + (0..kept).map(|at| read(psn + at, 0, 1)).collect())?;
    s.events(&[(0, RemInvReqErr)])?;
    s.stall(Bus::Wire, false)?;
    let short = (0..kept - 1).map(|at| response(psn + at, &bytes[..1], at as u32 + 2));
    s.sees(response(0, &bytes, 1) + short.collect() + nak(psn + kept - 1, INVALID, kept as u32))
}

fn key(s: &mut Script) -> Outcome {
    for bit in 0..32 {
        let requests = [
            write(0, 0, &[1]),
            read(0, 0, 1),
            fetch_add(0, 0, 1),
            flush(0, 0, 0, 0x11),
        ];
        s.refuses(requests[bit % 4].clone().keyed(KEY ^ 1 << bit), DENIED)?;
    }
    let mut region = Region::new(KEY, VA, LENGTH, ADDRESS);
    region.pd = s.noise.word() as u16;
    s.set_region(0, Some(region))?;
    for bit in 0..16 {
        s.restart_with(0, |qp| qp.attributes.pd = region.pd ^ 1 << bit)?;
        s.refuses(write(0, 0, &[1]), DENIED)?;
    }
    s.restart_with(0, |qp| qp.attributes.pd = region.pd)?;
    s.takes_write(0, 0, 1)?;
    s.set_region(0, None)?;
    s.restart(0)?;
    s.refuses(write(0, 0, &[1]), DENIED)?;
    s.refuses(write(0, 0, &[1]).keyed(0), DENIED)?;

    let entries = s.probe.target.config.regions;
    for index in 0..entries {
        (region.r_key, region.address) = (index as u32, ADDRESS + index as u64);
        s.set_region(index, Some(region))?;
    }
    for psn in 0..entries as i32 {
        let answer = response(psn, &s.region(psn as u64, 9), psn as u32 + 1);
        s.ask(read(psn, 0, 9).keyed(psn as u32), answer)?;
    }
    Ok(())
}

fn range(s: &mut Script) -> Outcome {
    let data = s.data(300);
    s.ask(
        write(0, LENGTH - 300, &data) + write(2, 0, &data),
        ack(3, 2),
    )?;
    s.stored(ADDRESS + LENGTH - 300, &data);
    s.stored(ADDRESS, &data);
    s.ask(
        fetch_add(4, LENGTH - 8, 0),
        atomic_ack(4, s.word(LENGTH - 8), 3),
    )?;
    s.restart(0)?;
    let before = |bytes: u64| bytes.wrapping_neg();
    let outside = [
        write(0, LENGTH - 299, &data),
        write(0, before(1), &data[..2]),
        write(0, LENGTH, &data[..1]),
        read(0, 1, LENGTH as u32),
        read(0, before(1), 1),
        read(0, 0, 1 << 31),
        fetch_add(0, LENGTH, 1),
        atomic_write(0, before(8), 1),
        flush(0, 1, LENGTH as u32, 1),
    ];
    let far = (16..64).step_by(5).map(|bit| read(0, 1 << bit, 1));
    for burst in outside.into_iter().chain(far) {
        s.refuses(burst, DENIED)?;
    }
    // A region that ends where the addresses do.
    let top = before(256);
    s.set_region(0, Some(Region::new(KEY, top, 256, ADDRESS)))?;
    s.refuses(write(0, top - VA + 250, &data[..7]), DENIED)?;
    s.refuses(read(0, top - VA + 8, 1 << 31), DENIED)?;
    s.refuses(read(0, before(VA), 1), DENIED)?;
    s.ask(
        read(0, top - VA + 250, 6),
        response(0, &s.region(250, 6), 1),
    )?;
    s.restart(0)?;
    s.set_region(0, Some(Region::new(KEY, VA, 0, ADDRESS)))?;
    s.refuses(read(0, 0, 1), DENIED)
}

fn rights(s: &mut Script) -> Outcome {
    let (old, bytes) = (s.word(0), s.region(0, 8));
    let rights: [fn(&mut Access) -> &mut bool; 4] = [
        |it| &mut it.read,
        |it| &mut it.write,
        |it| &mut it.atomic,
        |it| &mut it.persist,
    ];
    // Each request leaves memory as it is. The last number has a bit for each right that it needs.
    let requests = [
        (read(0, 0, 8), response(0, &bytes, 1), 0b0001),
        (write(0, 0, &bytes), ack(0, 1), 0b0010),
        (atomic_write(0, 0, old), response(0, &[], 1), 0b0010),
        (flush(0, 0, 8, 1), response(0, &[], 1), 0b0010),
        (flush(0, 0, 8, 2), response(0, &[], 1), 0b1010),
        (fetch_add(0, 0, 0), atomic_ack(0, old, 1), 0b0100),
        (compare_swap(0, 0, old, old), atomic_ack(0, old, 1), 0b0100),
    ];
    for (right, of_qp) in [
        (0, true),
        (1, true),
        (2, true),
        (0, false),
        (1, false),
        (2, false),
        (3, false),
    ] {
        let (mut region, mut access) = (Region::new(KEY, VA, LENGTH, ADDRESS), Access::ALL);
        *rights[right](if of_qp {
            &mut access
        } else {
            &mut region.access
        }) = false;
        s.set_region(0, Some(region))?;
        s.restart_with(0, |qp| qp.attributes.access = access)?;
        for (request, answer, needs) in requests.clone() {
            if needs >> right & 1 == 1 {
                s.refuses(request, if of_qp { INVALID } else { DENIED })?;
            } else {
                s.ask(request, answer)?;
                s.restart(0)?;
            }
        }
    }
    Ok(())
}

fn order(s: &mut Script) -> Outcome {
    let all_wrong = |psn| message(WriteImm, psn, 0, &[1], 0).stating(2).keyed(!KEY);
    s.ask(bare(7, 1), nak(0, GAP, 0))?;
    s.ask(all_wrong(0), nak(0, NOT_READY, 0))?;
    s.refuses(bare(2, 0).carrying(&[1]), INVALID)?;
    s.restart_with(0, |qp| qp.attributes.access.write = false)?;
    s.refuses(all_wrong(0), INVALID)?;
    s.restart_with(0, |qp| qp.attributes.access.write = true)?;
    for (dma_len, syndrome) in [(2, INVALID), (1, DENIED)] {
        let receive = s.receive(0, 0)?;
        s.ask(all_wrong(0).stating(dma_len), nak(0, syndrome, 0))?;
        s.completes(&[unused(&receive, status_of(syndrome))])?;
        s.has_failed(status_of(syndrome))?;
    }
    Ok(())
}

fn invalidate(s: &mut Script) -> Outcome {
    for (key, pinned, pd) in [(8, false, 0), (7, true, 0), (7, false, 1)] {
        let mut region = Region::new(7, VA, 8, ADDRESS);
        (region.pinned, region.pd) = (pinned, pd);
        s.set_region(1, Some(region))?;
        let receive = s.receive(0, 4)?;
        s.ask(message(SendInv, 0, 0, &[1; 4], key), nak(0, INVALID, 0))?;
        s.undefined(receive.local_addr, 4);
        s.completes(&[unused(&receive, RemInvReqErr)])?;
        s.has_failed(RemInvReqErr)?;
        s.restart_with(OTHER, |qp| qp.attributes.pd = pd)?;
        let answer = response(0, &s.region(0, 8), 1);
        s.ask(read(0, 0, 8).keyed(7).on(OTHER), answer.on(OTHER))?;
    }
    Ok(())
}

fn revoked(s: &mut Script) -> Outcome {
    for way in 0..4 {
        s.set_region(0, Some(Region::new(KEY, VA, LENGTH, ADDRESS)))?;
        let data = s.data(700);
        s.give(write(0, 0, &data).at(0))?;
        s.stored(ADDRESS, &data[..256]);
        // Another entry is no concern of it.
        s.set_region(1, Some(Region::new(way, VA, 1, ADDRESS)))?;
        s.give(write(0, 0, &data).at(1))?;
        s.stored(ADDRESS, &data[..512]);
        match way {
            0 => s.set_region(0, None)?,
            1 => s.set_region(0, Some(Region::new(KEY, VA, LENGTH, ADDRESS + 64)))?,
            2 => {
                s.set_region(0, None)?;
                s.set_region(0, Some(Region::new(!KEY, VA, LENGTH, ADDRESS)))?;
            }
            _ => {
                let mut completion = received(&s.receive(OTHER, 0)?, 0);
                s.ask(
                    message(SendInv, 0, 0, &[], KEY).on(OTHER),
                    ack(0, 1).on(OTHER),
                )?;
                completion.invalidated = Some(KEY);
                s.completes(&[completion])?;
            }
        }
        s.ask(write(0, 0, &data).at(2), nak(2, DENIED, 0))?;
        s.has_failed(RemAccessErr)?;
    }
    Ok(())
}

fn error_state(s: &mut Script) -> Outcome {
    let ([work, more], _) = s.sends(0, [(Write, 5), (Read, 5)])?;
    let (used, spare) = (s.receive(0, 9)?, s.receive(0, 9)?);
    let packets = send(0, &[1]) + read(1, 0, 2000) + write(9, 0x1000, &[2]).keyed(!KEY);
    let answers = response(1, &s.region(0, 2000), 2) + nak(9, DENIED, 2);
    s.ask(
        packets + write(9, 0x1000, &[3]) + write(10, 0x1000, &[4]),
        answers,
    )?;
    s.stored(used.local_addr, &[1]);
    let sends = [work, more].map(|it| ended(&it, WrFlushErr));
    s.completes(&[sends, [received(&used, 1), unused(&spare, WrFlushErr)]].concat())?;
    s.events(&[(0, RemAccessErr)])?;

    s.give(
        write(9, 0, &[5]) + send(0, &[1]) + read(1, 0, 4) + ack(0, 0) + response(1, &[0; 5], 0),
    )?;
    s.untouched()?;
    s.wait(TIMEOUT)?;
    let mut late = s.work(0, Send, 1);
    late.signaled = false;
    s.post(&[late])?;
    s.completes(&[ended(&late, WrFlushErr)])?;
    let late = s.receive(0, 1)?;
    s.completes(&[unused(&late, WrFlushErr)])?;
    s.takes_write(OTHER, 0, 1)
}
