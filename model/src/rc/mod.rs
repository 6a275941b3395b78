//! The rules of the connected transports, as an onlooker can check them.
//!
//! A [`Monitor`] follows one requester and its responder. It takes their packets in the order in
//! which they passed one point of the path, and tells what each meant as [`Event`]s, among them
//! the breaches of a [`Rule`]. Packets may have been lost on either side of that point. Unless
//! [`Terms::is_complete`] is set, some may also have passed it unseen.
//!
//! ```
//! use ibforge_model::rc::{Event, Monitor, Rule, Seen, Terms};
//! use ibforge_model::{Format, Opcode, Packet};
//!
//! let (mut monitor, mut events) = (Monitor::new(Terms::default()), Vec::new());
//! for psn in 0..2 {
//!     let mut send_first = Packet::with_opcode(Format::Ib, Opcode(0));
//!     send_first.set("bth", "psn", psn.into())?;
//!     send_first.payload = vec![0; 256];
//!     monitor.watch(&Seen::new(psn, 0, &send_first).unwrap(), &mut events);
//! }
//! assert!(matches!(events[..], [_, Event::Breach { rule: Rule::OpcodeSequence, index: 1, .. }, _]));
//! # Ok::<(), ibforge_model::Error>(())
//! ```

#![allow(missing_docs)]

mod answer;
mod event;
mod ledger;
mod message;
mod monitor;
mod msn;
mod request;
mod resend;
mod response;
mod rule;
mod seen;

pub use event::Event;
pub use ledger::Sent;
pub use monitor::{Monitor, Terms};
pub use rule::{Quirk, Rule};
pub use seen::{Seen, Target, Verb};
