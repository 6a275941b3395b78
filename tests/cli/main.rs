//! Tests of the `ibforge` command, run as a user runs it.

mod build;
mod decode;
mod peers;
mod support;
