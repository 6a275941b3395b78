//! Input files and standard input, with progress on a terminal.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, anyhow};
use ibforge_capture::{Captured, Reader, text};
use ibforge_model::{Format, Link};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;

/// The text of a configuration, port or board file. Errors name the file.
pub fn read_settings(path: &Path) -> anyhow::Result<String> {
    text::read_file(path, text::MAX_SETTINGS_LEN).with_context(|| path.display().to_string())
}

/// Names a character that web pages and word processors put in place of a plain one. A parser's own
/// message cannot be made sense of, since the line looks right.
pub fn lookalike(line: &str) -> Option<&'static str> {
    line.chars().find_map(|c| match c {
        '\u{a0}' | '\u{202f}' => Some("a no-break space; type a plain one"),
        '\u{200b}' => Some("a zero-width space; type the line again"),
        '‘' | '’' | '“' | '”' => Some("a curly quote; type a straight one"),
        _ => None,
    })
}

/// The error of a parser that refused `text`, which [`read_settings`] read from `path`.
pub fn settings_error(path: &Path, text: &str, error: impl Display) -> anyhow::Error {
    let code = text.lines().flat_map(|line| line.split('#').next());
    let note = code.zip(1..).find_map(|(code, number)| {
        lookalike(code).map(|what| format!("\nline {number} has {what}"))
    });
    anyhow!("{}: {error:#}{}", path.display(), note.unwrap_or_default())
}

/// A file, or standard input for `-`.
pub struct Input {
    /// What error messages call it.
    pub name: String,
    stream: Box<dyn Read + Send>,
    progress: ProgressBar,
}

impl Input {
    /// `prints` says that the command prints as it reads. On a terminal, that is progress enough.
    pub fn open(path: &Path, prints: bool) -> anyhow::Result<Self> {
        let (name, stream, len): (_, Box<dyn Read + Send>, _) = if path == Path::new("-") {
            ("standard input".into(), Box::new(io::stdin()), None)
        } else {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| name.clone())?;
            let len = file
                .metadata()
                .ok()
                .filter(|meta| meta.is_file())
                .map(|meta| meta.len());
            (name, Box::new(file), len)
        };
        // A bar would garble a pager's screen, and small files are done at once.
        let hidden = (prints && !stdout_is_a_file()) || len.is_some_and(|len| len < 1 << 20);
        let progress = match len {
            _ if hidden || (len.is_none() && io::stdin().is_terminal()) => ProgressBar::hidden(),
            Some(len) => styled(
                ProgressBar::new(len),
                "{wide_bar} {bytes}/{total_bytes}, {eta} left",
            )?,
            None => styled(ProgressBar::no_length(), "{spinner} {bytes} read")?,
        };
        Ok(Self {
            name,
            stream,
            progress,
        })
    }
}

fn styled(bar: ProgressBar, template: &str) -> anyhow::Result<ProgressBar> {
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}

fn stdout_is_a_file() -> bool {
    use std::os::fd::AsFd;
    let file = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    file.and_then(|file| file.metadata())
        .is_ok_and(|meta| meta.is_file())
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A live capture may block here for long, so show what is known first.
        // If that fails, the next flush says so.
        let _ = output::flush();
        let count = self.stream.read(buffer)?;
        self.progress.inc(count as u64);
        Ok(count)
    }
}

/// The packets of a capture. Errors name the file.
pub struct Capture {
    name: String,
    reader: Reader,
    progress: ProgressBar,
    first: Option<Result<Captured, ibforge_capture::Error>>,
    link: Link,
}

impl Capture {
    /// Opens a capture. `chosen` is the format that the user named, if any: packets that come
    /// without a format get it, and a capture that starts on another link is an error.
    pub fn open(path: &Path, chosen: Option<Format>) -> anyhow::Result<Self> {
        Self::read(Input::open(path, true)?, chosen)
    }

    pub fn read(input: Input, chosen: Option<Format>) -> anyhow::Result<Self> {
        let (name, progress) = (input.name.clone(), input.progress.clone());
        let mut reader = Reader::new(input).with_context(|| name.clone())?;
        if let Some(format) = chosen {
            reader.assume(format);
        }
        let first = reader.next();
        let found = first
            .iter()
            .flatten()
            .next()
            .map(|packet| packet.frame.format.link());
        let link = match (found, chosen.map(Format::link)) {
            (Some(found), Some(chosen)) if found != chosen => {
                return Err(anyhow!(
                    "{name}: the capture's link is {found}, not {chosen}"
                ));
            }
            (found, chosen) => found.or(chosen).unwrap_or_default(),
        };
        Ok(Self {
            name,
            reader,
            progress,
            first,
            link,
        })
    }

    /// The link of the first packet.
    pub fn link(&self) -> Link {
        self.link
    }
}

impl Iterator for Capture {
    type Item = anyhow::Result<Captured>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = self.first.take().or_else(|| self.reader.next())?;
        Some(item.with_context(|| self.name.clone()))
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
        if let Some((count, kind)) = self.reader.skipped() {
            eprintln!(
                "ibforge: {}: packets skipped for having {kind} or the like: {count}",
                self.name
            );
        }
    }
}
