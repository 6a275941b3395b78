//! Any bytes as a user's text: its lines are the whole of it, and it is safe to quote.

#![no_main]

use ibforge_capture::text::{self, Lines};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let lines: Result<Vec<_>, _> = Lines::new(file, 1 << 20).collect();
    let Ok(text) = text::read(file, 1 << 20) else {
        return assert!(lines.is_err());
    };
    let unix = text.replace("\r\n", "\n").replace('\r', "\n");
    assert_eq!(lines.unwrap(), unix.lines().collect::<Vec<_>>());
    let is_raw = |c: char| c.is_control() && !"\n\t".contains(c);
    assert!(!text::printable(&text).contains(is_raw));
});
