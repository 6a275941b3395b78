//! A store-and-forward buffer. A packet becomes visible with its last beat, or not at all.

use super::axis::Framed;
use super::ram::{At, ring, stored_once};
use super::stage::{Refill, stage};
use crate::rtl::{Bundle, Expr, Module, Stream, concat, lit, ones, zeros};

/// The latency of [`buffer`].
pub const TIMING: &str = "2 cycles from a packet's last beat in to its first beat out";
pub const TIMING_WITH_DESCRIPTORS: &str =
    "3 cycles from a packet's last beat in to its first beat out";

/// What goes into a buffer.
pub struct Input<'a, B, D> {
    pub valid: &'a Expr,
    pub beat: &'a B,
    /// With the last beat: whether to keep the packet.
    pub wanted: &'a Expr,
    /// With the last beat: what is stored once for the packet, and for how many packets.
    pub descriptor: Option<(&'a D, usize)>,
}

pub struct Buffer<B, D> {
    /// With the last beat in: the packet is stored.
    pub stored: Expr,
    /// With the last beat in: the packet is wanted, and there was no room.
    pub overflow: Expr,
    /// A source that waits for this loses only packets that are larger than the buffer.
    pub has_room: Expr,
    /// The entries in use, and the descriptors.
    pub used: Expr,
    pub packets: Expr,
    pub output: Stream<B>,
    /// Stands during the whole packet.
    pub descriptor: Option<D>,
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

    /// Whether `write` is a whole lap ahead of `read`.
    fn laps(write: &Expr, read: &Expr) -> Expr {
        write.equals(concat([Self::address(read), !read.msb()]))
    }

    fn address(position: &Expr) -> Expr {
        position.resize(position.width() - 1)
    }

    /// Stores `values` when `write`, and gives the oldest when `read`.
    fn carry<B: Bundle>(&self, m: &Module, name: &str, values: &B, write: &Expr, read: &Expr) -> B {
        let write = At {
            enable: write,
            address: &Self::address(&self.write),
        };
        let read = At {
            enable: read,
            address: &Self::address(&self.read),
        };
        let store = |bits| ring(m, name, write, &bits, read);
        values.unpacked(&stored_once(&values.packed(), store))
    }
}

/// A buffer of `beats` entries. Once a packet starts to come out, it has no gap.
pub fn buffer<B: Framed, D: Bundle>(
    m: &Module,
    name: &str,
    beats: usize,
    input: &Input<B, D>,
) -> Buffer<B, D> {
    let named = |part: &str| format!("{name}_{part}");
    m.section("Writing. A packet that is not kept gives its room back with its last beat.");
    let ring = Ring::new(m, "beats", beats);
    let packets = input
        .descriptor
        .map(|(values, count)| (values, Ring::new(m, "packets", count)));
    let committed = m.state("committed", zeros(ring.write.width()));
    let damaged = m.state("damaged", zeros(1));
    let last = input.beat.last();
    let ends = m.wire("ends", input.valid & &last);
    let full = ring.full.clone();
    let no_descriptor = packets
        .as_ref()
        .map_or(zeros(1), |(_, ring)| ring.full.clone());
    let no_room = m.wire("no_room", &damaged | &full | no_descriptor);
    let stored = m.wire(&named("stored"), &ends & input.wanted & !&no_room);
    let overflow = m.wire(&named("overflow"), &ends & input.wanted & no_room);
    let write = m.wire("writes", input.valid & !&full);
    let following = m.wire("following", ring.write.plus(1));
    m.next_if(&damaged, input.valid, (&damaged | &full) & !&last);
    m.next_if(&committed, &stored, &following);
    let discards = m.wire("discards", &ends & !&stored);
    m.next_if(
        &ring.write,
        &write | &ends,
        discards.mux(&committed, &following),
    );

    m.section("Reading.");
    let (valid, ready) = (
        m.state(&named("valid"), zeros(1)),
        m.later_wire(&named("ready"), 1),
    );
    // A register, and positions on either side of the read one, keep arithmetic out of the RAM's enable.
    let (empty, bits) = (m.state("empty", ones(1)), ring.read.width());
    let (ahead, behind) = (
        m.state("ahead", lit(bits, 1)),
        m.state("behind", ones(bits)),
    );
    let advance = m.wire("advance", !&valid | &ready);
    let read = m.wire("reads", &advance & !&empty);
    m.next_if(&valid, advance, !&empty);
    m.next_if(&ahead, &read, ahead.plus(1));
    m.next_if(&behind, &read, &ring.read);
    m.next(
        &empty,
        !&stored & read.mux(committed.equals(&ahead), &empty),
    );
    let used = m.wire("used", &ring.write - &ring.read);
    let fills = &full | input.valid & Ring::laps(&ring.write, &behind);
    m.next(
        &ring.full,
        !&read & discards.mux(Ring::laps(&committed, &ring.read), fills),
    );
    m.next_if(&ring.read, &read, &ahead);
    let beat = ring.carry(m, &named("beat"), input.beat, &write, &read);

    let has_room = m.control(&named("has_room"), used.below(beats - 1) | &empty & !&ends);
    m.assert(
        "stays_within_bounds",
        used.below(beats + 1),
        "The ring holds no more than its size.",
    );

    let waiting = packets.as_ref().map(|(_, ring)| &ring.write - &ring.read);
    let mut output = Stream::new(m, name, &valid, &ready, beat);
    if packets.is_some() {
        m.section(
            "A stage, which keeps the RAM of the beats out of the enable of the descriptors'.",
        );
        output = stage(m, &named("out"), Refill::AtOnce, output);
    }
    let descriptor = packets.map(|(values, packets)| {
        m.section("One descriptor for each packet, read as its first beat enters that stage.");
        let following = m.wire("following_packet", packets.write.plus(1));
        m.next_if(&packets.write, &stored, &following);
        // Whole packets are stored, so the output runs dry only between two of them.
        let is_between = !&output.valid | &output.ready & output.payload.last();
        let first = m.wire("reads_first", &valid & is_between);
        m.next(
            &packets.full,
            !&first & (&packets.full | &stored & Ring::laps(&following, &packets.read)),
        );
        m.next_if(&packets.read, &first, packets.read.plus(1));
        // The free entry takes that of a dropped packet too, so that the RAM waits for no verdict.
        let write = m.wire("describes", &ends & !&packets.full);
        packets.carry(m, &named("descriptor"), values, &write, &first)
    });
    Buffer {
        stored,
        overflow,
        has_room,
        used,
        packets: waiting.map_or(zeros(1), |count| m.wire("packets_used", count)),
        output,
        descriptor,
    }
}
