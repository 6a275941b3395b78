//! Any text as a list for `-f`: its words and its faults are on lines that it has.

#![no_main]

use ibforge_testbench::foreign::{Sources, words};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines = 1..=text.split('\n').count();
    match words(text) {
        Ok(words) => {
            let mut sources = Sources::default();
            for (line, word) in words {
                assert!(lines.contains(&line) && !word.is_empty());
                let _ = (sources.define(&word), sources.set_parameter(&word));
            }
            let mut values = sources.switches.parameters.values();
            assert!(values.all(|value| value.starts_with('"') || !value.contains([')', ';', ' '])));
        }
        Err((line, _)) => assert!(lines.contains(&line)),
    }
});
