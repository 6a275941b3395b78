//! Completes the `verilated` crate's runtime for Verilator 5, when that feature is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "verilated")]
    complete_runtime();
}

#[cfg(feature = "verilated")]
fn complete_runtime() {
    println!("cargo::rerun-if-env-changed=VERILATOR_ROOT");
    let ask = |args: &[&str]| {
        let output = std::process::Command::new("verilator").args(args).output();
        let output = output.expect("the `verilated` feature needs verilator on PATH");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    };
    let include = format!("{}/include", ask(&["--getenv", "VERILATOR_ROOT"]));
    cc::Build::new()
        .cpp(true)
        .std("gnu++17")
        .include(&include)
        .include(format!("{include}/vltstd"))
        .file(format!("{include}/verilated_threads.cpp"))
        .link_lib_modifier("+whole-archive")
        .compile("verilated_threads");
    println!("cargo::rustc-link-arg=-rdynamic");
    println!("cargo::rustc-env=LINKED_VERILATOR={}", ask(&["--version"]));
}
