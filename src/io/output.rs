//! Standard output, buffered, for commands that print a line per packet.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

static BUFFER: LazyLock<Mutex<BufWriter<io::Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(1 << 16, io::stdout())));

fn buffer() -> MutexGuard<'static, BufWriter<io::Stdout>> {
    BUFFER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A reader such as `head` that has seen enough is no error, so the program ends quietly.
fn checked<T>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => std::process::exit(0),
        kind => io::Error::new(kind, format!("standard output: {error}")),
    })
}

/// Prints a line. It may wait in the buffer until [`flush`].
pub fn line(text: impl Display) -> io::Result<()> {
    checked(writeln!(buffer(), "{text}"))
}

pub fn flush() -> io::Result<()> {
    checked(buffer().flush())
}

/// The same output as a byte stream.
pub struct Stream;

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        checked(buffer().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        flush()
    }
}
