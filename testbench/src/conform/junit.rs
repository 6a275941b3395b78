//! A report as JUnit XML, for CI systems.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::report::Report;
use crate::text::fit_for_xml;

/// `failure` is a line, and the whole story.
fn case(class: &str, name: &str, failure: Option<(String, String)>) -> TestCase {
    let status = failure.map_or(TestCaseStatus::success(), |(message, text)| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(fit_for_xml(&message));
        status.set_description(fit_for_xml(&text));
        status
    });
    let mut case = TestCase::new(fit_for_xml(name), status);
    case.set_classname(class);
    case
}

pub fn render(report: &Report) -> String {
    let mut suite = TestSuite::new(fit_for_xml(&report.title()));
    for test in &report.tests {
        let failure = test.failure.as_ref();
        let failure = failure.map(|failure| (failure.fault.to_string(), failure.to_string()));
        suite.add_test_case(case("conform", &test.test, failure));
    }
    for group in report.coverage.0.keys().filter(|_| report.is_whole()) {
        let gap = report.gap(group).map(|gap| (gap.clone(), gap));
        suite.add_test_case(case("coverage", group, gap));
    }
    for unchecked in &report.run.unchecked {
        let mut status = TestCaseStatus::skipped();
        status.set_message(fit_for_xml(&unchecked.what.join(", ")));
        let mut case = TestCase::new(fit_for_xml(&unchecked.why), status);
        case.set_classname("unchecked");
        suite.add_test_case(case);
    }
    let mut xml = quick_junit::Report::new("ibforge conform");
    xml.add_test_suite(suite);
    xml.to_string().expect("a string takes any text")
}
