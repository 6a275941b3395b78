//! Stimulus, scoreboard and conformance tests for the ibforge cores.
