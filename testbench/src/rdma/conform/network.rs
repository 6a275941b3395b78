//! The settings of two engines that are joined to each other.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ibforge_hdl::Service;
use ibforge_model::address::{Gid, Lid, Mtu, PKey, Psn, QKey, QpNumber};
use ibforge_model::port::{Network, Pause, Peer, Qp, Settings};
use ibforge_model::{Link, Transport};
use ibforge_sim::Noise;

use super::dice::Dice;
use crate::dut::Target;

pub fn mtu(bytes: u32) -> Option<Mtu> {
    Mtu::from_bytes(bytes as usize)
}

fn networks(target: &Target) -> Vec<Network> {
    let options = &target.options;
    let all = [
        (Network::Ipv4, options.ipv4),
        (Network::Ipv6, options.ipv6),
        (Network::V1, options.grh),
    ];
    all.iter().filter(|it| it.1).map(|it| it.0).collect()
}

/// A port with no QPs. If there is room, it has an address of each family.
fn port(target: &Target, noise: &mut Noise, side: u16, is_ipv4: bool) -> Settings {
    let mut settings = Settings::new(target.link);
    (settings.congestion.ecn, settings.congestion.pause) = (false, Pause::Off);
    let ipv4 = Gid::from(IpAddr::from(Ipv4Addr::new(192, 0, 2, 1 + side as u8)));
    let ipv6 = Gid(0x2001_0DB8 << 96 | u128::from(noise.word()) << 1 | u128::from(side));
    if target.link == Link::Roce {
        settings.mac = 2 << 40 | noise.word() >> 25 << 1 | u64::from(side);
        settings.gids = if is_ipv4 { [ipv4, ipv6] } else { [ipv6, ipv4] }.into();
        settings.gids.truncate(target.config.gids);
    } else {
        settings.lid = Lid(2 + (noise.below(0x5000) as u16) * 2 + side);
        settings.gids.extend(target.options.grh.then_some(ipv6));
        let has_link = target.config.serves(Service::Link);
        let lanes = if has_link {
            target.config.vls as u64
        } else {
            15
        };
        settings.sl_to_vl.fill_with(|| noise.below(lanes) as u8);
    }
    settings
}

/// A random path to `far`, with everything that the configuration has.
fn path(target: &Target, noise: &mut Noise, far: &Settings) -> Peer {
    let mut peer = Peer::default();
    if target.link == Link::Roce {
        let index = |network| {
            let mut gids = far.gids.iter();
            gids.position(|&gid| {
                Ipv6Addr::from(gid).to_ipv4_mapped().is_some() == (network == Network::Ipv4)
            })
        };
        let mut usable = networks(target);
        usable.retain(|&network| index(network).is_some());
        peer.network = noise.pick(&usable);
        peer.gid_index = index(peer.network).unwrap_or(0) as u8;
        peer.mac = far.mac;
        if peer.network != Network::V1 {
            peer.udp_port = noise.word() as u16;
        }
        if target.options.vlan_tags > 0 && noise.one_in(3) {
            (peer.vid, peer.pcp) = (Some(noise.below(4096) as u16), noise.below(8) as u8);
        }
    } else {
        (peer.lid, peer.sl) = (far.lid, noise.below(16) as u8);
        if far.gids.is_empty() || noise.one_in(2) {
            return peer;
        }
    }
    peer.gid = Some(far.gids[usize::from(peer.gid_index)]);
    (peer.tclass, peer.hop_lmt) = (noise.word() as u8, 1 + noise.below(255) as u8);
    if target.link != Link::Roce || peer.network != Network::Ipv4 {
        peer.flow_label = noise.below(1 << 20) as u32;
    }
    peer
}

/// Two ports with a pair of QPs for each of `transports`, at MTU 256 and PSN 0. They have no regions.
///
/// A UD QP has its partner as its `peer` too, for the tests to address it by.
pub fn joined(target: &Target, noise: &mut Noise, transports: &[Transport]) -> [Settings; 2] {
    let is_ipv4 = networks(target).first() == Some(&Network::Ipv4);
    let mut ports = [0, 1].map(|side| port(target, noise, side, is_ipv4));
    let entries = target.config.qps as u64;
    let shuffles = [(); 2].map(|()| (noise.word() >> 32 | 1, noise.below(entries)));
    for (index, &transport) in (0..).zip(transports) {
        let numbers = shuffles.map(|(stride, first)| {
            let above = 1 + noise.below((1 << 24) / entries.max(2) - 2);
            QpNumber((above * entries.max(2) + (first + stride * index) % entries) as u32)
        });
        let p_key = PKey(0x8001 | noise.word() as u16);
        let q_key = QKey(noise.word() as u32 >> 1);
        let fork = noise.fork();
        for side in [0, 1] {
            let mut qp = Qp::new(numbers[side], transport);
            qp.peer = path(target, &mut fork.clone(), &ports[1 - side]);
            qp.peer.qp = numbers[1 - side];
            (qp.p_key, qp.q_key, qp.mtu) = (p_key, q_key, mtu(256));
            qp.recv_psn = Some(Psn(0));
            qp.attributes.max_rd_atomic = target.config.reads as u8;
            ports[side].qps.push(qp);
        }
    }
    ports
}
