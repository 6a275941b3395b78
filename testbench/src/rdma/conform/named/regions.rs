//! The whole table of regions.

use ibforge_model::port::Region;
use ibforge_model::rdma::ReceiveRequest;

use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "region.invalidate",
        "A peer invalidates each entry without any other, and VALIDITY shows it",
        invalidate,
    ),
    Test::named(
        "region.disable",
        "Software empties and fills each entry without any other",
        disable,
    ),
];

/// Entry `index` starts so many bytes into memory, and this is its key.
fn key(index: usize) -> u32 {
    KEY ^ (index as u32 * 0x0101_0101)
}

fn fill(s: &mut Script, entries: &[usize]) -> Outcome {
    entries.iter().try_for_each(|&index| {
        let region = Region::new(key(index), VA, 1, ADDRESS + index as u64);
        s.probe.end.set_region(index, Some(&region))
    })
}

/// Of any two entries, each is once taken away while the other stays.
fn by_halves(s: &mut Script, take_away: fn(&mut Script, &[usize]) -> Outcome) -> Outcome {
    let all: Vec<_> = (0..s.probe.target.config.regions).collect();
    fill(s, &all)?;
    for bit in 0..=(all.len() - 1).ilog2() {
        for half in 0..2 {
            let (gone, kept): (Vec<_>, Vec<_>) = all.iter().partition(|&it| it >> bit & 1 == half);
            take_away(s, &gone)?;
            for &index in &all {
                if let Some(is_valid) = s.probe.end.is_region_valid(index)? {
                    let what = format!("VALIDITY of entry {index}");
                    s.equal(&what, is_valid, kept.contains(&index))?;
                }
            }
            // A duplicate is checked as well, and its refusal does not fail the QP.
            let (mut requests, mut answers) = (nothing(), nothing());
            for (psn, &index) in (0..).zip(&kept) {
                requests = requests + read(psn, 0, 1).keyed(key(index));
                answers = answers + response(psn, &s.region(index as u64, 1), psn as u32 + 1);
            }
            let at_once = s.probe.target.config.reads;
            for first in (0..kept.len()).step_by(at_once) {
                let part = first..kept.len().min(first + at_once);
                s.ask(requests.part(part.clone()), answers.part(part))?;
            }
            let last = kept.len() as i32 - 1;
            let again = gone.iter().map(|&index| read(last, 0, 1).keyed(key(index)));
            s.give(again.collect())?;
            fill(s, &gone)?;
            s.restart(0)?;
        }
    }
    Ok(())
}

fn invalidate(s: &mut Script) -> Outcome {
    by_halves(s, |s, entries| {
        for entries in entries.chunks(16) {
            s.restart(OTHER)?;
            let (mut packets, mut completions) = (nothing(), Vec::new());
            for (psn, &index) in (0..).zip(entries) {
                let receive = ReceiveRequest::new(index as u32, s.qp(OTHER).number, 0, 0);
                s.probe.end.post_receive(&receive)?;
                packets = packets + message(SendInv, psn, 0, &[], key(index));
                let mut completion = received(&receive, 0);
                completion.invalidated = Some(key(index));
                completions.push(completion);
            }
            s.settle()?;
            let count = entries.len() as u32;
            s.ask(packets.on(OTHER), ack(count as i32 - 1, count).on(OTHER))?;
            s.completes(&completions)?;
        }
        Ok(())
    })
}

fn disable(s: &mut Script) -> Outcome {
    by_halves(s, |s, entries| {
        let mut entries = entries.iter();
        entries.try_for_each(|&index| s.probe.end.set_region(index, None))
    })
}
