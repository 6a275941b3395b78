//! The register map as a C header.

use super::map::{Block, Register, RegisterMap};

impl RegisterMap {
    /// A header for C and C++.
    pub fn c_header(&self) -> String {
        let prefix = self.module.to_ascii_uppercase();
        let blocks: String = self.blocks.iter().map(|b| block(&prefix, b)).collect();
        format!(
            "/* {}\n * Addresses are in bytes. Write whole 32-bit words. */\n\n\
             #ifndef {prefix}_REGS_H\n#define {prefix}_REGS_H\n{blocks}\n#endif\n",
            self.origin()
        )
    }

    /// A header with a list of writes, each an address and a word.
    pub fn c_writes(&self, writes: &[(u32, u32)]) -> String {
        let row =
            |(address, word): &(u32, u32)| format!("    {{{address:#07x}u, {word:#010x}u}},\n");
        let rows: String = writes.iter().map(row).collect();
        let (name, guard) = (&self.module, self.module.to_ascii_uppercase());
        format!(
            "/* {}\n * After reset, write each word to its address, in this order. */\n\n\
             #ifndef {guard}_INIT_H\n#define {guard}_INIT_H\n\n#include <stdint.h>\n\n\
             static const struct {{ uint32_t address, word; }} {name}_init[] = {{\n{rows}}};\n\n#endif\n",
            self.origin()
        )
    }
}

fn define(name: &str, value: String) -> String {
    format!("#define {name:<47} {value}\n")
}

fn block(prefix: &str, block: &Block) -> String {
    let prefix = format!("{prefix}_{}", block.name.to_ascii_uppercase());
    let mut text = format!("\n/* {}.", block.description);
    if block.is_staged() {
        let first = block.registers[0].name.to_ascii_uppercase();
        text += &format!("\n * Write {first} last: the other words take effect with it.");
    }
    text += " */\n";
    if let Some(entries) = block.entries {
        text += &define(&format!("{prefix}_ENTRIES"), format!("{entries}u"));
    }
    for each in &block.registers {
        text += &register(&prefix, block, each);
    }
    text
}

fn register(prefix: &str, block: &Block, register: &Register) -> String {
    let name = format!("{prefix}_{}", register.name.to_ascii_uppercase());
    let address = block.address(0, register);
    let (index, value) = match block.entries {
        Some(_) => (
            "(i)",
            format!("({address:#07x}u + {:#x}u * (i))", block.stride),
        ),
        None => ("", format!("{address:#07x}u")),
    };
    let head = define(&format!("{name}{index}"), value);
    if let [only] = register.fields.as_slice()
        && only.lsb == 0
    {
        return format!("/* Bits {}:0. {}. */\n{head}", only.msb(), only.description);
    }
    register.fields.iter().fold(head, |text, field| {
        let name = format!("{name}_{}", field.name.to_ascii_uppercase());
        let mask = field.mask() << field.lsb;
        text + &format!("/* {}. */\n", field.description)
            + &define(&format!("{name}_SHIFT"), field.lsb.to_string())
            + &define(&format!("{name}_MASK"), format!("{mask:#010x}u"))
    })
}
