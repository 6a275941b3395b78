//! The suite as files, with a Verilog test bench for any simulator. All results are the model's.

mod bench;
mod columns;
mod vectors;

use std::ops::Range;
use std::path::{Path, PathBuf};

use ibforge_hdl::Direction;
use ibforge_host::Generated;

use self::bench::Bench;
use self::columns::Columns;
use self::vectors::Vectors;
use super::suite::{Paces, RANDOM};
use super::{Job, Plan};
use crate::dut::{Interface, Side, Target};
use crate::foreign::Adapter;
use crate::{Error, foreign, parallel};

/// A simulator holds all of a test in memory.
const MOST_RANDOM_PACKETS: u64 = 100_000;

/// Some of a test's packets, and the way to drive them.
struct Slice {
    packets: Range<usize>,
    paces: Paces,
}

/// What the bench must know of one test's files.
struct Exported {
    name: &'static str,
    rule: &'static str,
    packets: usize,
    in_words: usize,
    out_words: usize,
    /// The most words in a packet that comes out.
    longest: usize,
    runs: Vec<Slice>,
}

/// What was written for one core.
pub struct Summary {
    pub bench: PathBuf,
    pub core: PathBuf,
    pub tests: usize,
    pub packets: usize,
}

fn unwritten((path, cause): (PathBuf, std::io::Error)) -> Error {
    Error::Io { path, cause }
}

/// The names of a core's Verilog, or its adapter's, and of its bench.
fn verilog_files(target: &Target, side: Side) -> [String; 2] {
    let core = target.claims.as_ref().map_or("", |_| "_adapter");
    [core, "_bench"].map(|ending| format!("{}_{side}{ending}.v", target.config.name))
}

impl Plan {
    /// The files that [`Self::export`] writes.
    pub fn exported_files(&self, target: &Target) -> Result<Vec<String>, Error> {
        let (sides, tests) = (self.sides(target)?, self.select(target, Side::BOTH)?);
        let verilog = sides
            .into_iter()
            .flat_map(|side| verilog_files(target, side));
        let vectors = tests
            .into_iter()
            .flat_map(|(side, test)| vectors::files(side, test.name));
        Ok(verilog.chain(vectors).collect())
    }

    /// Writes the chosen tests into `dir`. A described core has an `adapter`.
    pub fn export(
        &self,
        target: &Target,
        adapter: Option<&Adapter>,
        dir: &Path,
    ) -> Result<Vec<Summary>, Error> {
        if self.packets > MOST_RANDOM_PACKETS {
            return Err(Error::Input(format!(
                "an export holds at most {MOST_RANDOM_PACKETS} random packets; make several, with different seeds"
            )));
        }
        let jobs: Vec<_> = self.jobs(target, &self.sides(target)?)?.collect();
        let config = &target.config;
        let folder = Generated::open(dir, &config.name, &config.flags()).map_err(unwritten)?;
        let cores = jobs.chunk_by(|a, b| a.side == b.side);
        let cores = cores.map(|jobs| self.export_core(target, adapter, jobs, &folder));
        let summaries = cores.collect::<Result<_, _>>()?;
        folder.finish().map_err(unwritten)?;
        Ok(summaries)
    }

    fn export_core(
        &self,
        target: &Target,
        adapter: Option<&Adapter>,
        jobs: &[Job],
        folder: &Generated,
    ) -> Result<Summary, Error> {
        let side = jobs[0].side;
        let core = match adapter {
            Some(adapter) => adapter.core.clone(),
            None => side.generate(&target.config)?,
        };
        let ports = core.ports.iter().map(|port| port.name.as_str()).collect();
        let interface = Interface {
            target,
            side,
            ports,
        };
        let columns =
            [Direction::Input, Direction::Output].map(|way| Columns::new(target, &core, way));
        let traffic = foreign::traffic(target);

        let tests: Vec<_> = jobs.chunk_by(|a, b| a.test.name == b.test.name).collect();
        let tests = parallel::map(&tests, self.threads, |jobs| {
            let test = jobs[0].test;
            let (mut vectors, mut runs) = (Vectors::new(target, side, &columns), Vec::new());
            let mut first = 0;
            for job in *jobs {
                // To keep the files small, a named test has the same packets at each pace.
                if test.name == RANDOM || runs.is_empty() {
                    first = vectors.count;
                    for stimulus in job.scenario(self, &traffic, &interface).packets {
                        vectors.add(&foreign::case(target, side, stimulus));
                    }
                }
                runs.push(Slice {
                    packets: first..vectors.count,
                    paces: job.paces(target),
                });
            }
            vectors.save(folder, test.name)?;
            Ok(Exported {
                name: test.name,
                rule: test.rule,
                packets: vectors.count,
                in_words: vectors.input.count,
                out_words: vectors.output.count,
                longest: vectors.output.longest,
                runs,
            })
        });
        let mut tests = tests.into_iter().collect::<Result<Vec<_>, Error>>()?;
        tests.retain(|test| test.packets > 0);

        let [core_file, bench_file] = verilog_files(target, side);
        let bench = Bench {
            core_file: &core_file,
            unchecked: &self.unchecked(target),
            target,
            side,
            core: &core,
            columns: &columns,
            tests: &tests,
        };
        Ok(Summary {
            core: folder.write(&core_file, &core.verilog).map_err(unwritten)?,
            bench: folder
                .write(&bench_file, bench.to_string())
                .map_err(unwritten)?,
            tests: tests.len(),
            packets: tests.iter().map(|test| test.packets).sum(),
        })
    }
}
