//! A core of the user's own: its sources, and its description.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use ibforge_hdl::{Config, Link};
use ibforge_sim::Design;
use ibforge_testbench::dut::{Dut, Target};
use ibforge_testbench::foreign::{Adapter, Description, Draft, ForeignPort, Sources, describe};
use ibforge_testbench::shell_word;

use crate::core_options::CoreOptions;
use crate::guard::Guard;
use crate::io::{output, read_settings, settings_error};

#[derive(clap::Args)]
#[command(next_help_heading = "Your own core")]
pub struct OwnOptions {
    /// Test this Verilog instead of a generated core
    #[arg(long, value_name = "FILE.v", num_args = 1..)]
    dut: Vec<PathBuf>,
    /// Its top module: a parser, a builder or with --rdma an engine
    #[arg(long, value_name = "NAME")]
    top: Option<String>,
    /// Its ports and what it claims, where those are not as ours
    #[arg(long = "dut-description", value_name = "FILE.toml")]
    description: Option<PathBuf>,
    /// Write a first such description from its ports, and run nothing
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = ["description", "list", "export", "replay", "junit", "html", "json"])]
    pub draft: Option<PathBuf>,
    /// Look here for includes and for missing modules
    #[arg(short = 'I', short_alias = 'y', value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Set a parameter of the top module
    #[arg(short = 'G', value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Read files and these options from a list, as Verilator does
    #[arg(short = 'f', value_name = "FILE.f")]
    lists: Vec<PathBuf>,
    /// The same, with paths that start from the list's folder
    #[arg(short = 'F', value_name = "FILE.f")]
    relative_lists: Vec<PathBuf>,
}

pub struct Own {
    pub top: String,
    sources: Sources,
    /// An export or a list of tests needs only the description.
    design: Option<Design>,
    description: Option<(PathBuf, Description)>,
}

/// What the suite runs on: the options and claims, and for a described core its adapter.
pub type Subject = (Target, Option<Adapter>);

impl OwnOptions {
    fn sources(&self) -> Result<Sources, String> {
        let mut sources = Sources::default();
        sources.switches.folders.clone_from(&self.folders);
        for (lists, is_relative) in [(&self.lists, false), (&self.relative_lists, true)] {
            lists
                .iter()
                .try_for_each(|list| sources.read_list(list, is_relative))?;
        }
        self.dut
            .iter()
            .for_each(|path| sources.add_file(path.clone()));
        self.defines.iter().try_for_each(|it| sources.define(it))?;
        self.parameters
            .iter()
            .try_for_each(|it| sources.set_parameter(it))?;
        Ok(sources)
    }

    /// `None` if the cores are to be ours.
    pub fn read(&self, guard: &mut Guard) -> anyhow::Result<Option<Own>> {
        if self.flags().is_empty() && self.draft.is_none() {
            return Ok(None);
        }
        let sources = self.sources().map_err(anyhow::Error::msg)?;
        guard.reads(
            sources
                .files
                .iter()
                .chain(&sources.lists)
                .chain(&self.description),
        )?;
        let read = |path: &Path| {
            let text = read_settings(path)?;
            let description = Description::from_toml(&text);
            anyhow::Ok((
                path.into(),
                description.map_err(|error| settings_error(path, &text, error))?,
            ))
        };
        let description: Option<(PathBuf, _)> =
            self.description.as_deref().map(read).transpose()?;
        let has_verilog = !sources.files.is_empty() || !sources.switches.folders.is_empty();
        ensure!(has_verilog || description.is_some(), NO_VERILOG);
        let described_top = description.as_ref().and_then(|(_, it)| it.top());
        let top = self
            .top
            .as_deref()
            .or(described_top)
            .or(sources.top.as_deref());
        let top = top
            .context("give --top, the name of the core's top module")?
            .to_owned();
        let design = has_verilog.then(|| sources.design(&top)).transpose()?;
        guard.reads(design.iter().flat_map(Design::included))?;
        Ok(Some(Own {
            top,
            sources,
            design,
            description,
        }))
    }

    /// The same options for another command line, with a space before each.
    pub fn flags(&self) -> String {
        fn each<T: AsRef<Path>>(flag: &str, values: impl IntoIterator<Item = T>) -> String {
            let word = |value: T| format!("{flag}{}", shell_word(value.as_ref()));
            values.into_iter().map(word).collect()
        }
        let dut = if self.dut.is_empty() { "" } else { " --dut" };
        let flags = [
            dut.into(),
            each(" ", &self.dut),
            each(" --top ", &self.top),
            each(" --dut-description ", &self.description),
            each(" -I ", &self.folders),
            each(" -D ", &self.defines),
            each(" -G ", &self.parameters),
            each(" -f ", &self.lists),
            each(" -F ", &self.relative_lists),
        ];
        flags.concat()
    }
}

const NO_VERILOG: &str = "give the core's Verilog, with --dut or -f";

/// The core options. Flags and `--config` override those of a description.
pub fn config(own: Option<&Own>, core: &CoreOptions) -> anyhow::Result<Config> {
    match own.and_then(|own| own.description.as_ref()) {
        Some((path, description)) => {
            let named = || path.display().to_string();
            let config = description.config().with_context(named)?;
            config.check().with_context(named)?;
            core.config_over(config)
        }
        None => core.config(Link::Ib),
    }
}

pub fn subject(own: Option<&Own>, config: &Config) -> anyhow::Result<Subject> {
    let Some((own, (path, description))) =
        own.and_then(|own| Some((own, own.description.as_ref()?)))
    else {
        return Ok((Target::new(config), None));
    };
    ensure_describable(config)?;
    let ports = own.design.is_some().then(|| own.ports()).transpose()?;
    let parameters = &own.sources.switches.parameters;
    let described = describe(description, config, &own.top, parameters, ports)
        .map_err(|error| anyhow!("{}: {error}", path.display()))?;
    Ok((described.target, Some(described.adapter)))
}

fn ensure_describable(config: &Config) -> anyhow::Result<()> {
    ensure!(
        !config.segmented && !config.rdma,
        "a description is for a parser or a builder on a plain bus; with --segmented or --rdma a core needs our ports"
    );
    Ok(())
}

impl Own {
    pub fn design(&self) -> anyhow::Result<Design> {
        self.design.clone().context(NO_VERILOG)
    }

    fn ports(&self) -> anyhow::Result<Vec<ForeignPort>> {
        Ok(self
            .design()?
            .ports()?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    pub fn compile(&self, (target, adapter): &Subject) -> anyhow::Result<Dut> {
        Ok(match adapter {
            Some(adapter) => Dut::described(target, adapter, self.design()?)?,
            None => Dut::external(&target.config, &self.top, self.design()?)?,
        })
    }

    /// Writes a first description to `path`. One that exists may hold a user's work.
    pub fn draft(&self, path: &Path, core: &CoreOptions) -> anyhow::Result<()> {
        if !output::is_stdout(path) && path.is_file() && path.metadata()?.len() > 0 {
            bail!(
                "--draft {} exists already; remove it, or name another file",
                path.display()
            );
        }
        let draft = Draft::new(&self.top, self.ports()?);
        let config = core.config_over(draft.config()?)?;
        ensure_describable(&config)?;
        output::file(path, &draft.text(&config)?)?;
        if !output::is_stdout(path) {
            let path = shell_word(path);
            output::line(format_args!(
                "Correct {path}, then run again with --dut-description {path} in place of --draft"
            ))?;
        }
        Ok(())
    }
}
