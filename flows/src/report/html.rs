//! The report as one page, with no scripts and no other files.

use std::fmt::{self, Display, Write};

use super::facts::{facts, kind};
use super::{Report, plot};
use crate::finding::Findings;
use crate::flow::Flow;
use crate::timeline::Timeline;

const MOST_FLOWS: usize = 100;
const MOST_PLOTS: usize = 12;

fn escape(text: impl Display) -> String {
    quick_xml::escape::escape(text.to_string()).into()
}

fn title(flow: &Flow) -> String {
    escape(flow.key).replace("-&gt;", "&rarr;")
}

fn timeline(flow: &Flow) -> Option<&Timeline> {
    let timeline = flow.lane.as_ref()?.timeline.as_ref();
    timeline.filter(|own| !own.cells.is_empty())
}

fn write_findings(page: &mut String, heading: &str, findings: &Findings) -> fmt::Result {
    if findings.worst().is_none() {
        return Ok(());
    }
    writeln!(page, "<h3>{heading}</h3>\n<table>")?;
    for finding in findings.iter() {
        let (severity, text) = (finding.topic.severity().name(), escape(finding));
        writeln!(
            page,
            r#"<tr><th class="{severity}">{severity}</th><td>{text}</td></tr>"#
        )?;
    }
    writeln!(page, "</table>")
}

impl Report {
    /// `name` is the capture's.
    pub fn page(&self, name: &str) -> String {
        let mut page = String::new();
        self.write_page(&mut page, &escape(name))
            .expect("a string takes any text");
        page
    }

    fn write_page(&self, page: &mut String, name: &str) -> fmt::Result {
        writeln!(
            page,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{name}: flows</title>\n<style>\n{}</style>\n</head>\n<body>\n<h1>{name}</h1>",
            include_str!("page.css")
        )?;
        for line in [Some(self.headline()), self.outcome()]
            .into_iter()
            .flatten()
        {
            writeln!(page, "<p>{}</p>", escape(line))?;
        }
        let shown = self.foremost(MOST_FLOWS, |_| true);
        writeln!(page, "<h2>Findings</h2>")?;
        write_findings(page, "The capture", &self.findings)?;
        for (position, flow) in shown.iter().enumerate() {
            let link = format!(r##"<a href="#flow{position}">{}</a>"##, title(flow));
            write_findings(page, &link, &flow.findings)?;
        }
        if let Some(rest) = self.beyond(&shown) {
            writeln!(page, "<p>{}</p>", escape(rest))?;
        }

        writeln!(page, "<h2>Flows</h2>")?;
        let plotted = self.foremost(MOST_PLOTS, |flow| timeline(flow).is_some());
        if shown.len() < self.chosen.len() || plotted.len() == MOST_PLOTS {
            writeln!(
                page,
                "<p>The page has the {MOST_FLOWS} worst or largest flows at most, and plots {MOST_PLOTS}. \
                 Choose others with --host and --qp.</p>"
            )?;
        }
        for (position, flow) in shown.iter().enumerate() {
            let (title, kind) = (title(flow), escape(kind(&self.flows, flow)));
            writeln!(
                page,
                r#"<h3 id="flow{position}">{title} <small>{kind}</small></h3>"#
            )?;
            writeln!(page, r#"<table class="facts">"#)?;
            for (label, words) in facts(&self.flows, flow) {
                writeln!(page, "<tr><th>{label}</th><td>{}</td></tr>", escape(words))?;
            }
            writeln!(page, "</table>")?;
            if let Some(timeline) =
                timeline(flow).filter(|_| plotted.iter().any(|own| own.key == flow.key))
            {
                plot::write(page, timeline)?;
            }
        }
        writeln!(page, "</body>\n</html>")
    }
}
