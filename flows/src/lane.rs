//! A flow's requests with the responses to them, and what is counted of the two together.

use ibforge_model::header::Syndrome;
use ibforge_model::rc::{Event, Monitor, Seen, Terms, Verb};

use crate::finding::Findings;
use crate::losses::Losses;
use crate::timeline::{Mark, Timeline};
use crate::topic::Topic;

const MOST_RANGES: usize = 32;

/// From a request to its first response, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Delays {
    pub least: u64,
    pub most: u64,
    sum: u128,
    count: u64,
}

impl Delays {
    pub fn mean(self) -> u64 {
        (self.sum / u128::from(self.count)) as u64
    }
}

pub struct Lane {
    pub monitor: Monitor,
    losses: Losses,
    /// The number of the packet with which the monitor began.
    pub since: u64,
    /// The sound requests and responses that it has seen.
    pub checked: u64,
    pub resent: u64,
    /// The first and last PSN of the first runs of resent requests, and how many runs there were.
    pub ranges: Vec<[u32; 2]>,
    pub runs: u64,
    pub gaps: u64,
    pub duplicate_reads: u64,
    pub duplicate_atomics: u64,
    pub delays: Option<Delays>,
    pub timeline: Option<Timeline>,
}

impl Lane {
    pub fn new(terms: Terms, since: u64, has_timeline: bool) -> Self {
        Self {
            monitor: Monitor::new(terms),
            losses: Losses::default(),
            since,
            checked: 0,
            resent: 0,
            ranges: Vec::new(),
            runs: 0,
            gaps: 0,
            duplicate_reads: 0,
            duplicate_atomics: 0,
            delays: None,
            timeline: has_timeline.then(Timeline::default),
        }
    }

    /// Leaves in `events` what the packet meant.
    pub fn watch(&mut self, seen: &Seen, events: &mut Vec<Event>, findings: &mut Findings) {
        self.monitor.watch(seen, events);
        self.checked += u64::from(!seen.is_damaged);
        let psn = self.monitor.unwrapped(seen.psn);
        let mut mark = None;
        for event in events.iter() {
            match event {
                Event::Fresh => mark = Some(Mark::Request),
                Event::Gap(_) => self.gaps += 1,
                Event::Rewind { .. } => self.start_run(seen.psn),
                Event::Resent { .. } => {
                    mark = Some(Mark::Resent);
                    self.count_resent(psn, seen, findings);
                }
                Event::Response { .. } => mark = Some(Mark::Response),
                Event::Nak {
                    syndrome: Syndrome::RnrNak(_),
                    ..
                } => mark = Some(Mark::RnrNak),
                Event::Nak { .. } => mark = Some(Mark::Nak),
                Event::Delay(nanos) => self.count_delay(*nanos),
                _ => {}
            }
        }
        self.losses.follow(&self.monitor, seen, events, findings);
        if let Some((timeline, mark)) = self.timeline.as_mut().zip(mark) {
            timeline.add(mark, psn, seen, self.monitor.memory);
        }
    }

    fn start_run(&mut self, psn: u32) {
        self.runs += 1;
        if self.ranges.len() < MOST_RANGES {
            self.ranges.push([psn; 2]);
        }
    }

    fn count_resent(&mut self, psn: i64, seen: &Seen, findings: &mut Findings) {
        self.resent += 1;
        if let Some(range) = self
            .ranges
            .last_mut()
            .filter(|_| self.runs <= MOST_RANGES as u64)
        {
            range[1] = seen.psn;
        }
        let (verb, count) = match seen.verb() {
            _ if psn >= self.monitor.acknowledged() => return,
            Some(Verb::Read) => (Verb::Read, &mut self.duplicate_reads),
            Some(Verb::Atomic) => (Verb::Atomic, &mut self.duplicate_atomics),
            _ => return,
        };
        *count += 1;
        findings.note(Topic::Duplicate, verb.name(), seen.index);
    }

    fn count_delay(&mut self, nanos: u64) {
        let (least, most, sum, count) = (nanos, nanos, 0, 0);
        let delays = self.delays.get_or_insert(Delays {
            least,
            most,
            sum,
            count,
        });
        (delays.least, delays.most) = (delays.least.min(nanos), delays.most.max(nanos));
        delays.sum += u128::from(nanos);
        delays.count += 1;
    }

    /// Ends the connection, at the packet with this number.
    pub fn finish(&mut self, index: u64, events: &mut Vec<Event>, findings: &mut Findings) {
        self.monitor.finish(events);
        std::mem::take(&mut self.losses).finish(&self.monitor, index, events, findings);
    }

    /// Goes on to another connection between the same QPs, once the last is finished.
    pub fn restart(&mut self, terms: Terms, since: u64) {
        (self.monitor, self.since) = (Monitor::new(terms), since);
        if let Some(timeline) = &mut self.timeline {
            timeline.restart();
        }
    }
}
