//! RoCE: the IP and UDP lengths, the IPv4 checksum, and what cannot be built.

use super::headers::{Decoded, Inputs, Request};
use super::parts::IP_CHECKSUM;
use super::segments::Segments;
use crate::codec::segmented::checksum::sum;
use crate::codec::segmented::lanes::{Lane, Lanes};
use crate::codec::segmented::sizes::PAIR;
use crate::protocol::grh::length_field;
use crate::protocol::headers::{ETHER_TYPE, IPV4};
use crate::protocol::ipv4::{self, FOLDS, TERM_BITS};
use crate::protocol::roce::{self, Length, Network, Wanted};
use crate::rtl::{lit, zeros};

pub fn request(segments: &Segments, inputs: &Inputs) -> Request {
    let Segments { p, kinds, .. } = segments;
    let decoded = Decoded::new(segments, inputs, |order| {
        let wanted = Wanted::read(
            &kinds.layouts,
            &order.fields.get(&ETHER_TYPE.ether_type),
            &order.fields.tags(),
        );
        (wanted.outer, wanted.is_unknown | wanted.skips_tag)
    });

    p.m.section("The lengths.");
    let stated = |length: Length| {
        let name = &length.field.port;
        let words =
            p.register(&decoded.words(p, inputs, name, |_, bits| lit(bits, length.least() + 3)));
        p.groups(name, words.stage, PAIR, |lane| {
            length_field(&lane.get(&words))
        })
    };
    let transport = stated(Network::V1.length());
    let impossible = p.reg_per("impossible", transport.stage, PAIR, |lane| {
        lane.get(&decoded.refused) | roce::is_too_long(&lane.get(&transport))
    });
    let late = kinds.layouts.has(&IPV4).then(|| {
        (
            &IPV4.checksum,
            checksum(
                segments,
                inputs,
                &stated(Network::Ipv4.length()),
                &decoded.framing,
            ),
        )
    });
    let mut derived = Vec::from_iter(Length::all().map(|length| (length.field, stated(length))));
    derived.push((
        &IPV4.checksum,
        p.groups("checksum", 0, PAIR, |_| zeros(TERM_BITS)),
    ));
    Request {
        late,
        ..decoded.request(p, derived, impossible)
    }
}

/// Zero for a packet without an IPv4 header.
fn checksum(segments: &Segments, inputs: &Inputs, total_len: &Lanes, framing: &Lanes) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    let scope = p.m.enter(IP_CHECKSUM);
    let terms = |lane: Lane| ipv4::terms(|field| lane.get(&inputs.take(p, field)));
    let term = |index: usize| p.groups("ip_term", 0, PAIR, |lane| terms(lane).swap_remove(index));
    let count = terms(p.lane(0, 0)).len();
    let sum = sum(p, (0..count).map(term).chain([total_len.clone()]).collect());
    let folded = FOLDS.into_iter().fold(sum, |sum, bits| {
        p.reg_per("ip_folded", sum.stage, PAIR, |lane| {
            ipv4::fold(&lane.get(&sum), bits)
        })
    });
    scope.latency(folded.stage + 1);
    p.reg_per("ip_checksum", folded.stage, PAIR, |lane| {
        (!lane.get(&folded)).gate(kinds.outer(p.m, &lane.get(framing)).of(&IPV4))
    })
}
