//! Builds, caches and drives Verilator models.
