//! From Verilog text to a loaded model.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, thread};

use ibforge_host::leftovers;

use crate::binding::{self, Library};
use crate::sources::{DEFINE, Sources};
use crate::toolchain::{Toolchain, write};
use crate::{Error, Simulator, Switches, cache};

const GUARDS: &str = include_str!("cpp/guards.cpp");
const SHIM: &str = include_str!("cpp/shim.cpp");
const VERILATOR_FLAGS: &str = "--cc --prefix Vtop --Mdir . --x-initial unique --x-assign unique \
    --assert --no-timing -Wno-fatal -Wno-lint -Wno-style --timescale 1ns/1ns --output-split-cfuncs 500";
/// Leaves unoptimised the functions that Verilator marks as cold. A pragma would take in Verilator's
/// templates too, which GCC then cannot inline anywhere: that halves a model's speed.
const COLD: &str = "#undef VL_ATTR_COLD\n#define VL_ATTR_COLD __attribute__((optimize(\"O0\")))\n";

/// Verilog source and the name of its top module.
#[derive(Clone, Debug)]
pub struct Design {
    top: String,
    sources: Sources,
    /// The flags that set the parameters of the top module.
    parameters: Vec<String>,
    traced: bool,
}

/// One port of a model's top module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its Verilog name.
    pub name: String,
    /// Its width in bits.
    pub width: usize,
    /// Whether the module reads it.
    pub is_input: bool,
}

/// A compiled design. Clones share it, and any thread may start simulators from it.
#[derive(Clone)]
pub struct Model {
    pub(crate) library: &'static Library,
    pub(crate) top: Arc<str>,
    ports: Arc<[Port]>,
    traced: bool,
}

impl Design {
    /// A design whose one file holds the module `top`.
    pub fn new(top: &str, verilog: &str) -> Self {
        Self::from_files(top, [(format!("{top}.v"), verilog.to_owned())])
    }

    /// A design of several files, each a name and its text. They may include each other by
    /// name; those that end in `.vh` or `.svh` are only included.
    pub fn from_files(top: &str, files: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut sources = Sources::default();
        for (name, text) in files {
            sources.add(name.as_ref(), text, None);
        }
        Self::of(top, sources)
    }

    /// A design of files that were read from disk, each a path and its text. What they include is
    /// read now: it is one of them, or lies beside them or in a folder of `switches`.
    #[doc(hidden)]
    pub fn from_paths(
        top: &str,
        files: Vec<(&Path, String)>,
        switches: &Switches,
    ) -> Result<Self, Error> {
        let mut sources = Sources::default();
        for (path, text) in files {
            sources.add_from(path, text)?;
        }
        Ok(Self {
            parameters: switches.parameter_flags().collect(),
            ..Self::of(top, sources.resolved_with(top, switches)?)
        })
    }

    /// This design inside the module `top`, whose Verilog sets any parameters itself.
    #[doc(hidden)]
    pub fn inside(mut self, top: &str, verilog: &str) -> Self {
        self.sources
            .add("ibforge-top.v".as_ref(), verilog.into(), None);
        Self::of(top, self.sources)
    }

    /// The ports of the top module, under their Verilog names. It takes Verilator but no compiler.
    #[doc(hidden)]
    pub fn ports(&self) -> Result<Vec<Port>, Error> {
        let (sources, temp) = (self.sources.resolved()?, env::temp_dir());
        let work = leftovers::folder(&temp, "ibforge-").map_err(Error::io(temp))?;
        verilate(
            Toolchain::get()?,
            &sources,
            &self.arguments(&sources),
            work.path(),
        )?;
        let in_verilog = |port: Port| Port {
            name: verilog_name(&port.name),
            ..port
        };
        Ok(declared_ports(work.path())?
            .into_iter()
            .map(in_verilog)
            .collect())
    }

    fn of(top: &str, sources: Sources) -> Self {
        Self {
            top: top.into(),
            sources,
            parameters: Vec::new(),
            traced: false,
        }
    }

    /// The other files that [`Self::from_paths`] read.
    #[doc(hidden)]
    pub fn included(&self) -> impl Iterator<Item = &PathBuf> {
        self.sources.included.iter()
    }

    /// Differs between designs whose Verilog does.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> String {
        self.sources.fingerprint(&self.parameters)
    }

    /// Whether the model can write waves. Tracing lengthens the build, so it is off by default.
    pub fn traced(mut self, traced: bool) -> Self {
        self.traced = traced;
        self
    }

    /// Compiles the design, unless the cache has it, and loads it.
    pub fn build(&self) -> Result<Model, Error> {
        let toolchain = Toolchain::get()?;
        let sources = self.sources.resolved()?;
        let args = self.arguments(&sources);

        let texts = sources.files().map(|(_, text)| text);
        let inputs = texts.chain(args.iter().map(String::as_str));
        let inputs = inputs.chain(toolchain.model_flags.iter().copied());
        let key = cache::key(inputs.chain([&toolchain.identity, GUARDS, SHIM, COLD]));
        let (runtime, dir) = thread::scope(|scope| {
            let runtime = scope.spawn(|| binding::load_runtime(toolchain));
            let dir = cache::entry("model", &key, &["model.so"], |dir| {
                self.compile(toolchain, &sources, &args, dir)
            });
            (runtime.join(), dir)
        });
        runtime.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let library = Library::open(&dir?.join("model.so"))?;
        Ok(Model {
            library,
            top: self.top.as_str().into(),
            ports: library.ports().into(),
            traced: self.traced,
        })
    }

    fn arguments(&self, sources: &Sources) -> Vec<String> {
        let flags = VERILATOR_FLAGS.split_whitespace();
        let flags = flags.chain([DEFINE, "--top-module", &self.top]);
        let flags = flags.chain(self.traced.then_some("--trace"));
        let flags = flags.map(String::from).chain(self.parameters.clone());
        let names = sources.files().map(|(name, _)| format!("./{name}"));
        flags.chain(names).collect()
    }

    fn compile(
        &self,
        toolchain: &Toolchain,
        sources: &Sources,
        args: &[String],
        dir: &Path,
    ) -> Result<(), Error> {
        let work = dir.join("work");
        fs::create_dir(&work).map_err(Error::io(&work))?;
        verilate(toolchain, sources, args, &work)?;
        write(&work.join("unit.cc"), &self.translation_unit(&work)?)?;
        toolchain.compile_model(&work, "unit.cc", &dir.join("model.so"))?;
        fs::remove_dir_all(&work).map_err(Error::io(work))
    }

    /// All of Verilator's output and the shim as one file, so that headers are read once.
    fn translation_unit(&self, work: &Path) -> Result<String, Error> {
        let entries = fs::read_dir(work).map_err(Error::io(work))?;
        let mut parts: Vec<_> = entries
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| name.starts_with("Vtop") && name.ends_with(".cpp"))
            .collect();
        parts.sort();
        let mut unit = format!("#define VM_TRACE {}\n{GUARDS}", u8::from(self.traced));
        // Verilator puts the code that runs only once in files of its own.
        let (once, often): (Vec<_>, Vec<_>) =
            parts.iter().partition(|part| part.contains("__Slow"));
        let include = |part| format!("#include \"{part}\"\n");
        unit.extend(often.into_iter().map(include));
        unit += COLD;
        unit.extend(once.into_iter().map(include));

        let (mut list, mut table) = (String::new(), String::new());
        for port in declared_ports(work)? {
            let _ = write!(list, " X({})", port.name);
            let direction = if port.is_input { "in" } else { "out" };
            let _ = write!(table, "{} {} {direction}\\n", port.name, port.width);
        }
        let _ = writeln!(unit, "#define PORTS(X){list}");
        let _ = writeln!(unit, "#define PORT_TABLE \"{table}\"");
        Ok(unit + SHIM)
    }
}

fn verilate(
    toolchain: &Toolchain,
    sources: &Sources,
    args: &[String],
    work: &Path,
) -> Result<(), Error> {
    for (name, text) in sources.files() {
        write(&work.join(name), text)?;
    }
    toolchain.verilate(work, args).map(drop)
}

fn declared_ports(work: &Path) -> Result<Vec<Port>, Error> {
    let header = work.join("Vtop.h");
    let header = fs::read_to_string(&header).map_err(Error::io(header))?;
    Ok(header.lines().filter_map(declared_port).collect())
}

/// Undoes Verilator's spelling for C++: `__SYM__` before a keyword, and `__0` before a code in hex.
fn verilog_name(name: &str) -> String {
    let (mut rest, mut plain) = (name.trim_start_matches("__SYM__"), String::new());
    while let Some((before, after)) = rest.split_once("__0")
        && let Some((code, after)) = after.split_at_checked(2)
        && let Ok(code) = u8::from_str_radix(code, 16)
    {
        plain += before;
        plain.push(code.into());
        rest = after;
    }
    plain + rest
}

/// Reads a line of Verilator's header such as `VL_INW(&a,511,0,16);`.
fn declared_port(line: &str) -> Option<Port> {
    let (kind, arguments) = line.trim().strip_prefix("VL_")?.split_once("(&")?;
    let mut arguments = arguments.split([',', ')']);
    let name = arguments.next()?;
    let mut bit = || arguments.next()?.trim().parse::<i64>().ok();
    Some(Port {
        name: name.into(),
        width: bit()?.abs_diff(bit()?) as usize + 1,
        is_input: kind.starts_with("IN") && !kind.starts_with("INOUT"),
    })
}

impl Model {
    /// The ports of the top module.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// A new instance, whose registers start with random bits drawn from `seed`. It writes a VCD
    /// file to `waves`, for which the design must be [`Design::traced`].
    pub fn start(&self, seed: u64, waves: Option<&Path>) -> Result<Simulator, Error> {
        if waves.is_some() && !self.traced {
            return Err(Error::Build(format!(
                "{} was built without tracing, so it cannot write waves",
                self.top
            )));
        }
        Simulator::new(self.clone(), seed, waves)
    }
}
