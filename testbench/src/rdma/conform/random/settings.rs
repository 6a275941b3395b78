//! The QPs and regions of a soak.

use ibforge_model::Transport;
use ibforge_model::address::Psn;
use ibforge_model::port::Settings;
use ibforge_sim::Noise;

use super::super::dice::Dice;
use super::super::network::{joined, mtu};
use super::places::region;
use crate::dut::Target;

const MOST_QPS: usize = 64;

pub fn settings(target: &Target, noise: &mut Noise) -> [Settings; 2] {
    let config = &target.config;
    let mut transports = vec![Transport::Rc; config.qps.min(MOST_QPS)];
    if config.qps >= 8 && config.requests >= 16 {
        let others = [Transport::Uc, Transport::Ud].into_iter();
        let others = others.filter(|it| target.options.transports.contains(it));
        transports
            .iter_mut()
            .rev()
            .zip(others)
            .for_each(|(own, other)| *own = other);
    }
    let mut ports = joined(target, noise, &transports);
    let regions = config.regions.min(16);
    for index in 0..transports.len() {
        let own_mtu = mtu(noise.pick(&[256, 256, 256, 256, 512, 1024]));
        let psns = [(); 2].map(|()| Psn(0xFF_FFFF - noise.below(24) as u32));
        for (side, port) in ports.iter_mut().enumerate() {
            let qp = &mut port.qps[index];
            (qp.mtu, qp.send_psn, qp.recv_psn) = (own_mtu, psns[side], Some(psns[1 - side]));
            let own = &mut qp.attributes;
            (own.pd, own.timeout) = ((index % regions) as u16, noise.pick(&[10, 12, 14]));
            (own.retry_cnt, own.rnr_retry) = (noise.pick(&[2, 7, 7, 7]), noise.pick(&[3, 7, 7, 7]));
            (own.min_rnr_timer, own.window) = (noise.pick(&[4, 8, 12]), noise.pick(&[32, 256]));
            own.max_rd_atomic = noise.pick(&[1, 2, own.max_rd_atomic, own.max_rd_atomic]);
        }
    }
    ports
        .iter_mut()
        .for_each(|port| port.regions = (0..regions).map(region).collect());
    ports
}
