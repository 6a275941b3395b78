//! Tests of the `ibforge` command, run as a user runs it.

mod build;
mod decode;
mod doctor;
mod generate;
mod peers;
mod support;
mod synth;
