//! Ctrl-C and its like: the command takes its temporary files and its tools with it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, io, thread};

use ibforge_host::leftovers;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

static WAKE: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

/// A command's promise to end by itself when it is asked to.
pub struct Stop(());

impl Stop {
    pub fn is_asked(&self) -> bool {
        IS_ASKED_TO_STOP.load(SeqCst)
    }
}

/// From now on the first signal only asks, and calls `wake`. A second one, or SIGQUIT, does not wait.
pub fn stop_gently(wake: impl Fn() + Send + Sync + 'static) -> Stop {
    WAKE.get_or_init(|| Box::new(wake));
    Stop(())
}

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
        for signal in signals.forever() {
            if let Some(wake) = WAKE.get().filter(|_| signal != SIGQUIT)
                && !IS_ASKED_TO_STOP.swap(true, SeqCst)
            {
                wake();
                continue;
            }
            leftovers::abandon();
            // A shell stops its script only if the command died of the signal.
            let _ = emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
