//! `ibforge serve`. Every engine here is 64 bits wide, so there is one Verilator build for each link.

mod cable;
mod commands;
mod pair;
pub mod running;
mod tap;
