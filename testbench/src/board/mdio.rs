//! The management side of a PHY, by clause 22 of IEEE 802.3.

/// 400 ns, in cycles of 125 MHz.
const LEAST_PERIOD: u64 = 50;
/// A PHY may take 300 ns to answer an edge, and this one does.
const DELAY: u64 = 37;
const STATUS: u8 = 1;
/// That register without a link, and what a link adds.
const ABILITIES: u16 = 0x7949;
const LINK: u16 = 0x0024;

#[derive(Default)]
pub struct Mdio {
    /// With none it never answers.
    pub address: Option<u8>,
    /// Registers and values.
    pub writes: Vec<(u8, u16)>,
    mdc: bool,
    last_rise: Option<u64>,
    ones: u32,
    /// The bits since the preamble, and how many they are.
    frame: u32,
    bits: u32,
    reply: Option<u16>,
    /// What it drives, and what it will once the delay has passed.
    level: Option<bool>,
    next_level: Option<bool>,
}

impl Mdio {
    /// What it drives now, if anything.
    pub(super) fn watch(
        &mut self,
        cycle: u64,
        mdc: bool,
        level: bool,
        has_link: bool,
    ) -> Result<Option<bool>, String> {
        let since = self.last_rise.map(|rise| cycle - rise);
        if since == Some(DELAY) {
            self.level = self.next_level;
        }
        if !std::mem::replace(&mut self.mdc, mdc) && mdc {
            if since.is_some_and(|period| period < LEAST_PERIOD) {
                return Err("MDC is faster than 2.5 MHz".into());
            }
            self.last_rise = Some(cycle);
            self.take(level, has_link);
        }
        Ok(self.level)
    }

    fn take(&mut self, bit: bool, has_link: bool) {
        if self.bits == 0 && (bit || self.ones < 32) {
            self.ones = if bit { self.ones + 1 } else { 0 };
            return;
        }
        self.frame = self.frame << 1 | u32::from(bit);
        self.bits += 1;
        // The start, the operation, the address and the register.
        let head = self.frame >> self.bits.saturating_sub(14);
        let (operation, register) = (head >> 10, head as u8 & 31);
        let is_ours = self.address == Some((head >> 5) as u8 & 31);
        if self.bits == 15 && is_ours && operation == 0b0110 {
            let status = ABILITIES | if has_link { LINK } else { 0 };
            self.reply = Some(if register == STATUS { status } else { 0 });
        }
        if self.bits == 32 {
            let is_write = is_ours && operation == 0b0101 && self.frame >> 16 & 3 == 0b10;
            self.writes
                .extend(is_write.then_some((register, self.frame as u16)));
            (self.frame, self.bits, self.ones, self.reply) = (0, 0, 0, None);
        }
        self.next_level = self
            .reply
            .map(|word| u32::from(word) >> (31 - self.bits) & 1 == 1);
    }
}
