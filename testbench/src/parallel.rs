//! Spreads independent jobs over threads.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

/// Runs `work` with at most a thread for each of `jobs`. Zero threads means one for each processor.
pub fn with_threads<R: Send>(threads: usize, jobs: usize, work: impl FnOnce() -> R + Send) -> R {
    match ThreadPoolBuilder::new()
        .num_threads(threads.min(jobs))
        .build()
    {
        Ok(pool) => pool.install(work),
        // The system refuses that many.
        Err(_) => work(),
    }
}

/// `work` on each job, in the jobs' order.
pub fn map<J: Sync, R: Send>(jobs: &[J], threads: usize, work: impl Fn(&J) -> R + Sync) -> Vec<R> {
    // Jobs differ much in length, so none are bundled.
    let results = || jobs.par_iter().with_max_len(1).map(&work).collect();
    with_threads(threads, jobs.len(), results)
}
