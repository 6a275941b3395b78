//! One test's packets and expected results, as `$readmemh` files, a capture and records.

use std::fmt::Write;
use std::{env, fs};

use ibforge_host::{Generated, leftovers};
use ibforge_model::record::Record;
use ibforge_model::{self as model};
use ibforge_sim::stream::Frame;

use super::columns::{Columns, hex_digits, packed};
use super::unwritten;
use crate::bus::{self, Stream};
use crate::case::{Case, Expected};
use crate::dut::{Side, Target};
use crate::{Error, fields, foreign};

/// An ERF record has a 16-bit length, which counts its header too.
const LONGEST_CAPTURED: usize = 65_500;

/// In the column `bypass`: it comes out of neither stream.
const DROPPED: u8 = 2;

/// The names of a test's files.
pub fn files(side: Side, test: &str) -> [String; 5] {
    ["packets.hex", "in.hex", "out.hex", "jsonl", "pcap"]
        .map(|kind| format!("{side}/{test}.{kind}"))
}

/// The lines of a file of beats, or on a segmented bus of segments.
#[derive(Default)]
pub struct Words {
    text: String,
    pub count: usize,
    /// The most that one packet has.
    pub longest: usize,
}

impl Words {
    /// Adds a packet's words, and returns the columns that say where they are.
    fn add(&mut self, frame: &Frame, bytes: usize) -> String {
        let count = frame.data.len().div_ceil(bytes).max(1) + usize::from(frame.empty_beat);
        for word in 0..count {
            let places = word * bytes..(word + 1) * bytes;
            let byte = |at: usize| frame.data.get(at).filter(|_| !frame.holes.contains(&at));
            let keep: Vec<_> = places.clone().map(|at| byte(at).is_some()).collect();
            let data: Vec<_> = places.map(|at| byte(at).copied().unwrap_or(0)).collect();
            let _ = writeln!(
                self.text,
                "{}_{}_{}",
                u8::from(word + 1 == count),
                hex_digits(&packed(&keep), bytes),
                hex_digits(&data, 8 * bytes)
            );
        }
        self.count += count;
        self.longest = self.longest.max(count);
        format!("{:08x}_{count:08x}", self.count - count)
    }
}

pub struct Vectors<'a> {
    target: &'a Target,
    side: Side,
    columns: &'a [Columns; 2],
    packets: String,
    pub count: usize,
    pub input: Words,
    pub output: Words,
    captured: Vec<model::Frame>,
}

impl<'a> Vectors<'a> {
    /// `columns` are those of the inputs and of the outputs.
    pub fn new(target: &'a Target, side: Side, columns: &'a [Columns; 2]) -> Self {
        Self {
            target,
            side,
            columns,
            packets: String::new(),
            count: 0,
            input: Words::default(),
            output: Words::default(),
            captured: Vec::new(),
        }
    }

    pub fn add(&mut self, case: &Case) {
        let (config, sent) = (&self.target.config, &case.stimulus.frame);
        let bytes = bus::unit_bytes(config.width, config.segmented);
        // Segments have no tkeep to break, so such a packet goes without its start mark.
        let unmarked = config.segmented && !self.is_sound(sent);
        let whole = unmarked.then(|| Frame::new(sent.data.clone()));
        let input = self.input.add(whole.as_ref().unwrap_or(sent), bytes);
        let (due, has_bytes) = foreign::due(self.target, case);
        let output = match has_bytes {
            true => self.output.add(&due, bytes),
            false => format!("{0:08x}_{0:08x}", 0),
        };
        let record = self.wire_frame(case).map_or(0, |frame| {
            self.captured.push(frame);
            self.captured.len()
        });
        let route = match foreign::is_dropped(self.target, case) {
            true => DROPPED,
            false => [case.input(), case.output()]
                .contains(&Stream::Bypass)
                .into(),
        };
        let reset_after = case.stimulus.reset_after;
        let _ = writeln!(
            self.packets,
            "{record:08x}_{route}_{}_{}_{:04x}_{input}_{output}_{}_{}",
            u8::from(unmarked),
            u8::from(reset_after.is_some()),
            reset_after.unwrap_or(0),
            self.columns[0].line(sent, case.input() as usize),
            self.columns[1].line(&due, case.output() as usize),
        );
        self.count += 1;
    }

    fn is_sound(&self, input: &Frame) -> bool {
        input.is_packed() && (self.side == Side::Tx || !input.data.is_empty())
    }

    /// The packet on the wire side, if a capture can show it.
    fn wire_frame(&self, case: &Case) -> Option<model::Frame> {
        let frame = match &case.expected {
            Expected::Built(frame, _) => frame.clone(),
            Expected::Spoiled(_) => return None,
            _ => fields::from_wire(self.target.link, &case.stimulus.frame),
        };
        (!frame.bad_keep && frame.bytes.len() <= LONGEST_CAPTURED).then_some(frame)
    }

    pub fn save(&self, folder: &Generated, test: &str) -> Result<(), Error> {
        let names = |columns: &Columns| {
            let ports: Vec<_> = columns.0.iter().map(|column| column.port()).collect();
            ports.join(" ")
        };
        let heading = format!(
            "// record bypass unmarked resets reset_after in_first in_count out_first out_count \
             s_defined {} m_defined {}\n",
            names(&self.columns[0]),
            names(&self.columns[1])
        );
        let words = |words: &Words| format!("// tlast tkeep tdata\n{}", words.text);
        let mut records = String::new();
        for (frame, index) in self.captured.iter().zip(1..) {
            let parsed = model::parse(frame, &self.target.options);
            let _ = writeln!(records, "{}", Record::new(index, &parsed).frame(frame));
        }
        let texts = [
            heading + &self.packets,
            words(&self.input),
            words(&self.output),
            records,
        ];
        let contents = texts
            .into_iter()
            .map(String::into_bytes)
            .chain([self.capture()?]);
        for (name, bytes) in files(self.side, test).iter().zip(contents) {
            folder.write(name, bytes).map_err(unwritten)?;
        }
        Ok(())
    }

    fn capture(&self) -> Result<Vec<u8>, Error> {
        let temp = env::temp_dir();
        let scratch = leftovers::folder(&temp, "ibforge-").map_err(Error::io(temp))?;
        let path = scratch.path().join("test.pcap");
        ibforge_capture::save(&path, &self.captured)
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
        fs::read(&path).map_err(Error::io(path))
    }
}
