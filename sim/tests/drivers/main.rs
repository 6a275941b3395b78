//! The drivers, against small designs with faults that can be switched on.

mod bundles;
mod memory;
mod streams;

use std::fmt::Debug;

use ibforge_sim::Error;

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T, Error>, complaint: &str) {
    let error = outcome.expect_err(complaint).to_string();
    assert!(error.contains(complaint), "not {complaint}, but {error}");
}
