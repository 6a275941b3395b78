//! The builder's submodules.

use crate::rtl::Part;

pub const DERIVE: Part = Part {
    name: "derive",
    purpose: "Works out each packet's lengths, and where its parts go. These narrow stages are the only ones \
        that stall. A name that ends in _sN belongs to the beat in stage N.",
};
pub const SEQUENCE: Part = Part {
    name: "sequencer",
    purpose: "Stage 3, which turns each input beat into its output beats, one in each cycle.",
};
pub const FRAME: Part = Part {
    name: "frame",
    purpose: "Holds the input beats, and assembles each packet without its trailer: headers, payload and zeros.",
};
pub const IP_CHECKSUM: Part = Part {
    name: "ip_checksum",
    purpose: "Sums the checksum of an IPv4 header.",
};
pub const ICRC: Part = Part {
    name: "icrc",
    purpose: "Sums the ICRC over whole beats, then undoes the zeros from its own place on.",
};
pub const VCRC: Part = Part {
    name: "vcrc",
    purpose: "Sums the VCRC in the same way as the ICRC, and adds the ICRC's share to it.",
};
pub const QUEUE: Part = Part {
    name: "queue",
    purpose: "Puts the trailer into the frame, and takes up backpressure.",
};
