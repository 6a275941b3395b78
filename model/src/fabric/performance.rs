//! The performance agent.

use super::agents::{PORT_NUMBER, RESPONSE_TIME, Refusal, Request, require};
use crate::port::Port;

/// The extended counters, but for those of unicast and multicast, and PortXmitWait.
const CAPABILITIES: u64 = 0x400 | 0x1000;
const ALL_PORTS: u8 = 0xFF;
/// The place of CounterSelect2, whose bits follow those of CounterSelect here.
const SECOND_SELECTION: usize = 18;

/// Each field, its bit in a selection, and the counters that add up to it.
const COUNTERS: [(&str, u8, &[&str]); 13] = [
    ("symbol_error_counter", 0, &["symbol_errors"]),
    ("link_error_recovery_counter", 1, &["link_recoveries"]),
    ("link_downed_counter", 2, &["link_downed"]),
    ("port_rcv_errors", 3, &["port_rcv_errors", "link_errors"]),
    (
        "port_rcv_remote_physical_errors",
        4,
        &["port_rcv_remote_physical_errors"],
    ),
    (
        "port_xmit_discards",
        6,
        &["port_xmit_discards", "link_discards"],
    ),
    (
        "port_rcv_constraint_errors",
        8,
        &["port_rcv_constraint_errors"],
    ),
    ("vl15_dropped", 11, &["vl15_dropped"]),
    ("port_xmit_data", 12, &["port_xmit_data"]),
    ("port_rcv_data", 13, &["port_rcv_data"]),
    ("port_xmit_pkts", 14, &["port_xmit_pkts"]),
    ("port_rcv_pkts", 15, &["port_rcv_pkts"]),
    ("port_xmit_wait", 16, &["port_xmit_wait"]),
];
/// By their bits in a selection.
const EXTENDED: [&str; 4] = [
    "port_xmit_data",
    "port_rcv_data",
    "port_xmit_pkts",
    "port_rcv_pkts",
];

impl Port {
    pub(super) fn performance(&mut self, request: &mut Request) -> Result<(), Refusal> {
        let name = request.mad.view().name().ok_or(Refusal::Attribute)?;
        if name == "ClassPortInfo" {
            require(!request.is_set, Refusal::Attribute)?;
            request.data().fill(0);
            request.put([
                ("agent_base_version", 1),
                ("agent_class_version", 1),
                ("capability_mask", CAPABILITIES),
                ("resp_time_value", RESPONSE_TIME.into()),
            ]);
            return Ok(());
        }
        let port = request.get("port_select") as u8;
        require(port <= PORT_NUMBER || port == ALL_PORTS, Refusal::Value)?;
        let second = request.data()[SECOND_SELECTION];
        let selection =
            (request.get("counter_select") | u64::from(second) << 16) * u64::from(request.is_set);
        request.data()[4..].fill(0);
        let counters = self.counters_mut();
        if name == "PortCountersExtended" {
            for (bit, field) in EXTENDED.into_iter().enumerate() {
                let total = counters.total(field);
                *total *= !selection >> bit & 1;
                request.put([(field, *total)]);
            }
            return Ok(());
        }
        request.data()[SECOND_SELECTION] = second;
        for (field, bit, parts) in COUNTERS {
            if selection >> bit & 1 == 1 {
                parts.iter().for_each(|part| counters.clear(part));
            }
            let sum: u64 = parts.iter().map(|part| u64::from(counters.get(part))).sum();
            request.put([(
                field,
                if parts.len() > 1 {
                    sum.min(0xFFFF)
                } else {
                    sum
                },
            )]);
        }
        Ok(())
    }
}
