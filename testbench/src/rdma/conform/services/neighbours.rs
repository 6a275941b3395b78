//! ARP, neighbour discovery and ping.

use ibforge_model::address::Gid;
use ibforge_model::port::{Gateway, Settings};
use ibforge_model::rdma::EventKind;

use super::super::case::Run;
use super::super::named::peer::*;
use super::frames::{ARP, BROADCAST, Ethernet, Host, OVERRIDE};
use super::scene::{PATIENCE, Paths, Scene, play};
use super::{has_neighbours, test};

pub const TESTS: &[Test] = &[
    test(
        has_neighbours,
        "neighbours.answers",
        "ARP requests and solicitations are answered, in their VLAN",
        answers,
    ),
    test(
        has_neighbours,
        "neighbours.ping",
        "Echo requests of any length are echoed, unless they overflow the buffer",
        ping,
    ),
    test(
        has_neighbours,
        "neighbours.bypass",
        "All other frames reach the bypass, as all do while the port is not active",
        bypass,
    ),
    test(
        has_neighbours,
        "neighbours.malformed",
        "A malformed question is counted and dropped",
        malformed,
    ),
    test(
        has_neighbours,
        "neighbours.search",
        "A QP holds its packets until its peer has answered, and keeps the answer",
        search,
    ),
    test(
        has_neighbours,
        "neighbours.gateway",
        "The gateway is asked for in place of a peer off the subnet",
        gateway,
    ),
    test(
        has_neighbours,
        "neighbours.unreachable",
        "A QP whose peer never answers is halted, and no other is held up",
        unreachable,
    ),
];

fn answers(run: &Run) -> Outcome {
    play(
        run,
        Paths::Both,
        |_| {},
        |s| {
            let [own, peer] = s.hosts();
            let (question, reply) = (s.question(peer, own), s.reply(own, peer));
            s.answers(&question, &reply)?;
            let knows_tags = s.probe.target.config.vlan_tags > 0;
            let tags = if question.tags.is_empty() && knows_tags {
                vec![0x8100_A123]
            } else {
                Vec::new()
            };
            s.answers(
                &question
                    .clone()
                    .with(|it| (it.to, it.tags) = (own.mac, tags.clone())),
                &reply.clone().with(|it| it.tags = tags),
            )?;
            if s.is_ipv4() {
                s.answers(&question.with(|it| it.from ^= 0x100), &reply)?;
            } else {
                let to_all = s.advertisement(own, Host::group(0xFF02 << 112 | 1), OVERRIDE);
                s.answers(&s.question(peer.at(0), own), &to_all)?;
            }
            s.counted(&[("neighbours_answered", 3), ("frames_dropped", 0)])
        },
    )
}

fn ping(run: &Run) -> Outcome {
    play(
        run,
        Paths::Both,
        |_| {},
        |s| {
            let buffer = s.has_timing.then_some(s.probe.target.config.rx_buffer);
            let room = buffer.unwrap_or(usize::MAX).min(16 * 1024) as u32;
            let [too_long, _] = s.ping(room);
            s.hand(too_long.bytes())?;
            // The longest frame takes long, so only one IP version gets it.
            let headers = too_long.bytes().len() as u32 - room;
            let longest = if s.is_ipv4() {
                room - headers - 3
            } else {
                1400
            };
            for len in [0, 57, longest] {
                let [request, echo] = s.ping(len);
                // What follows the IP packet is no part of it.
                s.answers(&request.with(|it| it.body.extend([0xEE; 3])), &echo)?;
            }
            s.counted(&[("pings_answered", 3), ("service_overflows", 1)])
        },
    )
}

fn bypass(run: &Run) -> Outcome {
    play(
        run,
        Paths::Both,
        |_| {},
        |s| {
            let ([own, peer], [ping, _]) = (s.hosts(), s.ping(8));
            let (question, start) = (s.question(peer, own), ping.icmp());
            let changed =
                |at: usize, bits: u8| ping.clone().with(|it| it.body[at] ^= bits).sealed();
            let mut frames = vec![
                s.question(peer, own.at(own.ip.0 ^ 0x100)),
                s.reply(peer, own),
                question.clone().with(|it| it.to = own.mac ^ 0x100),
                question
                    .clone()
                    .with(|it| it.tags = vec![0x8100_0005, 0x8100_0006]),
                question.clone().with(|it| it.tags = vec![0x88A8_0005]),
                question.with(|it| it.kind = 0x88B5),
                ping.clone().with(|it| it.to ^= 1 << 8),
                changed(start - 2, 1),
                changed(start, if s.is_ipv4() { 8 } else { 1 }),
            ];
            if s.is_ipv4() {
                let with_options = ping.clone().with(|it| {
                    (it.body[0], it.body[3]) = (0x46, it.body[3] + 4);
                    it.body.splice(20..20, [8, 4, 0, 0]);
                });
                frames.extend([
                    changed(6, 0x20),
                    changed(7, 1),
                    changed(9, 7),
                    with_options.sealed(),
                ]);
            } else {
                frames.push(changed(6, 58));
            }
            frames.iter().try_for_each(|frame| s.passes(frame))?;
            s.counted(&[("frames_dropped", 0)])
        },
    )?;
    play(
        run,
        Paths::Either,
        |own| own.active = false,
        |s| {
            let ([own, peer], [ping, _]) = (s.hosts(), s.ping(8));
            s.passes(&s.question(peer, own))?;
            s.passes(&ping)
        },
    )
}

fn malformed(run: &Run) -> Outcome {
    play(
        run,
        Paths::Both,
        |_| {},
        |s| {
            let ([own, peer], [ping, echo]) = (s.hosts(), s.ping(40));
            let spoil = |frame: &Ethernet| {
                let (start, changed) = (frame.icmp(), |change: &dyn Fn(&mut Ethernet)| {
                    frame.clone().with(change)
                });
                let mut frames = vec![changed(&|it| it.from = BROADCAST)];
                if frame.kind != ARP {
                    frames.push(changed(&|it| it.body[start + 1] = 1).sealed());
                    frames.push(changed(&|it| it.body[start + 5] ^= 0x10));
                    frames.push(changed(&|it| it.body.truncate(it.body.len() - 1)));
                }
                frames
            };
            let question = s.question(peer, own);
            let mut frames = [spoil(&ping), spoil(&question)].concat();
            frames.push(match s.is_ipv4() {
                true => ping.clone().with(|it| it.body[11] ^= 1),
                false => question.with(|it| it.body[7] = 254),
            });
            frames.iter().try_for_each(|frame| s.hand(frame.bytes()))?;
            s.answers(&ping, &echo)?;
            s.counted(&[
                ("frames_dropped", frames.len() as u32),
                ("pings_answered", 1),
            ])
        },
    )
}

fn without_mac(own: &mut Settings) {
    own.qps[0].peer.mac = 0;
}

impl Scene<'_> {
    /// Claims that the engine has asked for this host.
    #[track_caller]
    pub fn seeks(&mut self, host: Host) -> Outcome {
        self.emits(&self.question(self.hosts()[0], host))
    }

    #[track_caller]
    pub fn introduces(&mut self, host: Host) -> Outcome {
        self.passes(&self.reply(host, self.hosts()[0]))
    }

    /// Starts QP #0 with no MAC address for this peer. The script still expects the right one.
    fn restart_for(&mut self, peer: Host) -> Outcome {
        self.restart_with(0, |qp| (qp.peer.mac, qp.peer.gid) = (0, Some(peer.ip)))?;
        self.wire.own.qps[0].peer.mac = peer.mac;
        Ok(())
    }
}

fn search(run: &Run) -> Outcome {
    play(run, Paths::Both, without_mac, |s| {
        let [_, peer] = s.hosts();
        let (work, packets) = s.posts(0, [(Write, 300), (Send, 1)])?;
        s.seeks(peer)?;
        s.introduces(Host {
            mac: peer.mac ^ 0x100,
            ..peer.at(peer.ip.0 ^ 0x100)
        })?;
        s.expires(PATIENCE)?;
        s.seeks(peer)?;
        s.introduces(peer)?;
        s.sees(packets)?;
        s.give(ack(2, 0))?;
        s.succeeds(&work)?;
        s.introduces(Host {
            mac: peer.mac ^ 0x100,
            ..peer
        })?;
        s.times_out()?;
        s.makes_write(0, 3)?;

        s.restart_for(peer)?;
        s.give(write(0, 0, &[7]))?;
        s.stored(ADDRESS, &[7]);
        s.seeks(peer)?;
        s.introduces(peer)?;
        s.sees(ack(0, 1))?;
        s.counted(&[("neighbours_asked", 3), ("timeouts", 0)])
    })
}

fn gateway(run: &Run) -> Outcome {
    // The subnet ends within a byte, and has the addresses that differ in the low 11 bits.
    let set_up = |own: &mut Settings| {
        let routers = own
            .gids
            .iter()
            .map(|it| Gateway::new(Gid(it.0 ^ 0x80), 117));
        own.gateways = routers.collect();
    };
    play(run, Paths::Both, set_up, |s| {
        let [own, peer] = s.hosts();
        let router = Host {
            mac: peer.mac ^ 0x100,
            ..own.at(own.ip.0 ^ 0x80)
        };
        let mut cases = vec![(own.ip.0 ^ 0x400, false), (own.ip.0 ^ 0x800, true)];
        cases.extend((!s.is_ipv4()).then_some((0xFE80 << 112 | 5, false)));
        for (address, is_routed) in cases {
            let asked = if is_routed { router } else { peer.at(address) };
            s.restart_for(asked.at(address))?;
            let (work, packets) = s.posts(0, [(Write, 1)])?;
            s.seeks(asked)?;
            s.introduces(asked)?;
            s.sees(packets)?;
            s.halt(0)?;
            s.completes(&[ended(&work[0], WrFlushErr)])?;
        }
        Ok(())
    })
}

fn unreachable(run: &Run) -> Outcome {
    let set_up = |own: &mut Settings| {
        without_mac(own);
        // The ACK timer is far shorter than the search, and must not run.
        (
            own.arp.retries,
            own.qps[0].attributes.timeout,
            own.qps[0].attributes.retry_cnt,
        ) = (2, 5, 0);
    };
    play(run, Paths::Either, set_up, |s| {
        let ([_, peer], receive) = (s.hosts(), s.receive(0, 9)?);
        let ([work], _) = s.posts(0, [(Send, 1)])?;
        for round in 0..3 {
            s.seeks(peer)?;
            s.makes_write(OTHER, round)?;
            s.expires(PATIENCE)?;
        }
        s.tells(EventKind::Unreachable, 0, |_| {})?;
        s.completes(&[ended(&work, WrFlushErr), unused(&receive, WrFlushErr)])?;
        s.times_out()?;
        s.introduces(peer)?;
        s.restart(0)?;
        s.makes_write(0, 0)
    })
}
