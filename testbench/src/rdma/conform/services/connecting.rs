//! How connections are made, and refused.

use ibforge_model::Link;
use ibforge_model::address::{QKey, QpNumber, ServiceId};
use ibforge_model::mad::Draft;
use ibforge_model::port::{Listener, Settings};
use ibforge_model::rdma::{EventKind, PrivateData, Reason};

use super::super::case::Run;
use super::super::named::peer::*;
use super::super::network::mtu;
use super::calls::{PORT, TCP, UDP, field, listening, private_data};
use super::scene::{JOINED, PATIENCE, Paths, SHORT, Scene, play};
use super::{has_cm, has_neighbours, test};

pub const TESTS: &[Test] = &[
    test(
        has_cm,
        "cm.passive",
        "A REQ gets a REP and a QP, data flows, and a DREQ frees the QP",
        passive,
    ),
    test(
        has_cm,
        "cm.active",
        "A connect sends a REQ, each REP gets an RTU, data flows, and a disconnect frees the QP",
        active,
    ),
    test(
        has_cm,
        "cm.terms",
        "A QP takes its MTU, timers and limits from the REQ or the REP, and gets its own back",
        terms,
    ),
    test(
        has_cm,
        "cm.refusals",
        "Each fault of a REQ has its REJ, in their order",
        refusals,
    ),
    test(
        has_cm,
        "cm.listeners",
        "Each port hands out its own QPs, the lowest first, with its own private data",
        listeners,
    ),
    test(
        has_cm,
        "cm.commands",
        "A command that does not suit its QP is rejected, and changes nothing",
        commands,
    ),
    test(
        has_cm,
        "cm.sidr",
        "A SIDR_REQ is answered for a listener's UD QP, and a UD QP sends its own",
        sidr,
    ),
    test(
        has_cm,
        "cm.malformed",
        "Unknown management packets, and those that fit no connection, are counted and dropped",
        malformed,
    ),
    test(
        |it| has_cm(it) && has_neighbours(it),
        "cm.lookup",
        "A connect finds its peer's MAC address, or is rejected",
        lookup,
    ),
];

fn greeting(seed: u8, len: u8) -> Vec<u8> {
    (0..len).map(|at| at ^ seed).collect()
}

impl Scene<'_> {
    /// Claims that a message's private data is this, and then zeros.
    #[track_caller]
    fn carries(&self, message: &Draft, data: &[u8]) -> Outcome {
        let (found, mut expected) = (private_data(message), data.to_vec());
        expected.resize(found.len(), 0);
        self.equal(
            "the private data",
            hex::encode(found),
            hex::encode(expected),
        )
    }

    /// The same for a request, whose source port may be any.
    #[track_caller]
    fn carries_header(&self, message: &Draft, data: &[u8]) -> Outcome {
        let mut header = self.ip_header(true);
        header[2..4].copy_from_slice(&private_data(message)[2..4]);
        self.carries(message, &[&header, data].concat())
    }
}

fn passive(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        own.listeners[0].private_data = greeting(0xFF, 196);
    };
    play(run, Paths::Both, set_up, |s| {
        let receives = [s.receive(0, 9)?, s.receive(0, 9)?];
        s.is_idle(0)?;
        let (call, rep) = s.accepts(0)?;
        let reads = s.probe.target.config.reads as u128;
        s.has(
            &rep,
            &[("responder_resources", reads), ("initiator_depth", reads)],
        )?;
        s.carries(&rep, &greeting(0xFF, 196))?;
        s.works(0)?;
        s.ask(send(1, &[5]), ack(1, 2))?;
        s.stored(receives[0].local_addr, &[5]);
        s.completes(&[received(&receives[0], 1)])?;
        s.times_out()?;

        let ([work], _) = s.sends(1, [(Send, 1)])?;
        s.hang_up(&call)?;
        s.is_disconnected(0)?;
        s.completes(&[ended(&work, WrFlushErr), unused(&receives[1], WrFlushErr)])?;
        s.give(write(2, 0, &[1]))?;
        s.is_idle(0)?;
        s.counted(&[
            ("cm_received", 3),
            ("connections", 1),
            ("cm_dropped", 0),
            ("cm_resends", 0),
            ("qp_errors", 0),
        ])
    })
}

fn active(run: &Run) -> Outcome {
    play(run, Paths::Both, listening, |s| {
        let (request, path, own) = (s.request(OTHER), s.path(), s.settings.clone());
        s.connect(&request)?;
        let (call, req) = s.requests(OTHER)?;
        let lids = match own.link {
            Link::Roce => [0xFFFF; 2],
            _ => [own.lid.0, path.lid.0],
        };
        s.has(
            &req,
            &[
                ("local_lid", lids[0].into()),
                ("remote_lid", lids[1].into()),
                ("sl", path.sl.into()),
                ("remote_cm_timeout", SHORT.into()),
                ("local_cm_timeout", SHORT.into()),
                ("max_cm_retries", own.cm.retries.into()),
                ("alt_local_lid", 0),
            ],
        )?;
        if let Some(gid) = path.gid {
            s.has(
                &req,
                &[
                    ("local_gid", own.gids[usize::from(path.gid_index)].0),
                    ("remote_gid", gid.0),
                    ("tclass", path.tclass.into()),
                    ("flow_label", path.flow_label.into()),
                    ("hop_limit", path.hop_lmt.into()),
                ],
            )?;
        }
        s.carries_header(&req, &request.private_data)?;
        s.is_answered(&call, &call.rep())?;
        s.works(OTHER)?;
        s.say(&call.rep())?;
        s.hears_rtu(&call)?;
        s.takes_write(OTHER, 1, 2)?;
        s.times_out()?;

        let receive = s.receive(OTHER, 9)?;
        s.disconnect(OTHER)?;
        s.completes(&[unused(&receive, WrFlushErr)])?;
        s.parts(&call)?;
        s.is_idle(OTHER)?;
        s.counted(&[("cm_received", 3), ("connections", 1), ("cm_dropped", 0)])
    })
}

impl Scene<'_> {
    /// Of two Reads on a new connection, the second waits. Returns it, once it has left.
    #[track_caller]
    fn reads_singly(&mut self) -> Outcome<(WorkRequest, Burst)> {
        let ([first, second], packets) = self.posts(0, [(Read, 1), (Read, 1)])?;
        self.sees(packets.at(0))?;
        self.answer(&first, 0)?;
        self.succeeds(&[first])?;
        self.sees(packets.at(1)).map(|()| (second, packets.at(1)))
    }

    /// Claims that a request has failed QP #0.
    #[track_caller]
    fn gives_up(&mut self, work: &WorkRequest, status: Status) -> Outcome {
        self.completes(&[ended(work, status)])?;
        self.tells(EventKind::QpError, 0, |it| it.status = status)
    }

    /// A Send fails at its second RNR NAK.
    #[track_caller]
    fn bears_one_rnr_nak(&mut self, psn: i32) -> Outcome {
        let ([work], packet) = self.sends(psn, [(Send, 1)])?;
        self.give(nak(psn, NOT_READY, 0))?;
        self.wait(RNR_WAIT + 2)?;
        self.sees(packet)?;
        self.give(nak(psn, NOT_READY, 0))?;
        self.gives_up(&work, RnrRetryExcErr)
    }
}

fn terms(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        let qp = &mut own.qps[0];
        (qp.mtu, qp.attributes.timeout) = (mtu(1024), 19);
        (qp.attributes.retry_cnt, qp.attributes.rnr_retry) = (5, 4);
    };
    play(run, Paths::Either, set_up, |s| {
        let mut call = s.call(0);
        let req = s
            .req(&call)
            .with("responder_resources", 1u8)
            .with("initiator_depth", 3u8);
        let req = req.with("retry_count", 1u8).with("ack_timeout", SHORT);
        s.say(&req.with("hop_limit", 0u8))?;
        let rep = s.replies(&mut call)?;
        s.has(
            &rep,
            &[
                ("responder_resources", 3),
                ("initiator_depth", 1),
                ("target_ack_delay", 19),
                ("rnr_retry_count", 4),
            ],
        )?;
        s.wire.own.qps[0].peer.hop_lmt = 64;
        s.confirm(&call)?;
        s.give(read(0, 0, 300))?;
        s.sees(response(0, &s.region(0, 300), 1))?;
        let (work, packet) = s.reads_singly()?;
        s.expires(PATIENCE)?;
        s.sees(packet)?;
        s.times_out()?;
        s.gives_up(&work, RetryExcErr)?;
        s.parts(&call)?;
        s.wire.own.qps[0].peer.hop_lmt = s.path().hop_lmt;

        let mut call = s.call(0);
        s.say(&s.req(&call).with("rnr_retry_count", 1u8).with("mtu", 3u8))?;
        s.replies(&mut call)?;
        s.confirm(&call)?;
        s.wire.own.qps[0].mtu = mtu(1024);
        s.sends(0, [(Write, 1025)]).and_then(|(work, _)| {
            s.give(ack(1, 0))?;
            s.succeeds(&work)
        })?;
        s.bears_one_rnr_nak(2)?;
        s.parts(&call)?;

        let (call, _) = s.dials(0)?;
        let rep = call.rep().with("responder_resources", 1u8);
        s.is_answered(&call, &rep.with("rnr_retry_count", 1u8))?;
        let (work, _) = s.reads_singly()?;
        s.answer(&work, 1)?;
        s.succeeds(&[work])?;
        s.bears_one_rnr_nak(2)?;
        s.parts(&call)?;
        s.is_free(0)
    })
}

fn refusals(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        // Each has the faults of those before it too.
        let call = s.call(0);
        let too_large = s.req(&call).with("mtu", 2u8);
        let no_mtu = s.req(&call).with("mtu", 0u8);
        let foreign = no_mtu.clone().with("p_key", s.qp(0).p_key.0 ^ 0x100);
        let newer = foreign.clone().with_bytes("private_data", &[0x10]);
        let unreliable = newer.clone().with("transport", 1u8);
        let service = |space, port| {
            unreliable
                .clone()
                .with("service_id", ServiceId::from_ip(space, port).0)
        };
        let (other_port, other_space) = (service(TCP, PORT ^ 0x100), service(UDP, PORT));
        let reqs = [
            (too_large, 26),
            (no_mtu, 26),
            (foreign, 1),
            (newer, 28),
            (unreliable, 9),
            (other_port, 8),
            (other_space, 8),
        ];
        for (req, reason) in &reqs {
            s.turns_down(req, *reason)?;
        }
        s.turns_down(&call.rep(), 6)?;
        s.is_free(0)?;
        s.counted(&[("rejects_sent", 8), ("connections", 0), ("cm_dropped", 0)])
    })
}

fn listeners(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        let [first, second] = [0, 1].map(|qp| own.qps[qp].number);
        own.listeners = (0..8).map(|at| Listener::new(at + 1, Vec::new())).collect();
        own.listeners[2] = Listener::new(PORT, vec![second, first]);
        own.listeners[7] = Listener::new(0xFFFF, vec![second]);
        own.listeners[2].private_data = greeting(0x55, 9);
        own.listeners[7].private_data = greeting(0xAA, 3);
    };
    play(run, Paths::Either, set_up, |s| {
        let mut narrow = s.call(OTHER);
        narrow.port = 0xFFFF;
        s.say(&s.req(&narrow))?;
        let rep = s.replies(&mut narrow)?;
        s.carries(&rep, &greeting(0xAA, 3))?;
        s.confirm(&narrow)?;
        let empty = s.call(0);
        s.turns_down(&s.req(&empty).with("port", 1u8), 8)?;
        s.hang_up(&narrow)?;
        s.is_disconnected(OTHER)?;

        // One host calls twice at once.
        let (first, rep) = s.is_called(0)?;
        s.carries(&rep, &greeting(0x55, 9))?;
        let mut second = s.call(OTHER);
        second.guid = first.guid;
        s.say(&s.req(&second))?;
        s.replies(&mut second)?;
        s.confirm(&second)?;
        s.confirm(&first)?;
        s.works(0)?;
        s.hang_up(&first)?;
        s.is_disconnected(0)?;
        s.works(OTHER)
    })
}

fn commands(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let refuses_both = |s: &mut Scene, qp| {
            let request = s.request(qp);
            s.connect(&request)?;
            s.is_rejected(qp, Reason::WRONG_QP, &[])?;
            s.disconnect(qp)?;
            s.is_rejected(qp, Reason::WRONG_QP, &[])
        };
        refuses_both(s, JOINED)?;
        s.works(JOINED)?;
        // It has the entry of a free QP, and another number.
        s.wire.own.qps[0].number.0 ^= 1 << 23;
        refuses_both(s, 0)?;
        s.wire.own.qps[0].number.0 ^= 1 << 23;
        s.disconnect(0)?;
        s.is_rejected(0, Reason::WRONG_QP, &[])?;

        let (given_up, _) = s.dials(0)?;
        s.disconnect(0)?;
        s.is_disconnected(0)?;
        s.times_out()?;
        let ((call, _), again) = (s.dials(0)?, s.request(0));
        s.turns_down(&given_up.rep(), 6)?;
        s.connect(&again)?;
        s.is_rejected(0, Reason::WRONG_QP, &[])?;
        s.is_answered(&call, &call.rep())?;
        s.connect(&again)?;
        s.is_rejected(0, Reason::WRONG_QP, &[])?;
        s.works(0)
    })
}

fn sidr(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        listening(own);
        own.listeners[0].qps.push(own.qps[UD].number);
        own.listeners[0].private_data = greeting(0x33, 196);
    };
    play(run, Paths::Either, set_up, |s| {
        let (own, service) = (s.qp(UD).clone(), ServiceId::from_ip(UDP, PORT).0);
        for (service, status) in [
            (service, 0),
            (service ^ 1, 1),
            (ServiceId::from_ip(TCP, PORT).0, 1),
        ] {
            let call = s.call(UD);
            let request = Draft::cm("SIDR_REQ", call.transaction)
                .with("request_id", call.comm_id)
                .with("p_key", own.p_key.0)
                .with("service_id", service);
            s.say(&request.with_bytes("private_data", &s.ip_header(false)))?;
            let rep = s.hears(
                "SIDR_REP",
                &[
                    ("transaction_id", call.transaction.into()),
                    ("request_id", call.comm_id.into()),
                    ("service_id", service.into()),
                    ("sidr_status", status),
                ],
            )?;
            if status == 0 {
                s.has(
                    &rep,
                    &[("qpn", own.number.0.into()), ("q_key", own.q_key.0.into())],
                )?;
                s.carries(&rep, &greeting(0x33, 136))?;
            }
        }

        let (request, data, mut peer) = (s.request(UD), s.data(136), s.path());
        let asks = |s: &mut Scene| {
            s.connect(&request)?;
            let req = s.hears(
                "SIDR_REQ",
                &[
                    ("service_id", service.into()),
                    ("p_key", own.p_key.0.into()),
                ],
            )?;
            s.carries_header(&req, &request.private_data)?;
            let rep = Draft::cm("SIDR_REP", field(&req, "transaction_id") as u64)
                .with("request_id", field(&req, "request_id"))
                .with("service_id", service)
                .with_bytes("private_data", &data);
            Outcome::Ok([req, rep])
        };
        let [req, _] = asks(s)?;
        s.expires(PATIENCE)?;
        s.hears_again(&req)?;
        s.times_out()?;
        s.is_rejected(UD, Reason::TIMEOUT, &[])?;
        let [_, rep] = asks(s)?;
        s.say(&rep.with("sidr_status", 2u8))?;
        s.is_rejected(UD, Reason::of_sidr(2), &data)?;
        let [_, rep] = asks(s)?;
        let rep = rep.with("qpn", 0xAB_CDEFu32).with("q_key", 0x0123_4567u32);
        s.say(&rep)?;
        peer.qp = QpNumber(0xAB_CDEF);
        s.tells(EventKind::Connected, UD, |it| {
            (it.port, it.peer, it.q_key) = (PORT, peer, QKey(0x0123_4567));
            it.private_data = PrivateData::new(&data);
        })?;
        s.say(&rep)?;
        s.times_out()?;
        let work = s.work(UD, Send, 3);
        s.post(&[work])?;
        s.sees(s.packets(&work, 0))?;
        s.succeeds(&[work])?;
        s.counted(&[("connections", 0), ("cm_dropped", 1)])
    })
}

fn malformed(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let ((call, _), stranger) = (s.is_called(0)?, s.call(OTHER));
        let (req, mut astray) = (s.req(&stranger), call.clone());
        astray.engine_id ^= 1 << 31;
        let wrong_qp = s.qp(0).number.0 ^ 1 << 23;
        let messages = [
            req.clone().with("base_version", 2u8),
            req.clone().with("class_version", 1u8),
            req.clone().with("method", 6u8),
            req.clone().with("attribute", 0x0110u16),
            req.clone().with("class", 5u8),
            call.says("LAP"),
            call.says("DREQ").with("remote_qpn", wrong_qp),
            astray.says("RTU"),
            astray.says("MRA"),
            astray.says("REJ"),
            astray.says("DREP"),
        ];
        messages.iter().try_for_each(|it| s.say(it))?;
        let count = messages.len() as u32;
        s.counted(&[("cm_received", 1 + count), ("cm_dropped", count)])?;
        s.say(&Draft(req.0[..252].to_vec()))?;
        s.counted(&[("bad_qp", 1)])?;
        s.hang_up(&astray)?;
        s.confirm(&call)?;
        s.works(0)
    })
}

fn lookup(run: &Run) -> Outcome {
    play(run, Paths::Either, listening, |s| {
        let ([_, host], mut request, receive) = (s.hosts(), s.request(0), s.receive(0, 9)?);
        request.peer.mac = 0;
        s.connect(&request)?;
        for _ in 0..2 {
            s.seeks(host)?;
            s.times_out()?;
        }
        s.is_rejected(0, Reason::UNREACHABLE, &[])?;
        s.connect(&request)?;
        s.seeks(host)?;
        s.introduces(host)?;
        let (call, _) = s.requests(0)?;
        s.is_answered(&call, &call.rep())?;
        s.ask(send(0, &[5]), ack(0, 1))?;
        s.stored(receive.local_addr, &[5]);
        s.completes(&[received(&receive, 1)])?;

        let mut peer = s.path();
        (request.qp, request.port, peer.qp) = (s.qp(UD).number, 0, QpNumber(0));
        s.connect(&request)?;
        s.seeks(host)?;
        s.introduces(host)?;
        s.tells(EventKind::Connected, UD, |it| it.peer = peer)
    })
}
