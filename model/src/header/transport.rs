//! The base transport header and its extensions, which all links share.

use crate::Opcode;
use crate::field::Place::Absent;
use crate::field::{bits, bytes, header};

header! {
    /// Base transport header.
    Bth[12] {
        /// Transport and operation.
        opcode: Opcode = [bytes(0, 1)],
        /// Solicited event.
        se: bool = [bits(1, 7, 1)],
        /// Migration state.
        mig_req: bool = [bits(1, 6, 1), Opa16b => bits(4, 7, 1)],
        /// Pad bytes after the payload.
        pad_cnt: u8 = [bits(1, 5, 2), Opa16b => bits(1, 6, 3)],
        /// Transport version.
        tver: u8 = [bits(1, 3, 4)],
        /// Partition key. On 16B, the one in the 16B header counts.
        p_key: u16 = [bytes(2, 2); 0xFFFF],
        /// Forward congestion mark. On 16B it is in the 16B header.
        fecn: bool = [bits(4, 7, 1), Opa16b => Absent],
        /// Backward congestion mark. On 16B it is in the 16B header.
        becn: bool = [bits(4, 6, 1), Opa16b => Absent],
        /// Destination queue pair.
        dest_qp: u32 = [bytes(5, 3)],
        /// Acknowledge request.
        ack_req: bool = [bits(8, 7, 1)],
        /// Packet sequence number: 24 bits, or 31 on Omni-Path.
        psn: u32 = [bytes(9, 3), Opa9b => bits(8, 6, 31), Opa16b => bits(8, 6, 31)],
    }
}

header! {
    /// Reliable datagram extended transport header.
    Rdeth[4] {
        /// End-to-end context.
        ee_context: u32 = [bytes(1, 3)],
    }
}

header! {
    /// Datagram extended transport header.
    Deth[8] {
        /// Queue key.
        q_key: u32 = [bytes(0, 4)],
        /// Source queue pair.
        src_qp: u32 = [bytes(5, 3)],
    }
}

header! {
    /// XRC extended transport header.
    Xrceth[4] {
        /// Shared receive queue.
        xrc_srq: u32 = [bytes(1, 3)],
    }
}

header! {
    /// Flush extended transport header.
    Feth[4] {
        /// 0 for the RETH's range, 1 for the whole memory region.
        selectivity: u8 = [bits(3, 5, 2)],
        /// Bit 0 asks for global visibility, bit 1 for persistence.
        placement: u8 = [bits(3, 3, 4)],
    }
}

header! {
    /// RDMA extended transport header.
    Reth[16] {
        /// Virtual address.
        va: u64 = [bytes(0, 8)],
        /// Remote key.
        r_key: u32 = [bytes(8, 4)],
        /// Bytes in the whole message.
        dma_len: u32 = [bytes(12, 4)],
    }
}

header! {
    /// Atomic extended transport header.
    AtomicEth[28] {
        /// Virtual address.
        va: u64 = [bytes(0, 8)],
        /// Remote key.
        r_key: u32 = [bytes(8, 4)],
        /// The value to swap in or to add.
        swap_add: u64 = [bytes(12, 8)],
        /// The value to compare with.
        compare: u64 = [bytes(20, 8)],
    }
}

header! {
    /// Acknowledge extended transport header.
    Aeth[4] {
        /// ACK, RNR NAK or NAK, with its value. [`Syndrome`](super::Syndrome) reads it.
        syndrome: u8 = [bytes(0, 1)],
        /// Message sequence number.
        msn: u32 = [bytes(1, 3)],
    }
}

header! {
    /// Atomic acknowledge extended transport header.
    AtomicAckEth[8] {
        /// The remote value before the operation.
        original: u64 = [bytes(0, 8)],
    }
}

header! {
    /// Immediate data.
    Immdt[4] {
        /// The data.
        data: u32 = [bytes(0, 4)],
    }
}

header! {
    /// Invalidate extended transport header.
    Ieth[4] {
        /// The remote key to invalidate.
        r_key: u32 = [bytes(0, 4)],
    }
}
