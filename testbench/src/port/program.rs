//! From a port's settings to register writes. A value for which the map has no field is left out.

use ibforge_hdl::registers::RegisterMap;
use ibforge_model::port::{Limits, Qp, Region, Settings};
use ibforge_model::{Opcode, Operation};
use ibforge_sim::bench::{Fields, fields};

use super::entry::{Write, entry};
use super::services::program_services;
use super::signals::of_peer;
use crate::Error;

/// All of a QP's entry but its PSNs.
fn of_qp(map: &RegisterMap, limits: &Limits, qp: &Qp) -> Result<Fields, Error> {
    // A plain port has no connection manager, whatever an engine of its options would have.
    let is_open = !(qp.awaits_connection(limits) && map.block("listener").is_some());
    let opcode = Opcode::new(qp.transport, Operation::SendOnly);
    let opcode =
        opcode.ok_or_else(|| Error::Input(format!("no QP has transport {}", qp.transport)))?;
    let (mut values, own) = (of_peer(&qp.peer), &qp.attributes);
    values.extend(fields([
        ("number", qp.number.0.into()),
        ("transport", (opcode.0 >> 5).into()),
        ("receive", (qp.receive && is_open).into()),
        ("send", (qp.send && is_open).into()),
        ("p_key", qp.p_key.0.into()),
        ("q_key", qp.q_key.0.into()),
        ("mtu", qp.mtu.map_or(0, |mtu| mtu.code().into())),
        ("timeout", own.timeout.into()),
        ("retry_cnt", own.retry_cnt.into()),
        ("rnr_retry", own.rnr_retry.into()),
        ("min_rnr_timer", own.min_rnr_timer.into()),
        ("max_rd_atomic", own.max_rd_atomic.into()),
        ("window", (own.window / 32).max(1).ilog2().into()),
        ("pd", own.pd.into()),
        ("allow_read", own.access.read.into()),
        ("allow_write", own.access.write.into()),
        ("allow_atomic", own.access.atomic.into()),
        ("halt", 0),
    ]));
    Ok(values)
}

/// The writes that set a QP up, PSNs included. Its listeners stay as they are.
pub fn program_qp(map: &RegisterMap, limits: &Limits, qp: &Qp) -> Result<Vec<Write>, Error> {
    start_qp(map, limits, qp, Fields::new())
}

fn start_qp(
    map: &RegisterMap,
    limits: &Limits,
    qp: &Qp,
    mut values: Fields,
) -> Result<Vec<Write>, Error> {
    values.extend(of_qp(map, limits, qp)?);
    values.extend(fields([
        ("send_psn", qp.send_psn.0.into()),
        ("recv_psn", qp.recv_psn.unwrap_or_default().0.into()),
        ("psn_known", qp.recv_psn.is_some().into()),
    ]));
    entry(map, "qp", limits.qp_index(qp.number), &values)
}

/// The writes that put an engine's QP in the error state.
pub fn halt_qp(map: &RegisterMap, limits: &Limits, qp: &Qp) -> Result<Vec<Write>, Error> {
    let mut values = of_qp(map, limits, qp)?;
    values.insert("halt".into(), 1);
    entry(map, "qp", limits.qp_index(qp.number), &values)
}

/// The writes that fill or empty an entry of an engine's region table.
pub fn program_region(
    map: &RegisterMap,
    index: usize,
    region: Option<&Region>,
) -> Result<Vec<Write>, Error> {
    let Some(region) = region else {
        return entry(map, "region", index, &fields([("enable", 0)]));
    };
    let values = fields([
        ("enable", 1),
        ("r_key", region.r_key.into()),
        ("va", region.va.into()),
        ("length", region.length.into()),
        ("address", region.address.into()),
        ("read", region.access.read.into()),
        ("write", region.access.write.into()),
        ("atomic", region.access.atomic.into()),
        ("persist", region.access.persist.into()),
        ("pd", region.pd.into()),
        ("pinned", region.pinned.into()),
    ]);
    entry(map, "region", index, &values)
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
    // A port that only sends has no groups to join.
    let groups = map.block("group").map_or(Vec::new(), |_| settings.groups());
    for (index, group) in groups.iter().enumerate() {
        let values = fields([
            ("gid", group.gid.0),
            ("p_key", group.p_key.0.into()),
            ("q_key", group.q_key.0.into()),
            ("qp_index", limits.qp_index(group.qp) as u128),
            ("enable", 1),
        ]);
        writes.extend(entry(map, "group", index, &values)?);
    }
    if map.block("region").is_some() {
        for (index, region) in settings.regions.iter().enumerate() {
            writes.extend(program_region(map, index, Some(region))?);
        }
    }
    for qp in &settings.qps {
        let listeners = settings.listeners.iter().rev();
        let bits = listeners.fold(0, |higher, it| {
            higher << 1 | u128::from(it.qps.contains(&qp.number))
        });
        writes.extend(start_qp(map, limits, qp, fields([("listeners", bits)]))?);
    }
    writes.extend(program_services(map, settings)?);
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
