//! The coverage bins that a described core cannot reach.

use super::claims::Claims;
use crate::conform::coverage::Coverage;
use crate::dut::Target;

fn is_reachable(target: &Target, claims: &Claims, group: &str, bin: &str) -> bool {
    let has_long_payloads = claims
        .max_payload
        .is_none_or(|most| most > 2 * target.bus_bytes());
    match (group, bin) {
        ("backpressure", _) if !claims.backpressure => false,
        ("backpressure" | "idle", "middle beat") => has_long_payloads,
        ("reset", _) => claims.line_rate,
        ("verdict", verdict) => claims.checks(verdict),
        ("outcome", "bypassed") => claims.bypass,
        ("outcome", outcome) => claims.checks(outcome.trim_start_matches("bad ")),
        ("field", bit) => {
            let field = bit.split(' ').next().unwrap_or(bit);
            !claims.inputs.contains_key(&field.replace('.', "_"))
        }
        _ => true,
    }
}

/// Takes them out of the plan.
pub fn prune(coverage: &mut Coverage, target: &Target) {
    let Some(claims) = &target.claims else { return };
    coverage.0.retain(|name, bins| {
        let group = name.rsplit('.').next().unwrap_or(name);
        bins.retain(|bin, _| is_reachable(target, claims, group, bin));
        !bins.is_empty()
    });
}
