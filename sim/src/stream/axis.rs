//! AXI4-Stream with one packet per beat at most.

use super::beside::{Beside, Vector};
use super::shape::{Assembly, MAX_FRAME_BYTES, Packets, Piece, Shape};
use crate::handshake::{Handshake, Offer, Snapshot, is_set, ports_like};
use crate::{Error, Signal, Simulator};

pub struct Axis {
    handshake: Handshake,
    data: Signal,
    keep: Signal,
    last: Signal,
    beside: Beside,
    /// The beats of the first queued packet that have been put.
    beats_put: usize,
}

impl Axis {
    /// The stream whose ports are `{stream}_tdata` and so on.
    pub fn find(sim: &Simulator, stream: &str) -> Result<Self, Error> {
        let signal = |name| sim.signal(&format!("{stream}_{name}"));
        let (data, keep) = (signal("tdata")?, signal("tkeep")?);
        if data.width() != 8 * keep.width() {
            return Err(Error::Port(format!(
                "{stream}_tkeep has {} bits for {} of {stream}_tdata",
                keep.width(),
                data.width()
            )));
        }
        Ok(Self {
            handshake: Handshake::find(sim, &format!("{stream}_t"))?,
            data,
            keep,
            last: signal("tlast")?,
            beside: Beside {
                error: signal("tuser").ok().map(Vector::whole),
                ..Beside::default()
            },
            beats_put: 0,
        })
    }

    /// Adds, as fields, the ports that start with `prefix` and belong to no stream. Those named
    /// in `trailing` go with the last beat, the others and `{prefix}sideband` with the first.
    pub fn with_fields(mut self, sim: &Simulator, prefix: &str, trailing: &[&str]) -> Self {
        let others = [
            "_tdata",
            "_tkeep",
            "_tvalid",
            "_tready",
            "_tlast",
            "_tuser",
            "_sideband",
        ];
        for (name, signal) in ports_like(sim, prefix, self.data) {
            let port = Vector::whole(signal);
            if name == "sideband" {
                self.beside.sideband = Some(port);
            } else if trailing.contains(&name) {
                self.beside.trailing.push((name.into(), port));
            } else if !others.iter().any(|end| name.ends_with(end)) && !name.starts_with("axil_") {
                self.beside.leading.push((name.into(), port));
            }
        }
        self
    }

    /// Takes the sideband from the port `name`, if there is one.
    pub fn with_sideband(mut self, sim: &Simulator, name: &str) -> Self {
        self.beside.sideband = sim.signal(name).ok().map(Vector::whole);
        self
    }
}

impl Shape for Axis {
    fn handshake(&self) -> Handshake {
        self.handshake
    }

    fn payload(&self) -> Vec<Signal> {
        let beside = self.beside.ports(true, true).map(|port| port.signal);
        beside.chain([self.data, self.keep, self.last]).collect()
    }

    fn pack(
        &mut self,
        sim: &mut Simulator,
        _: &mut Offer,
        queue: &Packets,
        pieces: &mut Vec<Piece>,
    ) {
        let (frame, lanes) = (&queue[0].0, self.keep.width());
        let beats = frame.data.len().div_ceil(lanes).max(1) + usize::from(frame.empty_beat);
        let (first, last) = (self.beats_put == 0, self.beats_put + 1 == beats);
        let start = self.beats_put * lanes;
        let bytes = frame.data.get(start..).unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(lanes)];
        sim.update(self.data, |data| {
            data[..bytes.len()].copy_from_slice(bytes);
        });
        sim.update(self.keep, |keep| {
            for (index, byte) in keep.iter_mut().enumerate() {
                *byte = !(0xff00u16 >> (8 - bytes.len().saturating_sub(8 * index).min(8))) as u8;
            }
            let holes = frame.holes.iter().filter_map(|at| at.checked_sub(start));
            for lane in holes.filter(|&lane| lane < lanes) {
                keep[lane / 8] &= !(1 << (lane % 8));
            }
        });
        sim.set(self.last, last.into());
        if first || last {
            self.beside.put_fields(sim, 0, frame, first, last);
            self.beside.put_marks(sim, 0, frame, first, last);
        }
        self.beats_put = if last { 0 } else { self.beats_put + 1 };
        pieces.push(Piece { first, last });
    }

    fn restart(&mut self) {
        self.beats_put = 0;
    }

    fn hold(&self, sim: &Simulator, is_open: bool, held: &mut Snapshot) {
        held.add_whole(sim, self.last);
        held.add_whole(sim, self.keep);
        held.add_lanes(sim, self.data, self.keep);
        let beside = self.beside.ports(!is_open, sim.is_high(self.last));
        beside.for_each(|port| held.add_whole(sim, port.signal));
    }

    fn unpack(&self, sim: &Simulator, assembly: &mut Assembly) -> Result<(), Error> {
        let (first, last) = (assembly.open.is_none(), sim.is_high(self.last));
        let (data, keep) = (sim.bytes(self.data), sim.bytes(self.keep));
        let frame = assembly.frame(sim);
        let kept: usize = keep.iter().map(|byte| byte.count_ones() as usize).sum();
        let top = || (0..data.len()).rev().find(|&lane| is_set(keep, lane));
        let used = match last {
            true => top().map_or(0, |lane| lane + 1),
            false => data.len(),
        };
        if kept != used {
            let holes = (0..used).filter(|&lane| !is_set(keep, lane));
            let start = frame.data.len();
            frame.holes.extend(holes.map(|lane| start + lane));
        }
        frame.data.extend_from_slice(&data[..used]);
        frame.empty_beat = used == 0 && !first;
        self.beside.take(sim, 0, frame, first, last);
        if !last && frame.data.len() > MAX_FRAME_BYTES {
            let last = sim.name(self.last);
            return Err(sim.violation(format!("{MAX_FRAME_BYTES} bytes came without {last}")));
        }
        assembly.end_piece(sim, last);
        Ok(())
    }
}
