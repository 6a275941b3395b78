//! Which packets a described core is sent.

use ibforge_model::{Packet, Verdict};
use ibforge_sim::stream::Fields;

use super::claims::{Claims, Input, Role, Treatment, mask};
use super::faults::faults;
use crate::case::{Case, Expected, Stimulus};
use crate::dut::{Side, Target};
use crate::fields;
use crate::traffic::{Shape, Traffic};

/// The largest MTU, which a builder that checks no size can be trusted with.
const LARGEST_MTU: usize = 4096;

/// Whether an input chooses the headers. To change it would make another packet altogether.
pub fn is_choice(key: &str) -> bool {
    let choices = [
        "bth_opcode",
        "lrh_lnh",
        "eth_ether_type",
        "opa16b_l4",
        "format",
    ];
    choices.contains(&key) || key.starts_with("has_")
}

/// What goes in beside a packet of this shape whose fields have their usual values.
pub fn usual_inputs(role: Role, shape: Shape) -> Fields {
    match role {
        Role::Parser => fields::to_wire(crate::traffic::wire_frame(&shape.blank(8))).fields,
        Role::Builder => fields::to_request(&shape.blank(8)).fields,
    }
}

/// Gives the fields the values that the core can take. False if that would choose other headers.
fn fit(claims: &Claims, fields: &mut Fields) -> bool {
    claims.inputs.iter().all(|(key, input)| {
        let Some(value) = fields.get_mut(key.as_str()) else {
            return true;
        };
        let fitted = match *input {
            Input::Fixed(fixed) => fixed,
            Input::Narrow(bits) => *value & mask(bits),
        };
        std::mem::replace(value, fitted) == fitted || !is_choice(key)
    })
}

/// Whether the core knows this shape and has the ports to be told of it.
pub fn takes(claims: &Claims, shape: Shape) -> bool {
    let is_lacking = shape
        .opcode
        .is_some_and(|it| claims.lacking_opcodes.contains(&it));
    !is_lacking && fit(claims, &mut usual_inputs(claims.role, shape))
}

/// Packets of the shapes that the core takes.
pub fn traffic(target: &Target) -> Traffic {
    let mut traffic = Traffic::new(target, 0);
    if let Some(claims) = &target.claims {
        let shapes = traffic.shapes.iter().copied();
        traffic.shapes = shapes.filter(|&shape| takes(claims, shape)).collect();
    }
    traffic
}

/// The packet as the core can take it, unless its description does not say what it would do.
pub fn admit(target: &Target, side: Side, mut stimulus: Stimulus) -> Option<Stimulus> {
    let Some(claims) = &target.claims else {
        return Some(stimulus);
    };
    if stimulus.bypass {
        return claims.bypass.then_some(stimulus);
    }
    if let Some(cycles) = stimulus.reset_after.as_mut().filter(|_| !claims.line_rate) {
        // A slow core has a packet under way for longer.
        *cycles += *cycles * *cycles / 2;
    }
    let frame = &mut stimulus.frame;
    if claims.counts_payload {
        frame
            .fields
            .insert("payload_len".into(), frame.data.len() as u128);
    }
    if !fit(claims, &mut frame.fields) {
        return None;
    }
    let case = Case::new(target, side, stimulus);
    let is_admitted = match side {
        Side::Rx => parser_takes(target, claims, &case),
        Side::Tx => builder_takes(claims, &case),
    };
    is_admitted.then_some(case.stimulus)
}

fn is_lacking(claims: &Claims, packet: &Packet) -> bool {
    packet
        .bth
        .is_some_and(|bth| claims.lacking_opcodes.contains(&bth.opcode))
}

fn parser_takes(target: &Target, claims: &Claims, case: &Case) -> bool {
    use Verdict::{BadGrh, BadIcrc, BadLength, BadOpcode, BadVcrc, NotRdma};
    let faults = faults(target, fields::from_wire(target.link, &case.stimulus.frame));
    if let Some(first) = faults.first() {
        let treatment = claims.treatment(first.name());
        // A further fault may derail a core that does not expect it, but a wrong CRC cannot.
        let agrees = |fault: &Verdict| match claims.treatment(fault.name()) {
            Treatment::Unchecked => [BadVcrc, BadIcrc].contains(fault),
            other => other == treatment,
        };
        if treatment == Treatment::Unchecked || !faults.iter().all(agrees) {
            return false;
        }
    }
    let Expected::Parsed(parsed) = &case.expected else {
        return true;
    };
    let len = parsed.packet.payload.len();
    let is_malformed = faults
        .iter()
        .any(|it| [BadLength, BadGrh, BadOpcode, NotRdma].contains(it));
    !is_lacking(claims, &parsed.packet)
        && (len > 0 || claims.empty_payloads || is_malformed)
        && claims.max_payload.is_none_or(|most| len <= most)
}

fn builder_takes(claims: &Claims, case: &Case) -> bool {
    let frame = &case.stimulus.frame;
    let stated = frame
        .fields
        .get("payload_len")
        .map_or(0, |&len| len as usize);
    let (is_checked, most) = match &case.expected {
        Expected::Spoiled(reason) => {
            let most = (!claims.checks("size")).then_some(LARGEST_MTU);
            (claims.checks(reason), claims.max_payload.or(most))
        }
        Expected::Built(_, packet) => (!is_lacking(claims, packet), claims.max_payload),
        _ => (true, None),
    };
    let fits =
        |len: usize| (len > 0 || claims.empty_payloads) && most.is_none_or(|most| len <= most);
    is_checked && fits(stated) && fits(frame.data.len())
}
