//! The registers that the engine has beyond the port's. Addresses never change.

use super::verbs::STATUS_BITS;
use crate::blocks::registers::Access::{Counter, ReadWrite, Reported};
use crate::blocks::registers::describe::{bits, part, register, rw};
use crate::blocks::registers::{Block, ENTRY_BYTES, Register, RegisterMap};
use crate::config::Config;
use crate::protocol::reliable::CODE_BITS;

pub const PD_BITS: usize = 16;
pub const RETRY_BITS: usize = 3;
pub const OPEN_READ_BITS: usize = 8;
pub const WINDOW_BITS: usize = 3;

#[rustfmt::skip]
fn qp() -> [Register; 4] {
    [
        rw(0x48, "retry", [
            bits("timeout",       0,  CODE_BITS,  "The ACK timer is 4.096 us times 2 to this power; 0 for none").at_reset(14),
            bits("retry_cnt",     8,  RETRY_BITS, "Resends without progress before the QP fails").at_reset(7),
            bits("rnr_retry",     16, RETRY_BITS, "The same after RNR NAKs; 7 for ever").at_reset(7),
            bits("min_rnr_timer", 24, CODE_BITS,  "The code in its RNR NAKs").at_reset(12),
        ]),
        rw(0x4c, "access", [
            bits("allow_read",   0,  1,       "Its peer may read").at_reset(1),
            bits("allow_write",  1,  1,       "Its peer may write and flush").at_reset(1),
            bits("allow_atomic", 2,  1,       "Its peer may swap and add").at_reset(1),
            bits("pd",           16, PD_BITS, "Protection domain"),
        ]),
        rw(0x50, "limits", [
            bits("max_rd_atomic", 0,  OPEN_READ_BITS, "Reads and atomics that it may have open").at_reset(16),
            bits("window",        8,  WINDOW_BITS,    "It sends 32 times 2 to this power packets ahead of the ACKs").at_reset(3),
            bits("halt",          31, 1,              "Put the QP in error, and keep it there"),
        ]),
        register(Reported, 0x54, "state", [
            bits("cause",  0,  STATUS_BITS, "Why, as an ibv_wc_status"),
            bits("failed", 31, 1,           "The QP is in error"),
        ]),
    ]
}

#[rustfmt::skip]
fn region() -> Vec<Register> {
    vec![
        rw(0x00, "control", [
            bits("read",    0,  1,       "Peers may read"),
            bits("write",   1,  1,       "Peers may write and flush"),
            bits("atomic",  2,  1,       "Peers may swap and add"),
            bits("persist", 3,  1,       "Memory is persistent once it has answered, so a Flush may ask for that"),
            bits("pinned",  4,  1,       "Peers may not invalidate it"),
            bits("pd",      8,  PD_BITS, "Only QPs of this protection domain reach it"),
            bits("enable",  31, 1,       "The entry is in use"),
        ]),
        rw(0x04, "r_key",    [bits("r_key",   0,  32, "R_Key. No other valid entry may have it")]),
        rw(0x08, "va0",      [part("va",      32, 32, "The peer's address of the first byte, bits 63:32")]),
        rw(0x0c, "va1",      [part("va",      0,  32, "Bits 31:0")]),
        rw(0x10, "length0",  [part("length",  32, 32, "Bytes in the region, bits 63:32")]),
        rw(0x14, "length1",  [part("length",  0,  32, "Bits 31:0")]),
        rw(0x18, "address0", [part("address", 32, 32, "The AXI address of the first byte, bits 63:32")]),
        rw(0x1c, "address1", [part("address", 0,  32, "Bits 31:0")]),
        register(Reported, 0x58, "validity", [
            bits("valid", 0, 1, "It is enabled, and no peer has invalidated it since CONTROL was written"),
        ]),
    ]
}

#[rustfmt::skip]
fn counters() -> Vec<Register> {
    let rows = [
        ("resends",           "Times that a requester went back, for any reason"),
        ("timeouts",          "ACK timers that ran out"),
        ("naks_received",     "NAKs other than RNR"),
        ("rnr_naks_received", "RNR NAKs"),
        ("naks_sent",         "NAKs other than RNR"),
        ("rnr_naks_sent",     "RNR NAKs"),
        ("duplicates",        "Requests whose PSN had been taken before"),
        ("memory_errors",     "Cycles in which a packet or an atomic ended with an AXI error"),
        ("completions",       "Completions handed out"),
        ("qp_errors",         "Times that a QP entered the error state by itself"),
    ];
    let counter = |(i, (name, description))| {
        register(Counter { saturates: false }, 4 * i, name, [bits(name, 0, 32, description)])
    };
    rows.into_iter().enumerate().map(counter).collect()
}

/// What a register of the port means in the engine, where that differs.
fn meaning(field: &str) -> Option<&'static str> {
    Some(match field {
        "send_psn" => "The first PSN sent. Writing it restarts the QP's requester",
        "recv_psn" => "The first PSN expected. Writing it restarts the QP's responder",
        "promiscuous" | "accept_cnp" => "It has no effect on the transport",
        "delivered" => "Packets given to the transport",
        "psn_gaps" => "Gaps that responders have met",
        "send_accepted" => "Work requests accepted",
        "send_refused" => "Work requests refused as they were posted",
        "port_xmit_discards" => "PortXmitDiscards: packets without a route",
        _ => return None,
    })
}

pub fn extend(config: &Config, mut map: RegisterMap) -> RegisterMap {
    for block in &mut map.blocks {
        for register in &mut block.registers {
            for field in &mut register.fields {
                field.description = meaning(field.name).unwrap_or(field.description);
            }
            if ["send_psn", "recv_psn"].contains(&register.name) {
                register.access = ReadWrite;
            }
        }
        if block.name == "qp" {
            block.registers.extend(qp());
        }
    }
    map.blocks.push(Block {
        name: "rdma",
        base: 0x0_0800,
        entries: None,
        stride: 0x100,
        is_elsewhere: false,
        description: "The transport's counters",
        registers: counters(),
    });
    map.blocks.push(Block {
        name: "region",
        base: 0x4_0000,
        entries: Some(config.regions),
        stride: ENTRY_BYTES,
        is_elsewhere: true,
        description: "The memory that peers may reach",
        registers: region(),
    });
    map.blocks.sort_by_key(|block| block.base);
    map.module = format!("{}_rdma", config.name);
    map
}
