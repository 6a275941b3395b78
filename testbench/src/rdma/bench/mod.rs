//! The engine's speed in simulated cycles. Every byte that it moves is also checked.

mod bursts;
pub mod chart;
pub mod incast;
mod pair;
mod transfer;

use ibforge_model::rdma::WrOpcode;
use serde::Serialize;

use super::EngineDut;
use crate::{Error, parallel};
use pair::Cable;
pub use pair::{MEMORY_LATENCY, MTU};
use transfer::Transfer;

/// The targets are for this bus.
const TARGET_WIDTH: usize = 512;
pub const TARGET_SHARE: f64 = 0.98;
/// 80 million a second at 322 MHz.
pub const TARGET_CYCLES: f64 = 322.0 / 80.0;
const LONG: usize = 1 << 20;
const SMALL: usize = 64;
const MANY_QPS: usize = 256;
/// Of the charts' cable, in cycles: about what two MACs and a switch take.
pub const CABLE_DELAY: u64 = 160;
pub const LOSSY_BYTES: usize = 64 << 10;
const LOSSES: [f64; 5] = [0.001, 0.003, 0.01, 0.033, 0.1];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Long,
    Small,
    Acks,
    RequestLatency,
    AckLatency,
    /// A point of the chart against size.
    Size,
    /// A point of the chart against loss.
    Loss,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Row {
    pub test: Kind,
    /// What the Verilog is: `requester` or `responder`.
    pub role: &'static str,
    pub operation: &'static str,
    pub message_bytes: usize,
    /// Those that were timed. A rate of small Writes or of ACKs is timed from the first completion.
    pub messages: usize,
    pub qps: usize,
    pub aligned: bool,
    pub loss: f64,
    pub cycles: u64,
    /// The beats of the packets that carry the data, or of the ACKs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub least_cycles: Option<u64>,
    pub overflows: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meets_target: Option<bool>,
}

impl Row {
    /// Of the bus's line rate.
    pub fn share(&self) -> Option<f64> {
        Some(self.least_cycles? as f64 / self.cycles as f64)
    }

    pub fn cycles_per_message(&self) -> f64 {
        self.cycles as f64 / self.messages as f64
    }

    /// Payload in Gb/s, if the clock ran at `mhz`.
    pub fn gbps(&self, mhz: f64) -> f64 {
        8.0 * (self.messages * self.message_bytes) as f64 * mhz / self.cycles as f64 / 1000.0
    }

    fn judge(&self) -> Option<bool> {
        let is_quick = match (self.test, self.role) {
            (Kind::Long, _) => self.share()? >= TARGET_SHARE,
            (Kind::Small, "requester") => self.cycles_per_message() <= TARGET_CYCLES,
            (Kind::Acks, _) => self.cycles <= self.least_cycles?,
            _ => return None,
        };
        Some(is_quick && self.overflows == 0)
    }
}

/// What is to be measured.
pub struct Plan(Vec<(Kind, Transfer)>);

impl Plan {
    /// Each transfer has about `packets` packets. `mhz` matters only to the timers.
    pub fn new(dut: &EngineDut, packets: usize, has_chart: bool, mhz: f64) -> Self {
        let transfer = |is_requester, opcode, most_bytes: usize| {
            let message_bytes = most_bytes.min(packets * MTU);
            Transfer {
                is_requester,
                opcode,
                message_bytes,
                messages: packets / message_bytes.div_ceil(MTU),
                qps: 1,
                is_aligned: true,
                cable: Cable {
                    delay: 0,
                    loss: 0.0,
                    mhz,
                },
            }
        };
        let (mut plan, operations) = (Vec::new(), [WrOpcode::Write, WrOpcode::Read]);
        for (opcode, is_requester) in operations
            .into_iter()
            .flat_map(|op| [(op, true), (op, false)])
        {
            let long = transfer(is_requester, opcode, LONG);
            plan.extend(
                [true, false].map(|is_aligned| (Kind::Long, Transfer { is_aligned, ..long })),
            );
        }
        let small = |is_requester| transfer(is_requester, WrOpcode::Write, SMALL);
        for (kind, is_requester) in [
            (Kind::Small, true),
            (Kind::Small, false),
            (Kind::Acks, true),
        ] {
            let counts = [1, dut.target.config.qps.min(MANY_QPS)];
            plan.extend(counts.map(|qps| {
                (
                    kind,
                    Transfer {
                        qps,
                        ..small(is_requester)
                    },
                )
            }));
        }
        plan.extend([
            (Kind::RequestLatency, small(true)),
            (Kind::AckLatency, small(false)),
        ]);
        for opcode in operations.into_iter().filter(|_| has_chart) {
            let distant = |bytes, loss| {
                let mut point = transfer(true, opcode, bytes);
                (point.cable.delay, point.cable.loss) = (CABLE_DELAY, loss);
                point
            };
            let sizes = (6..=20).step_by(2).map(|power| 1 << power);
            let sizes = sizes.filter(|&bytes| bytes <= packets * MTU);
            plan.extend(sizes.map(|bytes| (Kind::Size, distant(bytes, 0.0))));
            plan.extend(LOSSES.map(|loss| (Kind::Loss, distant(LOSSY_BYTES, loss))));
        }
        Self(plan)
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// `progress` is called as each row ends.
    pub fn run(&self, dut: &EngineDut, progress: impl Fn() + Sync) -> Result<Vec<Row>, Error> {
        let rows = parallel::map(&self.0, 0, |(kind, transfer)| {
            measure(dut, *kind, transfer).inspect(|_| progress())
        });
        rows.into_iter().collect()
    }
}

fn measure(dut: &EngineDut, test: Kind, transfer: &Transfer) -> Result<Row, Error> {
    let (messages, cycles, least_cycles, overflows) = match test {
        Kind::RequestLatency => (1, bursts::request_latency(dut, transfer.cable)?, None, 0),
        Kind::AckLatency => (1, bursts::ack_latency(dut, transfer.cable)?, None, 0),
        Kind::Acks => {
            let acks = bursts::acks(dut, transfer.qps, transfer.cable)?;
            (
                acks.count,
                acks.cycles,
                Some(acks.least_cycles),
                acks.overflows,
            )
        }
        _ => {
            let timed = transfer.run(dut)?;
            let (messages, cycles) = match test {
                Kind::Small => (transfer.messages - 1, timed.cycles - timed.first),
                _ => (transfer.messages, timed.cycles),
            };
            let least = messages as u64 * transfer.beats(dut);
            (messages, cycles, Some(least), timed.overflows)
        }
    };
    let mut row = Row {
        test,
        role: if transfer.is_requester {
            "requester"
        } else {
            "responder"
        },
        operation: transfer.opcode.name(),
        message_bytes: transfer.message_bytes,
        messages,
        qps: transfer.qps,
        aligned: transfer.is_aligned,
        loss: transfer.cable.loss,
        cycles,
        least_cycles,
        overflows,
        meets_target: None,
    };
    let has_target = dut.target.config.width == TARGET_WIDTH;
    row.meets_target = row.judge().filter(|_| has_target);
    Ok(row)
}
