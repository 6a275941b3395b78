//! Standard input, read by a thread of its own.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use ibforge_capture::text::Lines;
use ibforge_testbench::rdma::command::{Command, MAX_LINE_LEN, Reader, Refusal};
use mio::Waker;

use crate::io::lookalike;

/// The bytes of commands that are read ahead, so that the end is seen behind one that waits.
const READ_AHEAD: usize = 64 << 20;

/// The lines with their numbers. They go on behind one that is not text, and end with any other error.
pub fn lines() -> impl Iterator<Item = (Result<String, Refusal>, u64)> {
    let is_fatal = |error: &io::Error| error.kind() != ErrorKind::InvalidData;
    let (mut lines, mut has_failed) = (Lines::new(io::stdin(), MAX_LINE_LEN), false);
    let next = move || {
        let text = (!has_failed).then(|| lines.next())??;
        has_failed = text.as_ref().is_err_and(is_fatal);
        Some(text.map_err(Refusal::of_line))
    };
    std::iter::from_fn(next).zip(1..)
}

pub struct Line {
    pub number: u64,
    pub command: Result<Command, Refusal>,
}

impl Line {
    fn size(&self) -> usize {
        match &self.command {
            Ok(Command::Poke { data, .. }) => size_of::<Self>() + data.len(),
            _ => size_of::<Self>(),
        }
    }
}

#[derive(Default)]
struct Queue {
    lines: VecDeque<Line>,
    /// How many of them may be taken.
    admitted: usize,
    size: usize,
    has_ended: bool,
}

#[derive(Clone, Default)]
pub struct Input(Arc<(Mutex<Queue>, Condvar)>);

impl Input {
    pub fn start(reader: Reader, waker: Arc<Waker>) -> io::Result<Self> {
        let input = Self::default();
        let own = input.clone();
        thread::Builder::new().spawn(move || {
            own.read_all(&reader, &waker);
            own.queue().has_ended = true;
            let _ = waker.wake();
        })?;
        Ok(input)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_all(&self, reader: &Reader, waker: &Waker) {
        for (text, number) in lines() {
            let command = text.and_then(|text| {
                reader.read(&text).map_err(|mut refusal| {
                    let note = lookalike(&text).map(|what| format!("; the line has {what}"));
                    refusal.reason.extend(note);
                    refusal
                })
            });
            if let Some(command) = command.transpose() {
                self.push(Line { number, command });
                let _ = waker.wake();
            }
        }
    }

    fn push(&self, line: Line) {
        let is_full = |queue: &mut Queue| queue.size > READ_AHEAD;
        let queue = self.0.1.wait_while(self.queue(), is_full);
        let mut queue = queue.unwrap_or_else(PoisonError::into_inner);
        queue.size += line.size();
        queue.lines.push_back(line);
    }

    /// Lets `pop` give the lines that have come so far.
    pub fn admit(&self) {
        let mut queue = self.queue();
        queue.admitted = queue.lines.len();
    }

    pub fn pop(&self) -> Option<Line> {
        let mut queue = self.queue();
        queue.admitted = queue.admitted.checked_sub(1)?;
        let line = queue.lines.pop_front()?;
        queue.size -= line.size();
        self.0.1.notify_one();
        Some(line)
    }

    /// Once the input has ended, the number of commands that are left.
    pub fn left_at_end(&self) -> Option<usize> {
        let queue = self.queue();
        queue.has_ended.then(|| queue.lines.len())
    }
}
