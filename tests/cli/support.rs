//! Runs the command, and finds the outside captures and tools that some tests need.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// What a finished program left behind.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.text(), self.stderr);
        self
    }

    /// Requires exit status 2 and a message with all of `words`.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(2), "{}", self.stderr);
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} in {}",
            self.stderr
        );
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub fn run(command: &mut Command, stdin: &[u8]) -> Run {
    let command = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The program may rightly stop reading early.
        scope.spawn(move || pipe.write_all(stdin).ok());
        child.wait_with_output().unwrap()
    });
    let stderr = String::from_utf8_lossy(&output.stderr).into();
    Run {
        code: output.status.code(),
        stdout: output.stdout,
        stderr,
    }
}

pub fn ibforge(args: &[&str], stdin: &[u8]) -> Run {
    run(
        Command::new(env!("CARGO_BIN_EXE_ibforge")).args(args),
        stdin,
    )
}

/// Something that a test needs from outside: if it is missing, CI fails and other runs say so.
fn needed(path: PathBuf) -> Option<String> {
    if !path.exists() {
        assert!(
            std::env::var_os("CI").is_none(),
            "{} is missing",
            path.display()
        );
        // Written directly, because the harness hides what `eprintln!` prints in a passing test.
        let notice = format!("skipped: {} is missing\n", path.display());
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
        return None;
    }
    Some(path.display().to_string())
}

/// A capture of real traffic from `../shared/captures`, beside the checkout.
pub fn shared_capture(name: &str) -> Option<String> {
    needed(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../shared/captures")
            .join(name),
    )
}

/// A program from the checkout's tool folder or from `PATH`.
pub fn tool(name: &str) -> Option<Command> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(".tools/bin")
        .join(name);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path)
        .map(|folder| folder.join(name))
        .find(|path| path.exists());
    needed(
        on_path
            .filter(|_| !own.exists() && name != "python")
            .unwrap_or(own),
    )
    .map(Command::new)
}

/// The bytes of each packet of a capture.
pub fn packet_bytes(capture: &[u8]) -> Vec<Vec<u8>> {
    let reader = ibforge_capture::Reader::new(std::io::Cursor::new(capture.to_vec())).unwrap();
    reader.map(|packet| packet.unwrap().frame.bytes).collect()
}

/// The capture that `build` makes of some records.
pub fn built(records: &str) -> Vec<u8> {
    ibforge(&["build", "-", "-o", "-"], records.as_bytes())
        .success()
        .stdout
}

/// A pcap file of these frames.
pub fn capture_of(frames: impl IntoIterator<Item = ibforge_model::Frame>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("frames.pcap");
    ibforge_capture::save(&path, frames).unwrap();
    std::fs::read(path).unwrap()
}

pub fn data(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The path of a capture of Linux's traffic. The README beside it says what happened.
pub fn soft_roce(name: &str) -> String {
    format!(
        "{}/tests/data/soft-roce/{name}.pcap.gz",
        env!("CARGO_MANIFEST_DIR")
    )
}
