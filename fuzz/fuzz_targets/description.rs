//! Any text as a description: neither reader panics, the model takes all that the generator does,
//! and a packet of each described shape comes back from its bytes and from its record.

#![no_main]

use ibforge_hdl::Config;
use ibforge_model::record::{self, Record};
use ibforge_model::{Catalog, Verdict, build, parse};
use ibforge_testbench::dut::Target;
use ibforge_testbench::traffic::Traffic;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Catalog::from_toml(text);
    let Some(config) = Config::from_toml(text).ok().filter(|it| it.check().is_ok()) else {
        return;
    };
    assert_eq!(Config::from_toml(&config.to_toml()).unwrap(), config);
    if !config.has_description() {
        return;
    }
    config.headers_markdown();
    let target = Target::new(&config);
    let mut traffic = Traffic::new(&target, 0);
    for shape in traffic.one_for_each(|shape| shape.opcode.filter(|_| shape.is_described())) {
        let frame = build(&traffic.packet(shape, 8), &target.options).unwrap();
        let parsed = parse(&frame, &target.options);
        assert_eq!(parsed.verdict, Verdict::Ok);
        let line = Record::new(1, &parsed).frame(&frame).to_string();
        assert_eq!(
            record::read(&line, target.link, &target.options)
                .unwrap()
                .frame,
            frame
        );
    }
});
