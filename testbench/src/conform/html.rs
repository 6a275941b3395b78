//! A report as one page with no scripts and no other files.

use std::fmt::{self, Write};

use super::coverage::Coverage;
use super::report::Report;
use crate::escape_markup as escape;

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ibforge conformance</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .2rem .7rem; border-bottom: 1px solid #8884; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.pass { color: #1a8f45; }
.fail { color: #d93025; font-weight: bold; }
pre { background: #8882; padding: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
ul { columns: 22rem; list-style: none; font-size: 13px; }
</style>
</head>
<body>
<h1>ibforge conformance</h1>
"#;

fn class(passed: bool) -> &'static str {
    if passed { "pass" } else { "fail" }
}

pub fn render(report: &Report) -> String {
    let mut page = String::from(HEAD);
    write_body(&mut page, report).expect("a string takes any text");
    page + "</body>\n</html>\n"
}

fn write_body(page: &mut String, report: &Report) -> fmt::Result {
    writeln!(page, "<p>{}</p>", escape(&report.title()))?;
    let (verdict, summary) = (class(report.passed()), escape(&report.summary()));
    writeln!(page, r#"<p class="{verdict}">{summary}</p>"#)?;
    for test in &report.tests {
        if let Some(failure) = &test.failure {
            let (name, rule) = (escape(&test.test), escape(&test.rule));
            writeln!(page, r#"<h2 class="fail">{name}</h2><p>{rule}.</p>"#)?;
            writeln!(page, "<pre>{}</pre>", escape(&failure.to_string()))?;
        }
    }

    if !report.run.unchecked.is_empty() {
        writeln!(page, "<h2>Not checked</h2>")?;
    }
    for unchecked in &report.run.unchecked {
        writeln!(page, "<p>{}</p>", escape(&unchecked.to_string()))?;
    }

    writeln!(page, "<h2>Tests</h2>\n<table>\n<tr><th>Test<th>Result")?;
    writeln!(
        page,
        r#"<th class="number">Packets<th class="number">Cycles<th>Rule"#
    )?;
    for test in &report.tests {
        let (name, result) = (escape(&test.test), class(test.passed));
        write!(page, r#"<tr><td>{name}<td class="{result}">{result}"#)?;
        for number in [test.packets, test.cycles] {
            write!(page, r#"<td class="number">{number}"#)?;
        }
        writeln!(page, "<td>{}", escape(&test.rule))?;
    }

    writeln!(page, "</table>\n<h2>Coverage</h2>")?;
    for (group, bins) in &report.coverage.0 {
        let hit = bins.len() - Coverage::empty(bins).len();
        let (state, group) = (class(hit == bins.len()), escape(group));
        write!(page, r#"<details><summary>{group}: <span class="{state}">"#)?;
        writeln!(page, "{hit} of {} bins</span></summary><ul>", bins.len())?;
        for (bin, &count) in bins {
            let (bin, state) = (escape(bin), class(count > 0));
            writeln!(page, r#"<li>{bin}: <span class="{state}">{count}</span>"#)?;
        }
        writeln!(page, "</ul></details>")?;
    }
    Ok(())
}
