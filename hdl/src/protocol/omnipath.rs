//! The rules of the Omni-Path link layer, for 9B and 16B packets.

use super::headers::{BTH_9B, BTH_16B, GRH, LRH_9B, OPA_16B, OPA_ETHR, OPA_FM};
use super::layouts::{Layouts, Presence};
use super::opcodes::Operation;
use crate::rtl::{Expr, any, flag, named, zeros};

/// What a packet's format and its LNH or L4 type come to in one core.
pub struct Format {
    /// From only the bits that tell the framings apart, so always one of the core's layouts.
    pub outer: Presence,
    /// No Omni-Path packet has this LNH or L4 type.
    pub is_unknown: Expr,
    /// It asks for a GRH, which the core does not know.
    pub lacks_grh: Expr,
    /// It is a 9B packet that the core can read.
    pub is_known_9b: Expr,
}

impl Format {
    pub fn read(layouts: &Layouts, is_16b: &Expr, lnh: &Expr, l4: &Expr) -> Self {
        let types = [
            ("l4_fm", 0x08),
            ("l4_ib_local", 0x09),
            ("l4_ethr", 0x78),
            ("l4_ib_global", 0x0a),
        ];
        let is_type = types.map(|(name, code)| l4.equals(named(name, l4.width(), code)));
        let [.., is_global] = &is_type;
        let lacks_grh = flag(!layouts.dialect.grh);
        let is_ethr = is_16b & l4.bit(4);
        let has_bth = is_16b & !l4.bit(4) & l4.slice(0, 2).any();
        Self {
            is_unknown: !is_16b.mux(any(&is_type), lnh.bit(1)),
            is_known_9b: !is_16b & lnh.bit(1) & !(lnh.bit(0) & &lacks_grh),
            lacks_grh: is_16b.mux(is_global, lnh.all()) & lacks_grh,
            outer: layouts.flags(&[
                (&LRH_9B, !is_16b),
                (&BTH_9B, !is_16b),
                (&OPA_16B, is_16b.clone()),
                (&GRH, is_16b.mux(&has_bth & l4.bit(1), lnh.bit(0))),
                (&OPA_FM, is_16b & !&is_ethr & !&has_bth),
                (&OPA_ETHR, is_ethr),
                (&BTH_16B, has_bth),
            ]),
        }
    }
}

/// The vendor's driver sends a 16B CNP with TVer 1.
pub fn is_bad_tver(layouts: &Layouts, is_16b: &Expr, opcode: &Expr, tver: &Expr) -> Expr {
    let cnp = layouts
        .opcodes
        .find(|known| known.operation == Operation::Congestion);
    let may_be_one = cnp.map_or(zeros(1), |cnp| is_16b & opcode.equals(cnp.constant()));
    tver.above(1).any() | (tver.bit(0) & !may_be_one)
}
