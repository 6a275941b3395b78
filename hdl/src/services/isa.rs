//! The sequencer's instructions, and the names of all that they can reach.
//!
//! An instruction first gets its operand: a literal, an input, a register, or up to four bytes from a
//! source. A move instead carries any number of bytes from that source to a sink. Numbers are big-endian.

use crate::rtl::{Bundle, Expr, bits_for, bundle, named, zeros};

pub const WORD_BITS: usize = 32;
/// A place in a source or a sink.
pub const OFFSET_BITS: usize = 10;
/// A register's address in words, under its `Index`.
pub const REGISTER_BITS: usize = 18;
/// Each QP has a record of 2 to this power bytes.
pub const RECORD_BITS: usize = 7;

/// An enum whose values are named constants in the Verilog.
pub trait Code: Copy + std::fmt::Debug + 'static {
    const ALL: &[Self];
    const KIND: &str;

    fn number(self) -> usize;

    fn bits() -> usize {
        bits_for(Self::ALL.len() - 1)
    }

    fn constant(self) -> Expr {
        let mut name = Self::KIND.to_owned();
        for letter in format!("{self:?}").chars() {
            name.extend(letter.is_uppercase().then_some('_'));
            name.push(letter);
        }
        named(&name, Self::bits(), self.number())
    }

    /// Whether the low bits of `field` are this value.
    fn is(self, field: &Expr) -> Expr {
        field.resize(Self::bits()).equals(self.constant())
    }

    /// Its bit, where a word has one for each value.
    fn mask(self) -> u32 {
        1 << self.number()
    }
}

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$value_doc:meta])* $value:ident,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$value_doc])* $value,)+
        }

        impl Code for $name {
            const ALL: &[Self] = &[$(Self::$value),+];
            const KIND: &str = stringify!($name);

            fn number(self) -> usize {
                self as usize
            }
        }
    )+};
}

codes! {
    Operation {
        /// The accumulator becomes a `Function` of itself and the operand.
        Compute,
        /// Go to the target if they pass a `Test`.
        Branch,
        Call,
        Return,
        /// Carry bytes to the target. An operand that is not from a source repeats.
        Move,
        /// Give the operand to an `Output`.
        Tell,
        /// Write it to a register.
        Write,
        /// Until one of the operand's `Flag`s is set.
        Wait,
    }
    Function { Load, Add, Subtract, And, Or, Xor, Left, Right, }
    Test { Equals, Differs, Below, AtLeast, HasAny, HasNone, }
    /// A bit for each that a move's bytes also go through.
    Check { Sum, Icrc, }
    /// Where the operand comes from.
    Kind { Literal, Input, Register, Source, }
    /// What is added to a register's address.
    Index { Nothing, Qp, Offset, }
    Source {
        Scratch,
        /// That of the chosen QP.
        Record,
        /// The oldest management packet's sender, and the command, each laid out like a QP's entry.
        Sender,
        Command,
        /// The next bytes of the oldest frame, and of the oldest management packet.
        Frame,
        Mad,
    }
    Sink { Scratch, Record, Wire, Event, Nowhere, }
    Input {
        Accumulator,
        Flags,
        Time,
        Noise,
        Qp,
        /// Of 16-bit words, not yet folded.
        Sum,
        /// Each CRC with its first byte on top.
        Icrc,
        Vcrc,
        /// The oldest QP error: its status, then the QP's number.
        Error,
        /// A QP whose packet had a mark, and one that had a CNP.
        Marked,
        Notified,
        /// A QP that needs the sequencer, under a `Watch` bit for each cause from bit 16 on.
        Hint,
    }
    Output {
        Qp,
        Offset,
        /// A bit for each `Pulse`.
        Pulses,
        /// When the alarm rings, and when the timer of the rates or of the M_Key's lease next ticks.
        Alarm,
        Tick,
        /// For the chosen QP: a bit for each `Watch`, and its rate.
        Watch,
        Rate,
    }
    /// Why a QP gives a hint. It gives the last one unless that bit is set.
    Watch { Packet, Failure, Starved, }
    Flag {
        Frame,
        Mad,
        Command,
        Error,
        Hint,
        Marked,
        Notified,
        Alarm,
        Tick,
        /// No event waits for its reader.
        MayAnnounce,
        /// More bytes have been read than the frame has.
        Short,
        /// Packets from before the last fence have yet to leave.
        Fenced,
        Locked,
        /// Some management packet is for the agents, though perhaps not the oldest.
        Agent,
    }
    Pulse {
        // Each of these is done with the oldest of its kind.
        Frame,
        Mad,
        Command,
        Error,
        Hint,
        Marked,
        Notified,
        /// The end of the frame for the wire.
        Send,
        Discard,
        Announce,
        /// The alarm is to ring once every packet that the transport has decided on has left.
        Fence,
        Ring,
        /// The alarm stops ringing, and is no longer set.
        Hush,
        StopTicking,
        Lock,
        Unlock,
        ClearSum,
        ClearIcrc,
        // The counters.
        NeighboursAnswered,
        PingsAnswered,
        NeighboursAsked,
        FramesDropped,
        CmDropped,
        CmResends,
        Connections,
        RejectsSent,
        CnpsSent,
        RateCuts,
        AgentAnswers,
        AgentDrops,
    }
}

bundle! {
    pub struct Instruction {
        /// By `kind`: a literal, an `Input`, a register, or an offset under a `Source`.
        pub operand: Expr,
        /// By `operation`: an instruction, an `Output`, a register, or an offset under a `Sink`.
        pub target: Expr,
        /// The bytes to take or to move. With 0, the accumulator gives their number.
        pub count: Expr,
        /// A `Function`, a `Test`, or the `Check`s.
        pub detail: Expr,
        pub kind: Expr,
        pub operation: Expr,
    }
}

impl Instruction {
    /// Its fields, cut from a word of the ROM.
    pub fn of(word: &Expr) -> Self {
        let mut end = 0;
        Self::shape().each("", |_, field| {
            end += field.width();
            word.slice(end - field.width(), field.width())
        })
    }

    pub fn shape() -> Self {
        Self {
            operand: zeros(WORD_BITS),
            target: zeros(REGISTER_BITS + Index::bits()),
            count: zeros(9),
            detail: zeros(Function::bits()),
            kind: zeros(Kind::bits()),
            operation: zeros(Operation::bits()),
        }
    }
}
