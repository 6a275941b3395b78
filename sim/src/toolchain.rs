//! Finds Verilator and a C++ compiler, and keeps what all models share.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

use ibforge_host::leftovers;

use crate::{Error, cache};

const VERILATOR_ADVICE: &str = "install version 5.006 or later (`apt install verilator`, \
    `brew install verilator`), or name it in the environment variable VERILATOR";
const COMPILER_ADVICE: &str = "Verilator needs a C++ compiler: install one (`apt install g++`), \
    or name it in the environment variable CXX";

const COMMON_FLAGS: &[&str] = &["-std=gnu++17", "-fPIC", "-w", "-pipe", "-pthread"];
/// At -O0 a model runs four times slower, and builds hardly faster than with the flags below.
const MODEL_FLAGS: &str = "-O1 -fvisibility-inlines-hidden";
/// These passes take a third of GCC's time on Verilator's long expressions, and gain nothing.
const GCC_MODEL_FLAGS: &str = "-fno-tree-dse -fno-dse -fno-tree-pta -fno-tree-dominator-opts \
    -fno-forward-propagate -fdisable-rtl-combine --param=ggc-min-heapsize=800000";
const PRELUDE: &str = "#include <cstdio>\n#include \"verilated.h\"\n";

pub struct Toolchain {
    verilator: OsString,
    compiler: OsString,
    is_gcc: bool,
    include: PathBuf,
    pub model_flags: Vec<&'static str>,
    /// What `verilator --version` prints.
    pub version: String,
    /// Differs between any two toolchains whose products cannot be mixed.
    pub identity: String,
}

/// Verilator's version and where its runtime comes from, for reports.
pub fn describe_toolchain() -> Result<String, Error> {
    let words = Toolchain::get()?.version.split_whitespace();
    let version = words.take(2).collect::<Vec<_>>().join(" ");
    Ok(if cfg!(feature = "verilated") {
        version + " (verilated crate)"
    } else {
        version
    })
}

impl Toolchain {
    pub fn get() -> Result<&'static Self, Error> {
        static FOUND: OnceLock<Toolchain> = OnceLock::new();
        if let Some(found) = FOUND.get() {
            return Ok(found);
        }
        let found = Self::find()?;
        Ok(FOUND.get_or_init(|| found))
    }

    fn find() -> Result<Self, Error> {
        let verilator = program("VERILATOR", "verilator");
        let ask = |args: &[&str]| run(Command::new(&verilator).args(args), VERILATOR_ADVICE);
        let version = ask(&["--version"])?;
        let major = version.split([' ', '.']).nth(1);
        if major.and_then(|major| major.parse().ok()) < Some(5u32) {
            return Err(Error::Build(format!(
                "`{version}` is too old: {VERILATOR_ADVICE}"
            )));
        }
        let root = ask(&["--getenv", "VERILATOR_ROOT"])?;
        let compiler = program("CXX", "c++");
        let compiler_version = run(Command::new(&compiler).arg("--version"), COMPILER_ADVICE)?;
        let is_gcc = compiler_version.contains("Free Software Foundation");
        let mut model_flags: Vec<_> = MODEL_FLAGS.split_whitespace().collect();
        model_flags.extend(GCC_MODEL_FLAGS.split_whitespace().filter(|_| is_gcc));
        // CRC logic is mostly parity, which this makes one instruction.
        #[cfg(target_arch = "x86_64")]
        model_flags.extend(is_x86_feature_detected!("popcnt").then_some("-mpopcnt"));
        let identity = [&version, &root, &compiler_version, env::consts::ARCH];
        Ok(Self {
            identity: cache::key(identity.into_iter().chain(COMMON_FLAGS.iter().copied())),
            verilator,
            compiler,
            is_gcc,
            model_flags,
            include: Path::new(&root).join("include"),
            version,
        })
    }

    pub fn verilate(&self, dir: &Path, args: &[String]) -> Result<String, Error> {
        let mut command = Command::new(&self.verilator);
        run(command.current_dir(dir).args(args), VERILATOR_ADVICE)
    }

    fn compile(&self, dir: &Path, add: impl FnOnce(&mut Command)) -> Result<(), Error> {
        let mut command = Command::new(&self.compiler);
        command.current_dir(dir).args(COMMON_FLAGS);
        command.arg("-I").arg(&self.include);
        command.arg("-I").arg(self.include.join("vltstd"));
        add(&mut command);
        run(&mut command, COMPILER_ADVICE).map(drop)
    }

    /// Compiles `source` in `dir` to a library that leaves the runtime's symbols undefined.
    pub fn compile_model(&self, dir: &Path, source: &str, library: &Path) -> Result<(), Error> {
        let prelude = self.precompiled_header()?;
        self.compile(dir, |command| {
            command.args(&self.model_flags).arg("-include").arg(prelude);
            command.args(["-shared", source, "-o"]).arg(library);
            command.args(if cfg!(target_os = "macos") {
                ["-undefined", "dynamic_lookup"]
            } else {
                ["-Wl,-Bsymbolic-functions", "-s"]
            });
        })
    }

    fn precompiled_header(&self) -> Result<PathBuf, Error> {
        let inputs = [&self.identity, PRELUDE];
        let key = cache::key(inputs.into_iter().chain(self.model_flags.iter().copied()));
        let products = &["prelude.h", "prelude.h.gch"][..1 + usize::from(self.is_gcc)];
        let dir = cache::entry("prelude", &key, products, |dir| {
            write(&dir.join("prelude.h"), PRELUDE)?;
            // GCC finds `.gch` beside the header. Clang refuses one that has been moved.
            if !self.is_gcc {
                return Ok(());
            }
            self.compile(dir, |command| {
                command.args(&self.model_flags);
                command.args(["-x", "c++-header", "prelude.h", "-o", "prelude.h.gch"]);
            })
        })?;
        Ok(dir.join("prelude.h"))
    }

    /// Verilator's runtime as a shared library.
    #[cfg(not(feature = "verilated"))]
    pub fn runtime(&self) -> Result<PathBuf, Error> {
        const SOURCE: &str = include_str!("cpp/runtime.cpp");
        let key = cache::key([&self.identity, SOURCE]);
        let dir = cache::entry("runtime", &key, &["runtime.so"], |dir| {
            write(&dir.join("runtime.cpp"), SOURCE)?;
            self.compile(dir, |command| {
                command.args(["-O0", "-shared", "runtime.cpp", "-o", "runtime.so"]);
            })
        })?;
        Ok(dir.join("runtime.so"))
    }
}

pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::io(path))
}

fn program(variable: &str, default: &str) -> OsString {
    let named = env::var_os(variable).filter(|name| !name.is_empty());
    let named = named.unwrap_or_else(|| default.into());
    // Builds run in the cache, where a relative path would mean something else.
    if Path::new(&named).components().count() > 1 {
        return std::path::absolute(&named).map_or(named, Into::into);
    }
    named
}

/// Runs a program and returns what it printed.
fn run(command: &mut Command, advice: &'static str) -> Result<String, Error> {
    let tool = command.get_program().to_string_lossy().into_owned();
    let output = match leftovers::run(command, Stdio::piped(), Stdio::piped()) {
        Ok(output) => output,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Error::MissingTool { tool, advice });
        }
        Err(error) => return Err(Error::io(tool)(error)),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = complaint.lines().take(30).collect();
    Err(Error::Build(format!(
        "{tool} failed ({}):\n{}",
        output.status,
        lines.join("\n")
    )))
}
