//! The engine's suite, on the model and on the Verilog.

use ibforge_hdl::{Config, Link};
use ibforge_testbench::conform::Plan;
use ibforge_testbench::conform::report::Report;
use ibforge_testbench::dut::Target;
use ibforge_testbench::rdma::conform::{Model, Subject, Suite};

fn config(link: Link, width: usize) -> Config {
    let mut config = Config::default();
    (config.link, config.width, config.qps, config.rdma) = (link, width, 64, true);
    config
}

fn run(subject: &dyn Subject, messages: u64) -> Report {
    let plan = Plan {
        seed: 1,
        packets: messages,
        ..Plan::default()
    };
    let suite = Suite::new(&plan, subject.target()).unwrap();
    suite.run(subject, || {}).unwrap()
}

#[test]
fn the_model_passes() {
    for link in [Link::Ib, Link::Roce] {
        let report = run(&Model(Target::new(&config(link, 256))), 10_000);
        assert!(report.passed(), "{report}");
    }
}
