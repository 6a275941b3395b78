//! Ctrl-C and its like: the command takes its temporary files and its tools with it.

use std::{fs, io, thread};

use ibforge_host::leftovers;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// A bit for each signal that the command was started to ignore, as by `nohup`.
fn ignored() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

pub fn tidy_up_when_stopped() -> io::Result<()> {
    let bit = |signal| 1u64 << (signal - 1);
    // Where the system does not say, a hangup is left alone.
    let ignored = ignored().unwrap_or(bit(SIGHUP));
    let stops = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
    let mut signals = Signals::new(stops.filter(|&signal| ignored & bit(signal) == 0))?;
    leftovers::group_tools();
    thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            leftovers::abandon();
            // A shell stops its script only if the command died of the signal.
            let _ = emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
