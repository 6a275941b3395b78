//! Prints packets one to a row.

use std::io;

use ibforge_capture::{Captured, other};
use ibforge_model::{Parsed, Verdict};

use super::output;

#[derive(Default)]
pub struct Table {
    /// The width of an address column. It grows to fit, since rows are printed as they come.
    address_width: usize,
}

impl Table {
    /// `times` are those since the first packet and since the row before, if the user wants them.
    pub fn print(
        &mut self,
        captured: &Captured,
        parsed: &Parsed,
        times: Option<[&str; 2]>,
        description: &str,
    ) -> io::Result<()> {
        let packet = &parsed.packet;
        let [source, destination] = addresses(captured, parsed);
        let widest = source.len().max(destination.len());
        if widest > self.address_width {
            self.address_width = widest.max(if packet.eth.is_some() { 17 } else { 11 });
            let titles = [
                "No.",
                "Verdict",
                "Source",
                "Destination",
                "QP",
                "PSN",
                "Payload",
            ];
            self.row(titles, times.map(|_| ["Time", "Delta"]), "Opcode")?;
        }
        let qp = packet
            .bth
            .map(|bth| bth.dest_qp)
            .or(packet.opa_fm.map(|fm| fm.dest_qp));
        let has_payload = qp.is_some() || !packet.payload.is_empty();
        let payload = has_payload.then(|| packet.payload.len().to_string());
        let cells = [
            &captured.index.to_string(),
            parsed.verdict.name(),
            &source,
            &destination,
            &qp.map_or("-".into(), |qp| format!("{qp:#08x}")),
            &packet.bth.map_or("-".into(), |bth| bth.psn.to_string()),
            payload.as_deref().unwrap_or("-"),
        ];
        self.row(cells, times, description)
    }

    fn row(&self, cells: [&str; 7], times: Option<[&str; 2]>, last: &str) -> io::Result<()> {
        let [index, verdict, source, destination, qp, psn, payload] = cells;
        let times = times.map_or(String::new(), |[time, delta]| {
            format!("{time:>14}  {delta:>12}  ")
        });
        let width = self.address_width;
        output::line(format_args!(
            "{index:>6}  {times}{verdict:10}  {source:width$}  {destination:width$}  \
             {qp:8}  {psn:>10}  {payload:>7}  {last}"
        ))
    }
}

/// The source and destination that the fabric routes by.
fn addresses(captured: &Captured, parsed: &Parsed) -> [String; 2] {
    if parsed.verdict == Verdict::NotRdma
        && let Some(pair) = other::ip_addresses(&captured.frame)
    {
        return pair.map(|address| address.to_string());
    }
    let candidates = [
        ("lrh", ["slid", "dlid"]),
        ("opa16b", ["slid", "dlid"]),
        ("ipv4", ["src", "dst"]),
        ("ipv6", ["src", "dst"]),
        ("eth", ["src", "dst"]),
    ];
    let packet = &parsed.packet;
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
