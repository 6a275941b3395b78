//! The engine's time, and how long the server may sleep.

use std::time::{Duration, Instant};

/// `time_us` may jump by less than 2^31, and a suspended process is owed more.
const LONGEST_JUMP: Duration = Duration::from_micros(1 << 30);
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
const USUAL_SLEEP: Duration = Duration::from_millis(250);

/// Only the engine knows whether a timer runs, so it is shown the time now and then. Each look
/// costs cycles, and so they grow rarer the longer nothing has happened.
pub struct Clock {
    /// The moment that `time_us` stands for.
    shown: Instant,
    time_us: u32,
    last_activity: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            shown: Instant::now(),
            time_us: 0,
            last_activity: Instant::now(),
        }
    }

    pub fn time_us(&mut self) -> u32 {
        let micros = self.shown.elapsed().min(LONGEST_JUMP).as_micros() as u32;
        self.shown += Duration::from_micros(micros.into());
        self.time_us = self.time_us.wrapping_add(micros);
        self.time_us
    }

    pub fn note_activity(&mut self) {
        self.last_activity = Instant::now();
    }

    /// To be asked when the engine has fallen quiet. A timer is then late by an eighth at most.
    pub fn sleep(&self) -> Duration {
        // With thousands of QPs, a look at their timers takes long.
        let longest = USUAL_SLEEP.max(50 * self.shown.elapsed());
        (self.last_activity.elapsed() / 8).clamp(SHORTEST_SLEEP, longest)
    }
}
