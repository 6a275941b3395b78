//! InfiniBand's link layer and agents: the Verilog against the model, against itself, and against captures.

mod agents;
mod captures;
mod credits;
mod engines;
mod manager;
mod paths;
mod port;

use std::sync::LazyLock;

use ibforge_hdl::Config;
use ibforge_model::port::Settings;
use ibforge_testbench::rdma::EngineDut;

/// The engine of the conformance suite, so that it is compiled once. `IBFORGE_WIDTH` gives it another width.
static ENGINE: LazyLock<EngineDut> = LazyLock::new(|| {
    let mut config = Config::default();
    let width = std::env::var("IBFORGE_WIDTH").map_or(64, |it| it.parse().unwrap());
    (config.width, config.rdma) = (width, true);
    EngineDut::generated(&config, false).unwrap()
});

fn settings(file: &str) -> Settings {
    Settings::from_toml(file, ENGINE.target.link, &ENGINE.limits()).unwrap()
}
