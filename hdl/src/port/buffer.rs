//! A store-and-forward buffer. A packet becomes visible with its last beat, or not at all.

use super::signals::{At, Signals, ram};
use crate::rtl::{Expr, Module, concat, zeros};

/// What goes into a buffer.
pub struct Input<'a> {
    pub valid: &'a Expr,
    /// Stored with every beat. One of them is `tlast`.
    pub beat: &'a Signals,
    /// With the last beat: whether to keep the packet.
    pub wanted: &'a Expr,
    /// With the last beat: what is stored once for the packet, and for how many packets.
    pub descriptor: Option<(&'a Signals, usize)>,
}

pub struct Buffer {
    /// With the last beat in: the packet is stored.
    pub stored: Expr,
    /// With the last beat in: the packet is wanted, and there was no room.
    pub overflow: Expr,
    /// A source that waits for this loses only packets that are larger than the buffer.
    pub ready: Expr,
    pub valid: Expr,
    pub beat: Signals,
    /// Stands during the whole packet.
    pub descriptor: Signals,
}

/// Positions in a ring have one more bit than its addresses, which tells full from empty.
struct Ring {
    write: Expr,
    read: Expr,
    full: Expr,
}

impl Ring {
    fn new(m: &Module, name: &str, entries: usize) -> Self {
        let position = |end| {
            m.state(
                &format!("{name}_{end}"),
                zeros(entries.ilog2() as usize + 1),
            )
        };
        Self {
            write: position("write"),
            read: position("read"),
            full: m.state(&format!("{name}_full"), zeros(1)),
        }
    }

    /// Whether the ring would be full with its write position at `write`.
    fn is_full_at(&self, write: &Expr) -> Expr {
        let lap_ahead = concat([Self::address(&self.read), !self.read.msb()]);
        write.equals(lap_ahead)
    }

    fn address(position: &Expr) -> Expr {
        position.resize(position.width() - 1)
    }

    /// Stores `values` when `write`, and moves on to the next ones when `read`.
    fn carry(
        &self,
        m: &Module,
        name: &str,
        values: &Signals,
        write: &Expr,
        read: &Expr,
    ) -> Signals {
        m.next_if(&self.read, read, self.read.plus(1));
        let write = At {
            enable: write,
            address: &Self::address(&self.write),
        };
        let read = At {
            enable: read,
            address: &Self::address(&self.read),
        };
        values.unpacked(&ram(m, name, write, &values.packed(), read))
    }
}

/// A buffer of `beats` entries, read under `out_ready`. Once a packet starts to come out, it has no gap.
pub fn buffer(m: &Module, name: &str, beats: usize, input: &Input, out_ready: &Expr) -> Buffer {
    let named = |part: &str| format!("{name}_{part}");
    let ring = Ring::new(m, name, beats);
    let packets = input
        .descriptor
        .map(|(values, count)| (values, Ring::new(m, &named("packets"), count)));
    let committed = m.state(&named("committed"), zeros(ring.write.width()));
    let damaged = m.state(&named("damaged"), zeros(1));

    let last = input.beat.get("tlast");
    let ends = m.wire(&named("ends"), input.valid & &last);
    let full = ring.full.clone();
    let no_descriptor = packets
        .as_ref()
        .map_or(zeros(1), |(_, ring)| ring.full.clone());
    let no_room = m.wire(&named("no_room"), &damaged | &full | no_descriptor);
    let stored = m.wire(&named("stored"), &ends & input.wanted & !&no_room);
    let write = m.wire(&named("writes"), input.valid & !&full);
    let following = m.wire(&named("following"), ring.write.plus(1));
    m.next_if(&damaged, input.valid, (&damaged | &full) & !&last);
    m.next_if(&committed, &stored, &following);
    let discards = m.wire(&named("discards"), &ends & !&stored);
    m.next_if(
        &ring.write,
        &write | &ends,
        discards.mux(&committed, &following),
    );

    let valid = m.state(&named("valid"), zeros(1));
    let empty = m.wire(&named("empty"), committed.equals(&ring.read));
    let advance = m.wire(&named("advance"), !&valid | out_ready);
    let read = m.wire(&named("reads"), &advance & !&empty);
    m.next_if(&valid, advance, !&empty);
    let fills = &full | input.valid & ring.is_full_at(&following);
    m.next(
        &ring.full,
        !&read & discards.mux(ring.is_full_at(&committed), fills),
    );
    let beat = ring.carry(m, &named("beat"), input.beat, &write, &read);
    let descriptor = packets.map(|(values, packets)| {
        let following = m.wire(&named("following_packet"), packets.write.plus(1));
        m.next_if(&packets.write, &stored, &following);
        // Whole packets are stored, so the output runs dry only between two of them.
        let first = m.wire(&named("reads_first"), &read & (!&valid | beat.get("tlast")));
        m.next(
            &packets.full,
            !&first & (&packets.full | &stored & packets.is_full_at(&following)),
        );
        packets.carry(m, &named("descriptor"), values, &stored, &first)
    });

    let used = m.wire(&named("used"), &ring.write - &ring.read);
    let has_room = used.below(beats - 1) | &empty & !&ends;
    Buffer {
        overflow: ends & input.wanted & no_room,
        stored,
        ready: m.control(&named("ready"), has_room),
        valid,
        beat,
        descriptor: descriptor.unwrap_or_default(),
    }
}
