//! How work requests fail.

use ibforge_model::address::{Lid, QpNumber};
use ibforge_model::port::Network;
use ibforge_model::rdma::ReceiveRequest;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "error.nak",
        "A NAK fails its own request, after those before it and before the rest",
        naks,
    ),
    Test::named(
        "error.reserved_nak",
        "A reserved syndrome is ignored",
        reserved_nak,
    ),
    Test::named(
        "error.response_kind",
        "A response of the wrong kind gives status 7, and is not stored",
        response_kind,
    ),
    Test::named(
        "error.response_length",
        "A response of the wrong length gives status 1, and is not stored",
        response_length,
    ),
    Test::named(
        "error.bad_request",
        "A request that cannot be sent fails in its turn",
        bad_request,
    ),
    Test::named(
        "error.no_qp",
        "A request for a QP that is not there, or may not send, completes at once",
        no_qp,
    ),
    Test::named(
        "error.late_responses",
        "Responses behind a fatal NAK change neither a status nor the cause",
        late_responses,
    ),
];

fn naks(s: &mut Script) -> Outcome {
    for (syndrome, opcode, psn) in [(INVALID, Write, 2), (DENIED, Read, 1), (BROKEN, Send, 3)] {
        let receive = s.receive(0, 1)?;
        let (work, packets) = s.sends(0, [(Write, 1), (opcode, 600), (Read, 1), (Send, 1)])?;
        // Going back is no reason to overlook it.
        s.ask(nak(0, GAP, 0), packets)?;
        s.give(nak(psn, syndrome, 0) + ack(5, 0))?;
        let statuses = [Success, status_of(syndrome), WrFlushErr, WrFlushErr];
        let sends = work
            .iter()
            .zip(statuses)
            .map(|(it, status)| ended(it, status));
        s.completes(
            &sends
                .chain([unused(&receive, WrFlushErr)])
                .collect::<Vec<_>>(),
        )?;
        s.events(&[(0, status_of(syndrome))])?;
        s.give(write(0, 0, &[1]))?;
        s.wait(TIMEOUT)?;
        s.restart(0)?;
    }
    // Responses before it are missing: those of its own Read, and then those of an earlier one.
    let (work, _) = s.sends(0, [(Read, 600)])?;
    s.give(nak(2, BROKEN, 0))?;
    s.fails(&[], &work, RemOpErr)?;
    let (work, packets) = s.sends(0, [(Read, 600), (Write, 1)])?;
    s.ask(nak(3, DENIED, 0), packets)?;
    s.answer(&work[0], 0)?;
    s.succeeds(&work[..1])?;
    s.give(nak(3, DENIED, 0))?;
    s.fails(&[], &work[1..], RemAccessErr)?;

    let (work, packets) = s.sends(0, [(Write, 1)])?;
    s.ask(nak(0, GAP, 0), packets)?;
    s.give(nak(0, DENIED, 0))?;
    s.fails(&[], &work, RemAccessErr)
}

fn reserved_nak(s: &mut Script) -> Outcome {
    let (work, _) = s.sends(0, [(Write, 1)])?;
    let reserved = [0x40, 0x41, 0x5F, 0x64, 0x65, 0x68, 0x71, 0x7F];
    s.give(
        reserved
            .map(|syndrome| nak(0, syndrome, 0))
            .into_iter()
            .collect(),
    )?;
    s.give(ack(0, 0))?;
    s.succeeds(&work)
}

fn response_kind(s: &mut Script) -> Outcome {
    let (data, atomic) = (response(0, &[1; 8], 0), atomic_ack(0, 1, 0));
    let cases = [
        (Write, &data),
        (Send, &atomic),
        (Read, &atomic),
        (FetchAdd, &data),
        (CompareSwap, &response(0, &[], 0)),
        (Flush, &atomic),
        (AtomicWrite, &atomic),
    ];
    for (opcode, answer) in cases {
        let (work, _) = s.sends(0, [(opcode, 8), (Write, 1)])?;
        s.give(answer.clone())?;
        s.fails(&[], &work, BadRespErr)?;
    }
    Ok(())
}

fn response_length(s: &mut Script) -> Outcome {
    let data = s.data(600);
    let (first, only) = (response(0, &data, 0).at(0), response(0, &[], 0));
    let cases = [
        (Read, 8, &only, 7),
        (Read, 8, &only, 9),
        (Read, 8, &only, 0),
        (Read, 0, &only, 4),
        (Read, 8, &first, 256),
        (Read, 256, &only, 260),
        (Read, 300, &only, 256),
        (Read, 300, &only, 300),
        (Read, 300, &first, 252),
        (Flush, 8, &only, 8),
        (AtomicWrite, 8, &only, 8),
    ];
    for (opcode, length, answer, len) in cases {
        let (work, _) = s.sends(0, [(opcode, length), (Write, 1)])?;
        s.give(answer.clone().carrying(&data[..len]))?;
        s.fails(&[], &work, LocLenErr)?;
    }
    let (work, _) = s.sends(0, [(Read, 300)])?;
    s.give(response(0, &data[..301], 0))?;
    s.stored(work[0].local_addr, &data[..256]);
    s.fails(&[], &work, LocLenErr)
}

fn bad_request(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| qp.attributes.max_rd_atomic = 0)?;
    let cases = [
        (Write, (1 << 31) + 1, LocLenErr),
        (Send, u32::MAX, LocLenErr),
        (Read, 1, LocQpOpErr),
        (FetchAdd, 8, LocQpOpErr),
    ];
    for (opcode, length, status) in cases {
        let mut work = [Write, opcode, Write].map(|opcode| s.work(0, opcode, 1));
        (work[1].length, work[1].signaled) = (length, false);
        s.post(&work)?;
        s.sees(s.packets(&work[0], 0))?;
        s.give(ack(0, 0))?;
        s.fails(&work[..1], &work[1..], status)?;
    }
    for code in [7, 8, 10, 11, 12, 13] {
        let work = s.work(0, Write, 1);
        if s.probe.end.post_undefined(&work, code)? {
            s.settle()?;
            // Its completion's opcode may be any.
            s.probe
                .completions
                .iter_mut()
                .for_each(|it| it.opcode = WcOpcode::Write);
            s.fails(&[], &[work], LocQpOpErr)?;
        }
    }
    // A MAC address of 0 may be looked up, so on RoCE the source is of the wrong family.
    s.restart_with(0, |qp| {
        let is_ipv4 = qp.peer.network == Network::Ipv4;
        qp.peer.network = if is_ipv4 {
            Network::Ipv6
        } else {
            Network::Ipv4
        };
        qp.peer.lid = Lid(0);
    })?;
    let work = s.work(0, Send, 1);
    s.post(&[work])?;
    s.fails(&[], &[work], LocQpOpErr)
}

fn no_qp(s: &mut Script) -> Outcome {
    let (open, _) = s.sends(0, [(Write, 1)])?;
    let (own, entries) = (s.qp(0).number.0, s.probe.target.config.qps);
    // These fall on its entry of the table.
    for bit in entries.ilog2()..24 {
        let mut work = s.work(0, Read, 1);
        (work.qp, work.signaled) = (QpNumber(own ^ 1 << bit), false);
        s.post(&[work])?;
        s.completes(&[ended(&work, LocQpOpErr)])?;
        let receive = ReceiveRequest::new(bit, work.qp, work.local_addr, 1);
        s.post_receive(&receive)?;
        s.completes(&[unused(&receive, LocQpOpErr)])?;
    }
    s.restart_with(OTHER, |qp| qp.send = false)?;
    let work = s.work(OTHER, Write, 1);
    s.post(&[work])?;
    s.completes(&[ended(&work, LocQpOpErr)])?;
    s.is_in(OTHER, None)?;
    s.takes_write(OTHER, 0, 1)?;
    s.give(ack(0, 0))?;
    s.succeeds(&open)
}

fn late_responses(s: &mut Script) -> Outcome {
    s.restart_with(0, |qp| {
        (qp.attributes.rnr_retry, qp.attributes.retry_cnt) = (0, 0)
    })?;
    for (syndrome, stride) in [(NOT_READY, 1), (NOT_READY, 3), (GAP, 1), (INVALID, 1)] {
        let (work, _) = s.sends(0, [(Send, 1); 16])?;
        // Some of them name the request that is being flushed as they come.
        let late = (0..16).map(|at| nak(15.min(at * stride), syndrome, 0));
        s.give(nak(0, DENIED, 0) + late.collect() + ack(15, 0))?;
        s.fails(&[], &work, RemAccessErr)?;
    }
    Ok(())
}
