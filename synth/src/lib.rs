//! Yosys and nextpnr flows and their reports.
