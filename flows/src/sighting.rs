//! One packet, with what a capture or a mirror port did to it undone as far as can be.

use ibforge_capture::Captured;
use ibforge_model::explain::{bth_start, stated_payload_len, uncut_len};
use ibforge_model::header::Udp;
use ibforge_model::rc::Seen;
use ibforge_model::{Frame, Link, Operation, Options, Packet, Parsed, Transport, Verdict, reseal};

use crate::key::Key;

pub struct Sighting {
    pub key: Key,
    pub index: u64,
    /// In nanoseconds, or zero.
    pub time: u64,
    pub link: Link,
    pub transport: Option<Transport>,
    /// Its opcode is a user's or a vendor's.
    pub is_described: bool,
    /// The lengths of the frame and of the payload, as they were sent.
    pub wire_len: u64,
    pub len: u64,
    pub is_cut: bool,
    pub damage: Option<Verdict>,
    pub has_flush_quirk: bool,
    /// A switch has marked it for congestion.
    pub is_marked: bool,
    pub udp_port: Option<u16>,
    pub ip_id: Option<u16>,
    pub seen: Option<Seen>,
}

impl Sighting {
    /// `None` if it has no destination QP.
    pub fn new(captured: &Captured, parsed: &Parsed) -> Option<Self> {
        let (frame, packet) = (&captured.frame, &parsed.packet);
        let key = Key::of(packet)?;
        let wire_len = match parsed.verdict {
            Verdict::BadLength | Verdict::BadVcrc => uncut_len(frame, parsed),
            _ => frame.snapped_from,
        };
        let is_cut = wire_len.is_some();
        let has_flush_quirk =
            parsed.verdict == Verdict::BadIcrc && has_linux_flush_icrc(frame, packet) == Some(true);
        let is_sound = parsed.verdict == Verdict::Ok || is_cut || has_flush_quirk;
        let damage = match is_sound {
            true => frame.phy_error.then_some(Verdict::PhyError),
            false => Some(parsed.verdict),
        };
        let stated = is_cut.then(|| stated_payload_len(packet)).flatten();
        let len = stated.unwrap_or(packet.payload.len());
        let (index, time) = (
            captured.index,
            captured.time.as_nanos().min(u64::MAX.into()) as u64,
        );
        let ecn = (packet.ipv4.map(|ip| ip.ecn)).or(packet.ipv6.map(|ip| ip.tclass & 3));
        let fecn =
            packet.bth.is_some_and(|bth| bth.fecn) || packet.opa16b.is_some_and(|own| own.fecn);
        let link = frame.format.link();
        Some(Self {
            key,
            index,
            time,
            link,
            transport: packet.bth.map_or(Some(Transport::Ud), |bth| {
                packet.catalog().transport(bth.opcode, link)
            }),
            is_described: (packet.bth).is_some_and(|bth| packet.catalog().describes(bth.opcode)),
            wire_len: wire_len.unwrap_or(frame.bytes.len()) as u64,
            len: len as u64,
            is_cut,
            damage,
            has_flush_quirk,
            is_marked: ecn == Some(3) || fecn,
            udp_port: packet.udp.map(|udp| udp.src_port),
            ip_id: packet.ipv4.map(|ip| ip.id),
            seen: Seen::new(index, time, packet).map(|seen| Seen {
                len: len as u32,
                digest: seen.digest.filter(|_| !is_cut),
                is_damaged: damage.is_some(),
                ..seen
            }),
        })
    }
}

/// Linux takes the payload of a Flush to start at the BTH, so it sums the headers again.
fn has_linux_flush_icrc(frame: &Frame, packet: &Packet) -> Option<bool> {
    packet
        .bth?
        .opcode
        .operation()
        .filter(|&own| own == Operation::Flush)?;
    let start = bth_start(packet)?;
    let span = start..start + usize::from(packet.udp?.length).checked_sub(Udp::LEN)?;
    let mut mended = frame.clone();
    reseal(&mut mended, &Options::default());
    let (headers, right) = mended.bytes.get(span.clone())?.split_last_chunk()?;
    let mut again = crc32fast::Hasher::new_with_initial(u32::from_le_bytes(*right));
    again.update(headers);
    Some(frame.bytes[span].ends_with(&again.finalize().to_le_bytes()))
}

/// Tells the second copy that a mirror of two ports makes, from a packet that was resent.
///
/// A sender gives a resent packet a new IPv4 ID, unless it gives all packets the same.
#[derive(Default)]
pub struct Copies {
    /// The ID, the operation and the PSN of the latest packets, the newest first.
    recent: [u64; 8],
    first_time: u64,
    /// Known once two different packets have been seen.
    ids_vary: Option<bool>,
}

/// No timer is as quick as this, in nanoseconds.
const SWITCH_DELAY: u64 = 50_000;

impl Copies {
    pub fn is_copy(&mut self, sighting: &Sighting) -> bool {
        let Some((id, seen)) = sighting.ip_id.filter(|&id| id != 0).zip(sighting.seen) else {
            return false;
        };
        let mark = u64::from(id) << 48 | (seen.operation as u64) << 32 | u64::from(seen.psn);
        if self.recent.contains(&mark) {
            return self
                .ids_vary
                .unwrap_or(sighting.time.abs_diff(self.first_time) < SWITCH_DELAY);
        }
        match self.recent[0] {
            0 => self.first_time = sighting.time,
            latest => self.ids_vary = Some(latest >> 48 != u64::from(id)),
        }
        self.recent.rotate_right(1);
        self.recent[0] = mark;
        false
    }
}
