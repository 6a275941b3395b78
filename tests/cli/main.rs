//! Tests of the `ibforge` command, run as a user runs it.

mod bench;
mod build;
mod captures;
mod conform;
mod decode;
mod doctor;
mod ends;
mod engine;
mod export;
mod files;
mod flows;
mod flows_scale;
mod foreign;
mod generate;
mod headers;
mod management;
mod peers;
mod port;
mod segmented;
mod serve;
mod shells;
mod sim;
mod support;
mod synth;
mod text_files;
mod tunnels;
