//! The results of a run: as a table, as JSON lines, and merged from those of several shards.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::str::FromStr;

use ibforge_sim::stream::Pace;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::suite::TESTS;
use crate::case::{Case, Expected, Stimulus};
use crate::dut::{Dut, Side};
use crate::foreign::Unchecked;
use crate::scenario::Scenario;
use crate::traffic::Shape;
use crate::{Disagreement, Error, fields};

const MOST_LISTED: usize = 8;

/// Part `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 1, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/');
        let parts =
            parts.and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match parts {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/4"),
        }
    }
}

/// What was run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The core options.
    pub core: String,
    /// The file that those name, if they have headers or opcodes of the user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    pub modules: Vec<String>,
    /// A hash of each module's Verilog. Release 0.1 wrote none.
    #[serde(default)]
    pub verilog: Vec<String>,
    pub seed: u64,
    pub packets: u64,
    /// The tests asked for, or none for all.
    pub tests: Vec<String>,
    /// The tests that were left out by choice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<String>,
    /// What a pass does not vouch for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Unchecked>,
    pub shards: Vec<usize>,
    pub shard_count: usize,
    pub simulator: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub test: String,
    pub passed: bool,
    pub rule: String,
    pub packets: u64,
    pub cycles: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(flatten)]
    pub fault: Disagreement,
    /// The packets that it takes, and how they are driven, in words.
    pub stimulus: Vec<String>,
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub replay: Option<String>,
    /// Why the files could not be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub run: Run,
    pub tests: Vec<TestResult>,
    pub coverage: Coverage,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Line {
    Run(Run),
    Test(Box<TestResult>),
    Coverage {
        group: String,
        hit: usize,
        of: usize,
        bins: BTreeMap<String, u64>,
    },
    Summary {
        passed: bool,
        tests: usize,
        failed: usize,
        packets: u64,
    },
}

impl TestResult {
    pub fn new(test: String, rule: &str) -> Self {
        Self {
            test,
            passed: true,
            rule: rule.into(),
            packets: 0,
            cycles: 0,
            failure: None,
        }
    }

    pub fn count(&mut self, packets: u64, cycles: u64) {
        self.packets = self.packets.saturating_add(packets);
        self.cycles = self.cycles.saturating_add(cycles);
    }

    pub fn fail(&mut self, failure: Failure) {
        self.passed = false;
        self.failure.get_or_insert(failure);
    }
}

impl Failure {
    pub fn new(dut: &Dut, scenario: &Scenario, fault: Disagreement) -> Self {
        let blamed = fault.packet.unwrap_or(1) as usize;
        let skipped = blamed.saturating_sub(MOST_LISTED - 2);
        let packets = scenario
            .packets
            .iter()
            .zip(1..)
            .skip(skipped)
            .take(MOST_LISTED);
        let mut stimulus: Vec<_> = packets
            .map(|(packet, index)| format!("packet {index}: {}", describe(dut, packet)))
            .collect();
        let amount = |pace| if pace == Pace::FULL { "no" } else { "random" };
        stimulus.push(format!(
            "{} in all, with {} idle cycles and {} backpressure",
            scenario.packets.len(),
            amount(scenario.setup.source),
            amount(scenario.setup.sink),
        ));
        Self {
            fault,
            stimulus,
            files: Vec::new(),
            replay: None,
            unsaved: None,
        }
    }
}

fn describe(dut: &Dut, stimulus: &Stimulus) -> String {
    let case = Case::new(&dut.target, dut.side, stimulus.clone());
    let shape =
        |packet: &_| Shape::of(packet).map_or("malformed".into(), |shape| shape.to_string());
    let frame = &stimulus.frame;
    let mut text = match &case.expected {
        Expected::Parsed(parsed) => format!(
            "{}, {} bytes with {} of payload, should be {}",
            shape(&parsed.packet),
            frame.data.len(),
            parsed.packet.payload.len(),
            parsed.verdict
        ),
        Expected::Built(built, packet) => format!(
            "{}, {} bytes of payload, should make {}",
            shape(packet),
            frame.data.len(),
            built.bytes.len()
        ),
        Expected::Spoiled(reason) => format!(
            "{}, {} bytes of payload with s_payload_len {}, should be spoiled for its {reason}",
            shape(&fields::to_packet(&dut.target, frame)),
            frame.data.len(),
            frame.fields.get("payload_len").unwrap_or(&0),
        ),
        Expected::Bypassed => format!("{} bytes that are not RoCE", frame.data.len()),
    };
    if let Some(hole) = frame.holes.first() {
        let _ = write!(text, "; tkeep masks byte {hole}");
    }
    if frame.empty_beat {
        text += "; an empty beat ends it";
    }
    if let Some(cycles) = stimulus.reset_after {
        let _ = write!(text, "; reset {cycles} cycles into it");
    }
    text
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.fault)?;
        for line in &self.stimulus {
            writeln!(f, "  {line}")?;
        }
        if !self.files.is_empty() {
            writeln!(f, "  saved: {}", self.files.join(", "))?;
        }
        if let Some(reason) = &self.unsaved {
            writeln!(f, "  not saved: {reason}")?;
        }
        self.replay
            .as_ref()
            .map_or(Ok(()), |replay| writeln!(f, "  replay: {replay}"))
    }
}

impl Report {
    /// Whether every test ran, so that every bin should have a hit.
    pub fn is_whole(&self) -> bool {
        let run = &self.run;
        run.tests.is_empty() && run.skip.is_empty() && run.shards.len() == run.shard_count
    }

    pub fn failed(&self) -> usize {
        self.tests.iter().filter(|test| !test.passed).count()
    }

    pub fn packets(&self) -> u64 {
        let packets = self.tests.iter().map(|test| test.packets);
        packets.fold(0, u64::saturating_add)
    }

    /// The complaint about a coverage group, if it has empty bins that nothing else explains.
    pub fn gap(&self, group: &str) -> Option<String> {
        let empty = Coverage::empty(self.coverage.0.get(group)?);
        if empty.is_empty() || !self.is_whole() || self.failed() > 0 {
            return None;
        }
        let more = if empty.len() > MOST_LISTED {
            ", ..."
        } else {
            ""
        };
        let listed = empty[..empty.len().min(MOST_LISTED)].join(", ");
        Some(format!("{group} never reached: {listed}{more}"))
    }

    fn gaps(&self) -> Vec<String> {
        let groups = self.coverage.0.keys();
        groups.filter_map(|group| self.gap(group)).collect()
    }

    pub fn passed(&self) -> bool {
        self.failed() == 0 && self.gaps().is_empty()
    }

    pub fn title(&self) -> String {
        let run = &self.run;
        let mut title = format!(
            "{} with {}, seed {}",
            run.modules.join(" and "),
            run.core,
            run.seed
        );
        if run.shards.len() < run.shard_count {
            let shards: Vec<_> = run.shards.iter().map(usize::to_string).collect();
            let _ = write!(title, ", shard {}/{}", shards.join(","), run.shard_count);
        }
        title + ", in " + &run.simulator
    }

    pub fn summary(&self) -> String {
        if self.tests.is_empty() {
            return "Nothing ran in this shard, as there are more shards than jobs".into();
        }
        let groups = self.coverage.0.values();
        let bins: usize = groups.clone().map(BTreeMap::len).sum();
        let empty: usize = groups.map(|bins| Coverage::empty(bins).len()).sum();
        format!(
            "{}: {} of {} tests passed on {} packets; {} of {bins} coverage bins hit{}{}",
            if self.passed() { "PASS" } else { "FAIL" },
            self.tests.len() - self.failed(),
            self.tests.len(),
            self.packets(),
            bins - empty,
            if self.is_whole() {
                ""
            } else {
                " (judged only in a whole run)"
            },
            match self
                .run
                .unchecked
                .iter()
                .map(|it| it.what.len())
                .sum::<usize>()
            {
                0 => String::new(),
                count => format!("; {count} not checked"),
            }
        )
    }

    pub fn to_json_lines(&self) -> String {
        let tests = self
            .tests
            .iter()
            .map(|test| Line::Test(Box::new(test.clone())));
        let groups = self.coverage.0.iter().map(|(group, bins)| Line::Coverage {
            group: group.clone(),
            hit: bins.len() - Coverage::empty(bins).len(),
            of: bins.len(),
            bins: bins.clone(),
        });
        let summary = Line::Summary {
            passed: self.passed(),
            tests: self.tests.len(),
            failed: self.failed(),
            packets: self.packets(),
        };
        let lines = [Line::Run(self.run.clone())].into_iter();
        let lines = lines.chain(tests).chain(groups).chain([summary]);
        lines.map(|line| crate::json_line(&line)).collect()
    }

    /// Reads the reports in a file of JSON lines.
    pub fn from_json_lines(text: &str) -> Result<Vec<Self>, Error> {
        let (mut reports, mut open) = (Vec::new(), None::<Self>);
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}'));
        for (line, number) in lines.zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let refuse = |reason: &str| Error::Input(format!("line {number}: {reason}"));
            let line = serde_json::from_str(line).map_err(|error| {
                let error = error.to_string().replace("at line 1 column", "at column");
                refuse(&format!("not from `conform --json`: {error}"))
            })?;
            match (line, &mut open) {
                (Line::Run(run), None) => {
                    open = Some(Self {
                        run,
                        tests: Vec::new(),
                        coverage: Coverage::default(),
                    });
                }
                (Line::Run(_), Some(_)) => return Err(refuse("the run before has no summary")),
                (_, None) => return Err(refuse("a result comes before its run")),
                (Line::Test(test), Some(report)) => report.tests.push(*test),
                (Line::Coverage { group, bins, .. }, Some(report)) => {
                    report.coverage.0.insert(group, bins);
                }
                (Line::Summary { tests, .. }, Some(report)) if tests != report.tests.len() => {
                    return Err(refuse("the summary counts other tests than the file holds"));
                }
                (Line::Summary { .. }, Some(_)) => reports.extend(open.take()),
            }
        }
        if open.is_some() || reports.is_empty() {
            return Err(Error::Input("it ends before a run's summary".into()));
        }
        Ok(reports)
    }

    /// Joins all the shards of one run.
    pub fn merge(reports: Vec<Self>) -> Result<Self, Error> {
        let refuse = |reason: String| Err(Error::Input(reason));
        let mut reports = reports.into_iter();
        let Some(mut whole) = reports.next() else {
            return refuse("there is nothing to merge".into());
        };
        for report in reports {
            let alike = Run {
                shards: whole.run.shards.clone(),
                simulator: whole.run.simulator.clone(),
                verilog: whole.run.verilog.clone(),
                ..report.run.clone()
            };
            if report.run.config != whole.run.config && report.run.core == whole.run.core {
                return refuse("these shards have different headers or opcodes".into());
            }
            if alike != whole.run {
                return refuse(format!(
                    "these are not shards of one run, with the same options:\n  {}\n  {}",
                    whole.title(),
                    report.title()
                ));
            }
            if report.run.verilog != whole.run.verilog {
                return refuse(format!(
                    "these shards tested different Verilog:\n  {}\n  {}",
                    whole.title(),
                    report.title()
                ));
            }
            if let Some(twice) = report
                .run
                .shards
                .iter()
                .find(|i| whole.run.shards.contains(i))
            {
                return refuse(format!("shard {twice} is given twice"));
            }
            whole.run.shards.extend(&report.run.shards);
            whole.coverage.merge(report.coverage);
            report.tests.into_iter().for_each(|test| whole.absorb(test));
        }
        let count = whole.run.shard_count;
        if let Some(missing) = (1..=count).find(|index| !whole.run.shards.contains(index)) {
            return refuse(format!("shard {missing}/{count} is missing"));
        }
        if whole.tests.is_empty() {
            return refuse("nothing ran in any of these shards".into());
        }
        whole.run.shards.sort_unstable();
        whole.tests.sort_by_key(|result| {
            let (side, name) = result.test.split_once('.').unwrap_or_default();
            let position = TESTS.iter().position(|test| test.name == name);
            let in_engine = crate::rdma::conform::position(&result.test);
            (in_engine, side != Side::Rx.to_string(), position)
        });
        Ok(whole)
    }

    fn absorb(&mut self, part: TestResult) {
        let Some(total) = self.tests.iter_mut().find(|total| total.test == part.test) else {
            return self.tests.push(part);
        };
        total.count(part.packets, part.cycles);
        total.passed &= part.passed;
        total.failure = total.failure.take().or(part.failure);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.title())?;
        let names = self.tests.iter().map(|test| test.test.len());
        let width = names.fold(22, usize::max);
        writeln!(
            f,
            "{:<width$} {:<6} {:>9} {:>10}  rule",
            "test", "result", "packets", "cycles"
        )?;
        for test in &self.tests {
            let TestResult {
                packets,
                cycles,
                rule,
                ..
            } = test;
            let result = if test.passed { "pass" } else { "FAIL" };
            writeln!(
                f,
                "{:<width$} {result:<6} {packets:>9} {cycles:>10}  {rule}",
                test.test
            )?;
        }
        writeln!(f, "\n{:<22} {:>6} {:>9}", "coverage", "bins", "hit")?;
        for (group, bins) in &self.coverage.0 {
            let hit = bins.len() - Coverage::empty(bins).len();
            writeln!(f, "{group:<22} {:>6} {hit:>9}", bins.len())?;
        }
        if !self.run.unchecked.is_empty() {
            writeln!(f, "\nNot checked")?;
        }
        for unchecked in &self.run.unchecked {
            writeln!(f, "  {unchecked}")?;
        }
        for test in &self.tests {
            if let Some(failure) = &test.failure {
                write!(f, "\n{}: {failure}", test.test)?;
            }
        }
        for gap in self.gaps() {
            writeln!(f, "\n{gap}")?;
        }
        writeln!(f, "\n{}", self.summary())
    }
}
