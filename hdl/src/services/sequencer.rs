//! The machine that runs the program. An instruction takes three cycles, and one for each byte.
//! On a wide bus a jump takes one more.

use super::isa::{
    Check, Code, Function, Index, Input, Instruction, Kind, OFFSET_BITS, Operation, Output, Pulse,
    RECORD_BITS, REGISTER_BITS, Sink, Source, Test, WORD_BITS,
};
use crate::blocks::ram::{At, ram};
use crate::blocks::registers::ENTRY_BYTES;
use crate::blocks::share::{Access, Guest};
use crate::port::Context;
use crate::rtl::{
    Bundle, Expr, Module, RamStyle, bundle, concat, lit, ones, select, states, zeros,
};

/// Holds the bytes of the longest frame.
const COUNT_BITS: usize = 15;
/// The widest offset into a table of registers.
const TABLE_BITS: usize = 13;
/// Calls nest up to 2 to this power deep.
const STACK_BITS: usize = 4;
/// Up to this width a design is compact, and needs no registers for the long wires of block RAM.
const NARROW_BITS: usize = 64;

states! {
    enum Phase {
        Fetch,
        Decode,
        /// A register is read.
        Ask,
        /// Bytes are on their way.
        Stream,
        Execute,
        Shift,
        /// A register is written.
        Post,
    }
}

bundle! {
    /// What the sequencer tells the parts around it.
    pub struct Orders {
        /// The chosen QP.
        pub qp: Expr,
        /// A bit for each `Pulse`.
        pulses: Expr,
        /// A bit for each `Output`, which takes `value`.
        outputs: Expr,
        pub value: Expr,
        /// A bit for each `Source`, which gives its byte at `offset` in the next cycle.
        reads: Expr,
        pub offset: Expr,
        /// A bit for each `Sink`, and for each `Check`, which takes `byte`.
        writes: Expr,
        checks: Expr,
        pub byte: Expr,
        /// It waits for work.
        pub is_idle: Expr,
    }
}

impl Orders {
    /// Wires for [`run`] to drive.
    pub fn new(port: &Context) -> Self {
        let shape = Self {
            qp: zeros(port.config.qp_bits()),
            pulses: zeros(Pulse::ALL.len()),
            outputs: zeros(Output::ALL.len()),
            value: zeros(WORD_BITS),
            reads: zeros(Source::ALL.len()),
            offset: zeros(RECORD_BITS),
            writes: zeros(Sink::ALL.len()),
            checks: zeros(Check::ALL.len()),
            byte: zeros(8),
            is_idle: zeros(1),
        };
        shape.later(port.m, "order")
    }

    pub fn pulse(&self, pulse: Pulse) -> Expr {
        self.pulses.bit(pulse.number())
    }

    pub fn tells(&self, output: Output) -> Expr {
        self.outputs.bit(output.number())
    }

    pub fn reads(&self, source: Source) -> Expr {
        self.reads.bit(source.number())
    }

    pub fn writes(&self, sink: Sink) -> Expr {
        self.writes.bit(sink.number())
    }

    pub fn checks(&self, check: Check) -> Expr {
        self.checks.bit(check.number())
    }
}

/// What those parts tell the sequencer. One that is left out is never asked for.
#[derive(Default)]
pub struct Reports {
    pub inputs: Vec<(Input, Expr)>,
    /// A byte from each.
    pub sources: Vec<(Source, Expr)>,
}

/// The value for the code in `field`.
fn choose<C: Code + PartialEq>(field: &Expr, width: usize, options: &[(C, Expr)]) -> Expr {
    let option = |code: &C| {
        let found = options.iter().find(|(known, _)| known == code);
        found.map_or(zeros(width), |(_, value)| value.resize(width))
    };
    select(field, &Vec::from_iter(C::ALL.iter().map(option)))
}

/// A bit for each code, which is set if `field` has it and `when` holds.
fn decoded<C: Code>(field: &Expr, when: &Expr) -> Expr {
    concat(C::ALL.iter().map(|code| code.is(field) & when))
}

/// Drives `orders`. `program` is the address and the word of each instruction.
pub fn run(
    port: &Context,
    program: Vec<(Expr, Expr)>,
    registers: &Guest,
    orders: &Orders,
    mut reports: Reports,
) {
    use Phase::{Ask, Decode, Execute, Fetch, Post, Shift, Stream};
    let m = port.m;
    let scope = m.nest("sequencer", "Runs the program.");
    let is_wide = port.config.width > NARROW_BITS;
    scope.timing(match is_wide {
        true => "3 cycles for an instruction, 1 for each byte, and 1 for a jump",
        false => "3 cycles for an instruction, and 1 for each byte",
    });
    let phase = m.machine("phase");
    let pc = m.state("pc", zeros(program[0].0.width()));
    let word = fetched(m, is_wide, &phase.is(Fetch), &pc, program);
    let it = Instruction::of(&word);
    let (decodes, executes) = (
        m.wire("decodes", phase.is(Decode)),
        m.wire("executes", phase.is(Execute)),
    );
    let does = |operation: Operation| m.wire("does", operation.is(&it.operation));
    let (accumulator, operand) = (
        m.later_reg("accumulator", WORD_BITS),
        m.later_reg("operand", WORD_BITS),
    );

    m.section("The outputs, a cycle later. The operand stands until then.");
    let tells = decoded::<Output>(&it.target, &(&executes & does(Operation::Tell)));
    let pulses = operand.resize(Pulse::ALL.len());
    let pulses = m.control("pulses", pulses.gate(tells.bit(Output::Pulses.number())));
    let qp = operand.resize(port.config.qp_bits());
    let qp = m.control_if("qp", orders.tells(Output::Qp), qp);
    let offset = m.reg_if(
        "offset",
        orders.tells(Output::Offset),
        operand.resize(TABLE_BITS),
    );

    m.section("Bytes: a source is read, then the byte is chosen, and then a sink takes it.");
    let left = m.later_reg("left", COUNT_BITS);
    let is_last = m.wire("none_left", left.is(0));
    let reads = m.wire("reads", phase.is(Stream) & !&is_last);
    let has_read = m.control("has_read", &reads);
    let has_byte = m.control("has_byte", &has_read);
    let is_shift = Function::Left.is(&it.detail) | Function::Right.is(&it.detail);
    let shifts = m.wire("shifts", &executes & does(Operation::Compute) & &is_shift);
    let count = it
        .count
        .any()
        .mux(it.count.resize(COUNT_BITS), accumulator.resize(COUNT_BITS));
    let has_bytes = count.any();
    let count = decodes.mux(count, operand.resize(5).resize(COUNT_BITS));
    let loads = m.wire("loads_count", &decodes | &shifts);
    let steps = m.wire("steps", phase.is(Shift) & !&is_last);
    m.next_if(
        &left,
        &loads | &reads | &steps,
        loads.mux(count, left.minus(1)),
    );
    let pointer = |name: &str, start: &Expr, moves: &Expr| {
        let pointer = m.later_reg(name, OFFSET_BITS);
        let next = decodes.mux(start.resize(OFFSET_BITS), pointer.plus(1));
        m.next_if(&pointer, &decodes | moves, next);
        pointer
    };
    let (from, to) = (
        pointer("from", &it.operand, &reads),
        pointer("to", &it.target, &has_byte),
    );
    let (source, has_source) = (
        it.operand.above(OFFSET_BITS),
        m.wire("has_source", Kind::Source.is(&it.kind)),
    );
    let will_move = m.wire("will_move", &has_read & does(Operation::Move));
    let moves = m.control("moves", &will_move);
    let byte = &orders.byte;
    let in_record = |offset: &Expr| concat([offset.resize(RECORD_BITS), qp.clone()]);
    let memory = |name: &str, sink: Sink, to: &Expr, from: &Expr| {
        ram(
            m,
            name,
            At::new(&orders.writes(sink), to),
            byte,
            At::new(&reads, from),
        )
    };
    reports.sources.extend([
        (
            Source::Scratch,
            memory("scratch", Sink::Scratch, &to, &from),
        ),
        (
            Source::Record,
            memory("record", Sink::Record, &in_record(&to), &in_record(&from)),
        ),
    ]);
    let own = select(&left, &[3, 0, 1, 2].map(|byte| operand.byte(byte)));
    let chosen = has_source.mux(choose(&source, 8, &reports.sources), m.reg("own_byte", own));

    m.section("The operand.");
    reports.inputs.extend([
        (Input::Accumulator, accumulator.clone()),
        (Input::Qp, qp.clone()),
    ]);
    let input = m.wire(
        "input_word",
        choose(&it.operand, WORD_BITS, &reports.inputs),
    );
    let first = Kind::Input
        .is(&it.kind)
        .mux(input, it.operand.gate(!&has_source));
    let is_answered = m.wire("is_answered", phase.is(Ask) & &registers.is_done);
    let later = phase.is(Ask).mux(
        &registers.data,
        concat([byte.clone(), operand.resize(WORD_BITS - 8)]),
    );
    let takes_byte = &has_byte & &has_source;
    m.next_if(
        &operand,
        &decodes | &is_answered | takes_byte,
        decodes.mux(first, later),
    );

    m.section("The accumulator.");
    let compute = &executes & does(Operation::Compute) & !is_shift;
    m.next_if(
        &accumulator,
        compute | steps,
        computed(m, &it, &accumulator, &operand),
    );

    m.section("The next instruction.");
    let flags = &reports
        .inputs
        .iter()
        .find(|(input, _)| *input == Input::Flags)
        .expect("flags")
        .1;
    let is_woken = m.wire("is_woken", (flags & operand.resize(flags.width())).any());
    let waits = m.wire("waits", does(Operation::Wait) & !is_woken);
    let (calls, returns) = (
        m.wire("calls", &executes & does(Operation::Call)),
        m.wire("returns", &executes & does(Operation::Return)),
    );
    let jumps =
        &calls | &executes & does(Operation::Branch) & passes(m, &it, &accumulator, &operand);
    let goal = returns.mux(
        return_address(m, &pc, &calls, &returns),
        it.target.resize(pc.width()),
    );
    let is_stale = match is_wide {
        true => {
            let is_stale = m.state("is_stale", ones(1));
            m.next(&is_stale, &jumps | &returns);
            is_stale
        }
        false => zeros(1),
    };
    m.next_if(
        &pc,
        &decodes | jumps | &returns,
        decodes.mux(pc.plus(1), goal),
    );
    let streams = m.wire("streams", &has_source | does(Operation::Move));
    phase.moves(
        m,
        [
            (Fetch, !is_stale, Decode),
            (Decode, Kind::Register.is(&it.kind), Ask),
            (Decode, streams.clone(), Stream),
            (Decode, ones(1), Execute),
            (Ask, &registers.is_done & streams, Stream),
            (Ask, registers.is_done.clone(), Execute),
            (Stream, &is_last & !has_read, Execute),
            (Execute, shifts, Shift),
            (Execute, does(Operation::Write), Post),
            (Execute, !&waits, Fetch),
            (Shift, is_last, Fetch),
            (Post, registers.is_done.clone(), Fetch),
        ],
    );

    m.section("The registers.");
    let register = m.wire(
        "register",
        phase
            .is(Post)
            .mux(&it.target, it.operand.resize(it.target.width())),
    );
    let entry = concat([zeros(ENTRY_BYTES.ilog2() as usize), qp.clone()]);
    let address = concat([zeros(2), register.resize(REGISTER_BITS)]);
    let index = [(Index::Qp, entry), (Index::Offset, offset)];
    let locks = m.state("locks", zeros(1));
    m.next(
        &locks,
        orders.pulse(Pulse::Lock) | &locks & !orders.pulse(Pulse::Unlock),
    );
    let access = Access {
        asks: phase.is(Ask) | phase.is(Post),
        is_write: phase.is(Post),
        // The bus is the sequencer's a cycle after it asks.
        address: m.reg(
            "address",
            &address | choose(&register.above(REGISTER_BITS), address.width(), &index),
        ),
        data: operand.clone(),
        locks,
    };
    registers.access.connect(m, &access);

    let reads = match is_wide {
        // A read can enable a whole beat of block RAM, so it comes straight from a register.
        true => {
            let starts = decoded::<Source>(&source, &(decodes & has_source & has_bytes));
            m.control("source_reads", starts | orders.reads.gate(!left.is(1)))
        }
        false => decoded::<Source>(&source, &(reads & has_source)),
    };
    let driven = Orders {
        outputs: m.control("outputs", tells),
        reads,
        offset: from.resize(RECORD_BITS),
        writes: m.control(
            "writes",
            decoded::<Sink>(&it.target.above(OFFSET_BITS), &will_move),
        ),
        checks: it.detail.resize(Check::ALL.len()).gate(moves),
        byte: m.reg("byte_read", chosen),
        is_idle: executes & waits,
        value: operand,
        pulses,
        qp,
    };
    orders.connect(m, &driven);
}

/// The instruction at `pc`. With `reads_ahead` it comes from a register, and is late after a jump.
fn fetched(
    m: &Module,
    reads_ahead: bool,
    fetches: &Expr,
    pc: &Expr,
    program: Vec<(Expr, Expr)>,
) -> Expr {
    let scope = m.nest("program", "The instructions.");
    scope.latency(1 + usize::from(reads_ahead));
    match reads_ahead {
        true => m.reg_if(
            "instruction",
            fetches,
            m.rom("ahead", &ones(1), pc, program),
        ),
        false => m.rom("instruction", fetches, pc, program),
    }
}

/// A shift is by one bit here.
fn computed(m: &Module, it: &Instruction, accumulator: &Expr, operand: &Expr) -> Expr {
    let subtracts = m.wire("subtracts", Function::Subtract.is(&it.detail));
    let term = m.wire("term", operand ^ subtracts.repeat(WORD_BITS));
    let sum = m.wire(
        "sum",
        concat([ones(1), accumulator.clone()]) + concat([subtracts, term]),
    );
    let results = [
        (Function::Load, operand.clone()),
        (Function::Add, sum.above(1)),
        (Function::Subtract, sum.above(1)),
        (Function::And, accumulator & operand),
        (Function::Or, accumulator | operand),
        (Function::Xor, accumulator ^ operand),
        (
            Function::Left,
            concat([zeros(1), accumulator.resize(WORD_BITS - 1)]),
        ),
        (Function::Right, accumulator.above(1)),
    ];
    choose(&it.detail, WORD_BITS, &results)
}

fn passes(m: &Module, it: &Instruction, accumulator: &Expr, operand: &Expr) -> Expr {
    let is_equal = m.wire("is_equal", accumulator.equals(operand));
    let is_below = m.wire("is_below", accumulator.less(operand));
    let has_any = m.wire("has_any", (accumulator & operand).any());
    let outcomes = [
        (Test::Differs, !&is_equal),
        (Test::Equals, is_equal),
        (Test::AtLeast, !&is_below),
        (Test::Below, is_below),
        (Test::HasNone, !&has_any),
        (Test::HasAny, has_any),
    ];
    m.wire("passes", choose(&it.detail, 1, &outcomes))
}

fn return_address(m: &Module, pc: &Expr, calls: &Expr, returns: &Expr) -> Expr {
    let depth = m.state("depth", zeros(STACK_BITS));
    let above = m.wire("above", depth.plus(1));
    m.next_if(&depth, calls | returns, calls.mux(&above, depth.minus(1)));
    let is_within = !(calls & depth.all()) & !(returns & depth.equals(lit(STACK_BITS, 0)));
    m.assert(
        "calls_nest",
        is_within,
        "Each return has its call, and the stack has room.",
    );
    let stack = m.memory("stack", RamStyle::Distributed, calls, &above, pc);
    m.read("return_address", &stack, &depth)
}
