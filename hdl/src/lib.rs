//! Generates Verilog parsers and builders for InfiniBand.
//!
//! [`generate`] writes every file into a folder, as a `build.rs` would want; [`parser`] and
//! [`builder`] give one core as text, with its ports. [`Core::rust_hdl_block`] makes a core part of
//! a rust-hdl design. Items that these pages do not show are no part of the API.
//!
//! ```
//! let mut config = ibforge_hdl::Config::default();
//! config.width = 64;
//! config.name = "nic".into();
//! let core = ibforge_hdl::parser(&config)?;
//! assert!(core.verilog.contains("module nic_rx ("));
//! assert!(core.ports.iter().any(|port| port.name == "m_bth_psn" && port.width == 24));
//! # Ok::<(), ibforge_hdl::Error>(())
//! ```

mod blocks;
mod codec;
mod config;
mod error;
mod files;
mod link;
mod lists;
mod mac;
mod port;
mod protocol;
mod rdma;
mod rtl;
mod services;
mod tops;

pub use codec::{builder, parser};
pub use config::Config;
pub use error::Error;
pub use files::generate;
#[doc(hidden)]
pub use mac::{Mac, Phy};
pub use protocol::described::{UserField, UserHeader, UserOpcode};
#[doc(hidden)]
pub use protocol::keywords::{App, Service};
pub use protocol::keywords::{Link, Transport, Vendor};
pub use rdma::rdma;
#[doc(hidden)]
pub use rdma::rdma_register_map;
pub use rtl::{Core, Direction, Port};
#[doc(hidden)]
pub use tops::board::BoardDesign;
pub use tops::managed::port;
#[doc(hidden)]
pub use tops::managed::register_map;
#[doc(hidden)]
pub use tops::selftest::selftest;
#[doc(hidden)]
pub use tops::setup::setup;
#[doc(hidden)]
pub use tops::shells::Shell;

#[doc(hidden)]
pub mod registers {
    pub use crate::blocks::registers::{Access, Block, Field, Register, RegisterMap};
}
