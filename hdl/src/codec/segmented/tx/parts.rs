//! The builder's submodules.

use crate::rtl::Part;

pub const INPUT: Part = Part {
    name: "input",
    purpose: "Takes the input, and finds where packets start and end. A name that ends in _N belongs to lane N.",
};
pub const TAKE: Part = Part {
    name: "fields",
    purpose: "Takes the header fields of each pair of segments.",
};
pub const DERIVE: Part = Part {
    name: "derive",
    purpose: "Works out each packet's layout and lengths.",
};
pub const IP_CHECKSUM: Part = Part {
    name: "ip_checksum",
    purpose: "Sums the checksum of each IPv4 header.",
};
pub const HEADERS: Part = Part {
    name: "headers",
    purpose: "Puts each packet's headers in wire order.",
};
pub const PLAN: Part = Part {
    name: "plan",
    purpose: "Works out the lanes that each segment takes on the wire.",
};
pub const CHECK: Part = Part {
    name: "check",
    purpose: "Tells which packets must leave as bad ones.",
};
pub const PLACES: Part = Part {
    name: "places",
    purpose: "Gives each segment its row and its lane on the wire.",
};
pub const ROWS: Part = Part {
    name: "rows",
    purpose: "Counts through the rows of the wire. One is issued once all its segments have their places.",
};
pub const PAYLOAD_QUEUES: Part = Part {
    name: "payload_queues",
    purpose: "Holds the payload segments until their rows come.",
};
pub const PAYLOAD_NETWORK: Part = Part {
    name: "payload_network",
    purpose: "Takes payload segments to their lanes.",
};
pub const SHIFT: Part = Part {
    name: "shift",
    purpose: "Moves payloads up to the end of their headers.",
};
pub const HEADER_QUEUES: Part = Part {
    name: "header_queues",
    purpose: "Holds the headers until their rows come.",
};
pub const HEADER_NETWORK: Part = Part {
    name: "header_network",
    purpose: "Takes headers to the pairs in which their packets start.",
};
pub const FRAME: Part = Part {
    name: "frame",
    purpose: "Assembles each row without its trailers: a word is a header's, or else a payload's.",
};
pub const MARKS: Part = Part {
    name: "marks",
    purpose: "Works out where packets start and end on the wire, and the places of their CRCs.",
};
pub const ICRC: Part = Part {
    name: "icrc",
    purpose: "Sums the ICRC of each packet, and undoes the zeros after its pad.",
};
pub const VCRC: Part = Part {
    name: "vcrc",
    purpose: "Sums the VCRC in the same way, and runs it on over the ICRC.",
};
pub const QUEUE: Part = Part {
    name: "queue",
    purpose: "Takes up backpressure. A row goes in before its CRCs are ready, and they join it on the way out.",
};
