//! Throughput and latency in simulated cycles. Every packet is also checked against the model.

pub mod chart;
pub mod rates;

use std::sync::Arc;

use serde::Serialize;

use crate::case::Case;
use crate::cores::CoreBench;
use crate::dut::{Dut, Side, Target};
use crate::scoreboard::Setup;
use crate::traffic::{Shape, Traffic};
use crate::{Error, bus, parallel};

/// Back-to-back packets through one core, into a sink that is always ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Row {
    pub direction: Side,
    /// The size of each packet, CRCs included; none for a mix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packet_bytes: Option<usize>,
    pub packets: u64,
    pub total_bytes: u64,
    /// From the first beat on the wire side to the last, both counted.
    pub wire_cycles: u64,
    /// The fewest cycles in which this bus can carry the packets.
    pub least_cycles: u64,
    /// From the first beat offered to the first beat out.
    pub latency_cycles: u64,
}

impl Row {
    pub fn stalls(&self) -> u64 {
        self.wire_cycles.saturating_sub(self.least_cycles)
    }

    pub fn cycles_per_packet(&self) -> f64 {
        self.wire_cycles as f64 / self.packets as f64
    }

    /// Packet bits per second, in Gb/s, if the clock ran at `mhz`.
    pub fn gbps(&self, mhz: f64) -> f64 {
        8.0 * self.total_bytes as f64 * mhz / self.wire_cycles as f64 / 1000.0
    }
}

/// A packet size and a way to make it.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub bytes: usize,
    shape: Shape,
    payload_len: usize,
}

/// Every size that a core's good packets have, each with as much payload as it can hold.
pub fn sizes(target: &Target) -> Vec<Size> {
    let mut shapes = Traffic::new(target, 0).one_for_each(|shape| {
        (
            shape.outer.format,
            shape.opcode.is_some(),
            shape.header_len(),
        )
    });
    shapes.sort_by_key(|shape| (shape.opcode.is_none(), shape.header_len()));
    let mut sizes = std::collections::BTreeMap::new();
    for shape in shapes {
        let size = |payload_len| {
            let frame = ibforge_model::build(&shape.blank(payload_len), &target.options);
            let bytes = frame.ok()?.bytes.len();
            Some(Size {
                bytes,
                shape,
                payload_len,
            })
        };
        let (Some(sample), capacity) = (size(64), shape.capacity()) else {
            continue;
        };
        for payload_len in (0..=capacity).step_by(4) {
            // Only the sizes that are still missing are worth building.
            let is_new =
                payload_len == 0 || !sizes.contains_key(&(sample.bytes + payload_len - 64));
            if is_new && let Some(size) = size(payload_len) {
                sizes.entry(size.bytes).or_insert(size);
            }
        }
    }
    sizes.into_values().collect()
}

fn measure(
    dut: &Dut,
    packet_bytes: Option<usize>,
    cases: impl Iterator<Item = Arc<Case>>,
) -> Result<Row, Error> {
    let mut board = CoreBench::start(dut, Setup::default(), None)?;
    board.allow_stalls();
    let (mut sizes, mut first, mut last) = (Vec::new(), None, 0);
    let mut collect = |board: &mut CoreBench| {
        while let Some(passed) = board.pop() {
            let (wire, frame) = match dut.side {
                Side::Rx => (passed.sent, &passed.case.stimulus.frame),
                Side::Tx => (passed.received, &passed.output),
            };
            sizes.push(frame.data.len());
            first.get_or_insert((wire.first, passed.received.first - passed.sent.offered));
            last = wire.last;
        }
    };
    board.warm_up()?;
    for (case, index) in cases.zip(1..) {
        board.push(index, case)?;
        collect(&mut board);
    }
    board.drain()?;
    collect(&mut board);
    let (first, latency_cycles) = first.unwrap_or_default();
    let config = &dut.target.config;
    Ok(Row {
        direction: dut.side,
        packet_bytes,
        packets: sizes.len() as u64,
        total_bytes: sizes.iter().sum::<usize>() as u64,
        wire_cycles: last + 1 - first,
        least_cycles: bus::least_cycles(config.width, config.segmented, sizes),
        latency_cycles,
    })
}

fn case(dut: &Dut, traffic: &mut Traffic, size: Size) -> Arc<Case> {
    let stimulus = traffic.good(dut.side, size.shape, size.payload_len);
    Arc::new(Case::new(&dut.target, dut.side, stimulus))
}

/// One row for each core and size. `progress` is called as each ends.
pub fn sweep(
    duts: &[Dut],
    sizes: &[Size],
    packets: usize,
    progress: impl Fn() + Sync,
) -> Result<Vec<Row>, Error> {
    let mut rows = Vec::new();
    for dut in duts {
        let traffic = Traffic::new(&dut.target, 0);
        rows.extend(parallel::map(sizes, 0, |&size| {
            let mut traffic = traffic.with_seed(size.bytes as u64);
            let cases = [(); 2].map(|()| case(dut, &mut traffic, size));
            let row = measure(
                dut,
                Some(size.bytes),
                cases.into_iter().cycle().take(packets),
            );
            progress();
            row
        }));
    }
    rows.into_iter().collect()
}

/// One row for each core, on a random mix of opcodes and sizes.
pub fn mix(duts: &[Dut], packets: usize, seed: u64) -> Result<Vec<Row>, Error> {
    let rows = parallel::map(duts, 0, |dut| {
        let mut traffic = Traffic::new(&dut.target, seed);
        let cases = (0..packets).map(|_| {
            let packet = traffic.any_packet();
            Arc::new(Case::new(
                &dut.target,
                dut.side,
                traffic.offer(dut.side, &packet),
            ))
        });
        measure(dut, None, cases)
    });
    rows.into_iter().collect()
}
