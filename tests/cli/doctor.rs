//! `ibforge doctor` and `ibforge completions`.

use std::process::Command;

use crate::support::{ibforge, run};

#[test]
fn the_tools_that_the_tests_need_are_found() {
    let rows = ibforge(&["doctor", "--json"], b"").success().json_lines();
    let required = rows.iter().filter(|row| row["required"] == true);
    let required: Vec<_> = required.map(|row| &row["tool"]).collect();
    assert_eq!(required, ["Verilator", "Yosys", "nextpnr", "ecppack"]);
}

#[test]
fn a_missing_tool_fails_the_check_and_the_rest_are_still_listed() {
    let mut doctor = Command::new(env!("CARGO_BIN_EXE_ibforge"));
    let report = run(doctor.arg("doctor").env("VERILATOR", "./absent"), b"");
    let text = report.text();
    assert_eq!(report.code, Some(1));
    assert!(
        text.starts_with("MISSING  Verilator") && text.contains("install"),
        "{text}"
    );
    assert!(text.contains("ok       Yosys"), "{text}");
}

#[test]
fn bash_completes_a_flag() {
    let script = ibforge(&["completions", "bash"], b"").success().text();
    let ask = "COMP_WORDS=(ibforge synth --bo) COMP_CWORD=2; _ibforge ibforge --bo synth; echo $COMPREPLY";
    let answer = run(
        &mut Command::new("bash"),
        format!("{script}\n{ask}").as_bytes(),
    );
    assert_eq!(answer.success().text(), "--board\n");
}
