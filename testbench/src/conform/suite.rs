//! The named tests. docs/conformance.md lists the same names and rules.

use ibforge_model::Link;
use ibforge_sim::stream::Pace;

use super::{both, builder, parser};
use crate::case::Stimulus;
use crate::dut::{Interface, Side, Target};
use crate::traffic::Traffic;

/// The pace of the source and of the sink.
pub type Paces = (Pace, Pace);

const FULL: Paces = (Pace::FULL, Pace::FULL);
const IDLES: Paces = (Pace::pausing(40, 3), Pace::FULL);
const BACKPRESSURE: Paces = (Pace::FULL, Pace::pausing(40, 3));
const BOTH: Paces = (Pace::pausing(20, 4), Pace::pausing(20, 4));
/// Pauses long enough to fill and to empty any buffer.
const BURSTS: Paces = (Pace::pausing(2, 60), Pace::pausing(3, 80));
const SHY_SINK: Paces = (
    Pace::pausing(10, 2),
    Pace {
        waits_for_valid: true,
        ..Pace::FULL
    },
);

const USUAL: &[Paces] = &[FULL, IDLES, BACKPRESSURE, BOTH];
const FEW: &[Paces] = &[FULL, BOTH];
pub const EVERY_PACE: &[Paces] = &[FULL, BOTH, IDLES, BURSTS, BACKPRESSURE, SHY_SINK];

/// The test of seeded traffic, whose size the user chooses.
pub const RANDOM: &str = "random";

pub struct Test {
    pub name: &'static str,
    /// What must hold.
    pub rule: &'static str,
    pub sides: &'static [Side],
    pub applies: fn(&Target) -> bool,
    /// The test runs once at each, with new random values.
    pub paces: &'static [Paces],
    pub packets: fn(&mut Traffic, &Interface) -> Vec<Stimulus>,
}

const PLAIN: Test = Test {
    name: "",
    rule: "",
    sides: Side::BOTH,
    applies: |_| true,
    paces: USUAL,
    packets: |_, _| Vec::new(),
};
const RX: Test = Test {
    sides: &[Side::Rx],
    ..PLAIN
};
const TX: Test = Test {
    sides: &[Side::Tx],
    ..PLAIN
};

pub const TESTS: &[Test] = &[
    Test {
        name: "opcodes",
        rule: "Every opcode works under every outer header, with every pad",
        paces: FEW,
        packets: both::opcodes,
        ..PLAIN
    },
    Test {
        name: "lengths",
        rule: "Every payload of 0 to 300 bytes works after headers of every length",
        paces: FEW,
        packets: both::lengths,
        ..PLAIN
    },
    Test {
        name: "mtu",
        rule: "Payloads around each MTU and up to the largest work",
        paces: FEW,
        packets: both::mtu,
        ..PLAIN
    },
    Test {
        name: "pad",
        rule: "Pad goes between payload and ICRC, and is not payload",
        packets: both::pad,
        ..PLAIN
    },
    Test {
        name: "beat_edges",
        rule: "A trailer that spills into another beat costs no extra cycle",
        packets: both::beat_edges,
        ..PLAIN
    },
    Test {
        name: "acks",
        rule: "1,000 of the shortest packets pass back to back, with no stall",
        paces: FEW,
        packets: both::acks,
        ..PLAIN
    },
    Test {
        name: "field_bits",
        rule: "Each bit of each field has its own place",
        paces: &[FULL],
        packets: both::field_bits,
        ..PLAIN
    },
    Test {
        name: "management_qps",
        rule: "A header that follows an opcode's own is in packets to every QP but 0 and 1",
        applies: |target| Traffic::new(target, 0).shapes.iter().any(|it| it.is_spared),
        paces: FEW,
        packets: both::management_qps,
        ..PLAIN
    },
    Test {
        name: "empty_send",
        rule: "An empty packet with the last PSN does not disturb the next",
        packets: both::empty_send,
        ..PLAIN
    },
    Test {
        name: "flow",
        rule: "Idle cycles, backpressure and the bits of idle inputs change nothing",
        paces: EVERY_PACE,
        packets: both::flow,
        ..PLAIN
    },
    Test {
        name: "keep_holes",
        rule: "A hole in tkeep or an empty last beat fails that packet alone",
        paces: FEW,
        packets: both::keep_holes,
        ..PLAIN
    },
    Test {
        name: "unknown_opcodes",
        rule: "Unknown opcodes, and what the options leave out, fail",
        paces: FEW,
        packets: both::unknown_opcodes,
        ..PLAIN
    },
    Test {
        name: "reset",
        rule: "One cycle of reset in mid-packet leaves no trace",
        packets: both::reset,
        ..PLAIN
    },
    Test {
        name: "bypass",
        rule: "Frames that are not RoCE pass whole, in turn with those that are",
        applies: Target::has_bypass,
        paces: EVERY_PACE,
        packets: both::bypass,
        ..PLAIN
    },
    Test {
        name: "cut",
        rule: "A packet cut at any byte fails, and the next is intact",
        paces: FEW,
        packets: parser::cut,
        ..RX
    },
    Test {
        name: "short_for_headers",
        rule: "A packet needs room for its headers, pad and ICRC, whatever its lengths say",
        paces: FEW,
        packets: parser::short_for_headers,
        ..RX
    },
    Test {
        name: "too_long",
        rule: "A packet over the size limit fails, and no counter wraps",
        paces: FEW,
        packets: parser::too_long,
        ..RX
    },
    Test {
        name: "crc_state",
        rule: "Any wrong bit is caught, and leaves the CRCs of the next packet alone",
        paces: FEW,
        packets: parser::crc_state,
        ..RX
    },
    Test {
        name: "icrc_mask",
        rule: "The ICRC ignores the variant fields and covers all others",
        applies: |target| target.link != Link::Opa || target.options.opa_icrc,
        paces: &[FULL],
        packets: parser::icrc_mask,
        ..RX
    },
    Test {
        name: "checked_fields",
        rule: "Every bit of every version, length and type field is checked",
        paces: FEW,
        packets: parser::checked_fields,
        ..RX
    },
    Test {
        name: "reserved_bits",
        rule: "Reserved bits and pad bytes never fail a packet or change a field",
        paces: &[FULL],
        packets: parser::reserved_bits,
        ..RX
    },
    Test {
        name: "phy_error",
        rule: "A PHY error on the last beat fails that packet alone",
        packets: parser::phy_error,
        ..RX
    },
    Test {
        name: "ethernet_trailer",
        rule: "Ethernet pad or an FCS after the ICRC is not read as the ICRC",
        applies: |target| target.link == Link::Roce,
        packets: parser::ethernet_trailer,
        ..RX
    },
    Test {
        name: "verdicts",
        rule: "A packet with several faults gets the first verdict in the order",
        packets: parser::verdicts,
        ..RX
    },
    Test {
        name: "wrong_length",
        rule: "A payload that contradicts its length is spoiled, and the next is unharmed",
        packets: builder::wrong_length,
        ..TX
    },
    Test {
        name: "size_limits",
        rule: "A packet that is too long or too short is spoiled, with no hang",
        paces: &[FULL, BACKPRESSURE],
        packets: builder::size_limits,
        ..TX
    },
    Test {
        name: RANDOM,
        rule: "Seeded good and bad traffic agrees with the model",
        paces: EVERY_PACE,
        ..PLAIN
    },
];
