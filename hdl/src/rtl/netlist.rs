//! What a module is made of. It is flat: a signal lies in the submodule in which it is driven.

use super::expr::{Expr, Net};
use super::interface::{Direction, Port};

/// The scope of the module itself, and its first clock.
pub const TOP: usize = 0;

/// Where a memory should be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RamStyle {
    /// LUT memory, read in the same cycle. It starts as zeros.
    Distributed,
    /// Block memory: register the result of a read at once, and use it nowhere else.
    Block,
    /// Block memory in which no word is read as it is written. Some parts need no logic around that.
    Ring,
}

/// A clock and its reset.
#[derive(Clone)]
pub struct Domain {
    pub clk: Expr,
    pub rst: Expr,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Update {
    /// The value that the reset loads.
    pub reset: Option<Expr>,
    pub enable: Expr,
    pub next: Expr,
}

/// A state's code, and its exits in order of priority: when, and to which code.
pub type Arm = (Expr, Vec<(Expr, Expr)>);

/// One port of an instance.
pub struct Link {
    pub port: String,
    pub direction: Direction,
    pub value: Expr,
    /// The instance is ready for a value from another clock.
    pub is_foreign: bool,
}

/// What gives a signal its value.
pub enum Driver {
    /// An input of the module.
    Outside,
    Assign(Expr),
    Clocked(Update),
    /// The first arm is that of the state after reset.
    Machine(Vec<Arm>),
    Table {
        index: Expr,
        /// Labels and values. Any other index gives zero.
        rows: Vec<(Expr, Expr)>,
        /// It belongs in block memory.
        is_large: bool,
    },
    Write {
        enable: Expr,
        address: Expr,
        data: Expr,
    },
    Read {
        memory: Expr,
        address: Expr,
    },
    Instance {
        module: String,
        links: Vec<Link>,
    },
    /// An output of an instance.
    Pin,
    Assertion {
        holds: Expr,
        meaning: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Port,
    Wire,
    /// An input of an instance.
    Feed,
    Reg,
    /// A register that synthesis must not merge with a twin or into a shift register.
    KeptReg,
    /// A register that starts as zeros.
    InitialisedReg,
    /// Both of those.
    KeptInitialisedReg,
    Memory {
        depth: usize,
        style: RamStyle,
    },
    /// An instance or an assertion, which has a name and no value.
    Statement,
}

impl Kind {
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::KeptReg | Self::KeptInitialisedReg)
    }
}

pub struct Signal {
    pub value: Expr,
    pub kind: Kind,
    pub section: usize,
    /// `None` for an input that follows a clock which the module does not have.
    pub clock: Option<usize>,
    /// It is a register that may load from another clock.
    pub crosses: bool,
    /// For a register whose next value comes later.
    pub reset: Option<Expr>,
    pub driver: Option<Driver>,
}

impl Signal {
    pub fn net(&self) -> &Net {
        self.value.whole().expect("a whole signal")
    }
}

/// A commented stretch of the Verilog, or the instance of a submodule.
pub struct Section {
    pub scope: usize,
    pub title: String,
    pub child: Option<usize>,
}

/// The module or one of its submodules.
pub struct Scope {
    pub name: String,
    pub parent: Option<usize>,
    pub purpose: String,
    pub latency: Option<String>,
    /// It goes to the end of the file.
    pub is_matrix: bool,
    /// Where its next signal goes.
    pub section: usize,
}

/// The text of a module, with its comment.
#[derive(Clone)]
pub struct Source {
    pub module: String,
    pub text: String,
    pub is_matrix: bool,
}

#[derive(Default)]
pub struct Netlist {
    pub signals: Vec<Signal>,
    /// Each with its signal.
    pub ports: Vec<(Port, usize)>,
    pub clocks: Vec<Domain>,
    pub sections: Vec<Section>,
    pub scopes: Vec<Scope>,
    /// The modules behind its instances.
    pub sources: Vec<Source>,
}

impl Netlist {
    pub fn scope_of(&self, signal: usize) -> usize {
        self.sections[self.signals[signal].section].scope
    }

    /// A scope, then each one around it.
    pub fn ancestry(&self, scope: usize) -> Vec<usize> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent).collect()
    }

    /// The Verilog name of a scope, which starts with that of the top.
    pub fn module_name(&self, scope: usize) -> String {
        let path = self.ancestry(scope).into_iter().rev();
        let names: Vec<&str> = path.map(|scope| self.scopes[scope].name.as_str()).collect();
        names.join("_")
    }

    pub fn clock_of(&self, signal: &Signal) -> &Domain {
        &self.clocks[signal.clock.expect("only an input has no clock")]
    }

    /// Every expression in the statement that drives a signal.
    pub fn reads<'a>(&'a self, signal: &'a Signal) -> Vec<&'a Expr> {
        let clock = || self.clock_of(signal);
        match &signal.driver {
            None | Some(Driver::Outside | Driver::Pin) => Vec::new(),
            Some(Driver::Assign(value)) => vec![value],
            Some(Driver::Clocked(Update {
                reset,
                enable,
                next,
            })) => {
                let reset = reset.iter().flat_map(|value| [&clock().rst, value]);
                [&clock().clk, enable, next]
                    .into_iter()
                    .chain(reset)
                    .collect()
            }
            Some(Driver::Machine(arms)) => {
                let codes = arms.iter().map(|(code, _)| code);
                let exits = arms
                    .iter()
                    .flat_map(|(_, exits)| exits)
                    .map(|(when, _)| when);
                let own = [&clock().clk, &clock().rst, &signal.value];
                own.into_iter().chain(codes).chain(exits).collect()
            }
            Some(Driver::Table { index, rows, .. }) => {
                let rows = rows.iter().flat_map(|(label, value)| [label, value]);
                [index].into_iter().chain(rows).collect()
            }
            Some(Driver::Write {
                enable,
                address,
                data,
            }) => vec![&clock().clk, enable, address, data],
            Some(Driver::Read { memory, address }) => vec![memory, address],
            Some(Driver::Instance { links, .. }) => {
                let inputs = links
                    .iter()
                    .filter(|link| link.direction == Direction::Input);
                inputs.map(|link| &link.value).collect()
            }
            Some(Driver::Assertion { holds, .. }) => vec![&clock().clk, &clock().rst, holds],
        }
    }
}
