//! A run of the suite, as jobs whose seeds depend only on the run's seed and their names.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ibforge_sim::Noise;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::case::{Case, Saved};
use super::end::Subject;
use super::{Body, Test, coverage, has_room, tests};
use crate::conform::Plan;
use crate::conform::coverage::Coverage;
use crate::conform::report::{Failure, Report, Run, TestResult};
use crate::dut::Target;
use crate::{Disagreement, Error, parallel, shell_word};

/// A plan, whose `packets` are the messages of the soak, with the tests that it chooses.
pub struct Suite<'a> {
    plan: &'a Plan,
    pub tests: Vec<&'static Test>,
}

/// The earliest part of a test that failed.
type Fault = (u64, Case, Disagreement);

impl<'a> Suite<'a> {
    /// A name is that of a test, or of its group.
    pub fn new(plan: &'a Plan, target: &Target) -> Result<Self, Error> {
        let answers_to = |test: &Test, name: &str| {
            test.name == name || test.name.split('.').next() == Some(name)
        };
        let mut names = plan.tests.iter().chain(&plan.skip);
        if let Some(name) = names.find(|name| !tests(target).any(|test| answers_to(test, name))) {
            return Err(Error::Input(format!(
                "this engine has no test `{name}`; `ibforge conform --rdma --list` names the tests"
            )));
        }
        let is_chosen = |test: &&Test| {
            let is_among = |list: &[String]| list.iter().any(|name| answers_to(test, name));
            (plan.tests.is_empty() || is_among(&plan.tests)) && !is_among(&plan.skip)
        };
        let tests = tests(target).filter(is_chosen).collect();
        Ok(Self { plan, tests })
    }

    /// A named test runs without pauses, and with them.
    fn parts(&self, test: &Test) -> u64 {
        match test.body {
            Body::Named(_) => 2,
            Body::Served(_) => 1,
            Body::Random { share, per_job, .. } => self.plan.packets.div_ceil(share * per_job),
        }
    }

    /// The place of each job's test, and its part.
    fn jobs(&self) -> impl Iterator<Item = (usize, u64)> {
        let tests = self.tests.iter().enumerate();
        let jobs = tests.flat_map(|(order, test)| (0..self.parts(test)).map(move |it| (order, it)));
        let shard = self.plan.shard;
        jobs.skip(shard.index - 1).step_by(shard.count)
    }

    /// How many jobs this shard has. The whole run must have some.
    pub fn count_jobs(&self) -> Result<usize, Error> {
        let shard = self.plan.shard;
        match self.tests.iter().map(|it| self.parts(it) as usize).sum() {
            0 if self.tests.is_empty() => Err(Error::Input(crate::conform::ALL_SKIPPED.into())),
            0 => Err(Error::Input(
                "nothing ran: the random tests have no steps with --messages 0".into(),
            )),
            all => Ok((shard.index - 1..all).step_by(shard.count).len()),
        }
    }

    fn case(&self, test: &Test, part: u64) -> Case {
        let mix = |seed: u64, word: u64| Noise::new(seed ^ word).word();
        let words = test.name.bytes().map(u64::from).chain([part]);
        let mut noise = Noise::new(words.fold(mix(self.plan.seed, 0), mix));
        let steps = match test.body {
            Body::Named(_) | Body::Served(_) => 0,
            Body::Random { share, per_job, .. } => {
                per_job.min(self.plan.packets.div_ceil(share) - part * per_job)
            }
        };
        Case {
            test: test.name.into(),
            // Many JSON readers hold only 53 bits.
            seed: noise.word() >> 12,
            pauses: match test.body {
                Body::Named(_) => part == 1,
                Body::Served(_) => noise.clone().below(2) == 1,
                Body::Random { .. } => part % 4 != 1,
            },
            faults: steps > 0,
            steps: (0..steps).map(|_| noise.word() as u32).collect(),
        }
    }

    fn file_name(&self, test: &Test) -> String {
        match self.plan.shard.count {
            1 => format!("{}.json", test.name),
            _ => format!("{}.shard{}.json", test.name, self.plan.shard.index),
        }
    }

    /// The files that failures would be saved in.
    pub fn failure_files(&self) -> Vec<String> {
        self.tests.iter().map(|test| self.file_name(test)).collect()
    }

    /// `progress` is called as each job ends.
    pub fn run(&self, subject: &dyn Subject, progress: impl Fn() + Sync) -> Result<Report, Error> {
        let (plan, target) = (self.plan, subject.target());
        let bins = match has_room(target) {
            true => coverage::plan(target, plan.packets),
            false => Coverage::default(),
        };
        let totals = Mutex::new((bins, BTreeMap::<_, (_, Option<Fault>)>::new()));
        let stops = AtomicBool::new(false);
        let run_job = |(order, part): (usize, u64)| {
            let test = self.tests[order];
            let case = self.case(test, part);
            let (outcome, hits) = case.run(subject, None);
            progress();
            stops.fetch_or(plan.fail_fast && outcome.is_err(), Ordering::Relaxed);
            let (bins, tallies) = &mut *totals.lock().expect("no job panics");
            let fresh = || (TestResult::new(test.name.into(), test.rule), None);
            let (result, first) = tallies.entry(order).or_insert_with(fresh);
            for hits in hits {
                result.count(hits.packets, hits.cycles);
                hits.count(target, bins);
            }
            match outcome {
                Err(Error::Disagreement(fault)) => {
                    if first.as_ref().is_none_or(|first| part < first.0) {
                        *first = Some((part, case, *fault));
                    }
                    Ok(())
                }
                other => other,
            }
        };
        let jobs = self.jobs().take_while(|_| !stops.load(Ordering::Relaxed));
        parallel::with_threads(plan.threads, self.count_jobs()?, || {
            jobs.par_bridge().try_for_each(run_job)
        })?;

        let (coverage, tallies) = totals.into_inner().expect("no job panics");
        let tallies: Vec<_> = tallies.into_iter().collect();
        let tests = parallel::map(&tallies, plan.threads, |(order, (result, fault))| {
            let mut result = result.clone();
            if let Some((_, case, fault)) = fault.clone() {
                result.fail(self.examine(subject, self.tests[*order], case, fault));
            }
            result
        });
        let run = Run {
            core: target.config.flags(),
            config: None,
            modules: vec![subject.module().into()],
            verilog: vec![subject.fingerprint()],
            seed: plan.seed,
            packets: plan.packets,
            tests: plan.tests.clone(),
            skip: plan.skip.clone(),
            unchecked: plan.unchecked(target),
            shards: vec![plan.shard.index],
            shard_count: plan.shard.count,
            simulator: ibforge_sim::describe_toolchain()?,
        };
        Ok(Report {
            run,
            tests,
            coverage,
        })
    }

    fn examine(
        &self,
        subject: &dyn Subject,
        test: &Test,
        mut case: Case,
        mut fault: Disagreement,
    ) -> Failure {
        let Some(dir) = &self.plan.failures else {
            return case.failure(fault);
        };
        case.shrink(subject, &mut fault);
        let mut failure = case.failure(fault.clone());
        let core = subject.target().config.clone();
        match (Saved { core, fault, case }).save(dir, &self.file_name(test)) {
            Ok(path) => {
                failure.replay = Some(self.replay(&path));
                failure.files = vec![path.display().to_string()];
            }
            // The report matters more than its files.
            Err(error) => failure.unsaved = Some(error.to_string()),
        }
        failure
    }

    fn replay(&self, path: &Path) -> String {
        let (file, waves) = (shell_word(path), shell_word(&path.with_extension("vcd")));
        let flags = &self.plan.replay_flags;
        format!("ibforge conform --replay {file}{flags} --waves {waves}")
    }
}

impl Case {
    pub fn failure(&self, fault: Disagreement) -> Failure {
        Failure {
            fault,
            stimulus: vec![self.describe()],
            files: Vec::new(),
            replay: None,
            unsaved: None,
        }
    }
}
