//! The twin of the RDMA engine.

mod memory;
mod verbs;

pub use memory::{Memory, MemoryError};
pub use verbs::{
    Completion, Event, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest, WrOpcode,
};
