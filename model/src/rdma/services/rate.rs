//! The rate of one QP that DCQCN has limited.

use crate::port::Congestion;

/// Rates are in so many parts of the bus's.
const PARTS: u64 = 1 << 16;
/// How far it may be ahead of its rate, in bytes.
const ALLOWANCE: f64 = 4096.0;

fn parts(settings: &Congestion, mbps: u32) -> u64 {
    (u64::from(mbps) * PARTS / u64::from(settings.bus_mbps.max(1))).max(1)
}

fn gain(settings: &Congestion) -> f64 {
    0.5f64.powi(settings.gain.into())
}

#[derive(Clone, Debug)]
pub struct Rate {
    rate: u64,
    target: u64,
    alpha: f64,
    /// DCQCN's T and B.
    counts: [u64; 2],
    /// Sent since the cut, or since B last counted.
    bytes: u64,
    /// It has been cut within the present period.
    pub skips_step: bool,
    /// When the bytes that it has sent would have left at its rate, in microseconds.
    busy_until: f64,
}

impl Rate {
    pub fn at_line(settings: &Congestion) -> Self {
        let line = parts(settings, settings.line_mbps);
        Self {
            rate: line,
            target: line,
            alpha: 1.0,
            counts: [0; 2],
            bytes: 0,
            skips_step: false,
            busy_until: 0.0,
        }
    }

    pub fn mbps(&self, settings: &Congestion) -> f64 {
        self.rate as f64 * f64::from(settings.bus_mbps.max(1)) / PARTS as f64
    }

    pub fn cut(&mut self, settings: &Congestion) {
        let lower = (self.rate as f64 * (1.0 - self.alpha / 2.0)) as u64;
        (self.target, self.rate) = (self.rate, lower.max(parts(settings, settings.least_mbps)));
        self.alpha += gain(settings) * (1.0 - self.alpha);
        (self.counts, self.bytes) = ([0; 2], 0);
    }

    /// One period has passed. Returns whether it is still limited.
    pub fn recover(&mut self, settings: &Congestion) -> bool {
        if std::mem::take(&mut self.skips_step) {
            return true;
        }
        self.alpha *= 1.0 - gain(settings);
        self.counts[0] += 1;
        self.rise(settings);
        if self.bytes >= settings.rate_bytes.into() {
            (self.counts[1], self.bytes) = (self.counts[1] + 1, 0);
            self.rise(settings);
        }
        self.rate < parts(settings, settings.line_mbps)
    }

    fn rise(&mut self, settings: &Congestion) {
        let rounds = settings.rounds.into();
        let increase = match self.counts.map(|count| count.saturating_sub(rounds)) {
            [0, 0] => 0,
            [0, _] | [_, 0] => parts(settings, settings.step_mbps),
            [timed, sent] => parts(settings, settings.hyper_step_mbps) * timed.min(sent),
        };
        self.target = (self.target + increase).min(parts(settings, settings.line_mbps));
        self.rate = (self.rate + self.target).div_ceil(2);
    }

    fn microseconds(&self, settings: &Congestion, bytes: f64) -> f64 {
        8.0 * bytes / self.mbps(settings)
    }

    pub fn spend(&mut self, settings: &Congestion, now: u64, payload: usize) {
        let cost = payload as u64 / 64 * 64 + 64;
        self.bytes += cost;
        self.busy_until =
            self.busy_until.max(now as f64) + self.microseconds(settings, cost as f64);
    }

    /// The time from which it may send.
    pub fn ready_at(&self, settings: &Congestion) -> u64 {
        (self.busy_until - self.microseconds(settings, ALLOWANCE)).ceil() as u64
    }
}
