//! The faults of a frame, of which the model names only the first.

use ibforge_model::{self as model, Format, Frame, Packet, Verdict};

use crate::damage::{mend_ip_checksum, offset_of};
use crate::dut::Target;

/// More than there are checks.
const MOST_FAULTS: usize = 12;

/// They are found by mending one after another, for as long as that can be done.
pub fn faults(target: &Target, mut frame: Frame) -> Vec<Verdict> {
    let mut faults = Vec::new();
    for _ in 0..MOST_FAULTS {
        let parsed = model::parse(&frame, &target.options);
        if parsed.verdict == Verdict::Ok || faults.contains(&parsed.verdict) {
            break;
        }
        faults.push(parsed.verdict);
        match parsed.verdict {
            Verdict::PhyError => frame.phy_error = false,
            Verdict::BadKeep => frame.bad_keep = false,
            Verdict::BadVcrc | Verdict::BadIcrc => {}
            Verdict::NotRdma => {
                faults.extend(frame.phy_error.then_some(Verdict::PhyError));
                faults.extend(frame.bad_keep.then_some(Verdict::BadKeep));
                break;
            }
            Verdict::BadLength => match model::build(&parsed.packet, &target.options) {
                Ok(rebuilt) => frame = rebuilt,
                Err(error) => {
                    // It is too long, or has headers that the core cannot know.
                    faults.extend((error.field != "payload").then_some(Verdict::BadOpcode));
                    break;
                }
            },
            verdict if mend_field(&mut frame, parsed.packet, verdict).is_some() => {}
            _ => break,
        }
        if !matches!(parsed.verdict, Verdict::PhyError | Verdict::BadKeep) {
            model::reseal(&mut frame, &target.options);
        }
    }
    faults
}

fn mend_field(frame: &mut Frame, mut packet: Packet, verdict: Verdict) -> Option<()> {
    match verdict {
        Verdict::BadLver if frame.format != Format::Opa16b => frame.bytes[0] &= 0xf0,
        Verdict::BadTver => *frame.bytes.get_mut(offset_of(&packet, "bth") + 1)? &= 0xf0,
        Verdict::BadIp => {
            mend_ip_checksum(&mut packet);
            let at = offset_of(&packet, "ipv4") + 10;
            let checksum = packet.ipv4?.checksum.to_be_bytes();
            frame.bytes.get_mut(at..at + 2)?.copy_from_slice(&checksum);
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use ibforge_hdl::Config;
    use ibforge_model::Opcode;

    use super::*;
    use crate::damage::derived;

    #[test]
    fn faults_behind_the_first_are_found() {
        let target = Target::new(&Config::default());
        let mut packet = Packet::with_opcode(Format::Ib, Opcode::UD_SEND_ONLY);
        packet.payload = vec![7; 40];
        let mut frame = model::emit(&derived(&packet));
        assert_eq!(faults(&target, frame.clone()), []);
        // LVer, TVer and the length, under CRCs that are now wrong.
        frame.bytes[0] |= 1;
        frame.bytes[9] |= 1;
        frame.bytes.truncate(frame.bytes.len() - 8);
        frame.phy_error = true;
        use Verdict::*;
        assert_eq!(
            faults(&target, frame),
            [PhyError, BadVcrc, BadLver, BadLength, BadTver]
        );
    }
}
