//! Between the cable and the engine: losses, the capture, and counts of frames.

use std::time::SystemTime;

use anyhow::Context;
use ibforge_capture::Writer;
use ibforge_model::fabric::LinkLayer;
use ibforge_model::{Frame, Link};
use ibforge_sim::Noise;
use ibforge_testbench::board::Phy;
use ibforge_testbench::rdma::Device;

use super::cable::Cable;
use super::phy;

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
    /// One for each direction and one for flow control, so that which frames are lost does not
    /// depend on how those interleave.
    noise: [Noise; 3],
    /// The peer that the link has been trained with.
    peer: Option<u64>,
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
            noise: [(); 3].map(|()| noise.fork()),
            peer: None,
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

    fn draws_loss(&mut self, noise: usize) -> bool {
        ((self.noise[noise].word() >> 11) as f64) < self.loss * (1u64 << 53) as f64
    }

    fn loses(&mut self, is_outgoing: bool) -> bool {
        let is_lost = self.draws_loss(is_outgoing.into());
        self.frames_lost += u64::from(is_lost);
        is_lost
    }

    /// For a flow-control packet, whether it passes. Those are neither recorded nor counted.
    fn passes_flow_control(&mut self, frame: &[u8]) -> Option<bool> {
        let is_one = self.link == Link::Ib && LinkLayer::is_flow_control(frame);
        is_one.then(|| !self.draws_loss(2))
    }

    fn note(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let Some((capture, name)) = &mut self.capture else {
            return Ok(());
        };
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let frame = Frame::new(self.link.into(), bytes);
        capture.write(&frame, time).with_context(|| name.clone())
    }

    /// Whether a frame from the cable gets through.
    fn enters(&mut self, frame: &[u8]) -> anyhow::Result<bool> {
        let passes = !frame.is_empty() && !self.loses(false);
        if passes {
            self.note(frame)?;
            self.frames_in += 1;
        }
        Ok(passes)
    }

    fn leave(&mut self, frame: &[u8]) -> anyhow::Result<()> {
        let passes = match self.passes_flow_control(frame) {
            Some(passes) => passes,
            None => {
                self.note(frame)?;
                self.frames_out += 1;
                !self.loses(true)
            }
        };
        if passes {
            self.cable
                .send(frame)
                .with_context(|| self.cable.describe())?;
        }
        Ok(())
    }

    /// Moves frames both ways for a board. It cannot be held up, so a peer that does not read loses some.
    pub fn serve_phy(&mut self, phy: &mut Phy) -> anyhow::Result<()> {
        for _ in 0..MOST_READS {
            if phy.waiting.len() >= BACKLOG {
                break;
            }
            match self
                .cable
                .receive()
                .with_context(|| self.cable.describe())?
            {
                Some(frame) if self.enters(&frame)? => phy.send(&frame),
                Some(_) => {}
                None => break,
            }
        }
        while let Some(departure) = phy.departures.pop_front() {
            match self.cable.flush() < BACKLOG {
                true => self.leave(&departure.frame)?,
                false => self.frames_lost += 1,
            }
        }
        self.backlog = self.cable.flush();
        Ok(())
    }

    /// Gives the engine what has come. Says whether the cable may have more.
    pub fn receive(&mut self, device: &mut Device) -> anyhow::Result<bool> {
        device.rx().sent.clear();
        for _ in 0..MOST_READS {
            if device.rx().queued() >= READ_AHEAD {
                break;
            }
            let received = self.cable.receive();
            let received = received.with_context(|| self.cable.describe())?;
            if device.has_link_layer() && self.peer != self.cable.peer_number() {
                self.peer = self.cable.peer_number();
                phy::retrain(device, self.peer.is_some())?;
            }
            let Some(frame) = received else {
                return Ok(false);
            };
            if let Some(passes) = self.passes_flow_control(&frame) {
                if passes && device.has_link_layer() {
                    device.arrive(frame);
                }
            } else if self.enters(&frame)? {
                device.arrive(frame);
            }
        }
        Ok(true)
    }

    /// Passes on what the engine has sent.
    pub fn send(&mut self, device: &mut Device) -> anyhow::Result<()> {
        while let Some((frame, _)) = device.sent() {
            self.leave(&frame.data)?;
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
