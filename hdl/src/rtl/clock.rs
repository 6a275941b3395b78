//! Clock domains. A value gets from one to another only through a register that says so.

use super::expr::Expr;
use super::interface::Direction;
use super::module::{Cursor, Module, Visit};
use super::netlist::{Domain, Driver, Kind, Netlist, Signal};

impl Module {
    /// New ports, registers and instances follow this clock and this reset.
    pub fn clocked_by(&self, clk: &Expr, rst: &Expr) -> Visit<'_> {
        let clocks = &mut self.netlist.borrow_mut().clocks;
        let clock = clocks
            .iter()
            .position(|known| known.clk == *clk)
            .unwrap_or_else(|| {
                clocks.push(Domain {
                    clk: clk.clone(),
                    rst: rst.clone(),
                });
                clocks.len() - 1
            });
        assert!(clocks[clock].rst == *rst, "a clock has one reset");
        self.visit(Cursor {
            clock,
            ..self.cursor.get()
        })
    }

    /// A clock and its reset, as new inputs.
    pub fn clock_inputs(&self, prefix: &str, [clock, reset]: [&str; 2]) -> Domain {
        let domain = Domain {
            clk: self.input(&format!("{prefix}_clk"), 1, clock),
            rst: self.input(&format!("{prefix}_rst"), 1, reset),
        };
        let _own = self.on(&domain);
        self.edit(&domain.rst, |signal| {
            signal.clock = Some(self.cursor.get().clock)
        });
        domain
    }

    /// The present clock and its reset.
    pub fn domain(&self) -> Domain {
        self.netlist.borrow().clocks[self.cursor.get().clock].clone()
    }

    /// As [`Module::clocked_by`].
    pub fn on(&self, domain: &Domain) -> Visit<'_> {
        self.clocked_by(&domain.clk, &domain.rst)
    }

    /// Marks an input as following a clock that the module does not have, and returns it.
    pub fn foreign(&self, input: Expr) -> Expr {
        self.edit(&input, |signal| {
            assert!(
                matches!(signal.driver, Some(Driver::Outside)),
                "only an input is foreign"
            );
            signal.clock = None;
        });
        input
    }

    /// One bit from another clock, after two registers.
    pub fn synchronise(&self, name: &str, bit: impl Into<Expr>) -> Expr {
        let first = self.copy(&format!("{name}_sync1"), bit);
        assert_eq!(
            first.width(),
            1,
            "the bits of {name} would not cross together"
        );
        self.edit(&first, |signal| signal.crosses = true);
        self.copy(&format!("{name}_sync2"), first)
    }

    /// A register for a value from another clock, which a handshake keeps still while `enable`.
    pub fn capture_if(&self, name: &str, enable: impl Into<Expr>, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        let register = self.later_reg(name, value.width());
        self.next_if(&register, enable, value);
        self.edit(&register, |signal| signal.crosses = true);
        register
    }
}

/// Panics if a register, a memory, an output or an instance reads another clock's signal unguarded.
pub fn check(netlist: &Netlist) {
    if netlist.clocks.len() == 1 && netlist.signals.iter().all(|signal| signal.clock.is_some()) {
        return;
    }
    for signal in &netlist.signals {
        let guarded = match &signal.driver {
            Some(Driver::Clocked(update)) if signal.crosses => vec![&update.enable],
            Some(Driver::Instance { links, .. }) => {
                let inputs = links
                    .iter()
                    .filter(|link| link.direction == Direction::Input);
                inputs
                    .filter(|link| !link.is_foreign)
                    .map(|link| &link.value)
                    .collect()
            }
            _ if is_combinational(signal) && signal.kind != Kind::Port => continue,
            _ => netlist.reads(signal),
        };
        let clk = signal.clock.map(|clock| &netlist.clocks[clock].clk);
        let mut pending: Vec<&Expr> = guarded
            .into_iter()
            .filter(|&value| Some(value) != clk)
            .collect();
        let mut seen = vec![false; netlist.signals.len()];
        while let Some(value) = pending.pop() {
            value.nets(&mut |net, _| {
                let source = &netlist.signals[net.index];
                if std::mem::replace(&mut seen[net.index], true) {
                    return;
                }
                match &source.driver {
                    // Whoever reads a memory on another clock has a handshake for its words.
                    Some(Driver::Read { address, .. }) => pending.push(address),
                    _ if is_combinational(source) => pending.extend(netlist.reads(source)),
                    _ => assert!(
                        source.clock == signal.clock,
                        "{} reads {}, which follows another clock",
                        signal.net().name,
                        net.name
                    ),
                }
            });
        }
    }
}

fn is_combinational(signal: &Signal) -> bool {
    matches!(
        signal.driver,
        Some(Driver::Assign(_) | Driver::Table { .. } | Driver::Read { .. })
    )
}
