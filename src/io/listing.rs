//! Prints packets as a table, as trees or as records.

use std::collections::BTreeMap;
use std::io;

use ibforge_capture::Captured;
use ibforge_model::port::Reception;
use ibforge_model::record::Record;
use ibforge_model::{Packet, Parsed, Verdict};

use super::causes::Causes;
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
    /// Put each packet's time in its record, so that `build` keeps it
    #[arg(long, requires = "json")]
    pub time: bool,
}

/// A list of packets on standard output. Whatever was printed is flushed when it is dropped.
pub struct Listing {
    style: Style,
    counts: BTreeMap<Verdict, u64>,
    causes: Causes,
    /// The width of an address column. It grows to fit, since rows are printed as they come.
    address_width: usize,
}

impl Listing {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            counts: BTreeMap::new(),
            causes: Causes::default(),
            address_width: 0,
        }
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
        let notes = reception.map(notes).unwrap_or_default();
        *self.counts.entry(parsed.verdict).or_default() += 1;
        self.causes.examine(captured, parsed.verdict);
        if self.style.json {
            let record = Record::new(captured.index, parsed).frame(&captured.frame);
            let record = reception.map_or(record, |reception| record.reception(reception));
            output::line(if self.style.time {
                record.time(captured.time)
            } else {
                record
            })
        } else if self.style.verbose {
            tree::print(captured, parsed)?;
            notes
                .iter()
                .try_for_each(|note| output::line(format_args!("  port: {note}")))
        } else {
            self.print_row(captured.index, parsed, &notes)
        }
    }

    fn print_row(&mut self, index: u64, parsed: &Parsed, notes: &[String]) -> io::Result<()> {
        let packet = &parsed.packet;
        let [source, destination] = addresses(packet);
        let widest = source.len().max(destination.len());
        if widest > self.address_width || self.address_width == 0 {
            self.address_width = widest.max(if packet.eth.is_some() { 17 } else { 11 });
            self.row([
                "No.",
                "Verdict",
                "Source",
                "Destination",
                "QP",
                "PSN",
                "Payload",
                "Opcode",
            ])?;
        }
        let qp = packet
            .bth
            .map(|bth| bth.dest_qp)
            .or(packet.opa_fm.map(|fm| fm.dest_qp));
        let has_payload = qp.is_some() || !packet.payload.is_empty();
        self.row([
            &index.to_string(),
            parsed.verdict.name(),
            &source,
            &destination,
            &qp.map_or("-".into(), |qp| format!("{qp:#08x}")),
            &packet.bth.map_or("-".into(), |bth| bth.psn.to_string()),
            &if has_payload {
                packet.payload.len().to_string()
            } else {
                "-".into()
            },
            &notes
                .iter()
                .fold(tree::kind(packet), |text, note| text + ", " + note),
        ])
    }

    fn row(&self, cells: [&str; 8]) -> io::Result<()> {
        let [
            index,
            verdict,
            source,
            destination,
            qp,
            psn,
            payload,
            opcode,
        ] = cells;
        let width = self.address_width;
        output::line(format_args!(
            "{index:>6}  {verdict:10}  {source:width$}  {destination:width$}  \
             {qp:8}  {psn:>10}  {payload:>7}  {opcode}"
        ))
    }

    /// For example `25 packets: 24 ok, 1 bad_vcrc`.
    pub fn summary(&self) -> String {
        let counts: Vec<_> = self
            .counts
            .iter()
            .map(|(verdict, n)| format!("{n} {verdict}"))
            .collect();
        match self.counts.values().sum::<u64>() {
            0 => "0 packets".into(),
            1 => format!("1 packet: {}", counts[0]),
            total => format!("{total} packets: {}", counts.join(", ")),
        }
    }

    /// Ends the list, with the summary unless it is one of records.
    pub fn finish(self) -> io::Result<()> {
        if !self.style.json {
            output::line(self.summary())?;
        }
        output::flush()
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        // Only `finish` reports a failure; without it, another error is on its way out.
        let _ = output::flush();
        for cause in self.causes.found() {
            eprintln!("ibforge: {cause}");
        }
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

/// The source and destination that the fabric routes by.
fn addresses(packet: &Packet) -> [String; 2] {
    let candidates = [
        ("lrh", ["slid", "dlid"]),
        ("opa16b", ["slid", "dlid"]),
        ("ipv4", ["src", "dst"]),
        ("ipv6", ["src", "dst"]),
        ("eth", ["src", "dst"]),
    ];
    let (header, names) = candidates
        .into_iter()
        .find(|(key, _)| packet.has(key))
        .unwrap_or_default();
    names.map(|name| {
        packet
            .get(header, name)
            .map_or("-".into(), |field| field.to_string())
    })
}
