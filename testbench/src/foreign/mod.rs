//! Other people's cores: their source files, and a description of what each one is and claims.
//!
//! A description gives two things. An [`Adapter`] is Verilog that shows the core under our ports.
//! [`Claims`] say which packets it may be sent, and what is checked of those that come out. The
//! suite and its export use the same two.

mod adapter;
mod bins;
mod claims;
mod description;
mod draft;
mod faults;
mod file_list;
mod guess;
mod judge;
mod scope;
mod sources;
mod stimulus;
mod terminals;
mod unchecked;
mod verilog;
mod wiring;

pub use adapter::Adapter;
pub use bins::prune;
pub use claims::{Claims, Role, Unchecked};
pub use description::Description;
pub use draft::Draft;
pub use file_list::words;
pub use judge::{case, check, due, is_dropped};
pub use scope::{Described, describe};
pub use sources::Sources;
pub use stimulus::{admit, traffic};
pub use terminals::ForeignPort;
