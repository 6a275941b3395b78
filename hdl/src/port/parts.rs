//! The port's submodules, in the order of a packet's way in and then of its way out.

use crate::rtl::Part;

pub const REGS: Part = Part {
    name: "regs",
    purpose: "The registers: settings, address and key tables, and counters.",
};
pub const QP_TABLE: Part = Part {
    name: "qp_table",
    purpose: "The queue pairs. Each direction reads a copy of its own, and moves its own PSNs on.",
};
pub const FILTER: Part = Part {
    name: "filter",
    purpose: "Checks each received packet against the port's addresses, its keys and the packet's QP.",
};
pub const DISPATCH: Part = Part {
    name: "dispatch",
    purpose: "Gives each received packet its verdict, decides where it goes, and reports it.",
};
pub const RX_BUFFER: Part = Part {
    name: "rx_buffer",
    purpose: "Holds each packet until its verdict is known, so the user sees only whole ones.",
};
pub const BYPASS_BUFFER: Part = Part {
    name: "bypass_buffer",
    purpose: "Frames that are not RoCE. It drops whole frames when its reader stalls for too long.",
};
pub const SENDER: Part = Part {
    name: "sender",
    purpose: "Checks and addresses each message, and cuts it into packets.",
};
pub const TX_ARBITER: Part = Part {
    name: "tx_arbiter",
    purpose: "Hands the builder one packet at a time from those who send, and counts them.",
};
pub const TX_BUFFER: Part = Part {
    name: "tx_buffer",
    purpose: "A frame leaves once it is whole, so it has no gap inside.",
};
