//! What the suite cannot hold a described core to: tests, checks, fields and rules.

use std::collections::BTreeSet;

use super::claims::{Claims, Input, Role, Treatment, Unchecked};
use super::wiring::Wiring;
use crate::conform::suite::TESTS;
use crate::damage::derived;
use crate::dut::Side;
use crate::fields;
use crate::traffic::{Shape, Traffic};

const FIELD_CHECKS: &[&str] = &[
    "bad_lver",
    "bad_length",
    "bad_grh",
    "bad_tver",
    "bad_opcode",
    "bad_ip",
];

/// The tests that are about some checks. Each would pass emptily on a core that makes none of its own.
const SUBJECTS: &[(&str, &[&str])] = &[
    ("keep_holes", &["bad_keep", "tkeep"]),
    ("unknown_opcodes", &["bad_opcode", "headers"]),
    ("cut", &["bad_length"]),
    ("short_for_headers", &["bad_length"]),
    ("too_long", &["bad_length"]),
    ("crc_state", &["bad_vcrc", "bad_icrc"]),
    ("icrc_mask", &["bad_icrc"]),
    ("checked_fields", FIELD_CHECKS),
    ("phy_error", &["phy_error"]),
    ("wrong_length", &["payload_len"]),
    ("size_limits", &["size"]),
];

pub fn opcode_name(shape: &Shape) -> Option<String> {
    shape.to_string().split(' ').nth(1).map(String::from)
}

/// `checks` are those that the options give a packet for.
fn cannot_run(claims: &Claims, checks: &[&str], test: &str) -> bool {
    let subjects = SUBJECTS
        .iter()
        .find(|(name, _)| *name == test)
        .map(|(_, subjects)| *subjects);
    let subjects = subjects
        .or((test == "verdicts").then_some(checks))
        .unwrap_or_default();
    let mut own = subjects
        .iter()
        .filter(|check| checks.contains(check))
        .peekable();
    own.peek().is_some() && !own.any(|check| claims.checks(check))
        || match test {
            "acks" | "empty_send" => !claims.empty_payloads,
            "too_long" => claims.max_payload.is_some(),
            "bypass" => !claims.bypass,
            _ => false,
        }
}

/// The items of `all` that are not in `kept`, each once.
fn lost(
    all: &[Shape],
    kept: &[Shape],
    name: impl Fn(&Shape) -> Option<String>,
) -> BTreeSet<String> {
    let names = |shapes: &[Shape]| BTreeSet::from_iter(shapes.iter().filter_map(&name));
    &names(all) - &names(kept)
}

fn rules(claims: &Claims, traffic: &Traffic) -> impl Iterator<Item = String> {
    let is_parser = claims.role == Role::Parser;
    let most = claims
        .max_payload
        .map(|most| format!("payloads over {most} bytes"));
    let rules = [
        (!claims.line_rate, "line rate"),
        (claims.combinational, "registered outputs"),
        (!claims.backpressure, "backpressure"),
        (!claims.empty_payloads, "empty payloads"),
        (claims.empty_last_beat, "bytes in the last beat"),
        (
            is_parser && !claims.has_verdict,
            "which fault a bad packet has",
        ),
        (traffic.target.has_bypass() && !claims.bypass, "the bypass"),
    ];
    rules
        .into_iter()
        .filter(|rule| rule.0)
        .map(|rule| rule.1.into())
        .chain(most)
}

/// Adds the tests that cannot run to `claims`, and the list of all that is not checked. `traffic`
/// has those of `every_shape` that the core takes.
pub fn account(
    claims: &mut Claims,
    checks: &[&'static str],
    wiring: &Wiring,
    traffic: &Traffic,
    every_shape: &[Shape],
) {
    let (side, shapes) = (Side::from(claims.role), &traffic.shapes);
    let tests = TESTS
        .iter()
        .filter(|test| test.sides.contains(&side) && (test.applies)(&traffic.target));
    let tests = tests.map(|test| test.name);
    claims.skipped = Vec::from_iter(
        tests.filter(|test| claims.declined.contains(test) || cannot_run(claims, checks, test)),
    );

    // Only the fields that some packet has are worth a word.
    let packets = shapes
        .iter()
        .map(|shape| fields::of_packet(&derived(&shape.blank(8))));
    let keys = BTreeSet::from_iter(packets.flat_map(|fields| fields.into_keys()));
    let (mut unread, mut fixed) = (Vec::new(), Vec::new());
    for terminal in &wiring.terminals {
        let is_told = |key: &&str| keys.contains(*key) && !key.starts_with("has_");
        let Some(key) = terminal.field().filter(is_told) else {
            continue;
        };
        let (name, top) = (&terminal.name, terminal.width - 1);
        match (
            terminal.is_input,
            claims.inputs.get(key),
            wiring.width(name),
        ) {
            (true, Some(Input::Fixed(value)), _) => fixed.push(format!("{name} = {value:#x}")),
            (true, Some(Input::Narrow(bits)), _) => fixed.push(format!("{name}[{top}:{bits}] = 0")),
            (false, _, 0) => unread.push(name.clone()),
            (false, _, bits) if bits <= top => unread.push(format!("{name}[{top}:{bits}]")),
            _ => {}
        }
    }
    let left_out = checks
        .iter()
        .filter(|check| claims.treatment(check) == Treatment::Unchecked);
    let outers = lost(every_shape, shapes, |shape| Some(shape.outer.name.into()));
    let ignored = wiring
        .ports
        .iter()
        .filter(|port| !port.is_input && wiring.joined_to(&port.name).next().is_none());
    let lists = [
        Unchecked::new(
            "Tests that did not run",
            claims.skipped.iter().map(|test| format!("{side}.{test}")),
        ),
        Unchecked::new("Faults that were not sent", left_out),
        Unchecked::new("Rules that the core does not claim", rules(claims, traffic)),
        Unchecked::new(
            "Coverage that takes line rate to be sure of",
            (!claims.line_rate).then(|| format!("{side}.reset")),
        ),
        Unchecked::new(
            "Opcodes that were not sent",
            lost(every_shape, shapes, opcode_name),
        ),
        Unchecked::new("Outer headers that were not sent", outers),
        Unchecked::new("Fields that the core does not show", unread),
        Unchecked::new("Fields that never varied", fixed),
        Unchecked::new("Outputs that were not read", ignored.map(|port| &port.name)),
    ];
    claims.unchecked = lists.into_iter().flatten().collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subject_is_that_of_a_test() {
        for (name, _) in SUBJECTS {
            assert!(TESTS.iter().any(|test| test.name == *name), "{name}");
        }
    }
}
