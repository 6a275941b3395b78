//! Events for the user. They are made only while none waits.

use super::layout::{PATH, REP_PRIVATE_BYTES, event, record};
use crate::services::assembler::{Assembler, Place, qp};
use crate::services::isa::{Input, Pulse, Sink};

const EVENT: (Sink, usize) = (Sink::Event, 0);

/// Announces the event that has been begun, with this private data, and for a connection its peer.
pub fn announce_with(a: &mut Assembler, private: Place, has_peer: bool) {
    a.set(event::PRIVATE_LENGTH, private.bytes as u32);
    a.call(if has_peer {
        "shift_peer"
    } else {
        "shift_no_peer"
    });
    a.carry(EVENT, private.bytes, private, &[]);
    if private.bytes < REP_PRIVATE_BYTES {
        a.carry(EVENT, REP_PRIVATE_BYTES - private.bytes, 0, &[]);
    }
    a.pulse([Pulse::Announce]).finish();
}

pub fn routines(a: &mut Assembler) {
    // The accumulator is the kind.
    a.routine("begin_event")
        .set(event::HEAD, 0)
        .store(event::KIND);
    a.set(event::QP, qp("control")).finish();

    a.routine("announce_error").set(event::HEAD, 0);
    a.set(event::SHORT.low(4), Input::Error)
        .pulse([Pulse::Error]);
    a.routine("announce");
    if !a.has.cm {
        a.carry(EVENT, event::SHORT.bytes, event::SHORT, &[]);
        a.pulse([Pulse::Announce]).finish();
        return;
    }
    a.call("shift_no_peer");
    a.routine("announce_no_data")
        .carry(EVENT, REP_PRIVATE_BYTES, 0, &[]);
    a.pulse([Pulse::Announce]).finish();

    a.routine("shift_no_peer")
        .carry(EVENT, event::HEAD.bytes, event::HEAD, &[]);
    a.carry(EVENT, PATH.bytes, 0, &[]).finish();
    a.routine("shift_peer")
        .set(event::PORT, record::PORT)
        .call("load_path");
    a.carry(EVENT, event::HEAD.bytes, event::HEAD, &[]);
    a.carry(EVENT, PATH.bytes, PATH, &[]).finish();
}
