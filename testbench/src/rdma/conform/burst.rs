//! Packets as a test states them: transport headers, with PSNs counted from the QP's first.

use std::fmt::{self, Write};
use std::ops::{Add, RangeBounds};

use ibforge_model::header::{Aeth, AtomicAckEth, AtomicEth, Bth, Feth, Ieth, Immdt, Reth};
use ibforge_model::rdma::{WorkRequest, WrOpcode};
use ibforge_model::{Link, Opcode, Operation, Packet};

pub const ACK: u8 = 0x1F;
pub const GAP: u8 = 0x60;
pub const INVALID: u8 = 0x61;
pub const DENIED: u8 = 0x62;
pub const BROKEN: u8 = 0x63;
/// With a timer code added.
pub const RNR: u8 = 0x20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch {
    /// The QP's place in the settings.
    pub qp: usize,
    /// Its PSN is from the first, and its opcode is RC's whatever the QP.
    pub bth: Bth,
    /// The other headers and the payload.
    pub rest: Packet,
    /// As an expectation, it leaves these to the engine.
    pub any_ack_req: bool,
    pub any_msn: bool,
}

impl Sketch {
    pub fn is_response(&self) -> bool {
        self.bth
            .opcode
            .operation()
            .is_some_and(Operation::is_response)
    }

    pub fn is_plain_ack(&self) -> bool {
        self.bth.opcode.operation() == Some(Operation::Acknowledge)
            && self.rest.aeth.is_some_and(|aeth| aeth.syndrome == ACK)
    }

    /// Its PSN, which is negative if it is before the first.
    pub fn psn(&self) -> i32 {
        (self.bth.psn << 8).cast_signed() >> 8
    }

    pub fn allows(&self, found: &Self) -> bool {
        let mut found = found.clone();
        (found.any_ack_req, found.any_msn) = (self.any_ack_req, self.any_msn);
        if self.any_ack_req {
            found.bth.ack_req = self.bth.ack_req;
        }
        if let (true, Some(own), Some(other)) = (self.any_msn, self.rest.aeth, &mut found.rest.aeth)
        {
            other.msn = own.msn;
        }
        *self == found
    }
}

impl fmt::Display for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bth, rest) = (self.bth, &self.rest);
        let name = bth.opcode.name(Link::Ib).replace("RC_", "");
        let mut text = format!("{name} {:+} on QP #{}", self.psn(), self.qp);
        let flags = [
            (bth.ack_req, " AckReq"),
            (bth.se, " SE"),
            (!bth.mig_req, " MigReq 0"),
        ];
        text.extend(flags.iter().filter(|it| it.0).map(|it| it.1));
        rest.fields().iter().for_each(|field| {
            let _ = write!(text, " {}={:#x}", field.name, field.value);
        });
        if !rest.payload.is_empty() {
            let (bytes, len) = (&rest.payload, rest.payload.len());
            let ends = [&bytes[..len.min(2)], &bytes[len.saturating_sub(2)..]].map(hex::encode);
            let sum = bytes
                .iter()
                .fold(0u8, |sum, byte| sum.rotate_left(1) ^ byte);
            write!(
                text,
                " with {len} bytes {} (sum {sum:02x})",
                ends.join("..")
            )?;
        }
        f.write_str(&text)
    }
}

/// Packets that follow each other. They are on QP #0 until `on` says otherwise.
#[derive(Clone, Debug, Default)]
pub struct Burst(pub Vec<Sketch>);

pub fn nothing() -> Burst {
    Burst::default()
}

impl Add for Burst {
    type Output = Self;

    fn add(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }
}

impl FromIterator<Burst> for Burst {
    fn from_iter<T: IntoIterator<Item = Burst>>(bursts: T) -> Self {
        bursts.into_iter().fold(nothing(), Add::add)
    }
}

impl Burst {
    pub fn each(mut self, change: impl FnMut(&mut Sketch)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    pub fn on(self, qp: usize) -> Self {
        self.each(|it| it.qp = qp)
    }

    pub fn part(&self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0[(range.start_bound().cloned(), range.end_bound().cloned())].to_vec())
    }

    pub fn at(&self, index: usize) -> Self {
        self.part(index..=index)
    }

    pub fn asking(self, ack_req: bool) -> Self {
        self.each(|it| it.bth.ack_req = ack_req)
    }

    pub fn any_msn(self) -> Self {
        self.each(|it| it.any_msn = true)
    }

    pub fn carrying(self, payload: &[u8]) -> Self {
        self.each(|it| it.rest.payload = payload.to_vec())
    }

    pub fn stating(self, dma_len: u32) -> Self {
        self.each(|it| {
            it.rest
                .reth
                .iter_mut()
                .for_each(|reth| reth.dma_len = dma_len)
        })
    }

    pub fn keyed(self, r_key: u32) -> Self {
        self.each(|it| {
            it.rest.reth.iter_mut().for_each(|it| it.r_key = r_key);
            it.rest
                .atomic_eth
                .iter_mut()
                .for_each(|it| it.r_key = r_key);
        })
    }
}

/// A packet of any opcode, with zeros in its headers.
pub fn bare(code: u8, psn: i32) -> Burst {
    let (opcode, mut rest) = (Opcode(code), Packet::default());
    opcode.headers().for_each(|key| drop(rest.add(key)));
    let bth = Bth {
        opcode,
        psn: psn.cast_unsigned() & 0xFF_FFFF,
        mig_req: true,
        ..Bth::default()
    };
    Burst(vec![Sketch {
        qp: 0,
        bth,
        rest,
        any_ack_req: false,
        any_msn: false,
    }])
}

fn pieces(data: &[u8], mtu: u32) -> impl Iterator<Item = (i32, &[u8], usize)> {
    let count = data.len().div_ceil(mtu as usize).max(1);
    let chunks = data
        .chunks(mtu as usize)
        .chain(data.is_empty().then_some(data));
    // First, Middle, Last or Only.
    let place = move |index: usize| match (index == 0, index + 1 == count) {
        (true, false) => 0,
        (false, false) => 1,
        (false, true) => 2,
        (true, true) => 3,
    };
    let chunks = chunks.enumerate();
    chunks.map(move |(index, chunk)| (index as i32, chunk, place(index)))
}

/// The packets of a request whose buffer holds `data`.
pub fn request(work: &WorkRequest, psn: i32, data: &[u8], mtu: u32) -> Burst {
    let codes = match work.opcode {
        WrOpcode::Send => [0, 1, 2, 4],
        WrOpcode::SendImm => [0, 1, 3, 5],
        WrOpcode::SendInv => [0, 1, 0x16, 0x17],
        WrOpcode::Write => [6, 7, 8, 0x0A],
        WrOpcode::WriteImm => [6, 7, 9, 0x0B],
        WrOpcode::Read => [0x0C; 4],
        WrOpcode::CompareSwap => [0x13; 4],
        WrOpcode::FetchAdd => [0x14; 4],
        WrOpcode::Flush => [0x1C; 4],
        _ => [0x1D; 4],
    };
    let has_payload = !work.opcode.has_response() || work.opcode == WrOpcode::AtomicWrite;
    let (va, r_key, imm) = (work.remote_addr, work.r_key, work.imm);
    let packet = |(index, chunk, place): (i32, &[u8], usize)| {
        bare(codes[place], psn + index).carrying(chunk).each(|it| {
            let (is_last, rest) = (place >= 2, &mut it.rest);
            it.bth.ack_req = is_last;
            it.any_ack_req = !is_last || work.opcode.has_response();
            it.bth.se = is_last && work.solicited && work.opcode.uses_receive();
            let dma_len = work.message_len();
            rest.reth = rest.reth.and(Some(Reth { va, r_key, dma_len }));
            rest.immdt = rest.immdt.and(Some(Immdt { data: imm }));
            rest.ieth = rest.ieth.and(Some(Ieth { r_key: imm }));
            rest.feth = rest.feth.and(Some(Feth {
                selectivity: imm as u8 >> 4 & 3,
                placement: imm as u8 & 15,
            }));
            rest.atomic_eth = rest.atomic_eth.and(Some(AtomicEth {
                va,
                r_key,
                swap_add: work.swap_add,
                compare: work.compare,
            }));
        })
    };
    pieces(if has_payload { data } else { &[] }, mtu)
        .map(packet)
        .collect()
}

fn with_aeth(burst: Burst, syndrome: u8, msn: u32) -> Burst {
    burst.each(|it| it.rest.aeth = it.rest.aeth.and(Some(Aeth { syndrome, msn })))
}

pub fn nak(psn: i32, syndrome: u8, msn: u32) -> Burst {
    with_aeth(bare(0x11, psn), syndrome, msn)
}

pub fn ack(psn: i32, msn: u32) -> Burst {
    nak(psn, ACK, msn)
}

pub fn response(psn: i32, data: &[u8], msn: u32, mtu: u32) -> Burst {
    let packet = |(index, chunk, place)| bare(0x0D + place as u8, psn + index).carrying(chunk);
    let pieces = pieces(data, mtu);
    with_aeth(
        pieces.map(|piece: (i32, _, usize)| packet(piece)).collect(),
        ACK,
        msn,
    )
}

pub fn atomic_ack(psn: i32, original: u64, msn: u32) -> Burst {
    let burst = with_aeth(bare(0x12, psn), ACK, msn);
    burst.each(|it| it.rest.atomic_ack_eth = Some(AtomicAckEth { original }))
}
