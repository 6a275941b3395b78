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

use self::coverage::{Coverage, Hits};
use self::report::{Failure, Report, Run, Shard, TestResult};
use self::suite::{Paces, RANDOM, TESTS, Test};
use crate::dut::{Dut, Interface, Side, Target};
use crate::scenario::Scenario;
use crate::scoreboard::Setup;
use crate::traffic::Traffic;
use crate::{Disagreement, Error, parallel};

const RANDOM_PACKETS_PER_JOB: u64 = 500;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub seed: u64,
    /// Random packets through each core.
    pub packets: u64,
    /// Only the tests with one of these names, with or without `rx.` or `tx.`; all if empty.
    pub tests: Vec<String>,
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
    part: u64,
}

fn full_name(side: Side, test: &Test) -> String {
    format!("{side}.{}", test.name)
}

impl Job {
    pub fn name(&self) -> String {
        full_name(self.side, self.test)
    }

    fn paces(&self) -> Paces {
        self.test.paces[self.part as usize % self.test.paces.len()]
    }

    pub fn scenario(&self, plan: &Plan, traffic: &Traffic, dut: &Interface) -> Scenario {
        let words = self.name().into_bytes().into_iter().map(u64::from);
        let mix = |seed: u64, word: u64| Noise::new(seed ^ word).word();
        let seed = words.chain([self.part]).fold(mix(plan.seed, 0), mix);
        let mut traffic = traffic.with_seed(mix(seed, 1));
        let packets = if self.test.name == RANDOM {
            let count =
                (plan.packets - self.part * RANDOM_PACKETS_PER_JOB).min(RANDOM_PACKETS_PER_JOB);
            (0..count).map(|_| traffic.anything(self.side)).collect()
        } else {
            (self.test.packets)(&mut traffic, dut)
        };
        let (source, sink) = self.paces();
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
    fn select(&self, target: &Target, sides: &[Side]) -> Result<Vec<(Side, &'static Test)>, Error> {
        let (mut chosen, mut unused) = (Vec::new(), self.tests.clone());
        for &side in sides {
            let applies = |test: &&Test| test.sides.contains(&side) && (test.applies)(target);
            for test in TESTS.iter().filter(applies) {
                let names = [full_name(side, test), test.name.into(), side.to_string()];
                if self.tests.is_empty() || names.iter().any(|name| self.tests.contains(name)) {
                    unused.retain(|name| !names.contains(name));
                    chosen.push((side, test));
                }
            }
        }
        match unused.first() {
            Some(name) => Err(Error::Input(format!(
                "this core has no test `{name}`; `ibforge conform --list` names the tests"
            ))),
            None => Ok(chosen),
        }
    }

    /// The cores that the chosen tests need.
    pub fn sides(&self, target: &Target) -> Result<Vec<Side>, Error> {
        let chosen = self.select(target, Side::BOTH)?;
        let mut sides: Vec<_> = chosen.into_iter().map(|(side, _)| side).collect();
        sides.dedup();
        Ok(sides)
    }

    /// The jobs of this shard.
    pub fn jobs(&self, target: &Target, sides: &[Side]) -> Result<Vec<Job>, Error> {
        let mut jobs = Vec::new();
        for (side, test) in self.select(target, sides)? {
            let parts = match test.name {
                RANDOM => self.packets.div_ceil(RANDOM_PACKETS_PER_JOB),
                _ => test.paces.len() as u64,
            };
            jobs.extend((0..parts).map(|part| Job { side, test, part }));
        }
        let mine = jobs.into_iter().skip(self.shard.index - 1);
        Ok(mine.step_by(self.shard.count).collect())
    }

    /// Runs the suite on cores of one configuration. `progress` is called as each job ends.
    pub fn run(&self, duts: &[Dut], progress: impl Fn() + Sync) -> Result<Report, Error> {
        let Some(first) = duts.first() else {
            return Err(Error::Input("there is no core to test".into()));
        };
        let traffic = Traffic::new(&first.target, 0);
        let sides: Vec<_> = duts.iter().map(|dut| dut.side).collect();
        let jobs = self.jobs(&first.target, &sides)?;
        let dut_of = |job: &Job| {
            duts.iter()
                .find(|dut| dut.side == job.side)
                .unwrap_or(first)
        };
        let mut coverage = Coverage::default();
        duts.iter()
            .for_each(|dut| coverage.plan(&traffic, dut.side));
        let coverage = Mutex::new(coverage);

        let stops = AtomicBool::new(false);
        let outcomes = parallel::map(&jobs, self.threads, |job| {
            if stops.load(Ordering::Relaxed) {
                return None;
            }
            let dut = dut_of(job);
            let scenario = job.scenario(self, &traffic, &dut.interface());
            let mut hits = Hits::default();
            let outcome = scenario.run(dut, None, |event| {
                hits.observe(&dut.target, dut.side, &event)
            });
            coverage
                .lock()
                .expect("no job panics")
                .count(dut.side, hits);
            progress();
            stops.fetch_or(self.fail_fast && outcome.is_err(), Ordering::Relaxed);
            Some((scenario.packets.len() as u64, outcome))
        });

        let mut tests: Vec<TestResult> = Vec::new();
        let mut faults = BTreeMap::new();
        for (job, outcome) in jobs.iter().zip(outcomes) {
            let Some((packets, outcome)) = outcome else {
                continue;
            };
            if tests.last().is_none_or(|result| result.test != job.name()) {
                tests.push(TestResult::new(job.name(), job.test.rule));
            }
            let at = tests.len() - 1;
            match outcome {
                Ok(cycles) => tests[at].count(packets, cycles),
                Err(Error::Disagreement(fault)) => {
                    tests[at].count(fault.packet.unwrap_or(packets), fault.cycle);
                    faults.entry(at).or_insert((job, *fault));
                }
                Err(error) => return Err(error),
            }
        }
        let faults: Vec<_> = faults.into_iter().collect();
        let failures = parallel::map(&faults, self.threads, |(_, (job, fault))| {
            self.examine(job, dut_of(job), &traffic, fault.clone())
        });
        for ((at, _), failure) in faults.iter().zip(failures) {
            tests[*at].fail(failure?);
        }
        Ok(Report {
            run: Run {
                core: first.target.config.flags(),
                modules: duts.iter().map(|dut| dut.module.clone()).collect(),
                seed: self.seed,
                packets: self.packets,
                tests: self.tests.clone(),
                shards: vec![self.shard.index],
                shard_count: self.shard.count,
                simulator: ibforge_sim::describe_toolchain()?,
            },
            tests,
            coverage: coverage.into_inner().expect("no job panics"),
        })
    }

    fn examine(
        &self,
        job: &Job,
        dut: &Dut,
        traffic: &Traffic,
        fault: Disagreement,
    ) -> Result<Failure, Error> {
        let scenario = job.scenario(self, traffic, &dut.interface());
        let Some(dir) = &self.failures else {
            return Ok(Failure::new(dut, &scenario, fault));
        };
        let (scenario, fault) = shrink::shrink(dut, scenario, fault);
        let name = match self.shard.count {
            1 => job.name(),
            _ => format!("{}.shard{}", job.name(), self.shard.index),
        };
        let files = saved::save(dir, &name, dut, &scenario, &fault)?;
        let mut failure = Failure::new(dut, &scenario, fault);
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
        Ok(failure)
    }
}
