//! The shape of the generator's source, and of the Verilog that it prints.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ibforge_hdl::{Config, Link, builder, parser, port, rdma};

/// Each may use only those before it.
const LAYERS: [&str; 14] = [
    "rtl", "error", "lists", "blocks", "protocol", "config", "codec", "mac", "port", "link",
    "services", "rdma", "tops", "files",
];

/// The text of each file without its unit tests, by the path of its module.
fn read_sources(folder: &Path, path: &[String], sources: &mut BTreeMap<Vec<String>, String>) {
    for entry in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stem = entry.file_stem().unwrap().to_str().unwrap();
        let own = [path, &[stem.into()]].concat();
        if entry.is_dir() {
            read_sources(&entry, &own, sources);
        } else if entry.extension().unwrap() == "rs" && !["lib", "tests"].contains(&stem) {
            let text = fs::read_to_string(&entry).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            sources.insert(if stem == "mod" { path.into() } else { own }, code.into());
        }
    }
}

/// For each file, the files that its `use` lines name.
fn imports() -> BTreeMap<Vec<String>, BTreeSet<Vec<String>>> {
    let mut sources = BTreeMap::new();
    read_sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut sources,
    );
    let file_of = |module: &[String], used: &str| {
        let mut path = module.to_vec();
        for word in used.split("::") {
            match word {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                _ => path.push(word.into()),
            }
        }
        (1..=path.len())
            .rev()
            .map(|end| path[..end].to_vec())
            .find(|path| sources.contains_key(path))
    };
    let of_file = |(module, text): (&Vec<String>, &String)| {
        let mut files = BTreeSet::new();
        for tree in text
            .split("use ")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(';')?.0))
        {
            let (stem, leaves) = tree.split_once('{').unwrap_or((tree, ""));
            let is_ours = ["crate::", "super::", "self::"]
                .iter()
                .any(|root| stem.starts_with(root));
            for leaf in leaves.split(',').filter(|_| is_ours) {
                let used = format!("{stem}{}", leaf.trim().trim_end_matches('}'));
                files.insert(
                    file_of(module, &used)
                        .unwrap_or_else(|| panic!("{module:?} uses {used} through lib.rs")),
                );
            }
        }
        files.remove(module);
        (module.clone(), files)
    };
    sources.iter().map(of_file).collect()
}

#[test]
fn a_layer_uses_only_those_before_it_and_no_files_import_each_other() {
    let mut imports = imports();
    assert!(imports.values().flatten().count() > 400);
    let layer = |path: &[String]| LAYERS.iter().position(|layer| *layer == path[0]).unwrap();
    for (file, used) in &imports {
        assert!(
            used.iter().all(|used| layer(used) <= layer(file)),
            "{file:?} uses {used:?}"
        );
    }
    while let Some(leaf) = imports
        .iter()
        .find(|(_, used)| used.iter().all(|used| !imports.contains_key(used)))
    {
        imports.remove(&leaf.0.clone());
    }
    assert!(imports.is_empty(), "a circle is among {:?}", imports.keys());
}

#[test]
fn every_module_is_short_and_named_after_its_top_and_states_its_latency() {
    for options in [
        "",
        "link = 'roce'\nwidth = 64",
        "link = 'opa'",
        "rdma = true\nlink = 'roce'",
        "segmented = true\nwidth = 1024",
    ] {
        let config = Config::from_toml(options).unwrap();
        let cores = port(&config).map_or_else(
            |_| vec![parser(&config).unwrap(), builder(&config).unwrap()],
            |port| {
                vec![if config.rdma {
                    rdma(&config).unwrap()
                } else {
                    port
                }]
            },
        );
        for core in cores {
            let mut is_past_matrices = false;
            for text in core
                .verilog
                .split("\nendmodule")
                .filter(|text| text.contains("\nmodule "))
            {
                let (comment, rest) = text.split_once("\nmodule ").unwrap();
                let (name, is_matrix) =
                    (rest.split_once(' ').unwrap().0, comment.contains("XOR of"));
                let is_core = ["_rx", "_tx", "_port", "_rdma"]
                    .iter()
                    .any(|end| name.ends_with(end));
                assert!(
                    name.starts_with(&core.module) && (is_core || comment.contains("// Latency: ")),
                    "{name}"
                );
                // The engine's top is mostly its ports and those of its parts.
                let most = if name.ends_with("_rdma") { 1800 } else { 1600 };
                assert!(
                    is_matrix || !is_past_matrices && rest.lines().count() <= most,
                    "{name}"
                );
                is_past_matrices |= is_matrix;
            }
            // Omni-Path's CRC is passed through.
            assert_eq!(is_past_matrices, config.link != Link::Opa);
            assert!(
                core.verilog
                    .contains("localparam [7:0] UD_SEND_ONLY = 8'h64;")
            );
        }
    }
}
