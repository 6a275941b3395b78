//! The RGMII side of a PHY. It holds what it hears to the rules of Ethernet.

use std::collections::VecDeque;

const PREAMBLE: [u8; 8] = [0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xd5];
const GAP: usize = 12;
/// Without the FCS.
const LEAST_FRAME: usize = 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cable {
    #[default]
    Gigabit,
    /// 100 Mb/s: a nibble in each cycle of 25 MHz.
    Slow,
    /// The receive clock stops, as that of some PHYs does.
    Out,
}

impl Cable {
    pub(super) fn slowness(self) -> u64 {
        if self == Self::Slow { 5 } else { 1 }
    }
}

/// What the receive pins carry in one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Idle,
    Byte(u8),
    /// A byte with RX_ER.
    Error(u8),
}

/// A frame with its preamble, its FCS and the shortest gap, but with no padding.
pub fn symbols(frame: &[u8]) -> Vec<Symbol> {
    let bytes = [&PREAMBLE, frame, &crc32fast::hash(frame).to_le_bytes()].concat();
    let bytes = bytes.into_iter().map(Symbol::Byte);
    bytes.chain([Symbol::Idle; GAP]).collect()
}

/// A frame from the board, without its FCS.
#[derive(Debug)]
pub struct Departure {
    pub frame: Vec<u8>,
    /// The cycle in which its preamble began.
    pub cycle: u64,
}

#[derive(Default)]
pub struct Phy {
    /// What is sent while it is out is lost.
    pub cable: Cable,
    /// It tells nothing of its link between frames.
    pub lacks_in_band_status: bool,
    /// The board is being reset, so a frame may be cut.
    pub forgives: bool,
    pub waiting: VecDeque<Symbol>,
    pub departures: VecDeque<Departure>,
    /// The second half of the symbol on the receive pins.
    falling: Option<(u8, bool)>,
    /// The first half of that on the transmit pins.
    rising: Option<(u8, bool)>,
    heard: Vec<u8>,
    is_lost: bool,
    idle_since: Option<u64>,
}

impl Phy {
    /// Queues a frame as a peer's MAC would send it.
    pub fn send(&mut self, frame: &[u8]) {
        let mut padded = frame.to_vec();
        padded.resize(frame.len().max(LEAST_FRAME), 0);
        self.waiting.extend(symbols(&padded));
    }

    /// The clock's next level, with the data and the control that go with that edge.
    pub(super) fn edge(&mut self) -> Option<(bool, u8, bool)> {
        if self.cable == Cable::Out {
            self.waiting.clear();
            return None;
        }
        if let Some((nibble, control)) = self.falling.take() {
            return Some((false, nibble, control));
        }
        let status = match self.cable {
            _ if self.lacks_in_band_status => 0,
            Cable::Slow => 0xbb,
            _ => 0xdd,
        };
        let (byte, is_valid, is_error) = match self.waiting.pop_front() {
            None | Some(Symbol::Idle) => (status, false, false),
            Some(Symbol::Byte(byte)) => (byte, true, false),
            Some(Symbol::Error(byte)) => (byte, true, true),
        };
        let second = if self.cable == Cable::Slow {
            byte
        } else {
            byte >> 4
        };
        self.falling = Some((second & 15, is_valid != is_error));
        Some((true, byte & 15, is_valid))
    }

    /// The transmit pins, just after an edge of their clock.
    pub(super) fn hear(
        &mut self,
        cycle: u64,
        clock: bool,
        (nibble, control): (u8, bool),
    ) -> Result<(), String> {
        if clock {
            self.rising = Some((nibble, control));
            return Ok(());
        }
        let Some((low, is_enabled)) = self.rising.take() else {
            return Err("the transmit clock has missed an edge".into());
        };
        if control != is_enabled {
            return Err("the MAC signals TX_ER".into());
        }
        if is_enabled {
            self.is_lost |= self.cable != Cable::Gigabit || self.forgives;
            self.heard.push(nibble << 4 | low);
        } else if !self.heard.is_empty() {
            let bytes = std::mem::take(&mut self.heard);
            let start = cycle - bytes.len() as u64;
            let gap = self.idle_since.replace(cycle).map(|since| start - since);
            if !std::mem::take(&mut self.is_lost) {
                let frame = check(&bytes, gap)?.to_vec();
                self.departures.push_back(Departure {
                    frame,
                    cycle: start,
                });
            }
        }
        Ok(())
    }
}

fn check(bytes: &[u8], gap: Option<u64>) -> Result<&[u8], String> {
    let rest = bytes
        .strip_prefix(&PREAMBLE)
        .and_then(<[u8]>::split_last_chunk);
    let (frame, fcs) = rest.ok_or("a frame has a wrong preamble")?;
    match gap {
        Some(gap) if gap < GAP as u64 => Err(format!("a gap has only {gap} bytes")),
        _ if frame.len() < LEAST_FRAME => Err(format!("a frame has only {} bytes", frame.len())),
        _ if crc32fast::hash(frame).to_le_bytes() != *fcs => Err("a frame has a wrong FCS".into()),
        _ => Ok(frame),
    }
}
