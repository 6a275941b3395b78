//! The situations that a run of the engine's suite must reach.

use ibforge_model::header::Syndrome;
use ibforge_model::rdma::{Completion, Status, WcOpcode};
use ibforge_model::{Opcode, Packet, Transport};
use ibforge_sim::axi::{Access, Response};

use crate::conform::coverage::Coverage;
use crate::dut::Target;

/// A soak of fewer messages may meet no fault of some kind.
const ENOUGH_MESSAGES: u64 = 1000;

/// The hits of one job. Those outside the planned bins are dropped when it is counted.
#[derive(Default)]
pub struct Hits {
    pub packets: u64,
    pub cycles: u64,
    opcodes: [Vec<u64>; 2],
    lanes: [Vec<u64>; 2],
    others: Coverage,
}

fn bump(counts: &mut Vec<u64>, index: usize) {
    counts.resize(counts.len().max(index + 1), 0);
    counts[index] += 1;
}

fn lane_bin(lane: usize) -> String {
    format!("lane {lane:03}")
}

const DIRECTIONS: [&str; 2] = ["received", "sent"];
const LANES: [&str; 2] = ["read_start", "write_start"];

impl Hits {
    pub fn add(&mut self, group: &str, bin: &str, count: u64) {
        let bins = self.others.0.entry(group.into()).or_default();
        *bins.entry(bin.into()).or_default() += count;
    }

    pub fn packet(&mut self, packet: &Packet, is_sent: bool) {
        self.packets += 1;
        let opcode = packet.bth.unwrap_or_default().opcode;
        bump(&mut self.opcodes[usize::from(is_sent)], opcode.0.into());
        let kind = match packet.aeth.map(|aeth| Syndrome::from(aeth.syndrome)) {
            Some(Syndrome::RnrNak(_)) => "RNR".into(),
            Some(nak @ Syndrome::Nak(_)) => format!("{:#x}", u8::from(nak)),
            _ => return,
        };
        self.add(
            "nak",
            &format!("{kind} {}", DIRECTIONS[usize::from(is_sent)]),
            1,
        );
    }

    pub fn completion(&mut self, completion: &Completion) {
        self.add("status", completion.status.name(), 1);
        if completion.status == Status::Success {
            self.add("completion", completion.opcode.name(), 1);
        }
    }

    pub fn access(&mut self, target: &Target, access: &Access) {
        let lane = access.address as usize % target.bus_bytes();
        bump(&mut self.lanes[usize::from(access.is_write)], lane);
        if access.response != Response::Okay {
            let kind = if access.is_write { "write" } else { "read" };
            self.add("memory_error", kind, 1);
        }
    }

    pub fn count(mut self, target: &Target, coverage: &mut Coverage) {
        for (group, counts) in DIRECTIONS
            .into_iter()
            .zip(std::mem::take(&mut self.opcodes))
        {
            for (code, count) in (0..=u8::MAX).zip(counts) {
                self.add(group, &Opcode(code).name(target.link), count);
            }
        }
        for (group, counts) in LANES.into_iter().zip(std::mem::take(&mut self.lanes)) {
            for (lane, count) in counts.into_iter().enumerate() {
                self.add(group, &lane_bin(lane), count);
            }
        }
        for (group, bins) in self.others.0 {
            let Some(planned) = coverage.0.get_mut(&format!("rdma.{group}")) else {
                continue;
            };
            for (bin, total) in planned {
                *total += bins.get(bin).unwrap_or(&0);
            }
        }
    }
}

/// Every bin, with no hits.
pub fn plan(target: &Target, messages: u64) -> Coverage {
    let mut coverage = Coverage::default();
    let mut add = |group: &str, bin: &str| {
        let bins = coverage.0.entry(format!("rdma.{group}")).or_default();
        bins.insert(bin.into(), 0);
    };
    for direction in DIRECTIONS {
        for opcode in Opcode::all(target.link).filter(|&it| target.options.knows(it, target.link)) {
            if let Some(Transport::Rc | Transport::Uc | Transport::Ud) =
                opcode.transport(target.link)
            {
                add(direction, &opcode.name(target.link));
            }
        }
        for kind in ["RNR", "0x60", "0x61", "0x62", "0x63"] {
            add("nak", &format!("{kind} {direction}"));
        }
    }
    Status::ALL.iter().for_each(|it| add("status", it.name()));
    WcOpcode::ALL
        .iter()
        .for_each(|it| add("completion", it.name()));
    for (group, kind) in LANES.into_iter().zip(["read", "write"]) {
        (0..target.bus_bytes()).for_each(|lane| add(group, &lane_bin(lane)));
        add("memory_error", kind);
    }
    if messages >= ENOUGH_MESSAGES {
        for bin in [
            "dropped",
            "repeated",
            "reordered",
            "corrupted",
            "PSN wrap",
            "QP reused",
        ] {
            add("soak", bin);
        }
    }
    coverage
}
