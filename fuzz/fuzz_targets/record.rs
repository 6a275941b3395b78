//! Any text as a record: it is refused, or its frame is its packet.

#![no_main]

use ibforge_model::{Link, Options, Verdict, build, parse, record};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = Options::default();
    let Ok(entry) = record::read(text, Link::Ib, &options) else {
        return;
    };
    let parsed = parse(&entry.frame, &options);
    if let Some(packet) = entry.packet {
        assert_eq!(build(&packet, &options).as_ref(), Ok(&entry.frame));
        assert!(parsed.verdict != Verdict::Ok || parsed.packet == packet);
    }
});
