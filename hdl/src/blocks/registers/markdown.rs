//! The register map as a manual page.

use super::map::{ADDRESS_BITS, Access, Block, Register, RegisterMap};

const RULES: &str = "\
- Write whole words. A write with any strobe low changes nothing and gets SLVERR.
- Bits and addresses that are not listed read as zero and ignore writes.
- Every register may change under traffic. A packet or a message sees each entry wholly as it was or wholly as it is.
- To that end, an entry of several words holds its writes back until its first word is written. Then the words
  that were written take effect together, and the others keep their values. A write to another such entry
  discards the held words. Reads give what is in effect.
- Any write to a counter clears it.
- After reset the port clears its tables, which takes about two cycles for each QP. The bus waits meanwhile.
";

impl RegisterMap {
    /// A Markdown page.
    pub fn markdown(&self) -> String {
        let blocks: String = self.blocks.iter().map(block).collect();
        format!(
            "# Registers\n\n{}\n\nThe bus is AXI4-Lite, with 32 data bits and {ADDRESS_BITS} address bits.\n\n{RULES}{blocks}",
            self.origin()
        )
    }
}

fn block(block: &Block) -> String {
    let name = block.name.to_ascii_uppercase();
    let mut text = format!("\n## {name}\n\n{}.", block.description);
    if let Some(entries) = block.entries {
        let stride = block.stride;
        text +=
            &format!(" There are {entries} entries; entry `i` is `{stride:#x} * i` further on.");
    }
    if block.is_staged() {
        let first = block.registers[0].name.to_ascii_uppercase();
        text += &format!(" Write `{first}` last.");
    }
    text += "\n\n| Address | Register | Access | Reset | Bits | Field | Meaning |\n|---|---|---|---|---|---|---|\n";
    text.extend(block.registers.iter().map(|each| rows(block, each)));
    text
}

fn rows(block: &Block, register: &Register) -> String {
    let access = match register.access {
        Access::ReadOnly => "read",
        Access::Reported => "read; traffic moves it",
        Access::ReadWrite => "read, write",
        Access::Live => "read, write; traffic moves it",
        Access::Counter { saturates: false } => "counter, wraps",
        Access::Counter { saturates: true } => "counter, saturates",
    };
    let mut head = Some(format!(
        "`{:#07x}` | `{}` | {access} | `{:#x}`",
        block.address(0, register),
        register.name.to_ascii_uppercase(),
        register.reset()
    ));
    let mut text = String::new();
    for field in &register.fields {
        let bits = match field.width {
            1 => field.lsb.to_string(),
            _ => format!("{}:{}", field.msb(), field.lsb),
        };
        let name = match field.name {
            name if name == register.name && register.fields.len() == 1 => String::new(),
            name => format!("`{name}` "),
        };
        let head = head.take().unwrap_or_else(|| "| | |".into());
        text += &format!("| {head} | {bits} | {name}| {} |\n", field.description);
    }
    text
}
