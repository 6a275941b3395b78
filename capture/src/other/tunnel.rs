//! Takes a frame out of ERSPAN, GRE or VXLAN.

use ibforge_model::header::{Eth, Udp};
use ibforge_model::{Format, Frame};

use super::ip::{GRE, Ip};
use crate::ethernet::{self, word};
use crate::link_type::cut_from;

/// A mirror of an overlay is two deep.
const MOST_LAYERS: usize = 4;
/// The assigned port, and the one that Linux uses by default.
const VXLAN_PORTS: [u16; 2] = [4789, 8472];

/// What follows a tunnel's headers.
struct Opening {
    name: &'static str,
    start: usize,
    /// It is an IP packet and not a frame.
    is_bare: bool,
    /// The mirror says that it cut the frame.
    is_cut: bool,
}

fn opening(name: &'static str, start: usize) -> Opening {
    Opening {
        name,
        start,
        is_bare: false,
        is_cut: false,
    }
}

fn gre(bytes: &[u8], at: usize) -> Option<Opening> {
    const CHECKSUM_KEY_SEQUENCE: u16 = 0xB000;
    const SEQUENCE: u16 = 0x1000;
    const ROUTING_OR_VERSION: u16 = 0x4007;
    let flags = word(bytes, at).filter(|flags| flags & ROUTING_OR_VERSION == 0)?;
    let start = at + 4 + 4 * (flags & CHECKSUM_KEY_SEQUENCE).count_ones() as usize;
    let is_cut = || Some(word(bytes, start + 2)? & 0x0400 != 0);
    Some(match word(bytes, at + 2)? {
        0x6558 => opening("GRE", start),
        Eth::IPV4 | Eth::IPV6 => Opening {
            is_bare: true,
            ..opening("GRE", start)
        },
        0x88BE if flags & SEQUENCE == 0 => opening("ERSPAN type I", start),
        0x88BE => Opening {
            is_cut: is_cut()?,
            ..opening("ERSPAN type II", start + 8)
        },
        0x22EB => {
            let last = word(bytes, start + 10)?;
            let (frame_type, subheader) = (last >> 10 & 0x1F, 8 * usize::from(last & 1));
            Opening {
                is_bare: frame_type == 2,
                is_cut: is_cut()?,
                ..opening("ERSPAN type III", start + 12 + subheader)
            }
        }
        _ => return None,
    })
}

fn open_one(outer: &Frame) -> Option<(&'static str, Frame)> {
    let bytes = &outer.bytes;
    let ip = Ip::of(bytes).filter(|ip| !ip.is_later_fragment())?;
    let opening = match ip.udp_port(bytes) {
        Some(port) if VXLAN_PORTS.contains(&port) => opening("VXLAN", ip.start + Udp::LEN + 8),
        None if ip.protocol == GRE => gre(bytes, ip.start)?,
        _ => return None,
    };
    let held = bytes.get(opening.start..ip.end.min(bytes.len()))?;
    let mut inner = Vec::with_capacity(Eth::LEN + held.len());
    if opening.is_bare {
        inner.extend([0; 12]);
        inner.extend(ethernet::type_of(held)?.to_be_bytes());
    }
    inner.extend(held);

    let snapped = outer
        .snapped_from
        .map_or(0, |_| ip.end.saturating_sub(bytes.len()));
    let stated = ethernet::stated_len(&inner)
        .filter(|_| opening.is_cut || ip.fragment.is_some() || outer.snapped_from.is_some());
    let wire_len = (inner.len() + snapped).max(stated.unwrap_or(0));
    let mut frame = Frame::new(Format::Roce, inner);
    frame.phy_error = outer.phy_error;
    (frame.bytes.len() >= Eth::LEN).then(|| (opening.name, cut_from(frame, wire_len)))
}

/// The name of the outermost tunnel and the innermost frame, if `frame` is a tunnel's.
pub fn open_tunnels(frame: &Frame) -> Option<(&'static str, Frame)> {
    let (name, first) = Some(frame)
        .filter(|frame| frame.format == Format::Roce)
        .and_then(open_one)?;
    let layers = std::iter::successors(Some(first), |frame| Some(open_one(frame)?.1));
    Some((name, layers.take(MOST_LAYERS).last()?))
}
