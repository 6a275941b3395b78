//! Where the program keeps things: in its scratch memory, and in each QP's record.

use crate::services::assembler::Place;
use crate::services::isa::Source::{Command, Record, Scratch};
use crate::services::isa::{OFFSET_BITS, RECORD_BITS};

/// The room for private data.
pub const REQ_PRIVATE_BYTES: usize = 56;
pub const REP_PRIVATE_BYTES: usize = 196;

/// A copy of a QP's registers, or the like of one. Whatever is sent goes where this says.
pub const ENTRY: Place = Place::new(Scratch, 0, 0x48);
pub const PATH: Place = ENTRY.at(0x10, 0x38);
/// The entry of the management packet's sender.
pub const SENDER: Place = ENTRY.then(ENTRY.bytes);
pub const COMMAND_PRIVATE: Place = Place::new(Command, ENTRY.bytes, REQ_PRIVATE_BYTES);

pub mod entry {
    use crate::services::program::layout::{ENTRY, Place};

    pub const CONTROL: Place = ENTRY.at(0x00, 4);
    pub const P_KEY: Place = ENTRY.at(0x06, 2);
    pub const GID: Place = ENTRY.at(0x10, 16);
    pub const QP: Place = ENTRY.at(0x28, 4);
    /// Whether there is a GRH, the path bits and the service level.
    pub const SUBNET: Place = ENTRY.at(0x2c, 2);
    pub const LID: Place = ENTRY.at(0x2e, 2);
    /// The traffic class and the flow label, as in an IPv6 header.
    pub const FLOW: Place = ENTRY.at(0x30, 4);
    pub const NETWORK: Place = ENTRY.at(0x35, 1);
    pub const GID_INDEX: Place = ENTRY.at(0x36, 1);
    pub const HOPS: Place = ENTRY.at(0x37, 1);
    pub const MAC: Place = ENTRY.at(0x3a, 6);
    pub const HAS_VLAN: Place = ENTRY.at(0x40, 1);
    pub const VLAN: Place = ENTRY.at(0x42, 2);
    pub const UDP_PORT: Place = ENTRY.at(0x46, 2);
}

/// The bits of a QP's `CONTROL`, `LIMITS` and `RECV_PSN`, and of the first byte of a word.
pub const MAY_SEND_OR_RECEIVE: u32 = 3 << 30;
pub const TRANSPORT: u32 = 7 << 24;
pub const IS_UD: u32 = 3 << 24;
pub const NUMBER: u32 = 0xff_ffff;
pub const HALT: u32 = 1 << 31;
pub const PSN_IS_KNOWN: u32 = 1 << 24;
pub const TOP_BIT: u32 = 1 << 31;
pub const TOP_OF_BYTE: u32 = 0x80;

/// Lays places out one behind the other.
macro_rules! places {
    ($last:expr;) => {};
    ($last:expr; $(#[$doc:meta])* $name:ident: $bytes:expr, $($rest:tt)*) => {
        $(#[$doc])*
        pub const $name: Place = $last.then($bytes);
        places!($name; $($rest)*);
    };
}

places! { SENDER;
    /// The management packet that came last.
    MAD: 256,
    /// The source of what is sent.
    OWN_GID: 16,
    OWN_MAC: 6,
    OWN_GUID: 8,
    /// An IP header, a GRH or an ARP packet.
    NETWORK: 40,
    LRH: 8,
    /// What follows the network header, and how many bytes of it.
    PROTOCOL: 1,
    LENGTH: 2,
    /// A BTH through its destination QP.
    BTH: 8,
    /// The start of an ICMP message.
    ICMP: 32,
    /// The neighbour that has just answered, if `HAS_HEARD`.
    HEARD_GID: 16,
    HEARD_MAC: 6,
    HEARD_VLAN: 2,
    /// A MAD's attribute, its transaction ID, and both communication IDs.
    ATTRIBUTE: 2,
    IDS: 16,
    REASON: 2,
    /// The listener that a request names: its index, its bit, and its register.
    LISTENER: 1,
    LISTENER_BIT: 1,
    LISTENER_WORD: 4,
    /// The earliest deadline, if `IS_ARMED`.
    ALARM: 4,
    /// A QP's rate, and the next limited QP.
    RATE: 4,
    NEXT: 2,
    /// For routines that call no other.
    TEMPORARY: 4,
    /// For those that call only such.
    COUNT: 4,
    TOTAL: 4,
    EVENT: 14,
    /// These are zero after reset.
    MEMORY: 7,
    /// The first half of a packet for the agents, which becomes its reply.
    REQUEST: 128,
    /// What a subnet manager has set, and no register holds. These are zero after reset too.
    MANAGED: 20,
    PREFIX: 8,
    /// When the lease next loses a second.
    LEASE_TICK: 4,
    /// The request has the wrong M_Key, and must not learn the right one.
    HIDES_M_KEY: 1,
    GUID: 8,
}

const _: () = assert!(GUID.then(0).offset <= 1 << OFFSET_BITS);

places! { MANAGED.at(0, 0);
    M_KEY: 8,
    SM_LID: 2,
    SM_SL: 1,
    /// In the top two bits.
    PROTECTION: 1,
    LEASE: 2,
    /// In seconds; 0 while the lease does not run.
    LEASE_LEFT: 2,
    M_KEY_VIOLATIONS: 2,
    SUBNET_TIMEOUT: 1,
}

pub const HAS_HEARD: Place = MEMORY.at(0, 1);
/// Some QP may be waiting for a neighbour.
pub const IS_SEEKING: Place = MEMORY.at(1, 1);
pub const IS_ARMED: Place = MEMORY.at(2, 1);
/// `MAD` is a REQ that waits for a QP.
pub const IS_PARKED: Place = MEMORY.at(3, 1);
/// The first QP whose rate is limited, plus one; 0 for none.
pub const FIRST_LIMITED: Place = MEMORY.at(4, 2);
/// What is being sent is for QP0.
pub const IS_SMP: Place = MEMORY.at(6, 1);

/// The fields of `m_event_`, in the order in which they are shifted out.
pub mod event {
    use crate::services::program::layout::{EVENT, Place};

    pub const HEAD: Place = EVENT;
    /// All that an engine without a connection manager has.
    pub const SHORT: Place = EVENT.at(0, 5);

    places! { EVENT.at(0, 0);
        KIND: 1,
        STATUS: 1,
        QP: 3,
        REASON: 2,
        PORT: 2,
        Q_KEY: 4,
        PRIVATE_LENGTH: 1,
    }

    pub const CONNECTED: u32 = 1;
    pub const REJECTED: u32 = 2;
    pub const DISCONNECTED: u32 = 3;
    pub const UNREACHABLE: u32 = 4;
}

pub mod record {
    use crate::services::program::layout::{Place, RECORD_BITS, REQ_PRIVATE_BYTES, Record};

    /// `STATE` and `IS_LIMITED`, which are all that must be zero after reset.
    pub const START: Place = Place::new(Record, 0, 2);
    /// `TRIES` and `TIMEOUT`, which a register gives at once.
    pub const PATIENCE: Place = START.then(2);
    /// `TID` and both IDs.
    pub const IDS: Place = DEADLINE.then(16);

    places! { START.at(0, 0);
        STATE: 1,
        IS_LIMITED: 1,
        TRIES: 1,
        TIMEOUT: 1,
        DEADLINE: 4,
        TID: 8,
        OWN_ID: 4,
        PEER_ID: 4,
        PEER_GUID: 8,
        PEER_QP: 3,
        /// The first PSN that the QP expects.
        PSN: 3,
        PORT: 2,
        /// The listener's bit; 0 on the active side.
        LISTENER_BIT: 1,
        LISTENER: 1,
        /// The passive side's responder resources, or the MTU of the active side's path.
        RESOURCES: 1,
        /// The event that is due once the QP is free.
        ENDING: 1,
        REASON: 2,
        /// The QP's own settings, which it gets back then.
        MTU: 1,
        DEPTH: 1,
        RETRY: 4,
        /// The passive side's from the peer, and the active side's for it.
        PRIVATE: REQ_PRIVATE_BYTES,
        // DCQCN.
        TARGET: 2,
        ALPHA: 2,
        TIME_STEPS: 1,
        BYTE_STEPS: 1,
        IS_CUT: 1,
        MARK: 3,
        NEXT_LIMITED: 2,
    }

    const _: () = assert!(NEXT_LIMITED.then(0).offset <= 1 << RECORD_BITS);
}

/// What a QP is about. Ranges of these count: those from `SEEKING` to `LEAVING` have a timer.
pub mod state {
    pub const IDLE: u32 = 0;
    /// The connection is over. The QP is yet to fail, or its packets to leave.
    pub const HALTING: u32 = 1;
    pub const DRAINING: u32 = 2;
    /// A neighbour or a path has been asked for: on behalf of a QP that was joined by hand, or of a command.
    pub const SEEKING: u32 = 3;
    pub const FINDING: u32 = 4;
    /// A SIDR_REQ, or a REQ, has been sent. From here on it has an ID.
    pub const ASKING: u32 = 5;
    pub const CALLING: u32 = 6;
    /// A REP has been sent, for the first time or as a probe. From here on the peer's ID is known.
    pub const ACCEPTING: u32 = 7;
    pub const PROBING: u32 = 8;
    /// A DREQ has been sent.
    pub const LEAVING: u32 = 9;
    pub const ESTABLISHED: u32 = 10;
}
