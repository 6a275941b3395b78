//! The engine's suite, on the model and on the Verilog.

use std::path::Path;

use ibforge_hdl::{Config, Link};
use ibforge_model::port::Settings;
use ibforge_testbench::conform::Plan;
use ibforge_testbench::conform::report::{Report, Shard};
use ibforge_testbench::dut::Target;
use ibforge_testbench::rdma::EngineDut;
use ibforge_testbench::rdma::conform::case::Saved;
use ibforge_testbench::rdma::conform::{End, Model, Outcome, Subject, Suite};

fn config(link: Link, width: usize) -> Config {
    let mut config = Config::default();
    (config.link, config.width, config.qps, config.rdma) = (link, width, 64, true);
    config
}

fn model(link: Link) -> Model {
    Model(Target::new(&config(link, 256)))
}

fn plan(messages: u64) -> Plan {
    Plan {
        seed: 1,
        packets: messages,
        ..Plan::default()
    }
}

fn run(subject: &dyn Subject, plan: &Plan) -> Report {
    let suite = Suite::new(plan, subject.target()).unwrap();
    suite.run(subject, || {}).unwrap()
}

fn passes(subject: &dyn Subject, messages: u64) {
    let report = run(subject, &plan(messages));
    assert!(report.passed(), "{report}");
}

#[test]
fn the_model_passes() {
    passes(&model(Link::Ib), 4000);
    passes(&model(Link::Roce), 4000);
}

#[test]
fn infiniband_64() {
    // As in the other tests, so that it is compiled once.
    let mut config = config(Link::Ib, 64);
    config.qps = Config::default().qps;
    passes(&EngineDut::generated(&config, false).unwrap(), 1500);
}

fn passes_with(options: &str) {
    let config = config(Link::Ib, 128).with_toml(options).unwrap();
    passes(&EngineDut::generated(&config, false).unwrap(), 300);
}

#[test]
fn infiniband_512_with_few_packets() {
    passes_with("width = 512\ntransports = ['rc', 'ud']\ngrh = false");
}

#[test]
#[ignore = "slow: make test-all"]
fn other_options() {
    for options in [
        "width = 512",
        "transports = ['rc', 'uc', 'ud']\nvls = 1",
        "width = 256\nvls = 4\nrx_buffer = 65536",
        "services = 'cm'\nqps = 16\nreads = 64",
        "link = 'roce'\nwidth = 64\nqps = 16",
        "link = 'roce'\nservices = 'neighbours'\nipv4 = false",
        "link = 'roce'\nipv4 = false\nipv6 = false",
        "link = 'roce'\ntransports = ['rc', 'ud', 'cnp']\ngrh = false\nipv6 = false\nvlan_tags = 0",
    ] {
        println!("{options}");
        passes_with(options);
    }
}

#[test]
fn roce_512() {
    passes(
        &EngineDut::generated(&config(Link::Roce, 512), false).unwrap(),
        1500,
    );
}

#[test]
fn shards_merge_into_the_whole_run() {
    let (subject, whole) = (model(Link::Ib), plan(4000));
    let shard = |index| Plan {
        shard: Shard { index, count: 3 },
        ..whole.clone()
    };
    let shards = [3, 1, 2].map(|index| run(&subject, &shard(index)));
    let (merged, whole) = (Report::merge(shards.into()).unwrap(), run(&subject, &whole));
    assert_eq!(
        (merged.tests, merged.coverage),
        (whole.tests, whole.coverage)
    );
}

/// An engine whose regions lie one byte too high.
struct Crooked(Model);

impl Subject for Crooked {
    fn target(&self) -> &Target {
        self.0.target()
    }

    fn module(&self) -> &str {
        "crooked"
    }

    fn fingerprint(&self) -> String {
        String::new()
    }

    fn start(
        &self,
        settings: &Settings,
        seed: u64,
        pauses: bool,
        waves: Option<&Path>,
    ) -> Outcome<Box<dyn End + '_>> {
        let mut settings = settings.clone();
        settings
            .regions
            .iter_mut()
            .for_each(|region| region.address += 1);
        self.0.start(&settings, seed, pauses, waves)
    }
}

#[test]
fn a_failure_is_shrunk_saved_and_replayed() {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rdma-failures");
    let plan = Plan {
        tests: ["responder.write", "random.requests", "random.soak"]
            .map(Into::into)
            .into(),
        failures: Some(dir),
        ..plan(1000)
    };
    let crooked = Crooked(model(Link::Roce));
    let report = run(&crooked, &plan);
    assert_eq!(report.failed(), 3, "{report}");
    for failure in report.tests.iter().filter_map(|test| test.failure.as_ref()) {
        let text = std::fs::read_to_string(&failure.files[0]).unwrap();
        let Saved { case, .. } = Saved::from_json(&text).unwrap().unwrap();
        assert!(
            case.steps.len() <= 2 && !case.pauses && !case.faults,
            "{case:?}"
        );
        let again = case.run(&crooked, None).0.unwrap_err();
        assert_eq!(again.to_string(), failure.fault.to_string());
        case.run(&crooked.0, None).0.unwrap();
    }

    let hasty = Plan {
        fail_fast: true,
        threads: 1,
        failures: None,
        ..plan
    };
    assert_eq!(run(&crooked, &hasty).tests.len(), 1);
}
