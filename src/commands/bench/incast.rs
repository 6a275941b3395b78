//! `ibforge bench --rdma --incast`: how four senders share one receiver's link.

use std::path::Path;
use std::process::ExitCode;

use ibforge_hdl::Config;
use ibforge_testbench::rdma::EngineDut;
use ibforge_testbench::rdma::bench::incast;

use super::{Args, print_json};
use crate::hardware;
use crate::io::output;
use crate::port_options;

pub fn measure(args: &Args, config: &Config, file: &Path) -> anyhow::Result<ExitCode> {
    incast::check(config)?;
    let mut congestion = port_options::read(file, config)?.congestion;
    // The switch's link is as fast as the bus, so only the steps' shares of the line count.
    congestion.bus_mbps = congestion.line_mbps;
    let spinner = hardware::spinner(hardware::COMPILING);
    let dut = EngineDut::generated(config, false)?;
    drop(spinner);
    let (bar, cycles) = (hardware::progress(100), args.cycles.into());
    let found = incast::run(&dut, congestion, cycles, args.clock, || bar.inc(1))?;
    drop(bar);
    if args.prints_rows() && args.json {
        print_json(&found)?;
    } else if args.prints_rows() {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        output::line(format_args!(
            "shares       {}\nunevenness   {} (target 10%)\nlink in use  {} (target 90%)\ndropped      {}\n\
             resends      {}\nmarked       {}\nrate cuts    {}\npauses       {}\nqueue        {} bytes at most",
            found.shares.map(percent).join(", "),
            percent(found.unevenness),
            percent(found.utilisation),
            found.dropped,
            found.resends,
            found.marked,
            found.rate_cuts,
            found.pauses,
            found.longest_queue,
        ))?;
    }
    if let Some(path) = &args.svg {
        output::file(path, &found.render(config.width, cycles, args.clock))?;
    }
    output::flush()?;
    Ok(ExitCode::from(u8::from(!found.meets_target)))
}
