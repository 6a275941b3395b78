//! The report for a terminal.

use std::io::{self, Write};

use super::Report;
use super::facts::{facts, kind};
use crate::finding::Findings;

fn write_findings(out: &mut impl Write, title: &str, findings: &Findings) -> io::Result<()> {
    if findings.worst().is_some() {
        writeln!(out, "  {title}")?;
    }
    findings.iter().try_for_each(|finding| {
        writeln!(out, "    {:7}  {finding}", finding.topic.severity().name())
    })
}

impl Report {
    /// Shows up to `most` flows.
    pub fn write_text(&self, out: &mut impl Write, most: usize) -> io::Result<()> {
        writeln!(out, "{}", self.headline())?;
        let shown = self.foremost(most, |_| true);
        for flow in &shown {
            writeln!(out, "\n{}: {}", flow.key, kind(&self.flows, flow))?;
            for (label, words) in facts(&self.flows, flow) {
                writeln!(out, "  {label:10}  {words}")?;
            }
        }
        if shown.len() < self.chosen.len() {
            let (shown, all) = (shown.len(), self.chosen.len());
            writeln!(
                out,
                "\nThese are the {shown} worst or largest of {all} flows: --all shows each"
            )?;
        }

        writeln!(out, "\nFindings")?;
        write_findings(out, "The capture", &self.findings)?;
        for flow in &shown {
            write_findings(out, &flow.key.to_string(), &flow.findings)?;
        }
        if let Some(rest) = self.beyond(&shown) {
            writeln!(out, "  {rest}")?;
        }
        self.outcome()
            .map_or(Ok(()), |outcome| writeln!(out, "\n{outcome}"))
    }
}
