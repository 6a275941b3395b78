//! Reading and writing the chosen QP's registers.

use super::layout::{ENTRY, HALT, NUMBER, PATH, entry};
use crate::services::assembler::{Assembler, IT, qp};
use crate::services::isa::Pulse;

pub fn routines(a: &mut Assembler) {
    let mut path = a.qp_registers();
    path.retain(|(name, _)| name.starts_with("peer_"));

    a.routine("load_path");
    // The program also looks at registers that this port may lack.
    a.only(!a.config.has_gids(), |a| a.set(PATH, 0));
    a.set(entry::P_KEY, qp("p_key"));
    for &(name, offset) in &path {
        a.set(ENTRY.at(offset, 4), qp(name));
    }
    a.finish();
    if !a.has.cm && !a.has.neighbours {
        return;
    }

    // The accumulator is zero if the peer's address is an IPv4 one.
    a.routine("is_ipv4").load(entry::GID.at(8, 4)).xor(0xffff);
    a.or(entry::GID.at(0, 4)).or(entry::GID.at(4, 4)).finish();

    if a.has.cm {
        // Leaves the lock held.
        a.routine("store_path").call("lock");
        for &(name, offset) in &path {
            a.write(name, ENTRY.at(offset, 4));
        }
        a.finish();
        a.routine("load_number")
            .load(qp("control"))
            .and(NUMBER)
            .finish();
    }

    a.routine("halt")
        .call("lock")
        .load(qp("limits"))
        .or(HALT)
        .write("limits", IT);
    // Brings what has been written into force.
    a.routine("commit").load(qp("control"));
    // The same, with the accumulator as the first word.
    a.routine("commit_as")
        .write("control", IT)
        .pulse([Pulse::Unlock])
        .finish();
}
