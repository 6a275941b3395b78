//! The suite as files, with a Verilog test bench for any simulator. All results are the model's.

mod bench;
mod columns;
mod vectors;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ibforge_hdl::Direction;

use self::bench::Bench;
use self::columns::Columns;
use self::vectors::Vectors;
use super::suite::{Paces, RANDOM};
use super::{Job, Plan};
use crate::case::Case;
use crate::dut::{Interface, Side, Target};
use crate::traffic::Traffic;
use crate::{Error, parallel, write_whole};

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

impl Plan {
    /// Writes the chosen tests into `dir`.
    pub fn export(&self, target: &Target, dir: &Path) -> Result<Vec<Summary>, Error> {
        if self.packets > MOST_RANDOM_PACKETS {
            return Err(Error::Input(format!(
                "an export holds at most {MOST_RANDOM_PACKETS} random packets; make several, with different seeds"
            )));
        }
        let jobs = self.jobs(target, &self.sides(target)?)?;
        if jobs.is_empty() {
            return Err(Error::Input("there is no packet to export".into()));
        }
        let cores = jobs.chunk_by(|a, b| a.side == b.side);
        cores
            .map(|jobs| self.export_core(target, jobs[0].side, jobs, dir))
            .collect()
    }

    fn export_core(
        &self,
        target: &Target,
        side: Side,
        jobs: &[Job],
        dir: &Path,
    ) -> Result<Summary, Error> {
        let core = side.generate(&target.config)?;
        let ports = core.ports.iter().map(|port| port.name.as_str()).collect();
        let interface = Interface {
            target,
            side,
            ports,
        };
        let columns =
            [Direction::Input, Direction::Output].map(|way| Columns::new(target, &core, way));
        let (traffic, folder) = (Traffic::new(target, 0), dir.join(side.to_string()));
        fs::create_dir_all(&folder).map_err(Error::io(&folder))?;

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
                        vectors.add(&Case::new(target, side, stimulus));
                    }
                }
                runs.push(Slice {
                    packets: first..vectors.count,
                    paces: job.paces(),
                });
            }
            vectors.save(&folder, test.name)?;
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

        let bench = Bench {
            target,
            side,
            core: &core,
            columns: &columns,
            tests: &tests,
        };
        let summary = Summary {
            bench: dir.join(format!("{}_bench.v", core.module)),
            core: dir.join(format!("{}.v", core.module)),
            tests: tests.len(),
            packets: tests.iter().map(|test| test.packets).sum(),
        };
        write_whole(&summary.core, &core.verilog)?;
        write_whole(&summary.bench, &bench.to_string())?;
        Ok(summary)
    }
}
