//! Lines with offsets. The offsets say what belongs together, so blank lines may stand anywhere.

use super::ahead::{Ahead, fault};
use super::line::{Digits, Line};

/// The bytes up to the next offset 0, or up to a fault, which is left in `lines`.
pub(super) fn read(lines: &mut Ahead) -> Digits {
    let mut dump = Dump::default();
    let mut after_break = false;
    loop {
        match lines.peek(0) {
            Some(line) if line.starts_dump() && !dump.radixes.is_empty() => break,
            Some(Line::Bare(_)) if after_break => break,
            Some(Line::Title(_)) => break lines.skip_titles(),
            Some(line) => after_break = matches!(line, Line::Break),
            None => break,
        }
        let number = lines.number(0);
        if let Some(Err(reason)) = lines.take().map(|line| dump.add(line)) {
            lines.fail(fault(number, reason));
        }
    }
    if dump.repeating && !lines.is_at_fault() {
        lines.fail(fault(lines.number(0), "no offset follows the `*`"));
    }
    dump.digits
}

#[derive(Default)]
struct Dump {
    digits: Digits,
    last: Digits,
    repeating: bool,
    /// Those in which every offset so far has been right.
    radixes: Vec<u32>,
}

impl Dump {
    fn add(&mut self, line: Line) -> Result<(), String> {
        if self.radixes.is_empty() && !line.starts_dump() {
            return Err("a dump starts at offset 0".into());
        }
        match line {
            Line::Offset(offset, digits) => {
                if self.radixes.is_empty() {
                    // Only od counts in octal, and with seven digits.
                    self.radixes = vec![16, 10];
                    self.radixes.extend((offset.len() == 7).then_some(8));
                }
                self.reach(&offset, digits.len() == 0)?;
                self.digits.append(&digits)?;
                (self.last, self.repeating) = (digits, false);
            }
            Line::Repeat => self.repeating = true,
            Line::Bare(_) => return Err("it has no offset".into()),
            _ => {}
        }
        Ok(())
    }

    /// Brings the bytes up to `offset`. One that stands alone is the dump's length, which may cut
    /// the padding off a last word.
    fn reach(&mut self, offset: &str, is_length: bool) -> Result<(), String> {
        let (len, step) = (self.digits.len(), self.last.len());
        let value = |radix| usize::from_str_radix(offset, radix).ok();
        let follows_on = |value: usize| match value.checked_sub(len) {
            Some(gap) if self.repeating && step > 0 => is_length || gap % step == 0,
            Some(gap) => gap == 0,
            None => is_length && len - value < self.last.word_len,
        };
        self.radixes
            .retain(|&radix| value(radix).is_some_and(follows_on));
        let Some(end) = self.radixes.first().and_then(|&radix| value(radix)) else {
            return Err(match value(16) {
                Some(value) if 4 * value == len => {
                    "the digits are bits; leave out xxd's `-b`".into()
                }
                _ => format!("the offset is {offset}, but {len:#x} bytes stand before it"),
            });
        };
        while self.digits.len() < end {
            self.digits.append(&self.last)?;
        }
        self.digits.split_off(end);
        Ok(())
    }
}
