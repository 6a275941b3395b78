//! Prints packets as a table, as trees or as records.

use std::io;
use std::time::Duration;

use ibforge_capture::Captured;
use ibforge_capture::other::Other;
use ibforge_model::header::Syndrome;
use ibforge_model::mad::Mad;
use ibforge_model::port::{Reception, Settings};
use ibforge_model::record::Record;
use ibforge_model::{Catalog, Options, Parsed, Verdict, explain};

use super::causes::Causes;
use super::summary::Summary;
use super::table::Table;
use super::{output, tree};

/// How to print packets.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Style {
    /// Print one JSON record per packet
    #[arg(long)]
    pub json: bool,
    /// Print every field of every packet, and what it means
    #[arg(short, long, conflicts_with = "json")]
    pub verbose: bool,
    /// Show each packet's time and the delta; with --json, put the time in its record for `build`
    #[arg(long)]
    pub time: bool,
}

/// A list of packets on standard output. Whatever was printed is flushed when it is dropped.
pub struct Listing {
    style: Style,
    /// The core and the port that gave the verdicts.
    options: Options,
    port: Option<Settings>,
    summary: Summary,
    causes: Causes,
    table: Table,
    /// The times of the capture's first packet, and of the last that was printed.
    first: Option<Duration>,
    previous: Option<Duration>,
}

impl Listing {
    pub fn new(style: Style, options: &Options, port: Option<&Settings>) -> Self {
        Self {
            style,
            options: options.clone(),
            port: port.cloned(),
            summary: Summary::default(),
            causes: Causes::default(),
            table: Table::default(),
            first: None,
            previous: None,
        }
    }

    /// The packets from now on have been read with this description.
    pub fn read_with(&mut self, catalog: Catalog) {
        self.options.catalog = catalog;
    }

    /// Counts a packet that a filter leaves out. What it says about the capture still holds.
    pub fn skip(&mut self, captured: &Captured, verdict: Verdict) {
        self.summary.hidden += 1;
        self.first.get_or_insert(captured.time);
        self.causes.examine(captured, verdict);
    }

    /// Notes that a filter wants none of the packets that are still to come.
    pub fn skip_the_rest(&mut self) {
        self.summary.is_partial = true;
    }

    /// Prints a reading of a captured packet.
    pub fn print(&mut self, captured: &Captured, parsed: &Parsed) -> io::Result<()> {
        self.print_received(captured, parsed, None)
    }

    /// Prints a reading, with what a port made of the packet.
    pub fn print_received(
        &mut self,
        captured: &Captured,
        parsed: &Parsed,
        reception: Option<&Reception>,
    ) -> io::Result<()> {
        self.causes.examine(captured, parsed.verdict);
        if self.style.json {
            let record = Record::new(captured.index, parsed).frame(&captured.frame);
            let record = reception.map_or(record, |reception| record.reception(reception));
            return output::line(if self.style.time {
                record.time(captured.time)
            } else {
                record
            });
        }
        self.summary.count(parsed);
        let times = self.style.time.then(|| self.times(captured.time));
        let times = times.as_ref().map(|[time, delta]| [time.as_str(), delta]);
        let notes = reception.map(notes).unwrap_or_default();
        let (description, reason) = (describe(captured, parsed), self.reason(captured, parsed));
        if self.style.verbose {
            let time = times.map(|[time, delta]| format!("time: {time} s, delta {delta} s"));
            let reason = reason.map(|reason| format!("why: {reason}"));
            let notes = notes.iter().map(|note| format!("port: {note}"));
            let remarks: Vec<_> = time.into_iter().chain(reason).chain(notes).collect();
            return tree::print(captured, parsed, &description, &remarks);
        }
        let mut last = notes
            .iter()
            .fold(description, |text, note| text + ", " + note);
        last.extend(reason.map(|reason| format!(": {reason}")));
        self.table.print(captured, parsed, times, &last)
    }

    /// The seconds since the first packet and since the one printed before. Either may be negative.
    fn times(&mut self, time: Duration) -> [String; 2] {
        let first = *self.first.get_or_insert(time);
        [first, self.previous.replace(time).unwrap_or(time)].map(|since| {
            let (sign, span) = (if time < since { "-" } else { "" }, time.abs_diff(since));
            format!("{sign}{}.{:09}", span.as_secs(), span.subsec_nanos())
        })
    }

    /// Asks the model, since hardware gives a failed packet no headers.
    fn reason(&self, captured: &Captured, parsed: &Parsed) -> Option<String> {
        if matches!(parsed.verdict, Verdict::Ok | Verdict::NotRdma) {
            return None;
        }
        explain::damage(&captured.frame, &self.options).or_else(|| {
            let packet = ibforge_model::parse(&captured.frame, &self.options).packet;
            explain::refusal(parsed.verdict, &packet, self.port.as_ref()?)
        })
    }

    /// Ends the list, with the summary unless it is one of records.
    pub fn finish(self) -> io::Result<()> {
        if !self.style.json {
            output::line(&self.summary)?;
        }
        output::flush()
    }
}

/// What a packet is, with the news that it brings.
fn describe(captured: &Captured, parsed: &Parsed) -> String {
    if parsed.verdict == Verdict::NotRdma {
        return Other::of(&captured.frame).to_string();
    }
    let (packet, kind) = (&parsed.packet, tree::kind(&parsed.packet));
    match (
        packet.aeth.map(|aeth| aeth.syndrome.into()),
        Mad::of(packet),
    ) {
        (_, Some(mad)) => format!("{kind}, {mad}"),
        (None | Some(Syndrome::Ack(_)), _) => kind,
        (Some(Syndrome::Reserved(code)), _) => format!("{kind}, reserved syndrome {code:#04x}"),
        (Some(syndrome), _) => format!("{kind}, {syndrome}"),
    }
}

/// What is worth saying about a packet beyond its verdict.
fn notes(reception: &Reception) -> Vec<String> {
    let group = reception.group_index.map(|index| format!("group {index}"));
    let flags = [
        (reception.psn_gap, "PSN gap"),
        (reception.overflow, "overflow"),
    ];
    let raised = flags.into_iter().filter(|(is_raised, _)| *is_raised);
    group
        .into_iter()
        .chain(raised.map(|(_, note)| note.into()))
        .collect()
}
