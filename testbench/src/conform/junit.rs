//! A report as JUnit XML, for CI systems.

use std::fmt::Write;

use super::report::Report;
use crate::escape_markup as escape;

pub fn render(report: &Report) -> String {
    let mut cases = Vec::new();
    for test in &report.tests {
        let failure = test.failure.as_ref();
        let failure = failure.map(|failure| (failure.fault.to_string(), failure.to_string()));
        cases.push(("conform", &test.test, failure));
    }
    for group in report.coverage.0.keys().filter(|_| report.is_whole()) {
        let gap = report.gap(group).map(|gap| (gap.clone(), gap));
        cases.push(("coverage", group, gap));
    }
    let failures = cases
        .iter()
        .filter(|(.., failure)| failure.is_some())
        .count();
    let counts = format!(
        r#"tests="{}" failures="{failures}" errors="0""#,
        cases.len()
    );

    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(xml, "<testsuites {counts}>");
    let _ = writeln!(
        xml,
        r#"  <testsuite name="{}" {counts}>"#,
        escape(&report.title())
    );
    for (class, name, failure) in cases {
        let _ = write!(
            xml,
            r#"    <testcase classname="{class}" name="{}""#,
            escape(name)
        );
        let _ = match failure {
            None => writeln!(xml, "/>"),
            Some((message, text)) => writeln!(
                xml,
                ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>",
                escape(&message),
                escape(&text)
            ),
        };
    }
    xml + "  </testsuite>\n</testsuites>\n"
}
