//! A module under construction: ports, wires, registers, memories and instances.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::expr::{Expr, Node, concat, lit, ones, zeros};
use crate::{Core, Direction, Port};

/// Where a memory should be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RamStyle {
    /// LUT memory, read in the same cycle. It starts as zeros.
    Distributed,
    /// Block memory: register the result of [`Module::read`] at once, and use it nowhere else.
    Block,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Update {
    /// The value that `rst` loads.
    pub reset: Option<Expr>,
    pub enable: Expr,
    pub next: Expr,
}

/// What gives a signal its value.
pub(super) enum Driver {
    Assign(Expr),
    Clocked(Update),
    Table {
        index: Expr,
        rows: Vec<(usize, Expr)>,
        default: Expr,
    },
    Write {
        enable: Expr,
        address: Expr,
        data: Expr,
    },
    Read {
        memory: String,
        address: Expr,
    },
    Instance {
        module: String,
        links: Vec<(String, Direction, Expr)>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Port,
    Wire,
    /// `keep` stops synthesis from merging it with a twin or into a shift register.
    Reg {
        keep: bool,
    },
    /// A register that starts as zeros.
    InitialisedReg,
    Memory {
        depth: usize,
        style: RamStyle,
    },
    Instance,
    InstanceOutput,
}

pub(super) struct Signal {
    pub name: String,
    pub width: usize,
    pub kind: Kind,
}

/// A commented stretch of the Verilog.
#[derive(Default)]
pub(super) struct Section {
    pub title: String,
    pub signals: Vec<Signal>,
    pub drivers: Vec<(String, Driver)>,
}

#[derive(Default)]
pub(super) struct Body {
    pub ports: Vec<Port>,
    pub sections: Vec<Section>,
    pub submodules: Vec<Core>,
    names: HashSet<String>,
    registers: HashMap<Update, Expr>,
    wires: HashMap<Expr, Expr>,
    resets: HashMap<String, Expr>,
}

/// A Verilog module with one clock, `clk`, and a synchronous reset, `rst`.
///
/// A name that is taken gets a numeric suffix. A register or wire that equals an earlier one is
/// that one, so callers may ask for the same delayed value freely.
pub struct Module {
    name: String,
    body: RefCell<Body>,
}

impl Module {
    pub fn new(name: &str) -> Self {
        let module = Self {
            name: name.into(),
            body: RefCell::default(),
        };
        module.section("");
        module.input("clk", 1, "Clock");
        module.input("rst", 1, "Synchronous reset, active high");
        module
    }

    /// Starts a new stretch of the Verilog under this comment.
    pub fn section(&self, title: &str) {
        let section = Section {
            title: title.into(),
            ..Section::default()
        };
        self.body.borrow_mut().sections.push(section);
    }

    pub fn rst(&self) -> Expr {
        Expr::net("rst", 1)
    }

    fn declare(&self, wanted: &str, width: usize, kind: Kind) -> Expr {
        assert!(width > 0, "{wanted} has no bits");
        let mut body = self.body.borrow_mut();
        let mut name = wanted.to_owned();
        for suffix in 2.. {
            if body.names.insert(name.clone()) {
                break;
            }
            assert!(kind != Kind::Port, "the name of port {wanted} is taken");
            name = format!("{wanted}_{suffix}");
        }
        let net = Expr::net(&name, width);
        body.sections
            .last_mut()
            .expect("made by new")
            .signals
            .push(Signal { name, width, kind });
        net
    }

    fn drive(&self, target: &Expr, driver: Driver) {
        let mut body = self.body.borrow_mut();
        body.sections
            .last_mut()
            .expect("made by new")
            .drivers
            .push((name_of(target), driver));
    }

    fn port(&self, name: &str, direction: Direction, width: usize, description: &str) -> Expr {
        let port = Port {
            name: name.into(),
            direction,
            width,
            description: description.into(),
        };
        self.body.borrow_mut().ports.push(port);
        self.declare(name, width, Kind::Port)
    }

    pub fn input(&self, name: &str, width: usize, description: &str) -> Expr {
        self.port(name, Direction::Input, width, description)
    }

    pub fn output(&self, name: &str, value: impl Into<Expr>, description: &str) {
        let value = value.into();
        self.assign(&self.later_output(name, value.width(), description), value);
    }

    /// An output that takes its place in the port list now, for [`Module::assign`] to drive.
    pub fn later_output(&self, name: &str, width: usize, description: &str) -> Expr {
        self.port(name, Direction::Output, width, description)
    }

    /// Names a combinational value. A constant or a part of a signal stays as it is.
    pub fn wire(&self, name: &str, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        if matches!(*value.node, Node::Literal(_) | Node::Net { .. }) {
            return value;
        }
        if let Some(twin) = self.body.borrow().wires.get(&value) {
            return twin.clone();
        }
        let wire = self.later_wire(name, value.width());
        self.assign(&wire, &value);
        self.body.borrow_mut().wires.insert(value, wire.clone());
        wire
    }

    /// A wire for [`Module::assign`] to drive.
    pub fn later_wire(&self, name: &str, width: usize) -> Expr {
        self.declare(name, width, Kind::Wire)
    }

    pub fn assign(&self, wire: &Expr, value: impl Into<Expr>) {
        let value = value.into();
        assert_eq!(wire.width(), value.width(), "width of {}", name_of(wire));
        self.drive(wire, Driver::Assign(value));
    }

    fn register(&self, name: &str, update: Update) -> Expr {
        if update.next.is_constant()
            && update
                .reset
                .as_ref()
                .is_none_or(|reset| *reset == update.next)
        {
            return update.next;
        }
        if let Some(twin) = self.body.borrow().registers.get(&update) {
            return twin.clone();
        }
        let register = self.declare(name, update.next.width(), Kind::Reg { keep: false });
        self.drive(&register, Driver::Clocked(update.clone()));
        self.body
            .borrow_mut()
            .registers
            .insert(update, register.clone());
        register
    }

    /// A data register: no reset, no enable.
    pub fn reg(&self, name: &str, next: impl Into<Expr>) -> Expr {
        self.reg_if(name, ones(1), next)
    }

    /// A data register that loads when `enable`.
    pub fn reg_if(&self, name: &str, enable: impl Into<Expr>, next: impl Into<Expr>) -> Expr {
        self.register(
            name,
            Update {
                reset: None,
                enable: enable.into(),
                next: next.into(),
            },
        )
    }

    /// As [`Module::reg_if`], for a register that shows before its first load. It starts as zeros,
    /// so that it is not X in simulation.
    pub fn initialised_reg_if(&self, name: &str, enable: Expr, next: Expr) -> Expr {
        let register = self.reg_if(name, enable, next);
        let mut body = self.body.borrow_mut();
        let mut signals = body
            .sections
            .iter_mut()
            .flat_map(|section| &mut section.signals);
        if let Some(signal) =
            signals.rfind(|signal| Expr::net(&signal.name, signal.width) == register)
        {
            signal.kind = Kind::InitialisedReg;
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
        self.register(
            name,
            Update {
                reset: Some(zeros(next.width())),
                enable: enable.into(),
                next,
            },
        )
    }

    /// A data register that synthesis must not merge with its twins: a copy that splits a fan-out.
    pub fn copy(&self, name: &str, next: impl Into<Expr>) -> Expr {
        let next = next.into();
        if next.is_constant() {
            return next;
        }
        let register = self.declare(name, next.width(), Kind::Reg { keep: true });
        self.next(&register, next);
        register
    }

    /// A register with a reset value, whose next value [`Module::next`] gives later.
    pub fn state(&self, name: &str, reset: Expr) -> Expr {
        let register = self.later_reg(name, reset.width());
        self.body
            .borrow_mut()
            .resets
            .insert(name_of(&register), reset);
        register
    }

    /// As [`Module::state`], without a reset.
    pub fn later_reg(&self, name: &str, width: usize) -> Expr {
        self.declare(name, width, Kind::Reg { keep: false })
    }

    pub fn next(&self, register: &Expr, next: impl Into<Expr>) {
        self.next_if(register, ones(1), next);
    }

    pub fn next_if(&self, register: &Expr, enable: impl Into<Expr>, next: impl Into<Expr>) {
        let (name, next) = (name_of(register), next.into());
        assert_eq!(register.width(), next.width(), "width of {name}");
        let reset = self.body.borrow().resets.get(&name).cloned();
        self.drive(
            register,
            Driver::Clocked(Update {
                reset,
                enable: enable.into(),
                next,
            }),
        );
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
        let default = zeros(width);
        let rows: Vec<_> = (0..1 << index.width())
            .filter_map(|i| Some((i, row(i)?)))
            .collect();
        assert!(
            rows.iter().all(|(_, value)| value.width() == width),
            "width of a row of {name}"
        );
        if index.is_constant() || rows.iter().all(|(_, value)| *value == default) {
            let hit = rows
                .into_iter()
                .find(|&(i, _)| lit(index.width(), i) == *index);
            return hit.map_or(default, |(_, value)| value);
        }
        let result = self.later_reg(name, width);
        // Bits that no row sets come out as constants, so that the logic behind them folds.
        let is_used = |bit| rows.iter().any(|(_, value)| !value.bit(bit).is_all(false));
        let bits = concat((0..width).map(|bit| {
            if is_used(bit) {
                result.bit(bit)
            } else {
                zeros(1)
            }
        }));
        self.drive(
            &result,
            Driver::Table {
                index: index.clone(),
                rows,
                default,
            },
        );
        bits
    }

    /// A memory with one write port, for [`Module::read`].
    pub fn memory(
        &self,
        name: &str,
        style: RamStyle,
        enable: impl Into<Expr>,
        address: &Expr,
        data: &Expr,
    ) -> Expr {
        let memory = self.declare(
            name,
            data.width(),
            Kind::Memory {
                depth: 1 << address.width(),
                style,
            },
        );
        self.drive(
            &memory,
            Driver::Write {
                enable: enable.into(),
                address: address.clone(),
                data: data.clone(),
            },
        );
        memory
    }

    pub fn read(&self, name: &str, memory: &Expr, address: &Expr) -> Expr {
        let word = self.later_wire(name, memory.width());
        self.drive(
            &word,
            Driver::Read {
                memory: name_of(memory),
                address: address.clone(),
            },
        );
        word
    }

    /// Instantiates `core`, whose Verilog joins this file, and returns its outputs by port name.
    /// `input` is asked for every input but `clk` and `rst`.
    pub fn instance(
        &self,
        name: &str,
        core: &Core,
        mut input: impl FnMut(&Port) -> Expr,
    ) -> HashMap<String, Expr> {
        let instance = self.declare(name, 1, Kind::Instance);
        let link = |port: &Port| {
            let value = match (port.direction, port.name.as_str()) {
                (Direction::Output, _) => self.declare(
                    &format!("{name}_{}", port.name),
                    port.width,
                    Kind::InstanceOutput,
                ),
                (_, "clk" | "rst") => Expr::net(&port.name, 1),
                _ => input(port),
            };
            assert_eq!(value.width(), port.width, "width of {name}.{}", port.name);
            (port.name.clone(), port.direction, value)
        };
        let links: Vec<_> = core.ports.iter().map(link).collect();
        let outputs = links
            .iter()
            .filter(|(_, direction, _)| *direction == Direction::Output);
        let outputs = outputs
            .map(|(port, _, net)| (port.clone(), net.clone()))
            .collect();
        self.drive(
            &instance,
            Driver::Instance {
                module: core.module.clone(),
                links,
            },
        );
        let mut body = self.body.borrow_mut();
        if body
            .submodules
            .iter()
            .all(|known| known.module != core.module)
        {
            body.submodules.push(core.clone());
        }
        outputs
    }

    /// The Verilog, under `heading` as a comment.
    pub fn finish(self, heading: &str) -> Core {
        let body = self.body.into_inner();
        let verilog = super::print::file(&self.name, heading, &body);
        Core {
            module: self.name,
            verilog,
            ports: body.ports,
        }
    }
}

fn name_of(signal: &Expr) -> String {
    match &*signal.node {
        Node::Net { name, whole, .. } if *whole == signal.width() => name.to_string(),
        _ => panic!("only a whole signal can be driven"),
    }
}
