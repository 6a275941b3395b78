//! A script for an engine whose services are at work.

use std::ops::{Deref, DerefMut};

use ibforge_model::address::PKey;
use ibforge_model::port::{Network, Peer, Settings};
use ibforge_model::rdma::{Event, EventKind, Status};
use ibforge_model::{Link, Packet, Transport};
use ibforge_sim::Noise;

use super::super::burst::Burst;
use super::super::case::Run;
use super::super::dice::Dice;
use super::super::end::Outcome;
use super::super::network::joined;
use super::super::probe::{Probe, Sent};
use super::super::script::{Script, renumber};
use super::super::wire::Wire;
use crate::dut::Target;

/// An RC QP that is always joined by hand. The two before it may be free, and the next is UD.
pub const JOINED: usize = 2;
/// The clock of a test that lets time run.
pub const MHZ: u32 = 50;
/// The timeout of the services, and how long that is in microseconds.
pub const SHORT: u8 = 10;
pub const PATIENCE: u32 = 4195;

/// Which paths a test is played on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Paths {
    /// IPv4 and IPv6, of which one is in a VLAN; or with and without a GRH.
    Both,
    /// One of those.
    Either,
    /// The same, and no bus pauses, so that cycles can be counted.
    Calm,
}

pub struct Scene<'a> {
    script: Script<'a>,
    /// What the engine was started with. The script's wire has each QP as it is when connected.
    pub settings: Settings,
    pub has_timing: bool,
}

impl<'a> Deref for Scene<'a> {
    type Target = Script<'a>;

    fn deref(&self) -> &Script<'a> {
        &self.script
    }
}

impl DerefMut for Scene<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.script
    }
}

/// Two ports whose QPs all take one path of each kind.
pub fn wires(target: &Target, noise: &mut Noise) -> Vec<Wire> {
    let has_ud = target.options.transports.contains(&Transport::Ud);
    let mut transports = [Transport::Rc; 4];
    transports[3] = if has_ud { Transport::Ud } else { Transport::Rc };
    let transports = &transports[..target.config.qps.min(4)];
    let tagged = noise.pick(&[Network::Ipv4, Network::Ipv6]);
    let kind = |path: Peer| match target.link {
        Link::Roce => {
            let wants_tag = path.network == tagged && target.options.vlan_tags > 0;
            let has_v2 = target.options.ipv4 || target.options.ipv6;
            let suits = path.vid.is_some() == wants_tag && (path.network == Network::V1) != has_v2;
            suits.then_some(path.network == Network::Ipv6)
        }
        _ => Some(path.gid.is_some()),
    };
    let mut wire = |wanted| {
        let mut draws = (0..200).map(|_| joined(target, noise, transports));
        draws.find(|[own, _]| kind(own.qps[0].peer) == Some(wanted))
    };
    let ports = [wire(false), wire(true)].into_iter().flatten();
    ports.map(|ports| align(target, ports)).collect()
}

fn align(target: &Target, mut ports: [Settings; 2]) -> Wire {
    let index = |qp: usize| Some(ports[0].qps.get(qp)?.number.0 as usize % target.config.qps);
    let must_swap = index(1).is_some_and(|second| Some(second) < index(0));
    for port in &mut ports {
        if must_swap {
            port.qps.swap(0, 1);
        }
    }
    let kinds = ports.each_ref().map(|port| {
        let first = &port.qps[usize::from(must_swap)];
        (first.peer, first.p_key)
    });
    for (port, (mut path, p_key)) in ports.iter_mut().zip(kinds) {
        path.tclass &= !3;
        for qp in &mut port.qps {
            path.qp = qp.peer.qp;
            (qp.peer, qp.p_key) = (path, p_key);
        }
        port.p_keys = [PKey::DEFAULT, p_key][2 - target.config.p_keys.min(2)..].into();
        for patience in [&mut port.cm, &mut port.arp] {
            (patience.timeout, patience.retries) = (SHORT, 1);
        }
    }
    let [mut own, peer] = ports;
    // A passive QP has this port, whatever the caller's is.
    for path in own
        .qps
        .iter_mut()
        .map(|qp| &mut qp.peer)
        .filter(|it| it.udp_port != 0)
    {
        path.udp_port = 0xC000 | (path.flow_label & 0x3FFF ^ path.flow_label >> 14) as u16;
    }
    Wire { own, peer }
}

/// Runs `body` on a fresh engine for each path, after `set_up` has changed its settings.
pub fn play(
    run: &Run,
    paths: Paths,
    set_up: impl Fn(&mut Settings),
    body: impl Fn(&mut Scene) -> Outcome,
) -> Outcome {
    let mut noise = Noise::new(run.case.seed);
    let mut wires = wires(run.subject.target(), &mut noise);
    if paths != Paths::Both {
        wires = vec![wires.swap_remove(noise.below(wires.len() as u64) as usize)];
    }
    for mut wire in wires {
        let qps = &mut wire.own.qps;
        qps.iter_mut().for_each(|qp| renumber(qp, &mut noise));
        let mut settings = wire.own.clone();
        settings.regions = vec![Script::first_region()];
        set_up(&mut settings);
        let pauses = run.case.pauses && paths != Paths::Calm;
        let end = run
            .subject
            .start(&settings, noise.word(), pauses, run.waves)?;
        let mut scene = Scene {
            has_timing: end.has_timing(),
            script: Script::new(Probe::new(run.subject, end).serving(), wire, noise.fork()),
            settings,
        };
        let outcome = body(&mut scene).and_then(|()| scene.check());
        run.hits.borrow_mut().push(scene.script.probe.hits);
        outcome?;
    }
    Ok(())
}

/// Without what its kind of path has no use for.
fn plain(link: Link, mut peer: Peer) -> Peer {
    if peer.gid.is_none() {
        (peer.gid_index, peer.tclass, peer.flow_label, peer.hop_lmt) = (0, 0, 0, 0);
    }
    if link == Link::Roce && peer.network == Network::Ipv4 {
        peer.flow_label = 0;
    }
    if peer.network == Network::V1 {
        peer.udp_port = 0;
    }
    peer
}

impl Scene<'_> {
    pub fn path(&self) -> Peer {
        self.qp(JOINED).peer
    }

    pub fn has_ud(&self) -> bool {
        self.wire.own.qps.iter().any(|qp| !qp.is_connected())
    }

    /// The script's, for an argument that borrows the scene.
    #[track_caller]
    pub fn sees(&mut self, expected: Burst) -> Outcome {
        self.script.sees(expected)
    }

    /// A frame arrives.
    #[track_caller]
    pub fn hand(&mut self, frame: Vec<u8>) -> Outcome {
        self.check()?;
        self.probe.end.arrive(frame);
        self.settle()
    }

    /// Takes the oldest frame that the services have sent.
    #[track_caller]
    pub fn served(&mut self, wanted: &str) -> Outcome<Sent> {
        let found = self.probe.served.pop_front();
        let difference = found.is_none().then(|| ("nothing".into(), wanted.into()));
        self.judge("what the services sent", difference)?;
        Ok(found.expect("it was judged"))
    }

    /// The same for a packet.
    #[track_caller]
    pub fn served_packet(&mut self, wanted: &str) -> Outcome<Packet> {
        let found = self.served(wanted)?;
        let difference = found
            .packet
            .is_none()
            .then(|| (found.to_string(), wanted.into()));
        self.judge("what the services sent", difference)?;
        Ok(found.packet.unwrap_or_default())
    }

    /// Claims the oldest event, whose other fields `fill` sets.
    #[track_caller]
    pub fn tells(&mut self, kind: EventKind, qp: usize, fill: impl FnOnce(&mut Event)) -> Outcome {
        let mut expected = Event::new(kind, self.qp(qp).number, Status::Success);
        fill(&mut expected);
        let (link, events) = (self.settings.link, &mut self.script.probe.events);
        let found = (!events.is_empty()).then(|| events.remove(0));
        let [found, expected] = [found, Some(expected)].map(|mut event| {
            event
                .iter_mut()
                .for_each(|it| it.peer = plain(link, it.peer));
            event
        });
        self.equal("the event", found, expected)
    }

    #[track_caller]
    pub fn counted(&mut self, expected: &[(&str, u32)]) -> Outcome {
        let counters = self.probe.end.counters()?;
        for &(name, count) in expected {
            let found = counters.iter().find(|it| it.0 == name);
            self.equal(name, found.map_or(0, |it| it.1), count)?;
        }
        Ok(())
    }

    /// Waits until just after a timer's end, with the claim that nothing happens until just before.
    #[track_caller]
    pub fn expires(&mut self, microseconds: u32) -> Outcome {
        let margin = microseconds / 100;
        self.wait(microseconds - margin)?;
        self.wait(2 * margin)
    }

    /// Waits for longer than `PATIENCE`.
    #[track_caller]
    pub fn times_out(&mut self) -> Outcome {
        self.wait(PATIENCE + PATIENCE / 100)
    }

    /// Runs with a clock of `MHZ` until `is_done`, or for `most` cycles. Returns how many it took.
    pub fn run_for(&mut self, most: u64, is_done: impl Fn(&Probe) -> bool) -> Outcome<u64> {
        let mut cycles = 0;
        while cycles < most && !is_done(&self.probe) {
            self.probe.step()?;
            cycles += 1;
            if self.probe.end.cycle().is_multiple_of(MHZ.into()) {
                self.script.time += 1;
                self.script.probe.end.set_time(self.script.time);
            }
        }
        Ok(cycles)
    }

    /// Claims whatever has been sent.
    pub fn ignore_frames(&mut self) {
        self.probe.sent.clear();
        self.probe.served.clear();
    }
}
