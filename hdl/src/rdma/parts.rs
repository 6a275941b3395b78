//! The engine's submodules, beside those that it has in common with the port.

use crate::rtl::Part;

pub const POST: Part = Part {
    name: "post",
    purpose: "Takes work requests and receives, gives each a slot, and checks it against its QP.",
};
pub const INBOX: Part = Part {
    name: "inbox",
    purpose: "Holds the good packets, and checks each against the regions on its way to the transport.",
};
pub const REGIONS: Part = Part {
    name: "regions",
    purpose: "The memory regions.",
};
pub const TRANSPORT: Part = Part {
    name: "transport",
    purpose: "Visits one QP in each cycle: reads its state, applies whatever has happened, and decides what it sends.",
};
pub const STORE: Part = Part {
    name: "store",
    purpose: "Writes payloads to memory, and carries out atomics.",
};
pub const RETIRE: Part = Part {
    name: "retire",
    purpose: "Holds each decision back until memory has answered every write before it.",
};
pub const FETCH: Part = Part {
    name: "fetch",
    purpose: "Reads each packet's payload from memory.",
};
pub const DEPART: Part = Part {
    name: "depart",
    purpose: "Addresses each packet, and joins its headers to its payload.",
};
pub const COMPLETE: Part = Part {
    name: "complete",
    purpose: "Hands out completions once their buffers are idle, and frees their slots.",
};
