//! From a description to the core's claims and its adapter.

use std::collections::BTreeMap;
use std::sync::Arc;

use ibforge_hdl::Config;
use ibforge_model::{Link, Opcode, Verdict};
use toml::{Spanned, Value};

use super::adapter::{Adapter, Writer};
use super::claims::{BUILDER_CHECKS, Claims, Input, Role, SPOILED_CRC, Treatment};
use super::description::{Description, number};
use super::stimulus::{is_choice, takes, usual_inputs};
use super::terminals::{ForeignPort, terminals};
use super::unchecked::{account, opcode_name};
use super::verilog::is_identifier;
use super::wiring::Wiring;
use crate::Error;
use crate::conform::coverage::reachable_verdicts;
use crate::conform::suite::TESTS;
use crate::dut::{Side, Target};
use crate::traffic::{Shape, Traffic};

pub struct Described {
    /// It has the claims.
    pub target: Target,
    pub adapter: Adapter,
}

/// Without the core's `ports`, they are taken to be as the description implies.
pub fn describe(
    description: &Description,
    config: &Config,
    top: &str,
    parameters: &BTreeMap<String, String>,
    ports: Option<Vec<ForeignPort>>,
) -> Result<Described, Error> {
    if !is_identifier(top) {
        return Err(Error::Input(format!("`{top}` is not the name of a module")));
    }
    let (keys, mut target) = (&description.keys, Target::new(config));
    let (ours, bytes) = (Side::from(keys.role).generate(config)?, target.bus_bytes());
    let wiring = Wiring::new(description, terminals(&ours, keys.role, bytes), ports)?;
    let claims = claims(description, &wiring, &target)?;
    target.claims = Some(Arc::new(claims));
    let writer = Writer {
        top,
        keys,
        wiring: &wiring,
        parameters,
        bytes,
    };
    Ok(Described {
        adapter: writer.adapter(&ours),
        target,
    })
}

fn claims(description: &Description, wiring: &Wiring, target: &Target) -> Result<Claims, Error> {
    let (keys, mut traffic) = (&description.keys, Traffic::new(target, 0));
    // A count that cannot hold a whole beat has no value for a beat without bytes.
    let payload_end = if keys.role == Role::Parser {
        "m_"
    } else {
        "s_"
    };
    let mut counts = wiring
        .terminals
        .iter()
        .filter(|it| it.is_count() && it.name.starts_with(payload_end));
    let is_never_empty = counts.any(|count| (1..count.width).contains(&wiring.width(&count.name)));
    let shown = wiring
        .terminals
        .iter()
        .filter(|it| !it.is_input)
        .filter_map(|it| {
            let key = it
                .field()
                .or((it.name == "m_verdict").then_some("verdict"))?;
            wiring.has(&it.name).then(|| {
                (
                    key.into(),
                    if key == "verdict" {
                        it.width
                    } else {
                        wiring.width(&it.name)
                    },
                )
            })
        });
    let names = wiring.pins.iter().map(|(name, pins)| {
        (
            name.clone(),
            Vec::from_iter(pins.iter().map(ToString::to_string)).join(" | "),
        )
    });
    let mut claims = Claims {
        role: keys.role,
        line_rate: keys.line_rate,
        combinational: keys.combinational,
        backpressure: wiring.has("m_axis_tready"),
        bypass: wiring.pins.keys().any(|name| name.contains("_bypass_")),
        empty_payloads: keys.empty_payloads && !is_never_empty,
        empty_last_beat: keys.empty_last_beat,
        max_payload: keys.max_payload.as_ref().map(|most| *most.get_ref()),
        lacking_opcodes: lacking_opcodes(description, &traffic.shapes)?,
        treatments: BTreeMap::new(),
        has_verdict: wiring.has("m_verdict"),
        inputs: BTreeMap::new(),
        counts_payload: keys.role == Role::Builder && !wiring.has("s_payload_len"),
        outputs: shown.collect(),
        names: names.collect(),
        skipped: Vec::new(),
        declined: declined(description)?,
        unchecked: Vec::new(),
    };
    let checks = match keys.role {
        Role::Parser => {
            let verdicts = reachable_verdicts(&traffic).into_iter();
            verdicts
                .filter(|&it| it != Verdict::Ok)
                .map(Verdict::name)
                .collect()
        }
        Role::Builder => [&BUILDER_CHECKS[..], &[SPOILED_CRC]].concat(),
    };
    settle_inputs(&mut claims, wiring, &traffic.shapes);
    claims.treatments = treatments(description, &checks)?;
    for &check in &checks {
        if cannot_show(&claims, wiring, target.link, check) {
            claims.treatments.insert(check, Treatment::Unchecked);
        }
    }
    let every_shape = traffic.shapes.clone();
    traffic.shapes = every_shape
        .iter()
        .copied()
        .filter(|&it| takes(&claims, it))
        .collect();
    if traffic.shapes.iter().all(|shape| shape.opcode.is_none()) {
        return Err(Error::Input(
            "no packet of the options under [core] suits `opcodes` and the fixed inputs".into(),
        ));
    }
    account(&mut claims, &checks, wiring, &traffic, &every_shape);
    Ok(claims)
}

fn lacking_opcodes(description: &Description, shapes: &[Shape]) -> Result<Vec<Opcode>, Error> {
    let Some(list) = &description.keys.opcodes else {
        return Ok(Vec::new());
    };
    let find = |entry: &Spanned<Value>| {
        let value = entry.get_ref();
        let is_it = |shape: &&Shape| match number(value) {
            Some(code) => shape.opcode.map(|opcode| opcode.0.into()) == code.ok(),
            None => value
                .as_str()
                .zip(opcode_name(shape))
                .is_some_and(|(a, b)| a.eq_ignore_ascii_case(&b)),
        };
        let found = shapes.iter().find(is_it).and_then(|shape| shape.opcode);
        found.ok_or_else(|| {
            description.refuse(
                entry,
                format_args!("{value} is no opcode of this core's transports"),
            )
        })
    };
    let listed: Vec<_> = list.get_ref().iter().map(find).collect::<Result<_, _>>()?;
    let mut lacking = Vec::from_iter(shapes.iter().filter_map(|shape| shape.opcode));
    lacking.retain(|opcode| !listed.contains(opcode));
    lacking.sort_unstable();
    lacking.dedup();
    Ok(lacking)
}

fn declined(description: &Description) -> Result<Vec<&'static str>, Error> {
    let side = format!("{}.", Side::from(description.keys.role));
    let find = |entry: &Spanned<String>| {
        let name = entry.get_ref().to_ascii_lowercase();
        let test = TESTS
            .iter()
            .find(|test| test.name == name.trim_start_matches(&side));
        let reason = format!("there is no test `{name}`; `ibforge conform --list` names the tests");
        Ok(test.ok_or_else(|| description.refuse(entry, reason))?.name)
    };
    description.keys.skip.iter().map(find).collect()
}

/// An input that the core lacks and that has no constant keeps its usual value.
fn settle_inputs(claims: &mut Claims, wiring: &Wiring, shapes: &[Shape]) {
    let mut lacking = Vec::new();
    for terminal in wiring.terminals.iter().filter(|it| it.is_input) {
        let Some(key) = terminal.field() else {
            continue;
        };
        let input = match (
            wiring.constants.get(&terminal.name),
            wiring.width(&terminal.name),
        ) {
            (Some(&constant), _) => Input::Fixed(constant),
            (None, 0) => {
                lacking.extend((key != "payload_len").then_some(key));
                continue;
            }
            (None, bits) if bits < terminal.width => Input::Narrow(bits),
            _ => continue,
        };
        claims.inputs.insert(key.into(), input);
    }
    // The choices come first, as they decide which shapes the other values are taken from.
    lacking.sort_by_key(|key| !is_choice(key));
    for key in lacking {
        let taken = shapes.iter().filter(|&&shape| takes(claims, shape));
        let mut values =
            taken.filter_map(|&shape| usual_inputs(claims.role, shape).get(key).copied());
        if let Some(value) = values.next() {
            claims.inputs.insert(key.into(), Input::Fixed(value));
        }
    }
}

fn treatments(
    description: &Description,
    checks: &[&'static str],
) -> Result<BTreeMap<&'static str, Treatment>, Error> {
    let keys = &description.keys;
    let mut treatments = BTreeMap::new();
    for (list, treatment) in [
        (&keys.unchecked, Treatment::Unchecked),
        (&keys.dropped, Treatment::Dropped),
    ] {
        for entry in list {
            let name = entry.get_ref().to_ascii_lowercase();
            let is_verdict =
                keys.role == Role::Parser && name != "ok" && name.parse::<Verdict>().is_ok();
            let reason = match checks.iter().find(|check| **check == name) {
                _ if (keys.role, treatment) == (Role::Builder, Treatment::Dropped) => {
                    "only a parser may drop packets".into()
                }
                Some(check)
                    if treatments
                        .insert(*check, treatment)
                        .is_none_or(|old| old == treatment) =>
                {
                    continue;
                }
                Some(_) => format!("{name} is both unchecked and dropped"),
                // These options give no such packet, so nothing is lost.
                None if is_verdict => continue,
                None => format!("`{name}` is not one of {}", checks.join(", ")),
            };
            return Err(description.refuse(entry, reason));
        }
    }
    Ok(treatments)
}

/// Whether the core lacks the ports by which a fault would go in, or its finding would come out.
fn cannot_show(claims: &Claims, wiring: &Wiring, link: Link, check: &str) -> bool {
    let flags = ["m_verdict", "m_error", "m_axis_tuser"];
    let tells = flags.iter().any(|flag| wiring.has(flag))
        || claims.treatment(check) == Treatment::Dropped
        || check == "not_rdma" && claims.bypass;
    let is_fixed = |key: &str| claims.inputs.contains_key(key);
    // Omni-Path's unknown types come in both formats.
    let has_one_format =
        link == Link::Opa && (is_fixed("format") || is_fixed("opa16b_l4") || is_fixed("lrh_lnh"));
    !tells
        || match check {
            "phy_error" => !wiring.has("s_axis_tuser"),
            "bad_keep" | "tkeep" => !wiring.has("s_axis_tkeep"),
            "payload_len" => claims.counts_payload,
            "size" => claims.max_payload.is_some() || is_fixed("payload_len"),
            "headers" => is_fixed("bth_opcode") || has_one_format,
            "bad_opcode" => has_one_format,
            _ => false,
        }
}
