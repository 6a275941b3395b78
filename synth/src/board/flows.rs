//! Runs the tools on a project.

use std::path::{Path, PathBuf};

use ibforge_hdl::{App, Mac};
use ibforge_host::Generated;

use super::Project;
use crate::area::area_of_files;
use crate::tool::{ECPPACK, NEXTPNR, VIVADO, YOSYS};
use crate::{Area, Error, Folder, Routed, nextpnr, yosys};

/// What came of a build. There is a bitstream only if timing is met.
pub enum Outcome {
    Routed {
        routed: Routed,
        bitstream: Option<PathBuf>,
    },
    Vivado {
        setup_slack_ns: f64,
        hold_slack_ns: f64,
        /// Vivado's own report.
        critical_path: String,
        bitstream: Option<PathBuf>,
    },
    /// Vivado is not installed, so Yosys has mapped the design and nothing more.
    Estimate(Area),
}

impl Outcome {
    pub fn bitstream(&self) -> Option<&Path> {
        match self {
            Self::Routed { bitstream, .. } | Self::Vivado { bitstream, .. } => bitstream.as_deref(),
            Self::Estimate(_) => None,
        }
    }

    /// An estimate does not know.
    pub fn timing_met(&self) -> Option<bool> {
        (!matches!(self, Self::Estimate(_))).then(|| self.bitstream().is_some())
    }
}

impl Project {
    /// Writes the files, and removes a bitstream that was made from earlier ones.
    pub fn write(&self, folder: &Folder) -> Result<Vec<PathBuf>, Error> {
        folder.remove(&self.bitstream())?;
        let failed = |(path, source)| Error::Io { path, source };
        // Cores that were generated into the same folder are another design.
        let app = self
            .app
            .map(|app| format!(" --app {app}"))
            .unwrap_or_default();
        let options = format!("--board {}{app} {}", self.board.name, self.config.flags());
        let generated = Generated::open(folder.path(), &self.top, &options).map_err(failed)?;
        let written = self
            .files
            .iter()
            .map(|(name, text)| generated.write(name, text));
        let written = written.collect::<Result<_, _>>().map_err(failed)?;
        generated.finish().map_err(failed)?;
        Ok(written)
    }

    /// Writes the files and builds them with the tools of the board's family.
    pub fn build(&self, seed: u32, folder: &Folder) -> Result<Outcome, Error> {
        self.write(folder)?;
        let sources: Vec<_> = self.sources().iter().map(|file| file.0.as_str()).collect();
        match &self.board.part.ecp5 {
            Some(part) => self.open_flow(&sources, part, seed, folder),
            None if VIVADO.is_present() => self.vivado(folder),
            None => area_of_files(&self.top, &sources, folder).map(Outcome::Estimate),
        }
    }

    /// The name of the bitstream.
    pub fn bitstream(&self) -> String {
        let app = self.app.map(|app| format!("-{app}")).unwrap_or_default();
        format!("{}{app}.bit", self.board.name)
    }

    fn synthesis(&self) -> String {
        let command = format!("synth_ecp5 -top {}", self.top);
        if self.app.is_none() {
            return command;
        }
        // Mapping makes all logic as deep as the deepest that it sees, so the fast clocks' is mapped alone.
        // The core is slow, and wide LUTs would only take room.
        let fast = Mac::fast_modules(&self.config).join(" ");
        format!("setattr -mod -set keep_hierarchy 1 {fast}\n{command} -nowidelut")
    }

    /// An application's clocks have slack, and to favour the slowest paths the router would tear up others
    /// for minutes. Each has the placer that leaves it least congested: with the other it may not route.
    fn placement(&self) -> Vec<&'static str> {
        match self.app {
            None => vec![],
            Some(App::Rping) => vec!["--placer", "static", "--no-tmdriv"],
            Some(_) => vec!["--no-tmdriv"],
        }
    }

    fn open_flow(
        &self,
        sources: &[&str],
        part: &[String],
        seed: u32,
        folder: &Folder,
    ) -> Result<Outcome, Error> {
        let (yosys, nextpnr, ecppack) = (YOSYS.find()?, NEXTPNR.find()?, ECPPACK.find()?);
        yosys::synthesize(&yosys, sources, &self.synthesis(), folder)?;
        let (lpf, mhz) = (&self.files[sources.len()].0, self.mhz.to_string());
        let args = ["--lpf", lpf, "--freq", &mhz, "--textcfg", "routed.config"];
        let part = part.iter().map(String::as_str);
        let args: Vec<_> = part.chain(args).chain(self.placement()).collect();
        let routed = nextpnr::route(&yosys, &nextpnr, &args, seed, folder)?;
        let mut bitstream = None;
        let is_met = match self.app {
            Some(_) => routed
                .clocks
                .iter()
                .all(|clock| clock.mhz >= clock.needed_mhz),
            None => routed.mhz >= self.mhz,
        };
        if is_met {
            let args = ["--compress", "routed.config", "bitstream.partial"];
            ecppack.run(&args, folder, "ecppack.log")?;
            bitstream = Some(folder.rename("bitstream.partial", &self.bitstream())?);
        }
        Ok(Outcome::Routed { routed, bitstream })
    }

    fn vivado(&self, folder: &Folder) -> Result<Outcome, Error> {
        folder.remove("slack.txt")?;
        let args = [
            "-mode",
            "batch",
            "-nojournal",
            "-nolog",
            "-source",
            "build.tcl",
        ];
        let finished = VIVADO.find()?.run(&args, folder, "vivado.log");
        // The script fails when timing is not met, but that is a result.
        let slack = folder.read("slack.txt").unwrap_or_default();
        let slack: Vec<f64> = slack.split_whitespace().flat_map(str::parse).collect();
        let [setup_slack_ns, hold_slack_ns] = slack[..] else {
            finished?;
            return Err(Error::Report("Vivado left no slack in slack.txt".into()));
        };
        let mut bitstream = None;
        if setup_slack_ns >= 0.0 && hold_slack_ns >= 0.0 {
            finished?;
            bitstream = Some(folder.path().join(self.bitstream()));
        }
        Ok(Outcome::Vivado {
            setup_slack_ns,
            hold_slack_ns,
            critical_path: folder.read("critical_path.rpt")?,
            bitstream,
        })
    }
}
