//! What the sender does for a user's or a vendor's headers and opcodes.

use crate::protocol::framings::bytes_of;
use crate::protocol::header::Header;
use crate::protocol::headers::BTH;
use crate::protocol::keywords::Transport::{self, Raw, Uc, Ud};
use crate::protocol::layouts::Layouts;
use crate::protocol::limits::{ICRC_BYTES, ROCE_MAX_BYTES};
use crate::protocol::mtu::MOST_BITS;
use crate::protocol::opcodes::Opcode;
use crate::rtl::{Expr, Module, lit, zeros};

fn sendable(layouts: &Layouts) -> impl Iterator<Item = &Opcode> {
    let opcodes = layouts.opcodes.iter();
    opcodes.filter(|opcode| matches!(opcode.transport, Uc | Ud | Raw))
}

/// Whether there are opcodes to ask for by their code.
pub fn has_opcodes(layouts: &Layouts) -> bool {
    sendable(layouts).any(Opcode::is_described)
}

/// The headers whose fields come with each message.
pub fn headers(layouts: &Layouts) -> Vec<&Header> {
    let is_sent =
        |header: &&Header| header.is_described && sendable(layouts).any(|it| it.has(header));
    layouts.headers.iter().filter(is_sent).collect()
}

/// Whether `opcode` is one that a QP may be asked for.
pub fn suits(m: &Module, layouts: &Layouts, opcode: &Expr, is_ud: &Expr) -> Expr {
    let [ud, uc] = [Ud, Uc].map(|transport| {
        let suits = |it: &Opcode| it.is_described() && [transport, Raw].contains(&it.transport);
        let name = format!("suits_{transport}");
        layouts.opcodes.test(m, &name, opcode, suits)
    });
    is_ud.mux(ud, uc)
}

/// Whether a message's headers may leave a packet no room for this payload.
pub fn lacks_room(
    m: &Module,
    layouts: &Layouts,
    opcode: Option<&Expr>,
    is_ud: &Expr,
    payload_len: &Expr,
) -> Expr {
    // A routed packet has the least.
    let most = ROCE_MAX_BYTES - BTH.bytes - ICRC_BYTES;
    let room = |opcode: &Opcode| most - bytes_of(&opcode.headers);
    if sendable(layouts).all(|opcode| room(opcode) >= 1 << MOST_BITS) {
        return zeros(1);
    }
    let least = |transport: Transport| {
        let usual = sendable(layouts).filter(|it| !it.is_described() && it.transport == transport);
        lit(payload_len.width(), usual.map(room).min().unwrap_or(most))
    };
    let usual = is_ud.mux(least(Ud), least(Uc));
    let opcode = opcode.cloned().unwrap_or(BTH.opcode.constant(0));
    let own = layouts.opcodes.table(m, "own_room", &opcode, |opcode| {
        lit(payload_len.width(), room(opcode))
    });
    !payload_len.at_most(m.wire("room", opcode.any().mux(own, usual)))
}
