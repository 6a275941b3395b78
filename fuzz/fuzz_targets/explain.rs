//! Any bytes as a frame, a tunnel and a management datagram: all that is said of them is plain text.

#![no_main]

use ibforge_capture::other::{Other, ip_addresses, open_tunnels};
use ibforge_model::mad::Mad;
use ibforge_model::{Format, Frame, Options, explain, parse};

const FORMATS: [Format; 5] = [
    Format::Ib,
    Format::Opa9b,
    Format::Opa16b,
    Format::Roce,
    Format::FlowControl,
];

fn is_plain(text: &str) {
    assert!(!text.contains(char::is_control), "{text:?}");
}

fn describe(mad: Mad) {
    is_plain(&mad.to_string());
    for field in mad.fields() {
        is_plain(&field.to_string());
        field.meaning().as_deref().map(is_plain);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [format, missing, bytes @ ..] = input else {
        return;
    };
    let options = Options::default();
    let mut frame = Frame::new(FORMATS[usize::from(*format) % FORMATS.len()], bytes);
    frame.snapped_from = (*missing > 0).then_some(bytes.len() + usize::from(*missing));

    let parsed = parse(&frame, &options);
    explain::damage(&frame, &options).as_deref().map(is_plain);
    explain::uncut_len(&frame, &parsed);
    Mad::of(&parsed.packet).map(describe);
    Mad::new(bytes).map(describe);
    if frame.format == Format::Roce {
        ip_addresses(&frame);
        is_plain(&Other::of(&frame).to_string());
        if let Some((_, inner)) = open_tunnels(&frame) {
            assert!(inner.wire_len() >= inner.bytes.len());
            is_plain(&Other::of(&inner).to_string());
        }
    }
});
