//! Turns routines, written as Rust, into the words of the sequencer's ROM.

use std::collections::HashMap;

use super::isa::{
    Check, Code, Function, Index, Input, Instruction, Kind, OFFSET_BITS, Operation, Output, Pulse,
    REGISTER_BITS, Sink, Source, Test,
};
use super::registers::Features;
use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::rtl::{Bundle, Expr, bits_for, concat, lit, named};

/// Some bytes of a source.
#[derive(Clone, Copy)]
pub struct Place {
    pub source: Source,
    pub offset: usize,
    pub bytes: usize,
}

impl Place {
    pub const fn new(source: Source, offset: usize, bytes: usize) -> Self {
        Self {
            source,
            offset,
            bytes,
        }
    }

    /// A part of it.
    pub const fn at(self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes);
        Self::new(self.source, self.offset + offset, bytes)
    }

    /// Its last bytes.
    pub const fn low(self, bytes: usize) -> Self {
        self.at(self.bytes - bytes, bytes)
    }

    /// So many bytes, right behind it.
    pub const fn then(self, bytes: usize) -> Self {
        Self::new(self.source, self.offset + self.bytes, bytes)
    }
}

/// By its block and its name. In a table, it is that of the chosen QP or at the chosen offset.
#[derive(Clone, Copy)]
pub struct Register(&'static str, &'static str);

pub fn register(block: &'static str, name: &'static str) -> Register {
    Register(block, name)
}

pub fn qp(name: &'static str) -> Register {
    register("qp", name)
}

#[derive(Clone, Copy)]
pub enum Value {
    Literal(u32),
    Input(Input),
    Register(Register),
    Place(Place),
}

macro_rules! values {
    ($($from:ty => $variant:ident,)+) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value)
            }
        }
    )+};
}
values! { u32 => Literal, Input => Input, Register => Register, Place => Place, }

/// The accumulator, as an operand.
pub const IT: Input = Input::Accumulator;
/// As a number of bytes: as many as the accumulator says.
pub const THAT_MANY: usize = 0;

enum Target {
    Number(usize),
    Label(String),
}

struct Line {
    operation: Operation,
    detail: usize,
    value: Value,
    count: usize,
    target: Target,
}

pub struct Assembler<'a> {
    pub config: &'a Config,
    pub has: Features,
    map: &'a RegisterMap,
    lines: Vec<Line>,
    labels: HashMap<String, usize>,
    /// Where each routine starts, for the Verilog to name.
    routines: HashMap<usize, &'static str>,
}

/// A routine that does nothing, so that a branch can return.
pub const RETURN: &str = "return";

macro_rules! functions {
    ($($name:ident $function:ident,)+) => {$(
        pub fn $name(&mut self, value: impl Into<Value>) -> &mut Self {
            self.push(Operation::Compute, Function::$function.number(), value, Target::Number(0))
        }
    )+};
}

impl<'a> Assembler<'a> {
    pub fn new(config: &'a Config, map: &'a RegisterMap, has: Features) -> Self {
        Self {
            config,
            has,
            map,
            lines: Vec::new(),
            labels: HashMap::new(),
            routines: HashMap::new(),
        }
    }

    /// In words, under its index.
    fn address(&self, Register(block, name): Register) -> usize {
        let block = self.map.block(block).expect("a block of the map");
        let index = match (block.name, block.entries) {
            ("qp", _) => Index::Qp,
            (_, Some(_)) => Index::Offset,
            (_, None) => Index::Nothing,
        };
        let word = block.address(0, block.register(name)) as usize / 4;
        index.number() << REGISTER_BITS | word
    }

    /// The name and the offset of each register of a QP.
    pub fn qp_registers(&self) -> Vec<(&'static str, usize)> {
        let registers = self.map.block("qp").expect("a port").registers.iter();
        registers.map(|it| (it.name, it.offset)).collect()
    }

    fn push(
        &mut self,
        operation: Operation,
        detail: usize,
        value: impl Into<Value>,
        target: Target,
    ) -> &mut Self {
        let value = value.into();
        let count = match value {
            Value::Place(place) => place.bytes,
            _ => 0,
        };
        let is_number = !matches!(value, Value::Place(_)) || (1..=4).contains(&count);
        assert!(is_number || operation == Operation::Move, "{count} bytes");
        self.lines.push(Line {
            operation,
            detail,
            value,
            count,
            target,
        });
        self
    }

    functions! { load Load, add Add, subtract Subtract, and And, or Or, xor Xor, left Left, right Right, }

    /// Moves `bytes` of `value` to a sink, and through `checks`.
    pub fn carry(
        &mut self,
        (sink, offset): (Sink, usize),
        bytes: usize,
        value: impl Into<Value>,
        checks: &[Check],
    ) -> &mut Self {
        let value = value.into();
        let fits = !matches!(value, Value::Place(place) if place.bytes != bytes);
        assert!(fits, "a move of {bytes} bytes has a source of another size");
        let checks = checks.iter().map(|check| check.mask() as usize).sum();
        let target = Target::Number(sink.number() << OFFSET_BITS | offset);
        self.push(Operation::Move, checks, value, target);
        self.lines.last_mut().expect("just pushed").count = bytes;
        self
    }

    /// As [`Assembler::set`], and through `checks`.
    pub fn take(&mut self, place: Place, value: impl Into<Value>, checks: &[Check]) -> &mut Self {
        let sink = match place.source {
            Source::Scratch => Sink::Scratch,
            Source::Record => Sink::Record,
            other => panic!("{other:?} cannot be written"),
        };
        self.carry((sink, place.offset), place.bytes, value, checks)
    }

    pub fn set(&mut self, place: Place, value: impl Into<Value>) -> &mut Self {
        self.take(place, value, &[])
    }

    pub fn store(&mut self, place: Place) -> &mut Self {
        self.set(place, IT)
    }

    /// To the wire.
    pub fn emit(&mut self, bytes: usize, value: impl Into<Value>) -> &mut Self {
        self.carry((Sink::Wire, 0), bytes, value, &[])
    }

    /// Through a check, and nowhere else.
    pub fn check(&mut self, check: Check, bytes: usize, value: impl Into<Value>) -> &mut Self {
        self.carry((Sink::Nowhere, 0), bytes, value, &[check])
    }

    pub fn tell(&mut self, output: Output, value: impl Into<Value>) -> &mut Self {
        self.push(Operation::Tell, 0, value, Target::Number(output.number()))
    }

    pub fn pulse<const N: usize>(&mut self, pulses: [Pulse; N]) -> &mut Self {
        self.tell(Output::Pulses, mask(pulses))
    }

    /// Writes a register of the chosen QP.
    pub fn write(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.write_to(qp(name), value)
    }

    pub fn write_to(&mut self, register: Register, value: impl Into<Value>) -> &mut Self {
        let target = Target::Number(self.address(register));
        self.push(Operation::Write, 0, value, target)
    }

    pub fn wait(&mut self, flags: impl Into<Value>) -> &mut Self {
        self.push(Operation::Wait, 0, flags, Target::Number(0))
    }

    /// Compares the accumulator, which stays as it is, with `value`.
    pub fn jump_if(&mut self, test: Test, value: impl Into<Value>, label: &str) -> &mut Self {
        let target = Target::Label(label.into());
        self.push(Operation::Branch, test.number(), value, target)
    }

    pub fn jump(&mut self, label: &str) -> &mut Self {
        self.jump_if(Test::HasNone, 0, label)
    }

    pub fn call(&mut self, label: &str) -> &mut Self {
        self.push(Operation::Call, 0, 0, Target::Label(label.into()))
    }

    pub fn finish(&mut self) -> &mut Self {
        self.push(Operation::Return, 0, 0, Target::Number(0))
    }

    pub fn label(&mut self, label: &str) -> &mut Self {
        let is_new = self.labels.insert(label.into(), self.lines.len()).is_none();
        assert!(is_new, "there are two labels {label}");
        self
    }

    /// A label that the Verilog shows. The code before it may run on into it.
    pub fn routine(&mut self, name: &'static str) -> &mut Self {
        self.routines.insert(self.lines.len(), name);
        self.label(name)
    }

    /// Runs `body` if the accumulator and `value` pass `test`.
    pub fn when(
        &mut self,
        test: Test,
        value: impl Into<Value>,
        body: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let end = format!("after {}", self.lines.len());
        // Opposite tests are neighbours.
        self.jump_if(Test::ALL[test.number() ^ 1], value, &end);
        body(self).label(&end)
    }

    /// Assembles `body` only in the configurations for which `holds`.
    pub fn only(&mut self, holds: bool, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        if holds { body(self) } else { self }
    }

    pub fn at_most(&mut self, most: impl Into<Value> + Copy) -> &mut Self {
        self.when(Test::AtLeast, most, |a| a.load(most))
    }

    /// Goes to `label` unless two places hold the same bytes.
    pub fn jump_unless_same(&mut self, one: Place, other: Place, label: &str) -> &mut Self {
        for start in (0..one.bytes).step_by(4).rev() {
            let bytes = (one.bytes - start).min(4);
            self.load(one.at(start, bytes))
                .jump_if(Test::Differs, other.at(start, bytes), label);
        }
        self
    }

    /// Runs `body` with each QP chosen in turn. It may go on to the next by jumping to `next`.
    pub fn for_each_qp(
        &mut self,
        next: &str,
        body: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let (again, qps) = (format!("before {next}"), self.config.qps as u32);
        self.load(0).label(&again).tell(Output::Qp, IT);
        body(self).label(next).load(Input::Qp).add(1);
        self.jump_if(Test::Below, qps, &again)
    }

    /// The address and the word of each instruction.
    pub fn rows(&self) -> Vec<(Expr, Expr)> {
        let bits = bits_for(self.lines.len() - 1);
        let row = |(address, line): (usize, &Line)| {
            let (kind, operand) = match line.value {
                Value::Literal(value) => (Kind::Literal, value as usize),
                Value::Input(input) => (Kind::Input, input.number()),
                Value::Register(register) => (Kind::Register, self.address(register)),
                Value::Place(it) => (Kind::Source, it.source.number() << OFFSET_BITS | it.offset),
            };
            let target = match &line.target {
                Target::Number(number) => *number,
                Target::Label(label) => match self.labels.get(label) {
                    Some(address) => *address,
                    None => panic!("there is no label {label}"),
                },
            };
            let (kind, operation) = (kind.number(), line.operation.number());
            let values = [operand, target, line.count, line.detail, kind, operation];
            let fields = Instruction::shape().signals().into_iter().zip(values);
            let label = match self.routines.get(&address) {
                Some(name) => named(&format!("at_{name}"), bits, address),
                None => lit(bits, address),
            };
            (
                label,
                concat(fields.map(|((_, it), value)| lit(it.width(), value))),
            )
        };
        self.lines.iter().enumerate().map(row).collect()
    }
}

pub fn mask(codes: impl IntoIterator<Item = impl Code>) -> u32 {
    codes.into_iter().map(Code::mask).sum()
}
