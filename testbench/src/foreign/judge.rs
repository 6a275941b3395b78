//! What must come out of a core. Without a description, each of these is the [`Case`]'s own answer.

use ibforge_model::{self as model, Verdict};
use ibforge_sim::stream::Frame;

use super::claims::{Claims, SPOILED_CRC, Treatment, mask};
use crate::case::{Case, Expected, Stimulus};
use crate::dut::{Side, Target};
use crate::fields;
use crate::mismatch::{Mismatch, compare};

/// To a parser without a bypass, a frame that is not RoCE is a bad packet like any other.
pub fn case(target: &Target, side: Side, stimulus: Stimulus) -> Case {
    let mut case = Case::new(target, side, stimulus);
    if side == Side::Rx && matches!(case.expected, Expected::Bypassed) && !target.has_bypass_ports()
    {
        let frame = fields::from_wire(target.link, &case.stimulus.frame);
        case.expected = Expected::Parsed(model::parse(&frame, &target.options));
    }
    case
}

/// Whether nothing comes out for it.
pub fn is_dropped(target: &Target, case: &Case) -> bool {
    let claims = target.claims.as_ref();
    claims.is_some_and(|claims| claims.treatment(case.verdict().name()) == Treatment::Dropped)
}

/// As [`Case::due`], with the error bit of a parser that has one.
pub fn due(target: &Target, case: &Case) -> (Frame, bool) {
    let (mut frame, has_bytes) = case.due();
    if let (Some(_), Expected::Parsed(parsed)) = (&target.claims, &case.expected) {
        let is_bad = parsed.verdict != Verdict::Ok;
        frame.fields.insert("error".into(), is_bad.into());
    }
    (frame, has_bytes)
}

pub fn check(target: &Target, case: &Case, got: &Frame) -> Result<(), Mismatch> {
    let Some(claims) = &target.claims else {
        return case.check(target, got);
    };
    check_claimed(target, claims, case, got.clone()).map_err(|mut mismatch| {
        let port = mismatch.field.split(' ').next().unwrap_or_default();
        if let Some(theirs) = claims.names.get(port).filter(|theirs| *theirs != port) {
            mismatch
                .field
                .insert_str(port.len(), &format!(" ({theirs})"));
        }
        mismatch
    })
}

/// All that the core does not claim is made right first.
fn check_claimed(
    target: &Target,
    claims: &Claims,
    case: &Case,
    mut got: Frame,
) -> Result<(), Mismatch> {
    got.empty_beat &= !claims.empty_last_beat;
    match &case.expected {
        Expected::Parsed(parsed) => {
            if !claims.has_verdict {
                let is_flagged = got.fields.get("error") == Some(&1);
                if is_flagged != (parsed.verdict != Verdict::Ok) {
                    let expected = format!("{} for {}", u8::from(!is_flagged), parsed.verdict);
                    compare("m_error", None, u8::from(is_flagged).to_string(), expected)?;
                }
            }
            for (key, value) in case.due().0.fields {
                let shown = mask(claims.outputs.get(&*key).copied().unwrap_or(0));
                let own = got.fields.entry(key).or_default();
                *own = *own & shown | value & !shown;
            }
        }
        Expected::Spoiled(_) if !claims.checks(SPOILED_CRC) => got.data.clear(),
        _ => {}
    }
    case.check(target, &got)
}
