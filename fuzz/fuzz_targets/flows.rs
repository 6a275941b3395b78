//! Any bytes as a capture, after a byte of settings: each packet is counted once, and the report and
//! the page hold only text.

#![no_main]

use std::io::Cursor;

use ibforge_capture::Reader;
use ibforge_flows::{Analysis, Settings};
use ibforge_model::{Options, parse, reseal};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [flags, file @ ..] = input else {
        return;
    };
    let Ok(reader) = Reader::new(Cursor::new(file.to_vec())) else {
        return;
    };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let options = Options::default();
    let mut analysis = Analysis::new(Settings {
        checks: true,
        is_complete: flag(0),
        plots: true,
    });
    let (mut packets, mut breaches) = (0, Vec::new());
    for mut captured in reader.flatten() {
        // Without right CRCs every changed packet would only be damaged.
        if !flag(1) {
            reseal(&mut captured.frame, &options);
        }
        breaches.extend(analysis.push(&captured, &parse(&captured.frame, &options)));
        packets += 1;
    }
    let (report, last) = analysis.finish();

    let mut text = Vec::new();
    report.write_text(&mut text, usize::MAX).unwrap();
    report.write_json(&mut text).unwrap();
    let mut text = String::from_utf8(text).unwrap();
    assert!(text.starts_with(&format!("{packets} packet")), "{text}");
    text.extend(breaches.iter().chain(&last).map(ToString::to_string));
    let page = report.page("capture");
    // The seeds have such a tag as a node's description.
    assert!(!page.contains("<script"), "{page}");
    for text in [text, page] {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text}"
        );
    }
});
