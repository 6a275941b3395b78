//! Temporary files and running tools, listed so that a program that is stopped can take them along.
//!
//! A signal runs no destructor. Each thing is made and listed under one lock, so none can slip by.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

struct Leftovers {
    paths: Vec<PathBuf>,
    /// The process ids of the running tools.
    tools: Vec<u32>,
    has_groups: bool,
}

fn leftovers() -> MutexGuard<'static, Leftovers> {
    static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers {
        paths: Vec::new(),
        tools: Vec::new(),
        has_groups: false,
    });
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Leftovers {
    /// The names are random, so one that has been renamed or removed does no harm until it is pruned.
    fn add(&mut self, path: &Path) {
        self.paths.retain(|path| path.exists());
        self.paths.push(path.into());
    }
}

/// Creates a temporary file, for [`tempfile::Builder::make_in`]. It has the usual permissions.
pub fn file(path: &Path) -> io::Result<File> {
    made(path, |path| File::create_new(path))
}

/// Creates anything else that is not to outlive the program, such as a socket.
pub fn made<T>(path: &Path, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut leftovers = leftovers();
    make(path).inspect(|_| leftovers.add(path))
}

/// A temporary folder in `parent`.
pub fn folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut leftovers = leftovers();
    TempDir::with_prefix_in(prefix, parent).inspect(|dir| leftovers.add(dir.path()))
}

/// Runs a tool to its end, with no input, and returns what it printed to pipes.
pub fn run(
    command: &mut Command,
    stdout: impl Into<Stdio>,
    stderr: impl Into<Stdio>,
) -> io::Result<Output> {
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    let child = {
        let mut leftovers = leftovers();
        #[cfg(unix)]
        if leftovers.has_groups {
            std::os::unix::process::CommandExt::process_group(command, 0);
        }
        command
            .spawn()
            .inspect(|child| leftovers.tools.push(child.id()))?
    };
    let id = child.id();
    let output = child.wait_with_output();
    leftovers().tools.retain(|&tool| tool != id);
    output
}

/// Gives each later tool a process group, through which [`abandon`] reaches the tool's own children.
/// Ctrl-C then no longer reaches them, so this is only for a program that handles signals.
pub fn group_tools() {
    leftovers().has_groups = true;
}

/// Ends the tools and removes the files. The program must then exit: its other threads block here.
pub fn abandon() {
    let leftovers = leftovers();
    #[cfg(unix)]
    end_groups(&leftovers.tools);
    for path in &leftovers.paths {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    std::mem::forget(leftovers);
}

#[cfg(unix)]
fn end_groups(leaders: &[u32]) {
    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

    let groups = || leaders.iter().filter_map(|&id| Pid::from_raw(id as i32));
    let send = |signal| groups().for_each(|group| _ = kill_process_group(group, signal));
    // A compiler that is asked first removes its own temporary files.
    send(Signal::TERM);
    for _ in 0..50 {
        if groups().all(|group| test_kill_process_group(group).is_err()) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    send(Signal::KILL);
}
