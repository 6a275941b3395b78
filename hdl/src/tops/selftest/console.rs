//! The status line.

use crate::rtl::{Expr, Module, bits_for, concat, lit, ones, zeros};

/// Columns of the status line. Those after its text are silent, so a receiver finds the framing.
const COLUMNS: usize = 64;

/// Stands in the line's text for the next hexadecimal digit.
const DIGIT: u8 = 0x80;

/// The next character of `PASS good=00000000002a ...` and a carriage return, again and again.
/// It moves on when `load`, and a zero is a pause.
pub fn report(
    m: &Module,
    pass: &Expr,
    fail: &Expr,
    counters: &[(&str, Expr)],
    load: &Expr,
) -> Expr {
    let scope = m.nest(
        "console",
        "The status line, from a snapshot taken at the end of the line before.",
    );
    scope.timing("3 cycles from one character to the next");
    let column = m.state("column", ones(bits_for(COLUMNS - 1)));
    m.next_if(&column, load, column.plus(1));
    let line_ends = m.reg("line_ends", column.all());
    let status = m.control_if("status", load & &line_ends, concat([pass, fail]));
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
    m.reg("character", is_digit.mux(hex, text))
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
