//! RoCE: the IP and UDP lengths, the IPv4 checksum, and what cannot be built.

use super::Segments;
use super::headers::{Decoded, Inputs, Request};
use crate::Config;
use crate::codec::plain::rx::roce::network;
use crate::codec::segmented::PAIR;
use crate::codec::segmented::checksum::{TERM_BITS, sum};
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::protocol::headers::{BTH, GRH, IPV4, IPV6, UDP, VLANS};
use crate::protocol::layouts::Framing;
use crate::protocol::limits::{ICRC_BYTES, ROCE_MAX_BYTES};
use crate::rtl::{Module, all, any, bits_for, concat, lit, one_hot, ones, zeros};

pub fn declare(m: &Module, config: &Config, inputs: &mut Inputs) {
    let descriptions = ["send the outer VLAN tag", "send the inner VLAN tag too"];
    for (tag, description) in VLANS[..config.vlan_tags].iter().zip(descriptions) {
        inputs.add(m, &format!("has_{}", tag.key), 1, description);
    }
}

pub(super) fn request(segments: &Segments, config: &Config, inputs: &Inputs) -> Request {
    let Segments { p, kinds, .. } = segments;
    let framings = &kinds.layouts.framings;
    let decoded = Decoded::new(segments, inputs, |port| {
        let is_wanted = |framing: &Framing| {
            let tags = VLANS[..config.vlan_tags].iter().map(|tag| {
                let is_there = lit(1, framing.offset(tag).is_some().into());
                port(&format!("has_{}", tag.key)).equals(is_there)
            });
            all(tags) & port("eth_ether_type").is(network(framing).1)
        };
        let bits = bits_for(framings.len() - 1);
        let cases = framings
            .iter()
            .enumerate()
            .map(|(number, framing)| (is_wanted(framing), lit(bits, number)));
        [
            one_hot(bits, cases),
            ones(1),
            !any(framings.iter().map(is_wanted)),
        ]
    });

    p.m.section("The lengths.");
    // What a header states, which counts `more` bytes before the BTH.
    let length = |name: &str, more: usize| {
        let words = decoded.words(p, inputs, name, |_, bits| {
            lit(bits, more + BTH.bytes + ICRC_BYTES + 3)
        });
        let words = p.register(&words);
        p.groups(name, words.stage, PAIR, |lane| {
            concat([zeros(2), lane.get(&words)]).resize(TERM_BITS)
        })
    };
    let (transport, datagram) = (length("pay_len", 0), length("udp_length", UDP.bytes));
    let total_len = length("total_len", IPV4.bytes + UDP.bytes);
    let impossible = p.reg_per("impossible", transport.stage, PAIR, |lane| {
        lane.get(&decoded.refused) | !lane.get(&transport).below(ROCE_MAX_BYTES + 1)
    });
    let has_ipv4 = kinds.layouts.headers.contains(&&IPV4);
    let late = has_ipv4.then(|| (&IPV4, "checksum", checksum(segments, inputs, &total_len)));
    let derived = vec![
        (&GRH, "pay_len", transport),
        (&IPV4, "total_len", total_len),
        (
            &IPV4,
            "checksum",
            p.groups("checksum", 0, PAIR, |_| zeros(TERM_BITS)),
        ),
        (&IPV6, "pay_len", datagram.clone()),
        (&UDP, "length", datagram),
    ];
    Request {
        late,
        ..decoded.request(p, derived, impossible)
    }
}

fn checksum(segments: &Segments, inputs: &Inputs, total_len: &Lanes) -> Lanes {
    let p = segments.p;
    p.m.section("The IPv4 checksum.");
    let given = p.groups("ipv4", 0, PAIR, |lane| {
        inputs.emit(p, lane, &IPV4, |_| zeros(TERM_BITS))
    });
    let term = |at: usize| {
        let term = |lane: Lane| lane.get(&given).slice(at, TERM_BITS).swap_bytes();
        p.groups("ip_term", given.stage, PAIR, term)
    };
    let terms = (0..given.width()).step_by(TERM_BITS).map(term);
    let terms = terms.filter(|term| !term.values[0].is_all(false));
    let sum = sum(p, terms.chain([total_len.clone()]).collect());
    let folded = [TERM_BITS + 1, TERM_BITS]
        .into_iter()
        .fold(sum, |sum, bits| {
            p.reg_per("ip_folded", sum.stage, PAIR, |lane| {
                let sum = lane.get(&sum);
                sum.slice(0, TERM_BITS).resize(bits) + sum.above(TERM_BITS).resize(bits)
            })
        });
    p.reg_per("ip_checksum", folded.stage, PAIR, |lane| !lane.get(&folded))
}
