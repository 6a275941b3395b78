//! A module under construction: its ports, wires, registers, tables and assertions.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::expr::{Expr, Net, Node, concat, lit, ones, zeros};
use super::interface::{Direction, Port};
use super::netlist::{Domain, Driver, Kind, Netlist, Scope, Section, Signal, TOP, Update};

/// Where new logic goes.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub scope: usize,
    pub section: usize,
    pub clock: usize,
}

/// Sends new logic somewhere else until it is dropped.
#[must_use]
pub struct Visit<'a> {
    pub(super) m: &'a Module,
    pub(super) before: Cursor,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.m.cursor.set(self.before);
    }
}

/// A Verilog module with a clock, `clk`, and a synchronous reset, `rst`.
///
/// A name that is taken gets a suffix. A register or wire that equals an earlier one is that one,
/// so callers may ask for the same delayed value freely.
pub struct Module {
    /// Tells its signals from those of other modules.
    pub(super) serial: usize,
    pub(super) netlist: RefCell<Netlist>,
    pub(super) cursor: Cell<Cursor>,
    /// By clock.
    registers: RefCell<HashMap<(usize, Update), Expr>>,
    /// By scope.
    wires: RefCell<HashMap<(usize, Expr), Expr>>,
}

pub(super) fn next_serial() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl Module {
    /// `purpose` completes "This module is a ...".
    pub fn new(name: &str, purpose: &str) -> Self {
        let top = Scope {
            name: name.into(),
            parent: None,
            purpose: purpose.into(),
            latency: None,
            is_matrix: false,
            section: 0,
        };
        let m = Self {
            serial: next_serial(),
            netlist: RefCell::new(Netlist {
                scopes: vec![top],
                ..Netlist::default()
            }),
            cursor: Cell::new(Cursor {
                scope: TOP,
                section: 0,
                clock: TOP,
            }),
            registers: RefCell::default(),
            wires: RefCell::default(),
        };
        m.section("");
        let clock = Domain {
            clk: m.input("clk", 1, "Clock"),
            rst: m.input("rst", 1, "Synchronous reset, active high"),
        };
        m.netlist.borrow_mut().clocks.push(clock);
        m
    }

    /// Starts a new stretch of the Verilog under this comment.
    pub fn section(&self, title: &str) {
        let (mut netlist, cursor) = (self.netlist.borrow_mut(), self.cursor.get());
        let section = netlist.sections.len();
        netlist.sections.push(Section {
            scope: cursor.scope,
            title: title.into(),
            child: None,
        });
        netlist.scopes[cursor.scope].section = section;
        self.cursor.set(Cursor { section, ..cursor });
    }

    pub(super) fn visit(&self, cursor: Cursor) -> Visit<'_> {
        Visit {
            m: self,
            before: self.cursor.replace(cursor),
        }
    }

    /// New logic joins that which makes `value`, if that is all in one submodule. A value is thus
    /// delayed where it is made, however many other submodules want it later.
    pub fn beside(&self, value: &Expr) -> Visit<'_> {
        let (netlist, cursor) = (self.netlist.borrow(), self.cursor.get());
        let mut sections = Vec::new();
        value.nets(&mut |net, _| sections.push(netlist.signals[self.own(net)].section));
        let scope_of = |section: &usize| netlist.sections[*section].scope;
        let is_whole = |scope| sections.iter().all(|other| scope_of(other) == scope);
        let home = sections.iter().max().map(|last| (scope_of(last), *last));
        let elsewhere = home.filter(|&(scope, _)| {
            ![TOP, cursor.scope].contains(&scope)
                && !netlist.scopes[scope].is_matrix
                && is_whole(scope)
        });
        let (scope, section) = elsewhere.unwrap_or((cursor.scope, cursor.section));
        self.visit(Cursor {
            scope,
            section,
            ..cursor
        })
    }

    /// The reset of the present clock.
    pub fn rst(&self) -> Expr {
        self.netlist.borrow().clocks[self.cursor.get().clock]
            .rst
            .clone()
    }

    pub(super) fn own(&self, net: &Net) -> usize {
        assert!(
            net.module == self.serial,
            "{} is a signal of another module",
            net.name
        );
        net.index
    }

    pub(super) fn edit<T>(&self, signal: &Expr, change: impl FnOnce(&mut Signal) -> T) -> T {
        let net = signal.whole().expect("only a whole signal can be driven");
        change(&mut self.netlist.borrow_mut().signals[self.own(net)])
    }

    pub(super) fn declare(&self, name: &str, width: usize, kind: Kind) -> Expr {
        assert!(width > 0, "{name} has no bits");
        let (mut netlist, cursor) = (self.netlist.borrow_mut(), self.cursor.get());
        let value = Expr::of(Net {
            module: self.serial,
            index: netlist.signals.len(),
            name: name.into(),
            width,
        });
        netlist.signals.push(Signal {
            value: value.clone(),
            kind,
            section: cursor.section,
            clock: Some(cursor.clock),
            crosses: false,
            reset: None,
            driver: None,
        });
        value
    }

    pub(super) fn drive(&self, target: &Expr, driver: Driver) {
        self.edit(target, |signal| {
            assert!(
                signal.driver.is_none(),
                "{} has two drivers",
                signal.net().name
            );
            signal.driver = Some(driver);
            signal.section = self.cursor.get().section;
        });
    }

    fn port(&self, name: &str, direction: Direction, width: usize, description: &str) -> Expr {
        let value = self.declare(name, width, Kind::Port);
        let mut netlist = self.netlist.borrow_mut();
        let is_taken = netlist.ports.iter().any(|(port, _)| port.name == name);
        assert!(!is_taken, "the name of port {name} is taken");
        let port = Port {
            name: name.into(),
            direction,
            width,
            description: description.into(),
        };
        let index = netlist.signals.len() - 1;
        netlist.ports.push((port, index));
        netlist.signals[index].section = 0;
        netlist.signals[index].driver = (direction == Direction::Input).then_some(Driver::Outside);
        value
    }

    pub fn input(&self, name: &str, width: usize, description: &str) -> Expr {
        self.port(name, Direction::Input, width, description)
    }

    /// Declares an output, drives it, and returns it.
    pub fn output(&self, name: &str, value: impl Into<Expr>, description: &str) -> Expr {
        let value = value.into();
        let port = self.later_output(name, value.width(), description);
        self.assign(&port, value);
        port
    }

    /// An output that takes its place in the port list now, for [`Module::assign`] to drive.
    pub fn later_output(&self, name: &str, width: usize, description: &str) -> Expr {
        self.port(name, Direction::Output, width, description)
    }

    /// Names a combinational value. A constant or a part of a signal stays as it is.
    pub fn wire(&self, name: &str, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        if matches!(*value.node, Node::Literal(..) | Node::Net { .. }) {
            return value;
        }
        let key = (self.cursor.get().scope, value.clone());
        let mut wires = self.wires.borrow_mut();
        let new = || {
            let wire = self.later_wire(name, value.width());
            self.assign(&wire, value);
            wire
        };
        wires.entry(key).or_insert_with(new).clone()
    }

    /// A wire for [`Module::assign`] to drive.
    pub fn later_wire(&self, name: &str, width: usize) -> Expr {
        self.declare(name, width, Kind::Wire)
    }

    pub fn assign(&self, wire: &Expr, value: impl Into<Expr>) {
        let value = value.into();
        check_width(wire, &value);
        self.drive(wire, Driver::Assign(value));
    }

    fn register(&self, name: &str, update: Update) -> Expr {
        let constant = update.next.literal();
        if constant.is_some()
            && update
                .reset
                .as_ref()
                .is_none_or(|reset| reset.literal() == constant)
        {
            return update.next;
        }
        let key = (self.cursor.get().clock, update.clone());
        let mut registers = self.registers.borrow_mut();
        let new = || {
            let register = self.later_reg(name, update.next.width());
            self.drive(&register, Driver::Clocked(update));
            register
        };
        registers.entry(key).or_insert_with(new).clone()
    }

    /// A data register: no reset, no enable.
    pub fn reg(&self, name: &str, next: impl Into<Expr>) -> Expr {
        self.reg_if(name, ones(1), next)
    }

    /// A data register that loads when `enable`.
    pub fn reg_if(&self, name: &str, enable: impl Into<Expr>, next: impl Into<Expr>) -> Expr {
        self.register(name, update(None, enable, next))
    }

    /// As [`Module::reg_if`], for a register that shows before its first load. It starts as zeros,
    /// so that it is not X in simulation.
    pub fn initialised_reg_if(&self, name: &str, enable: Expr, next: Expr) -> Expr {
        let register = self.reg_if(name, enable, next);
        if !register.is_constant() {
            self.edit(&register, |signal| signal.kind = Kind::InitialisedReg);
        }
        register
    }

    /// A data register that only delays `value`.
    ///
    /// Synthesis turns three registers in a row into a LUT shift register, which is slow to read
    /// and spends LUTs where flip-flops are spare. So every second one is kept as it is.
    pub fn hand_on(&self, name: &str, value: Expr) -> Expr {
        let mut follows_plain = false;
        value.nets(&mut |net, _| {
            follows_plain |= !self.netlist.borrow().signals[self.own(net)].kind.is_kept();
        });
        let register = self.reg(name, value);
        if follows_plain {
            self.edit(&register, |signal| signal.kind = Kind::KeptReg);
        }
        register
    }

    /// A control register, reset to zero.
    pub fn control(&self, name: &str, next: impl Into<Expr>) -> Expr {
        self.control_if(name, ones(1), next)
    }

    /// A control register, reset to zero, that loads when `enable`.
    pub fn control_if(&self, name: &str, enable: impl Into<Expr>, next: impl Into<Expr>) -> Expr {
        let next = next.into();
        self.register(name, update(Some(zeros(next.width())), enable, next))
    }

    /// A data register that synthesis must not merge with its twins: a copy that splits a fan-out.
    pub fn copy(&self, name: &str, next: impl Into<Expr>) -> Expr {
        let next = next.into();
        if next.is_constant() {
            return next;
        }
        let register = self.declare(name, next.width(), Kind::KeptReg);
        self.next(&register, next);
        register
    }

    /// A [`Module::copy`] of a read address. Unless it has an initial value, Yosys takes it into
    /// the memory's port, and later puts one register back for all the copies.
    pub fn address_copy(&self, name: &str, next: &Expr) -> Expr {
        let register = self.declare(name, next.width(), Kind::KeptInitialisedReg);
        self.next(&register, next);
        register
    }

    /// A register with a reset value, whose next value [`Module::next`] gives later.
    pub fn state(&self, name: &str, reset: Expr) -> Expr {
        let register = self.later_reg(name, reset.width());
        self.edit(&register, |signal| signal.reset = Some(reset));
        register
    }

    /// As [`Module::state`], without a reset.
    pub fn later_reg(&self, name: &str, width: usize) -> Expr {
        self.declare(name, width, Kind::Reg)
    }

    /// As [`Module::later_reg`], starting as zeros at power-up.
    pub fn later_initialised(&self, name: &str, width: usize) -> Expr {
        self.declare(name, width, Kind::InitialisedReg)
    }

    pub fn next(&self, register: &Expr, next: impl Into<Expr>) {
        self.next_if(register, ones(1), next);
    }

    pub fn next_if(&self, register: &Expr, enable: impl Into<Expr>, next: impl Into<Expr>) {
        let reset = self.edit(register, |signal| signal.reset.take());
        let update = update(reset, enable, next);
        check_width(register, &update.next);
        self.drive(register, Driver::Clocked(update));
    }

    /// `value`, `cycles` later.
    pub fn delay(&self, name: &str, value: impl Into<Expr>, cycles: usize) -> Expr {
        (1..=cycles).fold(value.into(), |value, n| {
            self.reg(&format!("{name}_d{n}"), value)
        })
    }

    /// As [`Module::delay`], through registers that reset clears.
    pub fn delay_control(&self, name: &str, value: impl Into<Expr>, cycles: usize) -> Expr {
        (1..=cycles).fold(value.into(), |value, n| {
            self.control(&format!("{name}_d{n}"), value)
        })
    }

    /// A combinational table of constants. An index without a row gives zero.
    pub fn table(
        &self,
        name: &str,
        index: &Expr,
        width: usize,
        row: impl Fn(usize) -> Option<Expr>,
    ) -> Expr {
        let row = |i| Some((lit(index.width(), i), row(i)?));
        self.case(name, index, width, (0..1 << index.width()).filter_map(row))
    }

    /// As [`Module::table`], from the label and the value of each row.
    pub fn case(
        &self,
        name: &str,
        index: &Expr,
        width: usize,
        rows: impl IntoIterator<Item = (Expr, Expr)>,
    ) -> Expr {
        let mut rows: Vec<_> = rows.into_iter().collect();
        let fits = |(label, value): &(Expr, Expr)| {
            (label.width(), value.width()) == (index.width(), width) && value.is_constant()
        };
        assert!(rows.iter().all(fits), "width of a row of {name}");
        rows.retain(|(_, value)| !value.is_all(false));
        if index.is_constant() || rows.is_empty() {
            let hit = rows
                .into_iter()
                .find(|(label, _)| label.literal() == index.literal());
            return hit.map_or(zeros(width), |(_, value)| value);
        }
        let result = self.later_reg(name, width);
        // Bits that no row sets come out as constants, so that the logic behind them folds.
        let is_used = |bit| rows.iter().any(|(_, value)| value.bit(bit).is_all(true));
        let bits = concat((0..width).map(|bit| {
            if is_used(bit) {
                result.bit(bit)
            } else {
                zeros(1)
            }
        }));
        let index = index.clone();
        self.drive(
            &result,
            Driver::Table {
                index,
                rows,
                is_large: false,
            },
        );
        bits
    }

    /// States what must hold at each clock edge outside reset. Simulators and provers check it
    /// when `IBFORGE_ASSERT` is defined.
    pub fn assert(&self, name: &str, holds: impl Into<Expr>, meaning: &str) {
        let (holds, meaning) = (holds.into(), meaning.into());
        assert_eq!(holds.width(), 1, "width of {name}");
        assert!(!holds.is_all(false), "{name} can never hold");
        if !holds.is_constant() {
            let label = self.declare(name, 1, Kind::Statement);
            self.drive(&label, Driver::Assertion { holds, meaning });
        }
    }
}

fn update(reset: Option<Expr>, enable: impl Into<Expr>, next: impl Into<Expr>) -> Update {
    let (enable, next) = (enable.into(), next.into());
    assert_eq!(enable.width(), 1, "width of an enable");
    Update {
        reset,
        enable,
        next,
    }
}

fn check_width(target: &Expr, value: &Expr) {
    let name = target.whole().map_or("a part of a signal", |net| &net.name);
    let (has, given) = (target.width(), value.width());
    assert!(has == given, "{name} has {has} bits, and is given {given}");
}
