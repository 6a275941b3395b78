//! rust-hdl's own blocks, written with `#[hdl_gen]`, as designs that a module can instantiate.

use rust_hdl::core::atom::{Atom, AtomKind};
use rust_hdl::core::block::Block;
use rust_hdl::core::check_error::check_all;
use rust_hdl::core::module_defines::ModuleDefines;
use rust_hdl::core::probe::Probe;

use super::design::{Design, Pin};
use super::expr::{Expr, Net};
use super::interface::{Direction, Port};
use super::lower::comment;
use super::module::next_serial;
use super::netlist::Source;

/// Collects the ports of the outermost block, each with rust-hdl's number for it.
struct Ports {
    module: usize,
    depth: usize,
    found: Vec<(usize, Pin)>,
}

impl Probe for Ports {
    fn visit_start_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth += 1;
    }

    fn visit_end_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth -= 1;
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        let direction = match signal.kind() {
            AtomKind::InputParameter if self.depth == 1 => Direction::Input,
            AtomKind::OutputParameter if self.depth == 1 => Direction::Output,
            _ => return,
        };
        let (name, width) = (name.to_owned(), signal.bits());
        let net = Net {
            module: self.module,
            index: self.found.len(),
            name: name.clone(),
            width,
        };
        let port = Port {
            name,
            direction,
            width,
            description: String::new(),
        };
        self.found.push((
            signal.id(),
            Pin {
                port,
                value: Expr::of(net),
                is_foreign: false,
            },
        ));
    }
}

impl<P> Design<P> {
    /// `block` as the module `name`. Its clock and reset are the signals `clk` and `rst`, and
    /// `pins` is given the means to turn each of its other ports into a pin.
    ///
    /// A literal in `#[hdl_gen]` code is 32 bits wide in the Verilog, which can change a result.
    /// Use a `Constant` for each; Verilator's lint finds any that is left.
    pub fn of_block<B: Block>(
        name: &str,
        purpose: &str,
        mut block: B,
        pins: impl FnOnce(&B, &dyn Fn(&dyn Atom) -> Expr) -> P,
    ) -> Self {
        block.connect_all();
        check_all(&block).unwrap_or_else(|fault| panic!("{name}: {fault:?}"));
        let mut ports = Ports {
            module: next_serial(),
            depth: 0,
            found: Vec::new(),
        };
        block.accept(name, &mut ports);
        let mut defines = ModuleDefines::default();
        block.accept(name, &mut defines);
        let pin = |signal: &dyn Atom| {
            let found = ports.found.iter().find(|(id, _)| *id == signal.id());
            found.expect("a port of the block").1.value.clone()
        };
        let text = format!(
            "{}\n{}",
            comment(&format!("{name}: {purpose}")),
            defines.defines().trim()
        );
        Self {
            pins: pins(&block, &pin),
            name: name.into(),
            purpose: purpose.into(),
            ports: ports.found.into_iter().map(|(_, pin)| pin).collect(),
            sources: vec![Source {
                module: name.into(),
                text,
                is_matrix: false,
            }],
        }
    }
}
