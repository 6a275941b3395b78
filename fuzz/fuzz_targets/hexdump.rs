//! Any bytes as wrapped digits: an error is fine, but no byte is lost, added or changed.

#![no_main]

use std::io::Cursor;

use ibforge_capture::Reader;
use ibforge_model::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [width, bytes @ ..] = input else {
        return;
    };
    let row = |row: &[u8]| -> String {
        let digits = row.iter().map(|byte| format!("{byte:02x} "));
        digits.chain(["\n".into()]).collect()
    };
    let dump: String = bytes.chunks(usize::from(*width) + 1).map(row).collect();
    for format in [Format::Ib, Format::Opa9b, Format::Opa16b] {
        let Ok(mut reader) = Reader::new(Cursor::new(dump.clone())) else {
            return;
        };
        reader.assume(format);
        let packets = reader.map(|packet| packet.map(|packet| packet.frame.bytes));
        if let Ok(packets) = packets.collect::<Result<Vec<_>, _>>() {
            assert_eq!(packets.concat(), bytes);
        }
    }
});
