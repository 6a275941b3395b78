//! The register map in SystemRDL 2.0.

use super::map::{Access, Block, Field, Register, RegisterMap};

impl RegisterMap {
    /// A SystemRDL description.
    pub fn systemrdl(&self) -> String {
        let blocks: String = self.blocks.iter().map(block).collect();
        format!(
            "// {}\n\naddrmap {} {{\n    default regwidth = 32;\n    default accesswidth = 32;\n{blocks}}};\n",
            self.origin(),
            self.module
        )
    }
}

fn block(block: &Block) -> String {
    let mut description = format!("{}.", block.description);
    if block.is_staged() {
        let first = block.registers[0].name.to_ascii_uppercase();
        description += &format!(" The other words take effect when {first} is written.");
    }
    let registers: String = block.registers.iter().map(register).collect();
    let (name, base) = (block.name.to_ascii_uppercase(), block.base);
    let place = match block.entries {
        Some(entries) => format!("{name}[{entries}] @ {base:#x} += {:#x}", block.stride),
        None => format!("{name} @ {base:#x}"),
    };
    format!("\n    regfile {{\n        desc = \"{description}\";\n{registers}    }} {place};\n")
}

fn register(register: &Register) -> String {
    let access = match register.access {
        Access::ReadOnly => "sw = r; hw = na;",
        Access::ReadWrite => "sw = rw; hw = r;",
        Access::Reported => "sw = r; hw = w;",
        Access::Live => "sw = rw; hw = rw; we;",
        Access::Counter { saturates: false } => "sw = rw; hw = na; onwrite = wclr; counter;",
        Access::Counter { saturates: true } => {
            "sw = rw; hw = na; onwrite = wclr; counter; incrsaturate;"
        }
    };
    let field = |field: &Field| {
        format!(
            "            field {{ {access} desc = \"{}.\"; }} {}[{}:{}] = {:#x};\n",
            field.description,
            field.name.to_ascii_uppercase(),
            field.msb(),
            field.lsb,
            field.reset
        )
    };
    let fields: String = register.fields.iter().map(field).collect();
    let name = register.name.to_ascii_uppercase();
    format!(
        "        reg {{\n{fields}        }} {name} @ {:#x};\n",
        register.offset
    )
}
