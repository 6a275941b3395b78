//! Which headers follow the BTH for each opcode.

use super::headers::{
    AETH, ATOMIC_ACK_ETH, ATOMIC_ETH, DETH, FETH, Header, IETH, IMMDT, RDETH, RETH, XRCETH,
};
use crate::Transport::{self, Cnp, Rc, Rd, Uc, Ud, Xrc};
use crate::{Config, Link};

type Headers = &'static [&'static Header];

/// Transport, first opcode, prefix on requests, prefix on responses.
#[rustfmt::skip]
static TRANSPORTS: &[(Transport, u8, Headers, Headers)] = &[
    (Rc,  0x00, &[],              &[]),
    (Uc,  0x20, &[],              &[]),
    (Rd,  0x40, &[&RDETH, &DETH], &[&RDETH]),
    (Ud,  0x60, &[&DETH],         &[]),
    (Xrc, 0xa0, &[&XRCETH],       &[]),
];

const CONNECTED: &[Transport] = &[Rc, Uc, Rd, Xrc];
const RELIABLE: &[Transport] = &[Rc, Rd, Xrc];
const EVERY: &[Transport] = &[Rc, Uc, Rd, Ud, Xrc];
const RESPONSES: std::ops::RangeInclusive<u8> = 0x0d..=0x12;

/// Operation, its own headers, the transports that have it.
#[rustfmt::skip]
static OPERATIONS: &[(u8, Headers, &[Transport])] = &[
    (0x00, &[],                       CONNECTED),  // Send First
    (0x01, &[],                       CONNECTED),  // Send Middle
    (0x02, &[],                       CONNECTED),  // Send Last
    (0x03, &[&IMMDT],                 CONNECTED),  // Send Last with Immediate
    (0x04, &[],                       EVERY),      // Send Only
    (0x05, &[&IMMDT],                 EVERY),      // Send Only with Immediate
    (0x06, &[&RETH],                  CONNECTED),  // Write First
    (0x07, &[],                       CONNECTED),  // Write Middle
    (0x08, &[],                       CONNECTED),  // Write Last
    (0x09, &[&IMMDT],                 CONNECTED),  // Write Last with Immediate
    (0x0a, &[&RETH],                  CONNECTED),  // Write Only
    (0x0b, &[&RETH, &IMMDT],          CONNECTED),  // Write Only with Immediate
    (0x0c, &[&RETH],                  RELIABLE),   // Read Request
    (0x0d, &[&AETH],                  RELIABLE),   // Read Response First
    (0x0e, &[],                       RELIABLE),   // Read Response Middle
    (0x0f, &[&AETH],                  RELIABLE),   // Read Response Last
    (0x10, &[&AETH],                  RELIABLE),   // Read Response Only
    (0x11, &[&AETH],                  RELIABLE),   // Acknowledge
    (0x12, &[&AETH, &ATOMIC_ACK_ETH], RELIABLE),   // Atomic Acknowledge
    (0x13, &[&ATOMIC_ETH],            RELIABLE),   // Compare and Swap
    (0x14, &[&ATOMIC_ETH],            RELIABLE),   // Fetch and Add
    (0x15, &[],                       &[Rd]),      // Resync
    (0x16, &[&IETH],                  &[Rc, Xrc]), // Send Last with Invalidate
    (0x17, &[&IETH],                  &[Rc, Xrc]), // Send Only with Invalidate
    (0x1c, &[&FETH, &RETH],           RELIABLE),   // Flush
    (0x1d, &[&RETH],                  RELIABLE),   // Atomic Write
];

/// The opcode of a congestion notification on this link.
pub fn cnp(link: Link) -> u8 {
    if link == Link::Roce { 0x81 } else { 0x80 }
}

/// The headers after the BTH, or `None` for an opcode that this core does not know.
pub fn extended_headers(config: &Config, opcode: u8) -> Option<Vec<&'static Header>> {
    if opcode == cnp(config.link) {
        return config.has(Cnp).then(Vec::new);
    }
    let (transport, _, request, response) = TRANSPORTS.iter().find(|row| row.1 == opcode & 0xe0)?;
    let (operation, own, transports) = OPERATIONS.iter().find(|row| row.0 == opcode & 0x1f)?;
    let prefix = if RESPONSES.contains(operation) {
        response
    } else {
        request
    };
    (config.has(*transport) && transports.contains(transport)).then(|| [*prefix, *own].concat())
}
