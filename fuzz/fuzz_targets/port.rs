//! Any text as a port file: it is refused with a line that it has, or its tables fit.

#![no_main]

use ibforge_model::Link;
use ibforge_model::port::{Limits, Settings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (link, is_managed) in [(Link::Ib, false), (Link::Ib, true), (Link::Roce, false)] {
        let mut limits = Limits::default();
        (limits.services.link, limits.services.agents) = (is_managed, is_managed);
        match Settings::from_toml(text, link, &limits) {
            Ok(settings) => {
                assert!(settings.qps.len() <= limits.qps && settings.gids.len() <= limits.gids);
                assert!(settings.groups().len() <= limits.groups);
            }
            Err(error) => assert!((1..=text.split('\n').count()).contains(&error.line)),
        }
    }
});
