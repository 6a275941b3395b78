//! A flow's counts in words, for the terminal and the page alike.

use ibforge_model::header::Syndrome;

use crate::flow::{Bond, Flow, Flows};
use crate::words::{bytes, count, list, rate, time};

const MOST_RANGES: usize = 5;

/// The names of a flow's kinds of NAK, each with its count.
pub fn naks(flow: &Flow) -> impl Iterator<Item = (String, u64)> {
    let name = |code| match Syndrome::from(code) {
        Syndrome::Nak(nak) => nak.to_string(),
        _ => "reserved".into(),
    };
    (0x60..)
        .map(name)
        .zip(flow.naks)
        .filter(|&(_, count)| count > 0)
}

/// For example `RC, peer QP 0x000024 by the PSNs`.
pub fn kind(flows: &Flows, flow: &Flow) -> String {
    let mut text = match (flow.key.dest_qp, flow.transport) {
        (0 | 1, Some(ibforge_model::Transport::Ud)) => "management".into(),
        (_, Some(transport)) => transport.name().to_uppercase(),
        (_, None) if flow.has_described_opcodes => "described opcodes".into(),
        (_, None) if flow.cnps > 0 => "CNP".into(),
        (_, None) => "unknown opcodes".into(),
    };
    if let Some((peer, bond)) = flow.peer {
        let how = match bond {
            Bond::Cm => "by the CM",
            Bond::Psn => "by the PSNs",
            Bond::Guess => "at a guess",
        };
        text += &format!(", peer QP {:#08x} {how}", flows[peer].key.dest_qp);
    }
    text
}

/// Each fact that there is, after its label.
pub fn facts(flows: &Flows, flow: &Flow) -> Vec<(&'static str, String)> {
    let mut traffic = format!(
        "{}, {} of payload",
        count(flow.packets, "packet"),
        bytes(flow.bytes)
    );
    if let Some(goodput) = flows.goodput(flow).filter(|&goodput| goodput > 0.0) {
        traffic += &format!(
            ", goodput {} over {}",
            rate(goodput),
            time(flows.duration(flow))
        );
    }
    let counts = |all: &[(u64, &str)]| -> Vec<String> {
        all.iter()
            .filter(|(n, _)| *n > 0)
            .map(|&(n, noun)| count(n, noun))
            .collect()
    };
    let messages: Vec<_> = flow.messages().map(|(verb, n)| (n, verb.name())).collect();
    let mut responses = counts(&[
        (flow.acks, "ACK"),
        (flow.read_responses, "Read response"),
        (flow.rnr_naks, "RNR NAK"),
    ]);
    responses.extend(naks(flow).map(|(name, n)| format!("{} ({name})", count(n, "NAK"))));
    let mut facts = vec![
        ("traffic", traffic),
        ("messages", counts(&messages).join(", ")),
        ("responses", responses.join(", ")),
        (
            "congestion",
            counts(&[(flow.marked, "marked packet"), (flow.cnps, "CNP")]).join(", "),
        ),
    ];
    if let Some(lane) = &flow.lane {
        let range = |&[first, last]: &[u32; 2]| {
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            }
        };
        let mut resent = counts(&[(lane.resent, "packet")]).concat();
        if !lane.ranges.is_empty() {
            resent += &format!(
                ", PSN {}",
                list(lane.ranges.iter().map(range), MOST_RANGES, false)
            );
        }
        let delays = lane.delays.map(|own| match own.least == own.most {
            true => time(own.least),
            false => format!(
                "{} to {}, mean {}",
                time(own.least),
                time(own.most),
                time(own.mean())
            ),
        });
        facts.extend([
            ("gaps", counts(&[(lane.gaps, "gap")]).concat()),
            ("resent", resent),
            ("ACK delay", delays.unwrap_or_default()),
        ]);
    }
    if let (silence @ 1.., index) = flow.silence {
        facts.push((
            "silence",
            format!("{} at most, before packet {index}", time(silence)),
        ));
    }
    facts.retain(|(_, words)| !words.is_empty());
    facts
}
