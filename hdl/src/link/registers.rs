//! The link layer's registers. Addresses never change.

use super::sizes::Sizes;
use crate::blocks::registers::Access::{Counter, Live, ReadOnly, Reported};
use crate::blocks::registers::describe::{bits, register, rw};
use crate::blocks::registers::{Block, RegisterMap, Written};
use crate::config::Config;
use crate::lists::those;
use crate::port::Chassis;
use crate::rtl::{Expr, bundle, lit, zeros};

/// The entries of each arbitration table.
pub const ENTRIES: usize = 8;

bundle! {
    pub struct Control {
        pub unmanaged: Expr,
        pub disable: Expr,
        enforce: Expr,
        pub credit_period: Expr,
        pub high_limit: Expr,
    }
}

bundle! {
    pub struct Entry {
        pub weight: Expr,
        pub vl: Expr,
    }
}

pub struct Settings {
    pub control: Control,
    pub state: Written,
    /// The tables of high and of low priority, if there is more than one VL.
    pub tables: Option<[Vec<Entry>; 2]>,
}

/// The data VLs, coded as in PortInfo.
pub fn vl_cap(config: &Config) -> usize {
    config.vls.ilog2() as usize + 1
}

impl Settings {
    /// They also bind the port to the VLs that there are, and to its P_Key table.
    pub fn read(chassis: &mut Chassis) -> Self {
        let shape = Control {
            unmanaged: zeros(1),
            disable: zeros(1),
            enforce: zeros(1),
            credit_period: zeros(16),
            high_limit: zeros(8),
        };
        let entry = Entry {
            weight: zeros(8),
            vl: zeros(4),
        };
        let config = chassis.context.config;
        let own = Self {
            control: chassis.settings("link", &shape),
            state: chassis.written("link", "link_state"),
            tables: (config.vls > 1)
                .then(|| ["vl_high", "vl_low"].map(|table| chassis.entries(table, &entry))),
        };
        let port = &mut chassis.context;
        port.enforces_partitions = own.control.enforce.clone();
        let subnet = port.tables.settings.general.subnet.as_mut();
        let vls = &mut subnet.expect("an InfiniBand port").vls;
        let most = lit(vls.width(), vl_cap(config));
        let vls_in_use = vls.below(vl_cap(config)).mux(&*vls, most);
        *vls = port.m.reg("operational_vls", vls_in_use);
        own
    }
}

#[rustfmt::skip]
pub fn extend(config: &Config, mut map: RegisterMap) -> RegisterMap {
    let link = vec![
        rw(0x00, "control", [
            bits("unmanaged", 0, 1, "The link becomes Active by itself, with no subnet manager"),
            bits("disable",   1, 1, "It stays Down, and phy_disable is high"),
            bits("enforce",   2, 1, "A QP works only while the P_Key table has its key"),
        ]),
        register(Live, 0x04, "link_state", [
            bits("link_state", 0, 3, "1 Down, 2 Initialize, 3 Armed, 4 Active. A write asks for Down, or for the next state"),
        ]),
        rw(0x08, "credit_period", [
            bits("credit_period", 0, 16, "Microseconds after which each VL's credits are told again").at_reset(50),
        ]),
        rw(0x0c, "high_limit", [
            bits("high_limit", 0, 8, "VLHighLimit: units of 4 KiB of high priority before a packet of low; 255 for no limit"),
        ]),
        register(ReadOnly, 0x10, "lanes", [
            bits("data_vls", 0,  4,  "Data VLs").at_reset(config.vls),
            bits("quota",    16, 12, "Blocks of credit that each is kept at, while the buffer has room").at_reset(Sizes::of(config).quota),
        ]),
        register(Reported, 0x14, "waiting", [
            bits("waiting", 0, config.vls, "A bit for each data VL that has a packet, and not the credits for it"),
        ]),
    ];
    let counters = [
        ("link_errors",     16, "Flow-control packets with a wrong CRC or Op, or that the PHY marked as bad"),
        ("link_discards",   16, "Packets not sent: they were spoiled, or the state or their VL did not let them through"),
        ("link_refusals",   16, "Packets received in a state that does not let them through"),
        ("credit_overruns", 16, "Packets received for which the peer had no credits"),
        ("link_downed",     8,  "LinkDownedCounter: times that phy_up has fallen"),
        ("link_recoveries", 8,  "LinkErrorRecoveryCounter: cycles of phy_recovered"),
        ("symbol_errors",   16, "SymbolErrorCounter: cycles of phy_symbol_error"),
    ];
    let counter = |(i, (name, width, description))| {
        register(Counter { saturates: true }, 4 * i, name, [bits(name, 0, width, description)])
    };
    let entry = || vec![rw(0, "entry", [
        bits("weight", 0, 8, "Blocks of 64 bytes in a turn; 0 for none"),
        bits("vl",     8, 4, "The VL"),
    ])];
    let block = |base, name, entries, stride, registers, description| {
        Block { name, base, entries, stride, is_elsewhere: false, description, registers }
    };
    let counters = counters.into_iter().enumerate().map(counter).collect();
    map.blocks.extend(those([
        (true,           block(0x0a00, "link", None, 0x20, link, "The link layer")),
        (true,           block(0x0b00, "link_count", None, 0x20, counters, "Its counters")),
        (config.vls > 1, block(0x0c00, "vl_high", Some(ENTRIES), 4, entry(), "VL arbitration: the table of high priority")),
        (config.vls > 1, block(0x0d00, "vl_low", Some(ENTRIES), 4, entry(), "The table of low priority")),
    ]));
    map.blocks.sort_by_key(|block| block.base);
    map
}
