//! A `serve` that is talked to while it runs.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use ibforge_model::fabric::{Arrival, LinkLayer};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a hang takes this long, even with a build on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(900);
pub const R_KEY: u32 = 0x100;
pub const VA: u64 = 0xffff_8000_0001_0000;

/// The port file of host 1 or 2. RC QP 17 is joined to the other's, and resends only after a long time.
pub fn port_file(link: &str, host: u8) -> String {
    let other = 3 - host;
    let (own, peer) = match link {
        "ib" => (format!("lid = {host}"), format!("peer_lid = {other}")),
        _ => (
            format!("mac = '02:00:00:00:00:0{host}'\ngids = ['192.0.2.{host}']"),
            format!("peer_mac = '02:00:00:00:00:0{other}'\npeer_gid = '192.0.2.{other}'"),
        ),
    };
    format!(
        "[port]\n{own}\nmtu = 1024\n\
         [[qp]]\nnumber = 17\ntransport = 'rc'\npeer_qp = 17\n{peer}\nrecv_psn = 0\ntimeout = 26\n\
         [[qp]]\nnumber = 18\ntransport = 'ud'\nq_key = 7\n\
         [[region]]\nr_key = {R_KEY}\nva = '{VA:#x}'\nlength = 0x100000\naddress = 0x100000\n\
         access = ['read', 'write', 'atomic']\n"
    )
}

/// A folder with the port files `1.toml` and `2.toml`, in which the commands run.
pub struct Place(TempDir);

impl Place {
    pub fn new(link: &str) -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        for host in [1, 2] {
            fs::write(place.path(&format!("{host}.toml")), port_file(link, host)).unwrap();
        }
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, host: u8, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
        command.args(["serve", "--width", "64", "--port", &format!("{host}.toml")]);
        command.args(flags.split_whitespace()).current_dir(&self.0);
        command
    }

    /// With `--json`, and ready.
    pub fn serve(&self, host: u8, flags: &str) -> Serve {
        Serve::ready(self.command(host, flags).arg("--json"))
    }
}

pub struct Serve {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Serve {
    /// Its output is read only as it is asked for, so it can be made to wait.
    pub fn spawn(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::sync_channel(0);
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout
                .lines()
                .try_for_each(|line| sender.send(line.ok()?).ok())
        });
        Self {
            stdin: child.stdin.take(),
            child,
            lines,
        }
    }

    pub fn ready(command: &mut Command) -> Self {
        let mut serve = Self::spawn(command);
        assert_eq!(serve.event(), json!({"event": "ready"}));
        serve
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn tell(&mut self, command: Value) -> &mut Self {
        self.tell_bytes(format!("{command}\n").as_bytes())
    }

    pub fn tell_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.stdin.as_ref().unwrap().write_all(bytes).unwrap();
        self
    }

    fn stderr(&mut self) -> String {
        let mut text = String::new();
        let mut stderr = self.child.stderr.take().unwrap();
        stderr.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => {
                let _ = self.child.kill();
                panic!("{error}: {}", self.stderr())
            }
        }
    }

    #[track_caller]
    pub fn event(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// The next event must have these members.
    #[track_caller]
    pub fn expect(&mut self, members: Value) -> Value {
        let event = self.event();
        for (key, value) in members.as_object().unwrap() {
            assert_eq!(&event[key], value, "{key} in {event}");
        }
        event
    }

    #[track_caller]
    pub fn peek(&mut self, address: u64, length: usize) -> Vec<u8> {
        let event = self
            .tell(json!({"peek": address, "length": length}))
            .event();
        hex::decode(event["data"].as_str().expect("a peek")).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    /// Ends its input, and gives the rest of its output and its standard error.
    #[track_caller]
    pub fn finish(mut self) -> (Vec<String>, String) {
        self.stdin = None;
        let lines = Vec::from_iter(std::iter::from_fn(|| {
            self.lines.recv_timeout(PATIENCE).ok()
        }));
        let stderr = self.stderr();
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{stderr}");
        (lines, stderr)
    }

    /// The same for one that has nothing more to say but its counters.
    #[track_caller]
    pub fn counters(self) -> Value {
        let (lines, stderr) = self.finish();
        assert_eq!((lines.len(), stderr.as_str()), (1, ""), "{lines:?}");
        serde_json::from_str(&lines[0]).unwrap()
    }
}

/// A test's end of the cable.
pub struct Plug(pub UnixStream, LinkLayer);

pub fn framed(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_be_bytes(), frame].concat()
}

impl Plug {
    pub fn connect(path: &Path) -> Self {
        Self::new(UnixStream::connect(path).unwrap())
    }

    /// It gives credits on VL 0.
    pub fn new(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut plug = Self(stream, LinkLayer::new(1, 2048));
        plug.grant();
        plug
    }

    fn grant(&mut self) {
        if self.1.untold(0) >= 512 {
            let packet = self.1.flow_control(0);
            self.write(&framed(&packet));
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    /// The next packet but for flow control, or none when the other end has closed.
    pub fn frame(&mut self) -> Option<Vec<u8>> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).ok()?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame).unwrap();
        match self.1.receive(&frame) {
            Arrival::Data { vl, blocks } => self.1.release(vl, blocks),
            Arrival::Overrun => panic!("a packet had no credits"),
            Arrival::Management => {}
            _ => return self.frame(),
        }
        self.grant();
        Some(frame)
    }
}

pub fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

/// A Write or a Read of QP 17, at some offset in the peer's region.
pub fn access(post: &str, id: u32, local_addr: u64, length: usize, offset: u64) -> Value {
    json!({
        "post": post, "id": id, "qp": 17, "local_addr": local_addr, "length": length,
        "remote_addr": format!("{:#x}", VA + offset), "r_key": R_KEY,
    })
}

/// A command with more keys.
pub fn with(mut command: Value, more: Value) -> Value {
    let more = more.as_object().unwrap().clone();
    command.as_object_mut().unwrap().extend(more);
    command
}
