//! Standard output, buffered, for commands that print a line per packet.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

static BUFFER: LazyLock<Mutex<BufWriter<io::Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(1 << 16, io::stdout())));

fn buffer() -> MutexGuard<'static, BufWriter<io::Stdout>> {
    BUFFER.lock().unwrap_or_else(PoisonError::into_inner)
}

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static ENDS_WHEN_CLOSED: AtomicBool = AtomicBool::new(false);

/// For a command whose output is its whole result: it is done when its reader has seen enough.
/// Any other goes on unheard, since its exit status is a verdict.
pub fn end_when_closed() {
    ENDS_WHEN_CLOSED.store(true, Relaxed);
}

/// Whether the reader, such as `head`, is known to have left.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

fn checked(write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>) -> io::Result<()> {
    if is_closed() {
        return Ok(());
    }
    match write(&mut buffer()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            if ENDS_WHEN_CLOSED.load(Relaxed) {
                std::process::exit(0);
            }
            IS_CLOSED.store(true, Relaxed);
            Ok(())
        }
        outcome => outcome.map_err(|e| io::Error::new(e.kind(), format!("standard output: {e}"))),
    }
}

/// Prints a line. It may wait in the buffer until [`flush`].
pub fn line(text: impl Display) -> io::Result<()> {
    checked(|out| writeln!(out, "{text}"))
}

pub fn flush() -> io::Result<()> {
    checked(Write::flush)
}

/// Shows what was good before an error, which no trouble in doing so may hide.
pub fn flush_before_failing() {
    let _ = buffer().flush();
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Writes a whole file, or for `-` prints it.
pub fn file(path: &Path, text: &str) -> anyhow::Result<()> {
    match is_stdout(path) {
        true => Ok(Stream.write_all(text.as_bytes())?),
        false => Ok(ibforge_testbench::write_whole(path, text)?),
    }
}

/// The same output as a byte stream.
pub struct Stream;

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        checked(|out| out.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        flush()
    }
}
