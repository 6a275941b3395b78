//! Each QP's PSN, which traffic moves on and software sets, both at any time.
//!
//! Neither can wait for the other, so each has its own memory, and a pair of marks tells which
//! wrote last. A packet or message passes two stages: its QP is looked up, then its PSN is used.

use crate::blocks::ram::{At, ram};
use crate::blocks::registers::Store;
use crate::rtl::{Expr, Module, RamStyle, concat, ones};

/// When a packet or message moves.
pub struct Steps<'a> {
    /// It enters stage 1, and its QP's settings are read. One that never shifts does no harm.
    pub lookup: At<'a>,
    /// It enters stage 2, which it holds until the next one does.
    pub shift: &'a Expr,
    /// Its QP's PSN becomes `next`.
    pub update: &'a Expr,
}

pub struct Psn {
    /// That of the QP in stage 2.
    pub current: Expr,
    /// That of the QP which the registers address, a cycle late.
    pub addressed: Expr,
}

pub fn track(
    m: &Module,
    (name, purpose): (&str, &str),
    set: &Store,
    steps: &Steps,
    next: impl FnOnce(&Expr) -> Expr,
) -> Psn {
    let &Steps {
        lookup,
        shift,
        update,
    } = steps;
    let scope = m.nest(name, purpose);
    scope.timing("2 stages from the look-up");
    let set_index = set.index.resize(lookup.address.width());
    let index1 = m.reg_if("index1", lookup.enable, lookup.address);
    let index2 = m.reg_if("index2", shift, &index1);
    let current = m.later_reg(name, set.data.width());
    let next = m.wire("next", next(&current));

    // What was looked up before software set its PSN carries on, and leaves the new PSN alone.
    // Software's address stands for a cycle before it writes.
    let addressed = m.reg("set_index", &set_index);
    let is_set = |index: &Expr| &set.enable & addressed.equals(index);
    let stale1 = m.state("stale1", ones(1));
    let stale2 = m.state("stale2", ones(1));
    let stale1_now = m.wire("stale1_now", &stale1 | is_set(&index1));
    let stale2_now = m.wire("stale2_now", &stale2 | is_set(&index2));
    m.next(
        &stale1,
        lookup.enable.mux(is_set(lookup.address), &stale1_now),
    );
    m.next(&stale2, shift.mux(&stale1_now, &stale2_now));
    // An update is known late in its cycle, so its mark is made in the next one.
    let is_due = m.control("mark_is_due", update & !&stale2_now);
    let due = m.reg("index3", &index2);
    let write = m.wire("write", &is_due & !is_set(&due));

    let (new_set_mark, new_use_mark) = (
        m.later_wire("new_set_mark", 1),
        m.later_wire("new_use_mark", 1),
    );
    let style = RamStyle::Distributed;
    let set_marks = m.memory("set_marks", style, &set.enable, &set_index, &new_set_mark);
    let use_marks = m.memory("use_marks", style, &write, &due, &new_use_mark);
    let mark = |marks: &Expr, index: &Expr| m.read("mark", marks, index);
    m.assign(&new_set_mark, !mark(&use_marks, &set_index));
    m.assign(&new_use_mark, mark(&set_marks, &due));
    let read = |reader: &str, at: At| {
        let own = |part: &str| format!("{reader}_{part}");
        let marks = concat([mark(&set_marks, at.address), mark(&use_marks, at.address)]);
        let by_software = At {
            enable: &set.enable,
            address: &set_index,
        };
        // The marks hide a stale update.
        let by_traffic = At {
            enable: update,
            address: &index2,
        };
        let is_unmarked = m.reg_if(
            &own("unmarked"),
            at.enable,
            &is_due & due.equals(at.address),
        );
        (m.reg_if(&own("marks"), at.enable, marks).parity() & !is_unmarked).mux(
            ram(m, &own("set"), by_software, &set.data, at),
            ram(m, &own("used"), by_traffic, &next, at),
        )
    };

    // The memories lack the updates of the two that are ahead in the pipeline.
    let is_in_2 = m.wire("is_in_2", !&stale2 & index2.equals(lookup.address));
    let stored = m.reg_if("overtaken", lookup.enable, update & &is_in_2).mux(
        m.reg_if("forwarded", lookup.enable, &next),
        read("stored", lookup),
    );
    let follows = shift.mux(!&stale1 & index1.equals(lookup.address), is_in_2);
    let follows = m.reg_if("follows", lookup.enable, follows);
    let loads = m.wire("loads", shift & !follows);
    m.next_if(&current, &loads | update, loads.mux(stored, &next));

    let addressed = read(
        "read",
        At {
            enable: &ones(1),
            address: &set_index,
        },
    );
    Psn {
        current,
        addressed: m.wire(&format!("addressed_{name}"), addressed),
    }
}
