//! Any bytes as a frame, after two bytes of settings: its record gives back the same packet.

#![no_main]

use ibforge_model::record::{self, Record};
use ibforge_model::{Format, Frame, Link, Options, Transport, parse, reseal};

const FORMATS: [Format; 5] = [
    Format::Ib,
    Format::Opa9b,
    Format::Opa16b,
    Format::Roce,
    Format::FlowControl,
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [format, flags, bytes @ ..] = input else {
        return;
    };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let mut options = Options::default();
    (options.grh, options.opa_icrc) = (!flag(0), flag(1));
    if flag(2) {
        options.transports = vec![Transport::Ud];
    }
    let mut frame = Frame::new(FORMATS[usize::from(*format) % FORMATS.len()], bytes);
    (frame.phy_error, frame.sc4) = (flag(3), flag(4));
    frame.snapped_from = flag(5).then_some(bytes.len() + usize::from(*format));
    // Without right CRCs the fuzzer would never reach the later checks.
    if !flag(6) {
        reseal(&mut frame, &options);
    }

    let parsed = parse(&frame, &options);
    let text = Record::new(1, &parsed).frame(&frame).to_string();
    let entry =
        record::read(&text, Link::Ib, &options).unwrap_or_else(|error| panic!("{error}: {text}"));
    assert_eq!(parse(&entry.frame, &options), parsed);
});
