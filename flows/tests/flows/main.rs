//! Tests of the analysis on made-up traffic. Those on Linux's traffic run the command.

mod findings;
mod peers;
mod random;
mod rules;
mod trace;
