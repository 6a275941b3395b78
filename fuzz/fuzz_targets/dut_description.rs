//! Any text as a core's description: it is refused, or its adapter has only what Verilog takes as names.

#![no_main]

use std::collections::BTreeMap;

use ibforge_testbench::foreign::{Description, describe};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(description) = Description::from_toml(text) else {
        return;
    };
    let Ok(config) = description.config() else {
        return;
    };
    // Wider cores only take longer to generate.
    if config.check().is_err() || config.width != 64 {
        return;
    }
    if let Ok(described) = describe(&description, &config, "core", &BTreeMap::new(), None) {
        let verilog = &described.adapter.core.verilog;
        assert!(verilog.is_ascii() && !verilog.contains(['"', '\\']));
    }
});
