//! The flows and the board builds, with the real tools wherever they are open.

mod alveo;
mod boards;
mod measure;
mod selftest;

use ibforge_hdl::Config;
use ibforge_synth::board::{Board, Project};

fn board(name: &str) -> Board {
    Board::from_toml(Board::built_in_file(name).unwrap()).unwrap()
}

fn project(board: Board, config: &str) -> Project {
    Project::new(board, &Config::from_toml(config).unwrap()).unwrap()
}

/// The smallest design, for tests that are not about the cores.
const SMALL: &str = "width = 64\ntransports = ['ud']\ngrh = false";
