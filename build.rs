//! Models opened at run time look for the `verilated` crate's runtime in the executable.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_VERILATED").is_some() {
        println!("cargo::rustc-link-arg=-rdynamic");
    }
}
