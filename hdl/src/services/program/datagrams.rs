//! What all management datagrams share on their way out.

use super::headers::send;
use super::layout::{BTH, IS_SMP, LENGTH, MAD, entry};
use crate::protocol::transport::MAD_BYTES;
use crate::services::assembler::{Assembler, IT, Place, Value, register};
use crate::services::isa::Output;
use crate::services::isa::Test::Differs;

pub const HEADER_BYTES: usize = 24;
/// What follows the header.
pub const BODY: Place = MAD.at(HEADER_BYTES, MAD_BYTES - HEADER_BYTES);
const QP1_Q_KEY: u32 = 0x8001_0000;

/// The body of a message on its way out. Fields come in their order, and zeros fill the gaps.
pub struct Body<'a, 'b> {
    pub a: &'a mut Assembler<'b>,
    offset: usize,
}

impl<'a, 'b> Body<'a, 'b> {
    /// One of which `offset` bytes have been sent.
    pub fn from(a: &'a mut Assembler<'b>, offset: usize) -> Self {
        Self { a, offset }
    }

    /// The next `bytes` from `offset` on are the caller's to send.
    pub fn leave(&mut self, offset: usize, bytes: usize) -> &mut Assembler<'b> {
        if offset > self.offset {
            send(self.a, offset - self.offset, 0);
        }
        assert!(offset >= self.offset, "a field at {offset} comes too late");
        self.offset = offset + bytes;
        self.a
    }

    pub fn field(&mut self, offset: usize, bytes: usize, value: impl Into<Value>) -> &mut Self {
        send(self.leave(offset, bytes), bytes, value);
        self
    }

    pub fn place(&mut self, offset: usize, place: Place) -> &mut Self {
        self.field(offset, place.bytes, place)
    }

    /// A field that `code` leaves in the accumulator.
    pub fn computed(
        &mut self,
        offset: usize,
        bytes: usize,
        code: impl for<'c> FnOnce(&'c mut Assembler<'b>) -> &'c mut Assembler<'b>,
    ) -> &mut Self {
        code(self.a);
        self.field(offset, bytes, IT)
    }

    /// Sends the rest, and returns from the routine.
    pub fn end(&mut self) {
        self.leave(BODY.bytes, 0).jump("end_packet");
    }
}

pub fn routines(a: &mut Assembler) {
    // From the index in `entry::P_KEY` to the key.
    a.routine("load_p_key")
        .load(entry::P_KEY)
        .left(2)
        .tell(Output::Offset, IT)
        .set(entry::P_KEY, register("p_key", "p_key"))
        .finish();

    // Everything before the MAD, for the QP in the accumulator.
    a.routine("begin_datagram")
        .store(BTH.low(4))
        .set(BTH.at(0, 2), 0x6440)
        .set(BTH.at(2, 2), entry::P_KEY);
    a.set(LENGTH, (12 + 8 + MAD_BYTES + 4) as u32)
        .call("begin_packet");
    a.only(a.has.agents, |a| {
        a.load(IS_SMP).when(Differs, 0, |a| send(a, 8, 0).finish())
    });
    send(a, 4, QP1_Q_KEY);
    send(a, 4, 1).finish();
}
