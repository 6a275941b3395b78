//! The parser's submodules.

use crate::rtl::Part;

pub const DECODE: Part = Part {
    name: "decode",
    purpose: "Takes the input, and reads from the headers what kind of packet it is and where its payload \
        lies. The pipeline runs free: a name that ends in _sN belongs to the beat in stage N.",
};
pub const IP_CHECKSUM: Part = Part {
    name: "ip_checksum",
    purpose: "Checks the checksum of an IPv4 header.",
};
pub const ICRC: Part = Part {
    name: "icrc",
    purpose: "Checks the ICRC. It is summed with the packet, and the sum compared with the residue of a right one.",
};
pub const VCRC: Part = Part {
    name: "vcrc",
    purpose: "Checks the VCRC, by its residue.",
};
pub const VERDICT: Part = Part {
    name: "verdict",
    purpose: "Names a packet's first fault, in order of priority.",
};
pub const ALIGN: Part = Part {
    name: "align",
    purpose: "Rotates each beat, so that the payload starts in lane 0.",
};
pub const QUEUE: Part = Part {
    name: "queue",
    purpose: "Holds the payload and the verdicts. It takes up backpressure, and pauses the input by credits.",
};
pub const FIELDS: Part = Part {
    name: "fields",
    purpose: "Holds the header fields, in the queue entry of the payload's first beat.",
};
pub const BYPASS: Part = Part {
    name: "bypass",
    purpose: "Queues the frames that are not RoCE.",
};
