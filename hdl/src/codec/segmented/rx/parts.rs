//! The parser's submodules.

use crate::rtl::Part;

pub const INPUT: Part = Part {
    name: "input",
    purpose: "Takes the input, and finds where packets start and end. A name that ends in _N belongs to lane N.",
};
pub const CLASSIFY: Part = Part {
    name: "classify",
    purpose: "Tells which Ethernet frames are RoCE, and in which framing.",
};
pub const LINK: Part = Part {
    name: "link",
    purpose: "Reads the outer headers, and checks their lengths against the packet.",
};
pub const IP_CHECKSUM: Part = Part {
    name: "ip_checksum",
    purpose: "Checks the checksum of each IPv4 header.",
};
pub const DECODE: Part = Part {
    name: "decode",
    purpose: "Reads each BTH, from wherever the outer headers put it.",
};
pub const EXTENT: Part = Part {
    name: "extent",
    purpose: "Works out where each payload starts and ends, and its length.",
};
pub const ICRC: Part = Part {
    name: "icrc",
    purpose: "Checks the ICRC of each packet, by its residue.",
};
pub const VCRC: Part = Part {
    name: "vcrc",
    purpose: "Checks the VCRC of each packet, by its residue.",
};
pub const ALIGN: Part = Part {
    name: "align",
    purpose: "Moves each payload to the start of a segment, and marks the segments of the user side.",
};
pub const FIELDS: Part = Part {
    name: "fields",
    purpose: "Gathers the header fields for the pair of segments in which their payload starts.",
};
pub const SUMMARY: Part = Part {
    name: "summary",
    purpose: "Gives each pair of segments its payload's length, and the flags of its headers.",
};
pub const VERDICT: Part = Part {
    name: "verdict",
    purpose: "Names each packet's first fault, and moves that to the end of its payload.",
};
pub const QUEUE: Part = Part {
    name: "queue",
    purpose: "Takes up backpressure, and pauses the input by credits.",
};
pub const BYPASS: Part = Part {
    name: "bypass",
    purpose: "Queues the frames that are not RoCE.",
};
