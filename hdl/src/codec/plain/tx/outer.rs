//! The headers through the BTH on a wide bus, where they lie in a few beats at fixed lanes.
//!
//! They are put in wire order first: what follows the link's own header, then that with its tags.
//! So a header passes two small multiplexers, not one with an input for each framing.

use super::builder::Builder;
use super::images::Images;
use crate::blocks::choice::overlay;
use crate::blocks::timed::Timed;
use crate::lists::push_new;
use crate::protocol::framings::Framing;
use crate::protocol::header::Header;
use crate::rtl::{Expr, concat, zeros};

/// Registers of `stage`, which is three after the sequencer's: the bytes of these headers in each
/// beat that can have some, or zeros unless it is that beat.
pub fn beats(images: &Images, stage: usize) -> Vec<Expr> {
    let builder = images.builder;
    let Builder {
        m, layouts, bytes, ..
    } = builder;
    let (mut heads, mut rests) = (Vec::new(), Vec::new());
    for (head, rest) in layouts.framings.iter().map(Framing::parts) {
        push_new(&mut heads, head);
        push_new(&mut rests, rest);
    }
    let read = stage - 1 - usize::from(heads.len() > 1);
    let headers = layouts.headers.iter();
    let headers = Vec::from_iter(headers.filter(|header| !layouts.is_extended(header)));
    let stored = images.of(&headers, read);
    let image = |header: &Header| {
        let place = headers.iter().position(|known| *known == header);
        Timed::new(&header.name, read, &stored[place.expect("listed")])
    };
    let run = |run: &[Header], stage| concat(run.iter().map(|it| image(it).at(m, stage)));
    let when = |stage: usize, holds: &dyn Fn(&Framing) -> bool| {
        layouts.when_framed(&builder.has(stage), |framing| Some(holds(framing)))
    };

    // One select for a whole header would have close to a thousand loads.
    let copy = |name: &str, code: Expr| m.copy(name, code);
    let case = |rest: &&[Header]| (when(read - 1, &|it| it.parts().1 == *rest), run(rest, read));
    let rest = Timed::new(
        "rest",
        read,
        overlay(m, "rest", copy, rests.iter().map(case)),
    );
    let case = |head: &&[Header]| {
        let whole = concat([run(head, stage - 1), rest.at(m, stage - 1)]);
        (when(stage - 2, &|it| it.parts().0 == *head), whole)
    };
    let framed = overlay(m, "framed", copy, heads.iter().map(case));

    let longest = layouts.framings.iter().map(Framing::bytes).max();
    let sends = |byte: usize| {
        let passes = builder.sequencer.is_beat(byte / bytes).at(m, stage - 2);
        let sends = passes & when(stage - 2, &|framing| byte < framing.bytes());
        m.reg(&format!("send_byte{byte}"), sends)
    };
    let sent = (0..longest.unwrap_or(0)).map(|byte| framed.byte(byte).gate(sends(byte)));
    let beat = |sent: &[Expr]| {
        let beat = Timed::reg(m, "outer_headers", stage, concat(sent)).value;
        concat([beat, zeros(8 * (bytes - sent.len()))])
    };
    Vec::from_iter(sent).chunks(*bytes).map(beat).collect()
}
