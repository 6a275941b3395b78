//! Where all who send packets meet the builder.

use super::counters::Transmitted;
use super::parts::TX_ARBITER;
use crate::blocks::arbiter::round_robin;
use crate::blocks::axis::{Beat, Framed};
use crate::codec::ports::{BuilderPins, Order};
use crate::protocol::mtu::MOST_BITS;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle};

bundle! {
    /// One beat of a packet to build. All but the beat itself count with the first.
    pub struct Outgoing {
        pub beat: Beat as "",
        pub first: Expr,
        pub order: Order as "",
        pub sideband: Option<Expr>,
        /// What the data counter includes besides the payload.
        pub header_words: Expr,
    }
}

impl Framed for Outgoing {
    fn last(&self) -> Expr {
        self.beat.last()
    }
}

pub fn arbitrate(m: &Module, senders: Vec<Stream<Outgoing>>, builder: &BuilderPins) -> Transmitted {
    let scope = m.enter(TX_ARBITER);
    scope.timing("none to the builder, and 1 cycle to the counters");
    let chosen = round_robin(m, "chosen", senders);
    chosen.assert_steady(m, "offer");
    let starts = chosen.moves() & &chosen.payload.first;
    let packet = builder.input.take(m, chosen);
    builder.input.beat().connect(m, &packet.beat);
    builder.order.connect(m, &packet.order);
    builder.sideband.connect(m, &packet.sideband);

    m.section("The events of the counters.");
    let payload = m
        .wire(
            "padded_len",
            packet.order.payload_len.resize(MOST_BITS + 1).plus(3),
        )
        .above(2);
    let words = m
        .reg("header_words", &packet.header_words)
        .resize(payload.width())
        + m.reg("payload_words", payload);
    let started = m.control("packet_started", starts);
    Transmitted {
        port_xmit_data: words.gate(&started),
        port_xmit_pkts: started,
    }
    .wired(m, "counts")
}
