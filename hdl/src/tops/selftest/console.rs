//! The UART, with eight data bits, no parity and one stop bit.

use crate::rtl::{Expr, Module, bits_for, concat, lit, ones, zeros};

/// Start bit, data and stop bit.
const FRAME: usize = 10;

/// Columns of the status line. Those after its text are silent, so a receiver finds the framing.
const COLUMNS: usize = 64;

/// Stands in the line's text for the next hexadecimal digit.
const DIGIT: u8 = 0x80;

/// Pulses when the character `wanted` has arrived on `line`.
pub fn receives(m: &Module, line: &Expr, wanted: u8, cycles_per_bit: usize) -> Expr {
    m.section("UART receiver, which samples in the middle of each bit");
    let left = m.state("uart_in_left", zeros(bits_for(FRAME)));
    let idle = m.wire("uart_in_idle", left.is(0));
    let timer = m.later_reg("uart_in_timer", bits_for(cycles_per_bit));
    let sample = m.wire("uart_in_sample", !&idle & timer.is(0));
    let [half, whole] = [cycles_per_bit / 2, cycles_per_bit - 1].map(|n| lit(timer.width(), n));
    m.next(&timer, idle.mux(half, sample.mux(whole, timer.minus(1))));
    let frame = lit(left.width(), FRAME);
    m.next_if(
        &left,
        idle.mux(!line, &sample),
        idle.mux(frame, left.minus(1)),
    );
    let byte = m.later_reg("uart_in_byte", 8);
    m.next_if(&byte, &sample, concat([&byte.above(1), line]));
    let stops = sample & left.is(1) & line;
    m.control("uart_in_match", stops & byte.is(wanted.into()))
}

/// Sends `PASS good=00000000002a ...` and a carriage return, again and again.
pub fn report(
    m: &Module,
    pass: &Expr,
    fail: &Expr,
    counters: &[(&str, Expr)],
    cycles_per_bit: usize,
) -> Expr {
    m.section("UART transmitter");
    let tick = divide(m, "uart_tick", &ones(1), cycles_per_bit);
    let load = divide(m, "uart_load", &tick, FRAME);
    let character = m.later_reg("character", 8);
    let frame = concat([zeros(1), character.clone()]);
    let frame = character.any().mux(frame, ones(FRAME - 1));
    // `load` comes a cycle after its tick, so the shift waits for one too.
    let shifts = m.control("uart_shifts", tick);
    let bits = m.state("uart_out", ones(FRAME - 1));
    m.next_if(
        &bits,
        shifts,
        load.mux(frame, concat([bits.above(1), ones(1)])),
    );

    m.section("Status line, from a snapshot taken at the end of the line before");
    let column = m.state("column", ones(bits_for(COLUMNS - 1)));
    m.next_if(&column, &load, column.plus(1));
    let line_ends = m.reg("line_ends", column.all());
    let status = m.control_if("status", &load & &line_ends, concat([pass, fail]));
    let lines = ["WAIT", "PASS", "FAIL", "FAIL"].map(|word| line(word, counters));
    let text = m.table("text", &concat([&column, &status]), 8, |index| {
        let byte = lines.get(index / COLUMNS)?.get(index % COLUMNS)?;
        Some(lit(8, (*byte).into()))
    });
    let text = m.reg("text_reg", text);
    let now = concat(counters.iter().rev().map(|(_, count)| count));
    let digits = m.later_reg("digits", now.width());
    let (top, is_digit) = (digits.width() - 4, text.msb());
    let rest = concat([zeros(4), digits.slice(0, top)]);
    m.next_if(
        &digits,
        load & (&line_ends | &is_digit),
        line_ends.mux(now, rest),
    );
    let hex = m.table("hex", &digits.above(top), 8, |digit| {
        Some(lit(8, b"0123456789abcdef"[digit].into()))
    });
    m.next(&character, is_digit.mux(hex, text));
    bits.bit(0)
}

fn line(word: &str, counters: &[(&str, Expr)]) -> Vec<u8> {
    let mut line = word.as_bytes().to_vec();
    for (name, count) in counters {
        line.extend(format!(" {name}=").bytes());
        line.extend(vec![DIGIT; count.width() / 4]);
    }
    line.push(b'\r');
    assert!(line.len() < COLUMNS, "the status line is too long");
    line
}

/// Pulses in the cycle after every `by`th `event`.
fn divide(m: &Module, name: &str, event: &Expr, by: usize) -> Expr {
    let count = m.state(&format!("{name}_count"), zeros(bits_for(by - 1)));
    let wraps = m.wire(&format!("{name}_wraps"), count.is(by - 1));
    m.next_if(&count, event, count.plus(1).gate(!&wraps));
    m.control(name, event & wraps)
}
