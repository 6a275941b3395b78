//! The words of a file for Verilator's `-f`.

use std::iter::Peekable;
use std::str::Chars;

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    line: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.next();
        self.line += usize::from(next == Some('\n'));
        next
    }

    fn takes(&mut self, wanted: char) -> bool {
        self.rest.next_if_eq(&wanted).is_some()
    }

    fn skip_line(&mut self) {
        while self.rest.next_if(|&c| !"\r\n".contains(c)).is_some() {}
    }

    fn skip_comment(&mut self) -> Option<()> {
        while !(self.next()? == '*' && self.takes('/')) {}
        Some(())
    }

    /// Adds all up to the closing quote.
    fn quoted(&mut self, quote: char, word: &mut String) -> Option<()> {
        loop {
            match self.next()? {
                c if c == quote => return Some(()),
                '\\' if quote == '"' => word.push(self.next()?),
                c => word.push(c),
            }
        }
    }
}

/// Each word with its line, or the line and the reason of a fault.
pub fn words(text: &str) -> Result<Vec<(usize, String)>, (usize, &'static str)> {
    let mut reader = Reader {
        rest: text.chars().peekable(),
        line: 1,
    };
    let (mut words, mut word) = (Vec::<(usize, String)>::new(), String::new());
    loop {
        let line = reader.line;
        let opens_line = word.is_empty() && words.last().is_none_or(|last| last.0 < line);
        let unclosed = (line, "this quote is not closed");
        match reader.next() {
            Some('#') if opens_line => reader.skip_line(),
            // Two slashes inside a word are part of a path.
            Some('/') if word.is_empty() && reader.takes('/') => reader.skip_line(),
            Some('/') if reader.takes('*') => {
                reader
                    .skip_comment()
                    .ok_or((line, "this comment is not closed; `/*` is no wildcard"))?;
            }
            Some('\\') => word.extend(reader.next().filter(|c| !"\r\n".contains(*c))),
            Some('"') => reader.quoted('"', &mut word).ok_or(unclosed)?,
            // Any other apostrophe is that of a number, as in 8'h40.
            Some('\'') if reader.rest.peek() == Some(&'"') => {
                reader.quoted('\'', &mut word).ok_or(unclosed)?;
            }
            Some(c) if !c.is_whitespace() => word.push(c),
            end => {
                if !word.is_empty() {
                    words.push((line, std::mem::take(&mut word)));
                }
                if end.is_none() {
                    return Ok(words);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_quotes_follow_verilators_rules() {
        let text = "# one\r\na//b.v // two\n/* three\n*/ \"c d.v\" e\\ f #g\n-GA=8'h4 -GB='\"x y\"' \\\r\nh";
        let read = words(text).unwrap();
        let read = Vec::from_iter(read.iter().map(|(line, word)| format!("{line}:{word}")));
        let expected = [
            "2:a//b.v",
            "4:c d.v",
            "4:e f",
            "4:#g",
            "5:-GA=8'h4",
            "5:-GB=\"x y\"",
            "6:h",
        ];
        assert_eq!(read, expected);
        assert_eq!(words("a\nrtl/*.v\n").unwrap_err().0, 2);
        assert_eq!(words("\"a\n").unwrap_err().0, 1);
    }
}
