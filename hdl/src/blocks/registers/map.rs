//! Blocks, registers and their fields.

/// Width of an AXI4-Lite byte address.
pub const ADDRESS_BITS: usize = 20;
/// The stride of the tables whose entries have several words.
pub const ENTRY_BYTES: usize = 128;

/// What reads and writes do to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A constant.
    ReadOnly,
    /// A setting.
    ReadWrite,
    /// A setting that traffic moves on.
    Live,
    /// Something that the hardware tells, and that writes leave alone.
    Reported,
    /// A count, which any write clears.
    Counter {
        /// Whether it stops at its maximum.
        saturates: bool,
    },
}

/// Some bits of a register, which hold a value or a part of one.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name of the value, which is unique in its block.
    pub name: &'static str,
    pub(crate) lsb: usize,
    pub(crate) width: usize,
    /// The bit of the value at which this part starts.
    pub(crate) from: usize,
    pub(crate) reset: usize,
    pub(crate) description: &'static str,
}

/// One 32-bit word.
#[derive(Clone, Debug)]
pub struct Register {
    /// Unique in its block.
    pub name: &'static str,
    /// From the start of the entry.
    pub offset: usize,
    /// What reads and writes do.
    pub access: Access,
    /// Lowest bits first.
    pub fields: Vec<Field>,
}

/// A group of registers, or a table of such groups.
#[derive(Clone, Debug)]
pub struct Block {
    /// Unique in the map.
    pub name: &'static str,
    pub(crate) base: usize,
    /// Set for a table.
    pub entries: Option<usize>,
    pub(crate) stride: usize,
    /// Its entries are not kept in the register file, but in memories of their readers. Unless
    /// it is staged, it is plain memory, which reset leaves alone.
    pub(crate) is_elsewhere: bool,
    pub(crate) description: &'static str,
    /// In address order.
    pub registers: Vec<Register>,
}

/// The registers of one port.
#[derive(Clone, Debug)]
pub struct RegisterMap {
    pub(crate) module: String,
    pub(crate) flags: String,
    /// In address order.
    pub blocks: Vec<Block>,
}

impl Field {
    pub(super) fn mask(&self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    pub(super) fn msb(&self) -> usize {
        self.lsb + self.width - 1
    }
}

impl Register {
    /// The word after reset.
    pub fn reset(&self) -> u32 {
        self.fields.iter().map(|f| (f.reset as u32) << f.lsb).sum()
    }

    /// The bits that are fields.
    pub fn mask(&self) -> u32 {
        self.fields.iter().map(|f| f.mask() << f.lsb).sum()
    }
}

impl Block {
    /// Whether words wait for the write of their entry's first word.
    pub(super) fn is_staged(&self) -> bool {
        self.stride == ENTRY_BYTES
    }

    /// The entries that its addresses have room for.
    pub(super) fn span(&self) -> usize {
        self.entries.unwrap_or(1).next_power_of_two()
    }

    pub(super) fn settings(&self) -> impl Iterator<Item = &Register> {
        self.registers
            .iter()
            .filter(|register| register.access == Access::ReadWrite)
    }

    pub(crate) fn register(&self, name: &str) -> &Register {
        let found = self.registers.iter().find(|register| register.name == name);
        found.unwrap_or_else(|| panic!("there is no register {}.{name}", self.name))
    }

    /// The byte address of a register.
    pub fn address(&self, entry: usize, register: &Register) -> u32 {
        (self.base + entry * self.stride + register.offset) as u32
    }

    /// The writes, as address and data, that give an entry these values. A register is written if
    /// `value` has any of its fields; the others are zero. An error names a value that does not fit.
    pub fn writes(
        &self,
        entry: usize,
        value: impl Fn(&str) -> Option<u128>,
    ) -> Result<Vec<(u32, u32)>, String> {
        for (name, width) in self.values() {
            if value(name).is_some_and(|value| value.checked_shr(width as u32).unwrap_or(0) != 0) {
                return Err(format!("{}.{name} has only {width} bits", self.name));
            }
        }
        let word = |register: &Register| {
            let part = |f: &Field| Some(((value(f.name)? >> f.from) as u32 & f.mask()) << f.lsb);
            let parts = register.fields.iter().filter_map(part);
            Some((self.address(entry, register), parts.reduce(|a, b| a | b)?))
        };
        // The first word goes last: it brings the others into force.
        Ok(self.registers.iter().rev().filter_map(word).collect())
    }

    /// The name and width of each value, with its parts joined.
    fn values(&self) -> Vec<(&'static str, usize)> {
        let mut values: Vec<(&str, usize)> = Vec::new();
        for field in self.registers.iter().flat_map(|register| &register.fields) {
            match values.iter_mut().find(|(name, _)| *name == field.name) {
                Some((_, width)) => *width += field.width,
                None => values.push((field.name, field.width)),
            }
        }
        values
    }
}

impl RegisterMap {
    /// The block with this name, unless the configuration leaves it out.
    pub fn block(&self, name: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.name == name)
    }

    pub(super) fn staged(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.is_staged())
    }

    pub(super) fn origin(&self) -> String {
        format!(
            "Registers of {}. Generated by `ibforge generate {}`.",
            self.module, self.flags
        )
    }
}
