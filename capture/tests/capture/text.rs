use std::io::{self, Read};

use ibforge_capture::text::{self, Lines};

/// A pipe that gives one byte at a time.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

#[test]
fn every_line_end_ends_one_line() {
    let file = "é\r\n\r\nb\rc\n\nd".as_bytes();
    for stream in [&mut &*file as &mut dyn Read, &mut Trickle(file)] {
        let lines: Vec<_> = Lines::new(stream, 2).map(Result::unwrap).collect();
        assert_eq!(lines, ["é", "", "b", "c", "", "d"]);
    }
}

#[test]
fn half_a_character_at_the_end_is_not_dropped() {
    for file in [&b"4\xe9"[..], b"\xff\xfe4\x005", b"\xfe\xff\x004\xd8\x00"] {
        assert_eq!(text::read(file, 9).unwrap(), "4\u{fffd}");
        let line = Lines::new(Trickle(file), 9).next().unwrap();
        assert_eq!(line.unwrap(), "4\u{fffd}");
    }
}

#[test]
fn half_a_character_ends_a_text_of_any_length_alike() {
    for len in 0..600 {
        let file = [&b"\xff\xfe"[..], &b"4\0".repeat(len), b"5"].concat();
        let expected = "4".repeat(len) + "\u{fffd}";
        assert_eq!(text::read(&*file, 1000).unwrap(), expected);
    }
}

#[test]
fn the_limit_is_exact() {
    assert_eq!(text::read(&b"abc"[..], 3).unwrap(), "abc");
    assert!(text::read(&b"abcd"[..], 3).is_err());
    assert!(Lines::new(io::repeat(b'a'), 3).next().unwrap().is_err());
}
