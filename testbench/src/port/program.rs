//! From a port's settings to register writes.

use ibforge_hdl::registers::RegisterMap;
use ibforge_model::port::{Limits, Qp, Settings};
use ibforge_model::{Opcode, Operation};
use ibforge_sim::bench::{Fields, fields};

use super::signals::of_peer;
use crate::Error;

/// An address and a word.
pub type Write = (u32, u32);

fn entry(
    map: &RegisterMap,
    block: &str,
    index: usize,
    values: &Fields,
) -> Result<Vec<Write>, Error> {
    let found = map
        .block(block)
        .filter(|found| index < found.entries.unwrap_or(1));
    let found =
        found.ok_or_else(|| Error::Input(format!("the port has no {block} entry {index}")))?;
    found
        .writes(index, |name| values.get(name).copied())
        .map_err(Error::Input)
}

/// The writes that set a QP up, PSNs included.
pub fn program_qp(map: &RegisterMap, limits: &Limits, qp: &Qp) -> Result<Vec<Write>, Error> {
    let opcode = Opcode::new(qp.transport, Operation::SendOnly);
    let opcode =
        opcode.ok_or_else(|| Error::Input(format!("no QP has transport {}", qp.transport)))?;
    let mut values = of_peer(&qp.peer);
    values.extend(fields([
        ("number", qp.number.0.into()),
        ("transport", (opcode.0 >> 5).into()),
        ("receive", qp.receive.into()),
        ("send", qp.send.into()),
        ("p_key", qp.p_key.0.into()),
        ("q_key", qp.q_key.0.into()),
        ("mtu", qp.mtu.map_or(0, |mtu| mtu.code().into())),
        ("send_psn", qp.send_psn.0.into()),
        ("recv_psn", qp.recv_psn.unwrap_or_default().0.into()),
        ("psn_known", qp.recv_psn.is_some().into()),
    ]));
    entry(map, "qp", limits.qp_index(qp.number), &values)
}

/// The writes that take a port from reset to `settings`. The last one makes it active.
pub fn program(
    map: &RegisterMap,
    limits: &Limits,
    settings: &Settings,
) -> Result<Vec<Write>, Error> {
    let mut writes = Vec::new();
    for (index, key) in settings.p_keys.iter().enumerate() {
        writes.extend(entry(
            map,
            "p_key",
            index,
            &fields([("p_key", key.0.into())]),
        )?);
    }
    for (index, gid) in settings.gids.iter().enumerate() {
        writes.extend(entry(
            map,
            "gid",
            index,
            &fields([("gid", gid.0), ("enable", 1)]),
        )?);
    }
    for (index, group) in settings.groups().iter().enumerate() {
        let values = fields([
            ("gid", group.gid.0),
            ("p_key", group.p_key.0.into()),
            ("q_key", group.q_key.0.into()),
            ("qp_index", limits.qp_index(group.qp) as u128),
            ("enable", 1),
        ]);
        writes.extend(entry(map, "group", index, &values)?);
    }
    for qp in &settings.qps {
        writes.extend(program_qp(map, limits, qp)?);
    }
    if map.block("mac").is_some() {
        writes.extend(entry(
            map,
            "mac",
            0,
            &fields([("mac", settings.mac.into())]),
        )?);
    }
    let lanes = settings.sl_to_vl.iter().rev();
    let general = fields([
        ("active", settings.active.into()),
        ("promiscuous", settings.promiscuous.into()),
        ("accept_cnp", settings.accept_cnp.into()),
        ("lid", settings.lid.0.into()),
        ("lmc", settings.lmc.into()),
        ("mtu", settings.mtu.code().into()),
        ("vls", (settings.vls.next_power_of_two().ilog2() + 1).into()),
        (
            "sl_to_vl",
            lanes.fold(0, |higher, &vl| higher << 4 | u128::from(vl)),
        ),
    ]);
    writes.extend(entry(map, "general", 0, &general)?);
    Ok(writes)
}
