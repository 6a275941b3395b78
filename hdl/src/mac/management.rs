//! The PHY's reset, and MDIO: a list of writes, and then the status register again and again.

use crate::rtl::{Expr, Module, bits_for, concat, lit, ones, select, zeros};

/// MDC is at most this fast. That is half of what is allowed, which leaves time to synchronise the answer.
const MDC_KHZ: usize = 1250;
const STATUS_REGISTER: usize = 1;
/// Places in a frame of 64 bits, which starts with 32 ones.
const TURNAROUND: usize = 46;
const LINK_STATUS: usize = 61;

/// What a MAC knows of its PHY.
#[derive(Clone, Debug)]
pub struct Phy {
    /// On MDIO. Without it, each address is asked until one has a link.
    pub address: Option<u8>,
    /// Registers and their values, written after reset. They need the address.
    pub writes: Vec<(u8, u16)>,
    /// How long its reset lasts, and how long it is left alone after that.
    pub reset_us: usize,
}

impl Default for Phy {
    fn default() -> Self {
        Self {
            address: None,
            writes: Vec::new(),
            reset_us: 10_000,
        }
    }
}

/// Whether the PHY is to be in reset, and whether it may be spoken to.
fn wake(m: &Module, cycles: usize) -> (Expr, Expr) {
    if cycles == 0 {
        return (zeros(1), ones(1));
    }
    let age = m.state("age", zeros(bits_for(2 * cycles)));
    let is_awake = m.wire("is_awake", age.is(2 * cycles));
    m.next_if(&age, !&is_awake, age.plus(1));
    (!m.control("is_released", !age.below(cycles)), is_awake)
}

/// Returns whether there is a link. `in_band` says so until a PHY has answered.
pub fn management(m: &Module, khz: usize, phy: &Phy, in_band: &Expr) -> Expr {
    let mdio = m.foreign(m.input("mdio_in", 1, "The level of MDIO; high if there is none"));
    let scope = m.nest(
        "management",
        "Resets the PHY, sets it up, and watches its link.",
    );
    scope.timing("64 cycles of MDC for each register");
    let (resets, is_awake) = wake(m, khz * phy.reset_us / 1000);
    let half = khz.div_ceil(2 * MDC_KHZ);
    let phase = m.state("phase", zeros(bits_for(half - 1)));
    let turns = m.wire("turns", phase.is(half - 1));
    m.next_if(&phase, is_awake, phase.plus(1).gate(!&turns));
    let (mdc, bit) = (m.state("mdc_level", zeros(1)), m.state("place", zeros(6)));
    m.next_if(&mdc, &turns, !&mdc);
    let (rises, falls) = (
        m.wire("rises", &turns & !&mdc),
        m.wire("falls", turns & &mdc),
    );
    m.next_if(&bit, &falls, bit.plus(1));
    let ends = m.wire("ends", falls & bit.all());

    m.section("What is said.");
    let step = m.state("step", zeros(bits_for(phy.writes.len())));
    let reads = m.wire("reads", step.is(phy.writes.len()));
    m.next_if(&step, &ends & !&reads, step.plus(1));
    let writes = phy
        .writes
        .iter()
        .map(|&(register, value)| (register.into(), value.into()));
    let rows = writes.chain([(STATUS_REGISTER, 0)]);
    let row = |(register, value)| concat([lit(16, value), lit(2, 0b10), lit(5, register)]);
    let rest = m.wire("rest", select(&step, &Vec::from_iter(rows.map(row))));
    let address = match phy.address {
        Some(address) => lit(5, address.into()),
        None => m.state("address", zeros(5)),
    };
    let frame = concat([rest, address.clone(), !&reads, reads.clone(), lit(2, 0b01)]);
    let level = select(&!bit.resize(5), &frame.chunks(1)) | !bit.msb();
    let drives = m.control("drives", !&reads | bit.below(TURNAROUND));
    let level = m.reg("level", level);

    m.section("What is heard. A PHY that is there pulls the end of the turnaround low.");
    let mdio = m.synchronise("heard", mdio);
    let has_answered = m.reg_if("has_answered", &rises & bit.is(TURNAROUND + 1), !&mdio);
    let is_up = m.reg_if("is_up", rises & bit.is(LINK_STATUS), mdio & &has_answered);
    let has_read = m.wire("has_read", ends & reads);
    if phy.address.is_none() {
        m.next_if(&address, &has_read & !&is_up, address.plus(1));
    }
    let has_phy = m.control_if("has_phy", &has_read & has_answered, ones(1));
    let link = m.control(
        "has_link",
        has_phy.mux(m.control_if("was_up", has_read, is_up), in_band),
    );
    drop(scope);
    m.output("phy_reset", resets, "The PHY is to be in reset");
    m.output("mdc", mdc, "The clock of MDIO");
    m.output("mdio_out", level, "The level for MDIO");
    m.output("mdio_drives", drives, "MDIO is to be driven");
    link
}
