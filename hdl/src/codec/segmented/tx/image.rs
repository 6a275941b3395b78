//! The headers of each packet in wire order.
//!
//! They grow from the payload outwards, with a small multiplexer and a register for each step: the
//! operation's own headers, the transport's, then those through the BTH. The image has room for every
//! VLAN tag until it has crossed to its output lanes, where half as many multiplexers close it up.

use super::headers::{Inputs, Request};
use super::parts::HEADERS;
use super::segments::Segments;
use crate::blocks::choice::overlay;
use crate::codec::segmented::lanes::{Lane, Lanes, Pipe};
use crate::codec::segmented::sizes::PAIR;
use crate::lists::push_new;
use crate::protocol::framings::{Framing, bytes_of};
use crate::protocol::header::{Field, Header, Source};
use crate::protocol::headers::{BTH, DETH, RDETH, XRCETH};
use crate::protocol::layouts::Layouts;
use crate::rtl::{Expr, concat, flag, ones, zeros};

/// The headers after a BTH that its transport brings, and those of the operation.
fn parts(tail: &[Header]) -> (&[Header], &[Header]) {
    let of_transports: [&Header; 3] = [&RDETH, &DETH, &XRCETH];
    let prefix = tail.iter().take_while(|it| of_transports.contains(it));
    tail.split_at(prefix.count())
}

/// The link's first header with all the tags that it can have.
fn longest_head(layouts: &Layouts) -> &[Header] {
    let heads = layouts.framings.iter().map(|framing| framing.parts().0);
    heads.max_by_key(|head| head.len()).expect("a framing")
}

/// What follows a packet's headers in it is undefined.
pub fn image(segments: &Segments, inputs: &Inputs, request: &Request) -> Lanes {
    let Segments { p, kinds, .. } = segments;
    let (m, layouts) = (p.m, &kinds.layouts);
    let scope = m.enter(HEADERS);
    let run = |lane: Lane, headers: &[Header]| {
        let value = |field: &Field| match field.source {
            Source::Derived => {
                let found = request.derived.iter().find(|(known, _)| *known == field);
                lane.get(&found.expect("the link derives it").1)
            }
            _ => lane.get(&inputs.take(p, field)),
        };
        concat(headers.iter().map(|header| header.image(value)))
    };
    let step = |name: &str, stage, enable: &Expr, cases: &dyn Fn(Lane) -> Vec<(Expr, Expr)>| {
        let scope = m.nest(name, "One step of putting the headers in wire order.");
        scope.latency(1);
        p.reg_per(name, stage, PAIR, |lane| {
            let name = format!("{name}{}", lane.index / PAIR);
            overlay(
                m,
                &name,
                |name, code| m.reg_if(name, enable, code),
                cases(lane),
            )
        })
    };

    let mut operations = Vec::new();
    for tail in &kinds.tails {
        push_new(&mut operations, parts(tail).1);
    }
    let operation = step("operation", 0, &inputs.loads, &|lane| {
        let fields = &inputs.pairs[lane.index / PAIR].fields;
        let to_management = layouts.opcodes.to_management(&fields.get(&BTH.dest_qp));
        let bth = (&fields.get(&BTH.opcode), &to_management);
        let row = layouts.opcodes.tail_table(m, "operation_row", bth, |tail| {
            concat(operations.iter().map(|own| flag(*own == parts(tail).1)))
        });
        let options = operations.iter().map(|own| run(lane, own));
        row.chunks(1).into_iter().zip(options).collect()
    });
    let tail = step("tail", operation.stage, &ones(1), &|lane| {
        let kind = p.lane(lane.stage - 1, lane.index).get(&request.kind);
        let case = |(number, tail): (usize, &Vec<Header>)| {
            let (prefix, own) = parts(tail);
            let own = lane.get(&operation).slice(0, 8 * bytes_of(own));
            let is_it = kind.slice(0, kinds.tail_bits()).is(number);
            (is_it, concat([run(lane, prefix), own]))
        };
        kinds.tails.iter().enumerate().map(case).collect()
    });
    let image = step("image", tail.stage, &ones(1), &|lane| {
        let framed = p.lane(lane.stage - 1, lane.index).get(&request.framing);
        let case = |(number, framing): (usize, &Framing)| {
            let outer = [longest_head(layouts), framing.parts().1].concat();
            let tail = framing.bth().map_or(zeros(0), |_| lane.get(&tail));
            (framed.is(number), concat([run(lane, &outer), tail]))
        };
        layouts.framings.iter().enumerate().map(case).collect()
    });
    scope.latency(image.stage);
    image
}

/// `value` at the place of `field` in an image of `width` bits, and zeros elsewhere.
pub fn placed(layouts: &Layouts, width: usize, field: &Field, value: &Expr) -> Expr {
    let tagged = layouts.framings.iter();
    let mut tagged = tagged.filter(|framing| framing.parts().0 == longest_head(layouts));
    let found = tagged.find_map(|framing| framing.find(field));
    let (offset, field) = found.expect("a framing with the field");
    let mut bits = zeros(width).chunks(1);
    for (at, bit) in field.place(offset).into_iter().zip(value.chunks(1)) {
        bits[at] = bit;
    }
    concat(bits)
}

/// A cycle later, the images without the tags that their packets lack. `framing` comes a cycle
/// before them.
pub fn closed_up(rows: &Pipe, layouts: &Layouts, image: &Lanes, framing: &Lanes) -> Lanes {
    let stride = rows.lanes / image.values.len();
    rows.reg_per("closed_up", image.stage, stride, |lane| {
        let framed = rows.lane(lane.stage - 1, lane.index).get(framing);
        let image = lane.get(image);
        let rest = image.above(8 * bytes_of(longest_head(layouts)));
        let case = |(number, framing): (usize, &Framing)| {
            let head = image.slice(0, 8 * bytes_of(framing.parts().0));
            (framed.is(number), concat([&head, &rest]))
        };
        let name = format!("closed_up{}", lane.index / stride);
        overlay(
            rows.m,
            &name,
            |name, code| rows.m.reg(name, code),
            layouts.framings.iter().enumerate().map(case),
        )
    })
}
