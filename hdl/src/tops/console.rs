//! The status line.

use crate::rtl::{Expr, Module, bits_for, concat, lit, ones, zeros};

/// Stands in the line's text for the next hexadecimal digit.
const DIGIT: u8 = 0x80;

/// Counts `event` for the status line, and wraps.
pub fn counter(m: &Module, name: &str, width: usize, event: &Expr) -> Expr {
    let count = m.state(&format!("{name}_count"), zeros(width));
    m.next_if(&count, event, count.plus(1));
    count
}

/// The next character of `PASS good=00000000002a ...` and a carriage return, again and again.
/// `state` chooses the first word. It moves on when `load`, and a zero is a pause.
pub fn report(
    m: &Module,
    (words, state): ([&str; 4], &Expr),
    counters: &[(&str, Expr)],
    load: &Expr,
) -> Expr {
    let scope = m.nest(
        "console",
        "The status line, from a snapshot taken at the end of the line before.",
    );
    scope.timing("3 cycles from one character to the next");
    let lines = words.map(|word| line(word, counters));
    // The columns after the text are silent, so a receiver finds the framing.
    let columns = (lines[0].len() + 1).next_power_of_two();
    let column = m.state("column", ones(bits_for(columns - 1)));
    m.next_if(&column, load, column.plus(1));
    let line_ends = m.reg("line_ends", column.all());
    let status = m.control_if("status", load & &line_ends, state);
    let text = m.table("text", &concat([&column, &status]), 8, |index| {
        let byte = lines.get(index / columns)?.get(index % columns)?;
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
    line
}
