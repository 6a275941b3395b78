//! The flows, with the real tools, on designs small enough to know the answer for.

mod measure;
