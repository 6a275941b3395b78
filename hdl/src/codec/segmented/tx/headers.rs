//! The header ports, and what follows from them.

use super::parts::TAKE;
use super::segments::Segments;
use crate::codec::ports::{Order, when};
use crate::codec::segmented::bus::PER_PAIR;
use crate::codec::segmented::lanes::{Lanes, Pipe};
use crate::codec::segmented::sizes::PAIR;
use crate::protocol::header::Field;
use crate::protocol::headers::BTH;
use crate::protocol::layouts::{Layouts, Presence};
use crate::protocol::transport::{Extended, pad_count};
use crate::rtl::{Bundle, Expr, Module, concat, ones};

/// Bits of a length that may be within the limit.
const SHORT_LENGTH_BITS: usize = 13;

/// The ports with one value for each pair of segments.
pub struct Inputs {
    pub pairs: Vec<Order>,
    /// When they are loaded into stage 0.
    pub loads: Expr,
}

impl Inputs {
    pub fn declare(m: &Module, layouts: &Layouts, lanes: usize) -> Self {
        let count = lanes / PAIR;
        let ports = Order::zeros(layouts).each("s", |label, one| {
            m.input(
                &label.name,
                count * one.width(),
                &when(PER_PAIR, &label.description),
            )
        });
        let pair = |pair| {
            ports.each("", |_, port| {
                port.chunks(port.width() / count).swap_remove(pair)
            })
        };
        Self {
            pairs: (0..count).map(pair).collect(),
            loads: ones(1),
        }
    }

    /// In stage 0, what `read` makes of each pair's ports.
    pub fn read(&self, p: &Pipe, name: &str, read: impl Fn(&Order) -> Expr) -> Lanes {
        p.capture(
            &Lanes::new(name, 0, self.pairs.iter().map(read).collect()),
            &self.loads,
        )
    }

    /// A field's port in stage 0.
    pub fn take(&self, p: &Pipe, field: &Field) -> Lanes {
        let scope = p.m.enter(TAKE);
        scope.latency(1);
        self.read(p, &field.port, |order| order.fields.get(field))
    }
}

/// A field, and its value for each pair of segments.
pub type Derived = (&'static Field, Lanes);

/// What a link works out for each pair of segments.
pub struct Request {
    /// In stage 0.
    pub kind: Lanes,
    pub framing: Lanes,
    pub payload_len: Lanes,
    /// In stage 1.
    pub derived: Vec<Derived>,
    /// A field that comes too late for the image, and is ORed in as that leaves its queue.
    pub late: Option<Derived>,
    /// No good packet has this length or these headers.
    pub impossible: Lanes,
}

/// What every link reads from the ports, in stage 0.
pub struct Decoded {
    kind: Lanes,
    pub framing: Lanes,
    payload_len: Lanes,
    extended_words: Lanes,
    pub refused: Lanes,
}

impl Decoded {
    /// `link` gives the outer headers, and whether the core lacks what is asked for.
    pub fn new(
        segments: &Segments,
        inputs: &Inputs,
        link: impl Fn(&Order) -> (Presence, Expr),
    ) -> Self {
        let Segments { p, kinds, .. } = segments;
        p.m.section("The layout of each pair's packet.");
        let decoded = inputs.read(p, "decoded", |order| {
            let (outer, is_lacking) = link(order);
            let dest_qp = order.fields.get(&BTH.dest_qp);
            let to_management = kinds.layouts.opcodes.to_management(&dest_qp);
            let row = kinds.row(p.m, &order.fields.get(&BTH.opcode), &to_management);
            let (tail, known) = kinds.decode(&row);
            let is_unknown = !known & kinds.layouts.has_bth(&outer);
            let too_long = order.payload_len.above(SHORT_LENGTH_BITS).any();
            concat([
                is_lacking | too_long | is_unknown,
                tail,
                kinds.framing(p.m, &outer),
            ])
        });
        let [refused, kind] = decoded.parts([("refused", 1), ("kind", decoded.width() - 1)]);
        let [_, framing] = kind.parts([
            ("tail", kinds.tail_bits()),
            ("framing", kind.width() - kinds.tail_bits()),
        ]);
        Self {
            payload_len: inputs.read(p, "payload_len", |order| {
                order.payload_len.resize(SHORT_LENGTH_BITS)
            }),
            extended_words: inputs.read(p, "extended_words", |order| {
                let has_bth = kinds.layouts.has_bth(&link(order).0);
                Extended::of(p.m, &kinds.layouts, &order.fields, &has_bth).words
            }),
            kind,
            framing,
            refused,
        }
    }

    /// The whole words of the payload, the headers after the BTH and `more` bytes, which is asked for
    /// a value of the given width.
    pub fn words(
        &self,
        p: &Pipe,
        inputs: &Inputs,
        name: &str,
        more: impl Fn(&Order, usize) -> Expr,
    ) -> Lanes {
        let rest = inputs.read(p, &format!("{name}_rest"), |order| {
            let length = order
                .payload_len
                .resize(SHORT_LENGTH_BITS)
                .resize(SHORT_LENGTH_BITS + 1);
            p.m.wire(
                &format!("{name}_bytes"),
                &length + more(order, length.width()),
            )
            .above(2)
        });
        p.groups(name, 0, PAIR, |lane| {
            p.m.wire(
                name,
                lane.get(&rest) + lane.get(&self.extended_words).resize(rest.width()),
            )
        })
    }

    /// The request with the link's fields and PadCnt.
    pub fn request(self, p: &Pipe, mut derived: Vec<Derived>, impossible: Lanes) -> Request {
        let Self {
            kind,
            framing,
            payload_len,
            ..
        } = self;
        let pad = p.reg_per("pad_cnt", 0, PAIR, |lane| {
            pad_count(&lane.get(&payload_len))
        });
        derived.push((&BTH.pad_cnt, pad));
        Request {
            kind,
            framing,
            payload_len,
            derived,
            late: None,
            impossible,
        }
    }
}
