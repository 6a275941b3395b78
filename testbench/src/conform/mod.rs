//! The conformance suite: named tests and seeded traffic, with coverage.
//!
//! A run is a list of jobs, each one test on one core at one pace. A job's seed depends only on
//! the run's seed and the job's name, so threads, shards and filters never change what it does.

mod both;
mod builder;
pub mod coverage;
pub mod export;
pub mod html;
pub mod junit;
mod parser;
pub mod report;
pub mod saved;
mod shrink;
pub mod suite;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ibforge_sim::Noise;
use ibforge_sim::stream::Pace;
use rayon::iter::{ParallelBridge, ParallelIterator};

use self::coverage::{Coverage, Hits};
use self::report::{Failure, Report, Run, Shard, TestResult};
use self::suite::{Paces, RANDOM, TESTS, Test};
use crate::dut::{Dut, Interface, Side, Target};
use crate::foreign::Unchecked;
use crate::scenario::Scenario;
use crate::scoreboard::Setup;
use crate::traffic::Traffic;
use crate::{Disagreement, Error, foreign, parallel};

const RANDOM_PACKETS_PER_JOB: u64 = 500;
pub(crate) const ALL_SKIPPED: &str = "nothing ran: each of the chosen tests is skipped";
/// The longest file of shards' results or of a saved failure, in bytes. A shard has about 100 kB.
pub const MAX_RESULTS_LEN: usize = 256 << 20;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub seed: u64,
    /// Random packets through each core.
    pub packets: u64,
    /// Only the tests with one of these names, with or without `rx.` or `tx.`; all if empty.
    pub tests: Vec<String>,
    /// Not the tests with one of these names.
    pub skip: Vec<String>,
    pub shard: Shard,
    /// Zero means one for each processor.
    pub threads: usize,
    /// Starts no further job once one has failed.
    pub fail_fast: bool,
    /// Where to save failures, shrunk. `None` only reports them.
    pub failures: Option<PathBuf>,
    /// What a replay needs on its command line besides the file.
    pub replay_flags: String,
}

pub struct Job {
    pub side: Side,
    pub test: &'static Test,
    /// The test's place among those chosen.
    order: usize,
    part: u64,
}

/// What the jobs of one test have come to.
struct Tally {
    result: TestResult,
    /// The earliest job that failed, whichever thread was first.
    fault: Option<(Job, Disagreement)>,
}

impl Tally {
    fn new(job: &Job) -> Self {
        Self {
            result: TestResult::new(job.name(), job.test.rule),
            fault: None,
        }
    }

    fn add(&mut self, job: Job, packets: u64, outcome: Result<u64, Error>) -> Result<(), Error> {
        match outcome {
            Ok(cycles) => self.result.count(packets, cycles),
            Err(Error::Disagreement(fault)) => {
                self.result
                    .count(fault.packet.unwrap_or(packets), fault.cycle);
                if self
                    .fault
                    .as_ref()
                    .is_none_or(|(first, _)| job.part < first.part)
                {
                    self.fault = Some((job, *fault));
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn full_name(side: Side, test: &Test) -> String {
    format!("{side}.{}", test.name)
}

impl Job {
    pub fn name(&self) -> String {
        full_name(self.side, self.test)
    }

    fn paces(&self, target: &Target) -> Paces {
        let (source, sink) = self.test.paces[self.part as usize % self.test.paces.len()];
        let may_stall = target.claims(|it| it.backpressure);
        (source, if may_stall { sink } else { Pace::FULL })
    }

    pub fn scenario(&self, plan: &Plan, traffic: &Traffic, dut: &Interface) -> Scenario {
        let words = self.name().into_bytes().into_iter().map(u64::from);
        let mix = |seed: u64, word: u64| Noise::new(seed ^ word).word();
        let seed = words.chain([self.part]).fold(mix(plan.seed, 0), mix);
        let mut traffic = traffic.with_seed(mix(seed, 1));
        let packets: Vec<_> = if self.test.name == RANDOM {
            let count =
                (plan.packets - self.part * RANDOM_PACKETS_PER_JOB).min(RANDOM_PACKETS_PER_JOB);
            (0..count).map(|_| traffic.anything(self.side)).collect()
        } else {
            (self.test.packets)(&mut traffic, dut)
        };
        let admit = |packet| foreign::admit(dut.target, self.side, packet);
        let packets = packets.into_iter().filter_map(admit).collect();
        let (source, sink) = self.paces(dut.target);
        // Many JSON readers hold only 53 bits.
        let seed = seed >> 12;
        Scenario {
            setup: Setup { seed, source, sink },
            packets,
        }
    }
}

impl Plan {
    /// The chosen tests of each of `sides`.
    pub fn select(
        &self,
        target: &Target,
        sides: &[Side],
    ) -> Result<Vec<(Side, &'static Test)>, Error> {
        let (mut chosen, mut unused) = (Vec::new(), self.tests.clone());
        let mut unknown = self.skip.clone();
        for &side in Side::BOTH {
            let is_tested = sides.contains(&side) && target.claims(|it| side == it.role.into());
            let applies = |test: &&Test| test.sides.contains(&side) && (test.applies)(target);
            for test in TESTS.iter().filter(applies) {
                let names = [full_name(side, test), test.name.into(), side.to_string()];
                unknown.retain(|name| !names.contains(name));
                unused.retain(|name| !is_tested || !names.contains(name));
                let is_among = |list: &[String]| names.iter().any(|name| list.contains(name));
                let is_wanted =
                    (self.tests.is_empty() || is_among(&self.tests)) && !is_among(&self.skip);
                if is_tested && is_wanted && target.claims(|it| !it.skipped.contains(&test.name)) {
                    chosen.push((side, test));
                }
            }
        }
        match unused.first().or(unknown.first()) {
            Some(name) => Err(Error::Input(format!(
                "this core has no test `{name}`; `ibforge conform --list` names the tests"
            ))),
            None => Ok(chosen),
        }
    }

    /// What a pass does not vouch for.
    pub fn unchecked(&self, target: &Target) -> Vec<Unchecked> {
        let claimed = target.claims.iter().flat_map(|it| it.unchecked.clone());
        let skipped = Unchecked::new("Tests that --skip left out", &self.skip);
        skipped.into_iter().chain(claimed).collect()
    }

    fn parts(&self, test: &Test) -> u64 {
        match test.name {
            RANDOM => self.packets.div_ceil(RANDOM_PACKETS_PER_JOB),
            _ => test.paces.len() as u64,
        }
    }

    /// The cores that the chosen tests need.
    pub fn sides(&self, target: &Target) -> Result<Vec<Side>, Error> {
        self.count_jobs(target, Side::BOTH)?;
        let chosen = self.select(target, Side::BOTH)?;
        let mut sides: Vec<_> = chosen.into_iter().map(|(side, _)| side).collect();
        sides.dedup();
        Ok(sides)
    }

    /// How many jobs this shard has. The whole run must have some.
    pub fn count_jobs(&self, target: &Target, sides: &[Side]) -> Result<usize, Error> {
        let chosen = self.select(target, sides)?.into_iter();
        if chosen.len() == 0 {
            return Err(Error::Input(ALL_SKIPPED.into()));
        }
        match chosen.map(|(_, test)| self.parts(test) as usize).sum() {
            0 => Err(Error::Input(
                "nothing ran: the `random` test has no packets with --packets 0".into(),
            )),
            all => Ok((self.shard.index - 1..all).step_by(self.shard.count).len()),
        }
    }

    /// The jobs of this shard, made as they are needed.
    fn jobs(&self, target: &Target, sides: &[Side]) -> Result<impl Iterator<Item = Job>, Error> {
        let chosen = self.select(target, sides)?.into_iter().enumerate();
        let jobs = chosen.flat_map(|(order, (side, test))| {
            (0..self.parts(test)).map(move |part| Job {
                side,
                test,
                order,
                part,
            })
        });
        Ok(jobs.skip(self.shard.index - 1).step_by(self.shard.count))
    }

    fn failure_name(&self, side: Side, test: &Test) -> String {
        match self.shard.count {
            1 => full_name(side, test),
            _ => format!("{}.shard{}", full_name(side, test), self.shard.index),
        }
    }

    /// The files that failures would be saved in.
    pub fn failure_files(&self, target: &Target) -> Result<Vec<String>, Error> {
        let chosen = self.select(target, Side::BOTH)?.into_iter();
        let names = chosen.map(|(side, test)| self.failure_name(side, test));
        Ok(names.flat_map(|name| saved::file_names(&name)).collect())
    }

    /// Runs the suite on cores of one configuration. `progress` is called as each job ends.
    pub fn run(&self, duts: &[Dut], progress: impl Fn() + Sync) -> Result<Report, Error> {
        let Some(first) = duts.first() else {
            return Err(Error::Input("there is no core to test".into()));
        };
        let traffic = foreign::traffic(&first.target);
        let sides: Vec<_> = duts.iter().map(|dut| dut.side).collect();
        let count = self.count_jobs(&first.target, &sides)?;
        let jobs = self.jobs(&first.target, &sides)?;
        let dut_of = |job: &Job| {
            duts.iter()
                .find(|dut| dut.side == job.side)
                .unwrap_or(first)
        };
        let mut coverage = Coverage::default();
        duts.iter()
            .for_each(|dut| coverage.plan(&traffic, dut.side));
        foreign::prune(&mut coverage, &first.target);
        let totals = Mutex::new((coverage, BTreeMap::new()));

        let stops = AtomicBool::new(false);
        let run_job = |job: Job| {
            let dut = dut_of(&job);
            let scenario = job.scenario(self, &traffic, &dut.interface());
            let mut hits = Hits::default();
            let outcome = scenario.run(dut, None, |event| {
                hits.observe(&dut.target, dut.side, &event)
            });
            progress();
            stops.fetch_or(self.fail_fast && outcome.is_err(), Ordering::Relaxed);
            let (coverage, tallies) = &mut *totals.lock().expect("no job panics");
            coverage.count(dut.side, hits);
            let tally = tallies.entry(job.order).or_insert_with(|| Tally::new(&job));
            tally.add(job, scenario.packets.len() as u64, outcome)
        };
        let jobs = jobs.take_while(|_| !stops.load(Ordering::Relaxed));
        parallel::with_threads(self.threads, count, || {
            jobs.par_bridge().try_for_each(run_job)
        })?;

        let (coverage, tallies) = totals.into_inner().expect("no job panics");
        let tallies: Vec<_> = tallies.into_values().collect();
        let tests = parallel::map(&tallies, self.threads, |tally| {
            let mut result = tally.result.clone();
            if let Some((job, fault)) = &tally.fault {
                result.fail(self.examine(job, dut_of(job), &traffic, fault.clone()));
            }
            result
        });
        let config = &first.target.config;
        let declined = first.target.claims.iter().flat_map(|it| &it.declined);
        Ok(Report {
            run: Run {
                core: config.flags(),
                config: config.has_description().then(|| config.to_toml()),
                modules: duts.iter().map(|dut| dut.module.clone()).collect(),
                verilog: duts.iter().map(Dut::fingerprint).collect(),
                seed: self.seed,
                packets: self.packets,
                tests: self.tests.clone(),
                skip: self
                    .skip
                    .iter()
                    .cloned()
                    .chain(declined.map(ToString::to_string))
                    .collect(),
                unchecked: self.unchecked(&first.target),
                shards: vec![self.shard.index],
                shard_count: self.shard.count,
                simulator: ibforge_sim::describe_toolchain()?,
            },
            tests,
            coverage,
        })
    }

    fn examine(&self, job: &Job, dut: &Dut, traffic: &Traffic, fault: Disagreement) -> Failure {
        let scenario = job.scenario(self, traffic, &dut.interface());
        let Some(dir) = &self.failures else {
            return Failure::new(dut, &scenario, fault);
        };
        let (scenario, fault) = shrink::shrink(dut, scenario, fault);
        let name = self.failure_name(job.side, job.test);
        let saved = saved::save(dir, &name, dut, &scenario, &fault);
        let mut failure = Failure::new(dut, &scenario, fault);
        // The report matters more than its files.
        let files = match saved {
            Ok(files) => files,
            Err(error) => {
                failure.unsaved = Some(error.to_string());
                return failure;
            }
        };
        failure.replay = Some(format!(
            "ibforge conform --replay {}{} --waves {}",
            crate::shell_word(&files[0]),
            self.replay_flags,
            crate::shell_word(&files[files.len() - 1]),
        ));
        failure.files = files
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        failure
    }
}
