//! A Unix stream socket as the cable. Each frame follows its length as four big-endian bytes.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, bail, ensure};
use ibforge_host::leftovers;
use mio::net::{UnixListener, UnixStream};
use mio::{Interest, Registry};

use super::cable::{Cable, MAX_FRAME_LEN, News, TOKEN};

const LENGTH_LEN: usize = 4;
/// How long the first connection waits for a listener that was started at the same time.
const GRACE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(50);

struct Peer {
    stream: UnixStream,
    /// The frame that is coming, from its length on.
    incoming: Vec<u8>,
    outgoing: VecDeque<u8>,
}

impl Peer {
    /// The error says why this peer is done with.
    fn receive(&mut self) -> Result<Option<Vec<u8>>, News> {
        loop {
            let announced = self
                .incoming
                .first_chunk()
                .map(|&it| u32::from_be_bytes(it));
            let length = announced.unwrap_or(0) as usize;
            if length > MAX_FRAME_LEN {
                return Err(News::Broke(format!(
                    "it announced a frame of {length} bytes, and the limit is {MAX_FRAME_LEN}; \
                     each frame follows its length as four big-endian bytes"
                )));
            }
            let lacking = LENGTH_LEN + length - self.incoming.len();
            if lacking == 0 {
                let frame = self.incoming.split_off(LENGTH_LEN);
                self.incoming.clear();
                return Ok(Some(frame));
            }
            let mut part = (&self.stream).take(lacking as u64);
            match part.read_to_end(&mut self.incoming) {
                Ok(count) if count == lacking => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                _ if !self.incoming.is_empty() => {
                    return Err(News::Broke("it ended in the middle of a frame".into()));
                }
                // One that has closed only its own half may still wait for answers.
                Ok(_) if self.stream.write(&[]).is_ok() => return Ok(None),
                _ => return Err(News::Left),
            }
        }
    }

    fn flush(&mut self) {
        while !self.outgoing.is_empty() {
            match self.stream.write(self.outgoing.as_slices().0) {
                Ok(count) => drop(self.outgoing.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // What it sent before it left is still to be read.
                Err(_) => self.outgoing.clear(),
            }
        }
    }
}

enum End {
    /// With the inode of its file.
    Listener(UnixListener, u64),
    /// With the time of its last try.
    Caller(Instant),
}

/// It has one peer at a time. When that has left, it accepts the next or calls again.
pub struct Socket {
    path: PathBuf,
    end: End,
    registry: Registry,
    peer: Option<Peer>,
    /// How many there have been.
    peers: u64,
    news: VecDeque<News>,
}

fn check_length(path: &Path) -> anyhow::Result<()> {
    let fits = SocketAddr::from_pathname(path).is_ok();
    ensure!(
        fits,
        "the path is too long for a socket; Linux takes 107 bytes"
    );
    Ok(())
}

/// Removes a socket that was left by a listener that is gone.
fn remove_stale(path: &Path) -> anyhow::Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    ensure!(found.file_type().is_socket(), "it exists, and is no socket");
    match UnixStream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
        _ => bail!("another program listens there; --connect joins it"),
    }
}

impl Socket {
    pub fn listen(path: &Path, registry: Registry) -> anyhow::Result<Self> {
        let open = || -> anyhow::Result<End> {
            check_length(path)?;
            remove_stale(path)?;
            let mut listener = leftovers::made(path, |path| UnixListener::bind(path))?;
            registry.register(&mut listener, TOKEN, Interest::READABLE)?;
            Ok(End::Listener(listener, fs::symlink_metadata(path)?.ino()))
        };
        let end = open().with_context(|| format!("--listen {}", path.display()))?;
        Ok(Self::new(path, end, registry))
    }

    pub fn connect(path: &Path, registry: Registry) -> anyhow::Result<Self> {
        let flag = || format!("--connect {}", path.display());
        check_length(path).with_context(flag)?;
        let is_other = fs::metadata(path).is_ok_and(|found| !found.file_type().is_socket());
        ensure!(!is_other, "{}: it is no socket", flag());
        Ok(Self::new(path, End::Caller(Instant::now()), registry))
    }

    fn new(path: &Path, end: End, registry: Registry) -> Self {
        Self {
            path: path.into(),
            end,
            registry,
            peer: None,
            peers: 0,
            news: VecDeque::new(),
        }
    }

    fn adopt(&mut self, mut stream: UnixStream) -> io::Result<()> {
        let interests = Interest::READABLE | Interest::WRITABLE;
        self.registry.register(&mut stream, TOKEN, interests)?;
        self.news.push_back(News::Came);
        self.peers += 1;
        self.peer = Some(Peer {
            stream,
            incoming: Vec::new(),
            outgoing: VecDeque::new(),
        });
        Ok(())
    }

    /// The peer, which is a new one if need be and can be.
    fn peer(&mut self) -> io::Result<Option<&mut Peer>> {
        let stream = match &mut self.end {
            _ if self.peer.is_some() => None,
            End::Listener(listener, _) => listener.accept().ok().map(|(stream, _)| stream),
            End::Caller(tried) if tried.elapsed() >= RETRY => {
                *tried = Instant::now();
                UnixStream::connect(&self.path).ok()
            }
            End::Caller(_) => None,
        };
        stream.map(|stream| self.adopt(stream)).transpose()?;
        Ok(self.peer.as_mut())
    }
}

impl Cable for Socket {
    fn describe(&self) -> String {
        match self.end {
            End::Listener(..) => format!("listening on {}", self.path.display()),
            End::Caller(_) => format!("connected to {}", self.path.display()),
        }
    }

    fn plug_in(&mut self) -> anyhow::Result<()> {
        let start = Instant::now();
        while self.peer.is_none() && matches!(self.end, End::Caller(_)) {
            match UnixStream::connect(&self.path) {
                Ok(stream) => self.adopt(stream)?,
                Err(_) if start.elapsed() < GRACE => thread::sleep(RETRY),
                Err(error) => {
                    let path = self.path.display();
                    bail!("--connect {path}: nobody listens there: {error}")
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        while let Some(peer) = self.peer()? {
            match peer.receive() {
                Ok(frame) => return Ok(frame),
                Err(news) => self.news.push_back(news),
            }
            self.peer = None;
        }
        Ok(None)
    }

    fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        if let Some(peer) = self.peer()? {
            peer.outgoing.extend((frame.len() as u32).to_be_bytes());
            peer.outgoing.extend(frame);
        }
        Ok(())
    }

    fn flush(&mut self) -> usize {
        self.peer.as_mut().map_or(0, |peer| {
            peer.flush();
            peer.outgoing.len()
        })
    }

    fn peer_number(&self) -> Option<u64> {
        self.peer.as_ref().map(|_| self.peers)
    }

    fn news(&mut self) -> Option<News> {
        self.news.pop_front()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Someone may have put another socket in its place.
        if let End::Listener(_, inode) = self.end
            && fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == inode)
        {
            let _ = fs::remove_file(&self.path);
        }
    }
}
