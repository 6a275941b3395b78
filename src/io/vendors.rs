//! Opcodes whose meaning depends on `--vendors`, and telling the user so.

use ibforge_capture::Captured;
use ibforge_model::{Link, Opcode, Options, Parsed, Verdict, parse};

use super::output;

/// The first of the opcodes that RD and DC share.
const SHARED: Opcode = Opcode(0x40);

/// Parses packets, and says on standard error when it is dropped which reading it used.
pub struct Reader {
    pub options: Options,
    /// The options with DC, while the packets may still choose them.
    dc: Option<Options>,
    shared: Option<String>,
    unread: Option<String>,
}

impl Reader {
    /// With `dc`, it changes to those options at the first packet that can only be DC.
    pub fn new(options: &Options, dc: Option<Options>) -> Self {
        Self {
            options: options.clone(),
            dc,
            shared: None,
            unread: None,
        }
    }

    pub fn parse(&mut self, captured: &Captured) -> Parsed {
        let (index, parsed) = (captured.index, parse(&captured.frame, &self.options));
        let Some(opcode) = parsed.packet.bth.map(|bth| bth.opcode) else {
            return parsed;
        };
        let code = opcode.0;
        if parsed.verdict == Verdict::BadOpcode && parsed.packet.format.link() == Link::Opa {
            let vendor = match code {
                0xc0..=0xda => Some("psm"),
                0xe0..=0xe7 => Some("tid_rdma"),
                _ => None,
            };
            self.unread = self.unread.take().or(vendor.map(|vendor| {
                format!("packet {index} has opcode {code:#04x}, which --vendors {vendor} reads")
            }));
        }
        if parsed.verdict != Verdict::Ok || opcode.service() != SHARED.service() {
            return parsed;
        }
        let other = self.dc.as_ref().map(|dc| parse(&captured.frame, dc));
        if let Some(other) = other.filter(|other| adds_up(other) && !adds_up(&parsed)) {
            self.options = self.dc.take().expect("it has just been used");
            let before = match self.shared {
                Some(_) => ", and as RD before it",
                None => "",
            };
            self.shared = Some(format!(
                "opcodes 0x40 to 0x5f are read as Mellanox's DC from packet {index} on, whose lengths \
                 add up only so{before}: --vendors dc reads all as DC, and --vendors none as RD"
            ));
            return other;
        }
        let catalog = self.options.catalog;
        let (used, option, other) = match catalog.describes(SHARED) {
            true => ("Mellanox's DC", "none", "RD"),
            false => ("RD", "dc", "Mellanox's DC"),
        };
        self.shared.get_or_insert_with(|| {
            format!(
                "opcodes 0x40 to 0x5f, as in packet {index}, are read as {used}: \
                 --vendors {option} reads them as {other}"
            )
        });
        parsed
    }
}

/// Whether a RETH states the payload's own length. In a misread packet, other bytes stand there.
fn adds_up(parsed: &Parsed) -> bool {
    let (packet, len) = (&parsed.packet, parsed.packet.payload.len());
    let is_stated = packet.reth.is_some_and(|reth| reth.dma_len as usize == len);
    is_stated && len > 0 && parsed.verdict == Verdict::Ok
}

impl Drop for Reader {
    fn drop(&mut self) {
        // The notes follow the output. Whoever printed that reports a failure to.
        let _ = output::flush();
        for note in [&self.shared, &self.unread].into_iter().flatten() {
            eprintln!("ibforge: {note}");
        }
    }
}
