//! Tests of the `ibforge` command, run as a user runs it.

mod decode;
mod support;
