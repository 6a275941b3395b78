//! Pause frames, and PFC.

use crate::port::Port;

const MAC_CONTROL: u16 = 0x8808;
const PAUSE: u16 = 0x0001;
const PFC: u16 = 0x0101;
const QUANTUM_BITS: u64 = 512;

/// What a frame that the service takes asks for.
pub enum Request {
    /// So many microseconds of silence from now.
    Silence(u64),
    OtherPriority,
}

pub fn read(port: &Port, frame: &[u8]) -> Option<Request> {
    let settings = &port.settings().congestion;
    let word = |at: usize| Some(u16::from_be_bytes(*frame.get(at..)?.first_chunk()?));
    if !port.limits().services.congestion || !settings.obey_pause || word(12)? != MAC_CONTROL {
        return None;
    }
    let priority = usize::from(settings.priority & 7);
    let quanta = match word(14)? {
        PAUSE => word(16)?,
        PFC if word(16)? >> priority & 1 == 1 => word(18 + 2 * priority)?,
        PFC => return Some(Request::OtherPriority),
        _ => return None,
    };
    let bits = u64::from(quanta) * QUANTUM_BITS;
    let line = settings.line_mbps.max(1).into();
    Some(Request::Silence(bits.div_ceil(line)))
}
