//! Standard output, written by a thread of its own, so that a slow reader does not stop the engine.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use mio::Waker;

use super::cable::{Cable, News};
use super::events::Event;
use crate::io::output;

/// The bytes that may wait, before completions and commands are held up.
const BACKLOG: usize = 1 << 20;

pub struct Printer {
    is_json: bool,
    lines: mpsc::Sender<String>,
    backlog: Arc<AtomicUsize>,
    thread: JoinHandle<io::Result<()>>,
}

impl Printer {
    pub fn start(is_json: bool, waker: Arc<Waker>) -> io::Result<Self> {
        let (lines, queue) = mpsc::channel::<String>();
        let backlog = Arc::new(AtomicUsize::new(0));
        let waiting = backlog.clone();
        let thread = thread::Builder::new().spawn(move || {
            queue.iter().try_for_each(|line| {
                output::line(&line)?;
                let before = waiting.fetch_sub(line.len(), SeqCst);
                if before >= BACKLOG {
                    waker.wake()?;
                }
                match before == line.len() {
                    true => output::flush(),
                    false => Ok(()),
                }
            })
        })?;
        Ok(Self {
            is_json,
            lines,
            backlog,
            thread,
        })
    }

    pub fn print(&self, event: &Event) {
        let line = match self.is_json {
            true => event.json().map(|json| json.to_string()),
            false => Some(event.to_string()),
        };
        if let Some(line) = line {
            self.backlog.fetch_add(line.len(), SeqCst);
            // If the thread has failed, `finish` says why.
            let _ = self.lines.send(line);
        }
    }

    pub fn print_news(&self, cable: &mut dyn Cable) {
        while let Some(news) = cable.news() {
            match news {
                News::Came => self.print(&Event::PeerCame),
                News::Left => self.print(&Event::PeerLeft),
                News::Broke(how) => eprintln!("ibforge: warning: the peer was let go: {how}"),
            }
        }
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.load(SeqCst) >= BACKLOG
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits until everything has been printed.
    pub fn finish(self) -> io::Result<()> {
        drop(self.lines);
        let outcome = self.thread.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
