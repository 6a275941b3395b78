//! Between the cable and the engine: losses, the capture, and counts of frames.

use std::time::SystemTime;

use anyhow::Context;
use ibforge_capture::Writer;
use ibforge_model::{Frame, Link};
use ibforge_sim::Noise;
use ibforge_testbench::rdma::Device;

use super::cable::Cable;

const FLOW_CONTROL_LEN: usize = 6;
/// The frames that are read ahead of the engine. The others wait in the cable, and hold their sender up.
const READ_AHEAD: usize = 16;
/// The most that one call reads, however many of them are lost or ignored.
const MOST_READS: usize = 256;
/// The bytes that may wait for a slow peer, before `m_tx_axis_tready` falls.
const BACKLOG: usize = 1 << 16;

pub struct Wire {
    pub cable: Box<dyn Cable>,
    link: Link,
    pub loss: f64,
    /// One for each direction, so that which frames are lost does not depend on how the two interleave.
    noise: [Noise; 2],
    capture: Option<(Writer, String)>,
    backlog: usize,
    frames_in: u64,
    frames_out: u64,
    frames_lost: u64,
}

impl Wire {
    pub fn new(cable: Box<dyn Cable>, link: Link, loss: f64, seed: u64) -> Self {
        let mut noise = Noise::new(seed);
        Self {
            cable,
            link,
            loss,
            noise: [noise.fork(), noise.fork()],
            capture: None,
            backlog: 0,
            frames_in: 0,
            frames_out: 0,
            frames_lost: 0,
        }
    }

    /// `name` is what errors call the capture.
    pub fn record(&mut self, capture: Writer, name: String) {
        self.capture = Some((capture, name));
    }

    fn loses(&mut self, is_outgoing: bool) -> bool {
        let draw = self.noise[usize::from(is_outgoing)].word() >> 11;
        let is_lost = (draw as f64) < self.loss * (1u64 << 53) as f64;
        self.frames_lost += u64::from(is_lost);
        is_lost
    }

    fn note(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let Some((capture, name)) = &mut self.capture else {
            return Ok(());
        };
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let frame = Frame::new(self.link.into(), bytes);
        capture.write(&frame, time).with_context(|| name.clone())
    }

    /// Gives the engine what has come. Says whether the cable may have more.
    pub fn receive(&mut self, device: &mut Device) -> anyhow::Result<bool> {
        device.rx().sent.clear();
        for _ in 0..MOST_READS {
            if device.rx().queued() >= READ_AHEAD {
                break;
            }
            let received = self.cable.receive();
            let Some(frame) = received.with_context(|| self.cable.describe())? else {
                return Ok(false);
            };
            // The engine has no link credits.
            let is_flow_control = self.link == Link::Ib && frame.len() == FLOW_CONTROL_LEN;
            if !frame.is_empty() && !is_flow_control && !self.loses(false) {
                self.note(&frame)?;
                self.frames_in += 1;
                device.arrive(frame);
            }
        }
        Ok(true)
    }

    /// Passes on what the engine has sent.
    pub fn send(&mut self, device: &mut Device) -> anyhow::Result<()> {
        while let Some((frame, _)) = device.sent() {
            self.note(&frame.data)?;
            self.frames_out += 1;
            if !self.loses(true) {
                let sent = self.cable.send(&frame.data);
                sent.with_context(|| self.cable.describe())?;
            }
        }
        if let Some(bypass) = device.bypass_out() {
            bypass.received.clear();
        }
        self.backlog = self.cable.flush();
        device.tx().stalled = self.backlog >= BACKLOG;
        Ok(())
    }

    pub fn is_flushed(&self) -> bool {
        self.backlog == 0
    }

    pub fn counters(&self) -> [(&'static str, u64); 3] {
        [
            ("frames_in", self.frames_in),
            ("frames_out", self.frames_out),
            ("frames_lost", self.frames_lost),
        ]
    }

    /// Completes the capture.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        let capture = self.capture.take();
        capture.map_or(Ok(()), |(capture, name)| capture.finish().context(name))
    }
}
