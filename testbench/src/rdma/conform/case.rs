//! One run of one test, as data that can be shrunk, saved and run again.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use ibforge_hdl::Config;
use ibforge_model::port::Settings;
use ibforge_sim::Noise;
use serde::{Deserialize, Serialize};

use super::coverage::Hits;
use super::end::{Outcome, Subject};
use super::probe::Probe;
use super::script::Script;
use super::{Body, tests};
use crate::{Disagreement, Error};

/// Bounds the work of shrinking, since a fault that needs much traffic shrinks slowly.
const CYCLE_BUDGET: u64 = 1_500_000;
/// What a run costs besides its cycles.
const START_COST: u64 = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub test: String,
    pub seed: u64,
    /// The buses idle and stall at random.
    pub pauses: bool,
    /// In a soak, the cable and the memories fail at random.
    pub faults: bool,
    /// The seed of each step of a random test. A step makes sense after any others.
    pub steps: Vec<u32>,
}

/// A case as it runs.
pub struct Run<'a> {
    pub subject: &'a dyn Subject,
    pub case: &'a Case,
    pub waves: Option<&'a Path>,
    pub hits: RefCell<Vec<Hits>>,
}

impl<'a> Run<'a> {
    /// An engine of the test. Only the one on side 0 writes waves.
    pub fn start<'b>(
        &self,
        subject: &'b dyn Subject,
        settings: &Settings,
        side: u64,
    ) -> Outcome<Probe<'b>> {
        let seed = Noise::new(self.case.seed ^ side << 60).word();
        let waves = self.waves.filter(|_| side == 0);
        let end = subject.start(settings, seed, self.case.pauses, waves)?;
        Ok(Probe::new(subject, end))
    }
}

impl Case {
    /// The outcome, and what each engine met on the way to it.
    pub fn run(&self, subject: &dyn Subject, waves: Option<&Path>) -> (Outcome, Vec<Hits>) {
        let run = Run {
            subject,
            case: self,
            waves,
            hits: RefCell::default(),
        };
        let test = tests(subject.target()).find(|test| test.name == self.test);
        let outcome = match test.map(|test| test.body) {
            None => Err(Error::Input(format!(
                "this engine has no test {:?}",
                self.test
            ))),
            Some(Body::Random { body, .. } | Body::Served(body)) => body(&run),
            Some(Body::Named(body)) => Script::start(&run).and_then(|mut script| {
                let outcome = body(&mut script).and_then(|()| script.check());
                run.hits.borrow_mut().push(script.probe.hits);
                outcome
            }),
        };
        (outcome, run.hits.take())
    }

    pub fn describe(&self) -> String {
        let steps = match self.steps.len() {
            0 => String::new(),
            count => format!("{count} steps, "),
        };
        let pauses = if self.pauses { "random" } else { "no" };
        let faults = if self.faults { ", and with faults" } else { "" };
        format!("{steps}with {pauses} pauses{faults}")
    }

    /// Takes out pauses, faults and steps for as long as it still fails.
    pub fn shrink(&mut self, subject: &dyn Subject, fault: &mut Disagreement) {
        let mut budget = CYCLE_BUDGET;
        let mut attempt = |best: &mut Self, change: &dyn Fn(&mut Self)| {
            let mut candidate = best.clone();
            change(&mut candidate);
            if budget == 0 || candidate == *best {
                return false;
            }
            let (outcome, hits) = candidate.run(subject, None);
            let cycles: u64 = hits.iter().map(|it| it.cycles).sum();
            budget = budget.saturating_sub(cycles + START_COST);
            let Err(Error::Disagreement(found)) = outcome else {
                return false;
            };
            (*best, *fault) = (candidate, *found);
            true
        };
        attempt(self, &|it| it.pauses = false);
        attempt(self, &|it| it.faults = false);
        let mut run = self.steps.len() / 2;
        while run > 0 {
            // From the end, as most of what follows a failure plays no part in it.
            let mut end = self.steps.len();
            while end > 0 {
                let gone = end.saturating_sub(run)..end;
                attempt(self, &|it| drop(it.steps.drain(gone.clone())));
                end = gone.start;
            }
            run /= 2;
        }
    }
}

/// A failure in a file.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub core: Config,
    pub fault: Disagreement,
    #[serde(rename = "rdma")]
    pub case: Case,
}

impl Saved {
    pub fn save(&self, dir: &Path, name: &str) -> Result<PathBuf, Error> {
        let path = dir.join(name);
        std::fs::create_dir_all(dir).map_err(Error::io(dir))?;
        crate::write_whole(&path, &crate::json_line(self))?;
        Ok(path)
    }

    /// `None` if the text is no failure of an engine.
    pub fn from_json(text: &str) -> Result<Option<Self>, Error> {
        let value = serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
        if value.get("rdma").is_none() {
            return Ok(None);
        }
        let saved: Self = serde_json::from_value(value)
            .map_err(|error| Error::Input(format!("not a saved failure: {error}")))?;
        saved.core.check()?;
        Ok(Some(saved))
    }
}
