//! Writes captures that Wireshark reads.

use std::borrow::Borrow;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use ibforge_model::{Format, Frame};
use tempfile::TempPath;

use crate::{Error, MAX_RECORD_LEN, Record, erf, link_type, pcap, pcapng};

/// How packets are wrapped inside the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encapsulation {
    /// Ethernet frames as they are (link type 1), and everything else in ERF.
    #[default]
    Auto,
    /// ERF for everything (link type 197), which holds any mix of links and PHY errors.
    Erf,
    /// ERF type 29, for Omni-Path 9B packets without the prefix of type 28.
    Erf9b,
    /// Bare InfiniBand packets (link type 247), which Wireshark 4.0 does not read.
    Bare,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Container {
    Pcap,
    Pcapng,
    Erf,
}

enum Output {
    Plain(Box<dyn Write + Send>),
    Gzip(Box<GzEncoder<Box<dyn Write + Send>>>),
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(stream) => stream.write(bytes),
            Self::Gzip(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(stream) => stream.flush(),
            Self::Gzip(stream) => stream.flush(),
        }
    }
}

/// A capture being written. A file appears under its name only on [`finish`](Self::finish).
pub struct Writer {
    out: BufWriter<Output>,
    container: Container,
    encapsulation: Encapsulation,
    /// The link types that have been announced: one for pcap, one per interface for pcapng.
    link_types: Vec<u16>,
    rename: Option<(TempPath, PathBuf)>,
}

impl Writer {
    /// Writes pcap to a stream.
    pub fn new(stream: impl Write + Send + 'static) -> Self {
        Self::with(Output::Plain(Box::new(stream)), Container::Pcap)
    }

    fn with(output: Output, container: Container) -> Self {
        let (out, encapsulation) = (
            BufWriter::with_capacity(1 << 16, output),
            Encapsulation::Auto,
        );
        Self {
            out,
            container,
            encapsulation,
            link_types: Vec::new(),
            rename: None,
        }
    }

    /// Writes a file: pcapng or bare ERF if the name ends in `.pcapng` or `.erf`, and pcap
    /// otherwise. A further `.gz` compresses it.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().to_string_lossy().to_ascii_lowercase();
        let (stream, rename) = open_for_replacing(path.as_ref())?;
        let stream: Box<dyn Write + Send> = Box::new(stream);
        let (name, output) = match name.strip_suffix(".gz") {
            Some(name) => (
                name,
                Output::Gzip(Box::new(GzEncoder::new(stream, Compression::fast()))),
            ),
            None => (name.as_str(), Output::Plain(stream)),
        };
        let container = match name.rsplit_once('.') {
            Some((_, "pcapng")) => Container::Pcapng,
            Some((_, "erf")) => Container::Erf,
            _ => Container::Pcap,
        };
        Ok(Self {
            rename,
            ..Self::with(output, container)
        })
    }

    /// Chooses how packets are wrapped.
    pub fn encapsulation(self, encapsulation: Encapsulation) -> Self {
        Self {
            encapsulation,
            ..self
        }
    }

    /// Adds a packet, stamped with `time` since 1970. A VCRC that it lacks is put back.
    ///
    /// No capture can hold [`Frame::bad_keep`], which is dropped.
    pub fn write(&mut self, frame: &Frame, time: Duration) -> Result<(), Error> {
        let mut frame = frame.clone();
        frame.restore_vcrc();
        let record = self.wrap(frame, time)?;
        let interface = self.announce(record.link_type)?;
        Ok(match self.container {
            Container::Pcap => pcap::write_record(&mut self.out, &record),
            Container::Pcapng => pcapng::write_record(&mut self.out, interface as u32, &record),
            Container::Erf => self.out.write_all(&record.data),
        }?)
    }

    fn wrap(&self, frame: Frame, time: Duration) -> Result<Record, Error> {
        let refuse = |reason: &str| Err(Error::Unwritable(reason.into()));
        let only_erf = match self.container {
            Container::Pcap => self.link_types == [link_type::ERF],
            Container::Pcapng => false,
            Container::Erf => true,
        };
        let link_type = match (self.encapsulation, frame.format) {
            (Encapsulation::Bare, Format::Ib) if !only_erf => link_type::INFINIBAND,
            (Encapsulation::Bare, _) => {
                return refuse(
                    "link type 247 is only for InfiniBand data packets, in pcap or pcapng",
                );
            }
            (Encapsulation::Auto, Format::Roce) if !only_erf => link_type::ETHERNET,
            _ => link_type::ERF,
        };
        let missing = frame.wire_len().saturating_sub(frame.bytes.len());
        let (data, damaged) = if link_type == link_type::ERF {
            (
                erf::wrap(&frame, time, self.encapsulation == Encapsulation::Erf9b)?,
                false,
            )
        } else if frame.phy_error && self.container == Container::Pcap {
            return refuse(
                "pcap can mark a PHY error only in ERF; write pcapng, or ERF throughout",
            );
        } else if frame.bytes.len() > MAX_RECORD_LEN {
            return refuse(&format!(
                "the packet is above the limit of {MAX_RECORD_LEN} bytes"
            ));
        } else {
            (frame.bytes, frame.phy_error)
        };
        Ok(Record {
            link_type,
            time,
            original_len: data.len().saturating_add(missing),
            data,
            damaged,
        })
    }

    /// Writes whatever must precede a record of this link type, and returns its interface's number.
    fn announce(&mut self, link_type: u16) -> Result<usize, Error> {
        if let Some(interface) = self.link_types.iter().position(|&known| known == link_type) {
            return Ok(interface);
        }
        match (self.container, self.link_types.is_empty()) {
            (Container::Pcap, true) => pcap::write_header(&mut self.out, link_type)?,
            (Container::Pcap, false) => {
                let reason = "pcap can mix links only in ERF; write pcapng, or ERF throughout";
                return Err(Error::Unwritable(reason.into()));
            }
            (Container::Pcapng, first) => {
                if first {
                    pcapng::write_section(&mut self.out)?;
                }
                pcapng::write_interface(&mut self.out, link_type)?;
            }
            (Container::Erf, _) => {}
        }
        self.link_types.push(link_type);
        Ok(self.link_types.len() - 1)
    }

    /// Completes the capture. If the writer is dropped instead, no file is made or replaced.
    pub fn finish(mut self) -> Result<(), Error> {
        if self.link_types.is_empty() {
            self.announce(link_type::ERF)?;
        }
        match self
            .out
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?
        {
            Output::Plain(mut stream) => stream.flush()?,
            Output::Gzip(stream) => stream.finish()?.flush()?,
        }
        if let Some((temporary, path)) = self.rename {
            temporary.persist(path).map_err(|failure| failure.error)?;
        }
        Ok(())
    }
}

/// Opens a temporary file beside `path`, or `path` itself if it is a pipe or a device.
fn open_for_replacing(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let existing = fs::metadata(path).ok();
    if existing
        .as_ref()
        .is_some_and(|existing| !existing.is_file())
    {
        return Ok((File::options().write(true).open(path)?, None));
    }
    // A symbolic link keeps pointing at the file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    let temporary = builder.prefix(".ibforge-").make_in(
        path.parent().unwrap_or(&path),
        ibforge_host::leftovers::file,
    )?;
    let (file, temporary) = temporary.into_parts();
    if let Some(existing) = existing {
        file.set_permissions(existing.permissions())?;
    }
    Ok((file, Some((temporary, path))))
}

/// Writes frames to a file, a microsecond apart, in an encapsulation that holds them all.
pub fn save(
    path: impl AsRef<Path>,
    frames: impl IntoIterator<Item = impl Borrow<Frame>>,
) -> Result<(), Error> {
    let frames: Vec<_> = frames.into_iter().collect();
    let plain_ethernet = |frame: &Frame| frame.format == Format::Roce && !frame.phy_error;
    let mut writer = Writer::create(path)?;
    if !frames.iter().all(|frame| plain_ethernet(frame.borrow())) {
        writer = writer.encapsulation(Encapsulation::Erf);
    }
    for (micros, frame) in (0..).zip(&frames) {
        writer.write(frame.borrow(), Duration::from_micros(micros))?;
    }
    writer.finish()
}
