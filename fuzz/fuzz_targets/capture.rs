//! Any bytes as a capture: reading ends, in order, and each packet can be parsed and written.

#![no_main]

use std::io::{Cursor, sink};

use ibforge_capture::{Reader, Writer};
use ibforge_model::{Options, parse};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(reader) = Reader::new(Cursor::new(file.to_vec())) else {
        return;
    };
    let mut writer = Writer::new(sink());
    let mut last_index = 0;
    for packet in reader.flatten() {
        assert!(packet.index > last_index);
        assert!(packet.frame.wire_len() >= packet.frame.bytes.len());
        last_index = packet.index;
        parse(&packet.frame, &Options::default());
        // A refusal is fine.
        let _ = writer.write(&packet.frame, packet.time);
    }
});
