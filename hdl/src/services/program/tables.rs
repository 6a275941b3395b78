//! The tables that a subnet manager reads and writes: GUIDs, P_Keys, SL to VL, and VL arbitration.

use super::agents::{BAD_ATTRIBUTE, BAD_VALUE, DATA, METHOD, MODIFIER, SET, exchange};
use super::layout::{COUNT, GUID, PREFIX, TEMPORARY, TOP_BIT};
use crate::blocks::registers::ENTRY_BYTES;
use crate::config::Config;
use crate::link::ENTRIES;
use crate::services::assembler::{Assembler, IT, RETURN, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasNone};
use crate::services::isa::{Output, Pulse};

const GUIDS_IN_BLOCK: usize = 8;
const KEYS_IN_BLOCK: usize = 32;
/// In `LINK.CONTROL`.
const ENFORCE: u32 = 1 << 2;

/// Each GUID is the low half of an entry of the GID table.
pub fn guid_cap(config: &Config) -> usize {
    if config.has_gids() { config.gids } else { 1 }
}

pub fn routines(a: &mut Assembler) {
    prefix(a);
    guids(a);
    p_keys(a);
    lanes(a);
}

fn prefix(a: &mut Assembler) {
    let (gid, has_gids) = (|word| register("gid", word), a.config.has_gids());
    a.routine("load_prefix");
    a.only(has_gids, |a| {
        a.tell(Output::Offset, 0)
            .load(gid("control"))
            .jump_if(HasNone, TOP_BIT, RETURN);
        a.set(PREFIX.at(0, 4), gid("gid0"))
            .set(PREFIX.low(4), gid("gid1"))
    });
    a.finish();

    // Into every entry. The first one gets the port's GUID too.
    a.routine("store_prefix");
    if !has_gids {
        a.finish();
        return;
    }
    a.call("load_guid").load(0).call("store_guid");
    let end = (a.config.gids * ENTRY_BYTES) as u32;
    a.load(0).label("next_gid").add(ENTRY_BYTES as u32);
    a.jump_if(AtLeast, end, RETURN)
        .store(TEMPORARY)
        .tell(Output::Offset, IT);
    a.call("lock").load(gid("control")).call("commit_gid");
    a.load(TEMPORARY).jump("next_gid");

    // `GUID`, into the entry at the offset in the accumulator. A GUID of 0 empties it.
    a.routine("store_guid")
        .tell(Output::Offset, IT)
        .call("lock");
    a.write_to(gid("gid2"), GUID.at(0, 4))
        .write_to(gid("gid3"), GUID.low(4));
    a.load(GUID.at(0, 4))
        .or(GUID.low(4))
        .when(Differs, 0, |a| a.load(TOP_BIT));
    // With the accumulator as its first word.
    a.routine("commit_gid")
        .write_to(gid("gid0"), PREFIX.at(0, 4))
        .write_to(gid("gid1"), PREFIX.low(4));
    a.write_to(gid("control"), IT)
        .pulse([Pulse::Unlock])
        .finish();
}

fn guids(a: &mut Assembler) {
    let (gid, cap) = (|word| register("gid", word), guid_cap(a.config));
    let blocks = cap.div_ceil(GUIDS_IN_BLOCK) as u32;
    a.routine("guid_info")
        .call("load_prefix")
        .load(MODIFIER)
        .jump_if(AtLeast, blocks, BAD_VALUE);
    a.left((GUIDS_IN_BLOCK * ENTRY_BYTES).ilog2()).store(COUNT);
    for index in 0..GUIDS_IN_BLOCK {
        let place = DATA.at(8 * index, 8);
        a.set(GUID, place).call("exchange_guid").set(place, GUID);
        a.load(COUNT).add(ENTRY_BYTES as u32).store(COUNT);
    }
    a.jump("reply");

    // That at the offset `COUNT`. The first is the port's own, which stays.
    a.routine("exchange_guid")
        .load(COUNT)
        .jump_if(Equals, 0, "load_guid");
    a.only(cap > 1, |a| {
        a.when(Below, (cap * ENTRY_BYTES) as u32, |a| {
            a.load(METHOD)
                .when(Equals, SET, |a| a.load(COUNT).call("store_guid"));
            a.tell(Output::Offset, COUNT).load(gid("control"));
            a.when(Differs, 0, |a| {
                a.set(GUID.at(0, 4), gid("gid2"))
                    .set(GUID.low(4), gid("gid3"))
                    .finish()
            })
        })
    });
    a.set(GUID, 0).finish();
    a.routine("load_guid")
        .set(GUID.at(0, 4), register("agent", "guid0"))
        .set(GUID.low(4), register("agent", "guid1"))
        .finish();
}

fn p_keys(a: &mut Assembler) {
    let entries = a.config.p_keys;
    a.routine("p_key_table").load(MODIFIER.low(2)).jump_if(
        AtLeast,
        entries.div_ceil(KEYS_IN_BLOCK) as u32,
        BAD_VALUE,
    );
    a.left((4 * KEYS_IN_BLOCK).ilog2()).store(COUNT);
    // The registers give zeros for the entries that a last block lacks.
    let known = entries.min(KEYS_IN_BLOCK);
    for index in 0..known {
        a.load(COUNT).add(4 * index as u32).tell(Output::Offset, IT);
        exchange(a, register("p_key", "p_key"), DATA.at(2 * index, 2));
    }
    a.only(known < KEYS_IN_BLOCK, |a| {
        a.set(DATA.low(2 * (KEYS_IN_BLOCK - known)), 0)
    });
    a.load(METHOD).when(Equals, SET, |a| {
        let control = register("link", "control");
        a.load(control).or(ENFORCE).write_to(control, IT)
    });
    a.jump("reply");
}

fn lanes(a: &mut Assembler) {
    a.routine("sl_to_vl_table");
    for (half, name) in ["sl_to_vl0", "sl_to_vl1"].into_iter().enumerate() {
        let place = DATA.at(4 * half, 4);
        a.load(place).call("mirror").store(place);
        exchange(a, register("general", name), place);
        a.load(place).call("mirror").store(place);
    }
    a.set(DATA.low(DATA.bytes - 8), 0).jump("reply");

    // Reverses the accumulator's nibbles: a register has SL 0 at its low end.
    a.routine("mirror").store(TEMPORARY);
    for byte in 0..4 {
        a.set(COUNT.at(byte, 1), TEMPORARY.at(3 - byte, 1));
    }
    a.load(COUNT).and(0x0f0f_0f0f).left(4).store(TEMPORARY);
    a.load(COUNT)
        .right(4)
        .and(0x0f0f_0f0f)
        .or(TEMPORARY)
        .finish();

    a.routine("vl_arbitration_table");
    if a.config.vls == 1 {
        a.jump(BAD_ATTRIBUTE);
        return;
    }
    for (block, table) in [(1, "vl_low"), (3, "vl_high")] {
        a.load(MODIFIER.at(0, 2)).when(Equals, block, |a| {
            for index in 0..ENTRIES {
                a.tell(Output::Offset, 4 * index as u32);
                exchange(a, register(table, "entry"), DATA.at(2 * index, 2));
            }
            a.set(DATA.low(DATA.bytes - 2 * ENTRIES), 0).jump("reply")
        });
    }
    a.jump(BAD_VALUE);
}
