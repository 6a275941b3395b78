//! The files of an OpenNIC user plugin.

use super::crossing;
use crate::config::Config;
use crate::rtl::Core;

/// OpenNIC reads each of these. The port's registers fill the box's window, so none has work to do.
const UNUSED: [(&str, &str); 3] = [
    ("box_322mhz_address_map.v", "//"),
    ("box_322mhz_address_map_inst.vh", "//"),
    ("box_322mhz_axi_crossbar.tcl", "#"),
];

const TEMPLATES: [(&str, &str); 3] = [
    (
        "box_322mhz/user_plugin_322mhz_inst.vh",
        include_str!("templates/user_plugin_322mhz_inst.vh"),
    ),
    (
        "build_box_322mhz.tcl",
        include_str!("templates/build_box_322mhz.tcl"),
    ),
    (
        "@NAME@_crossing.xdc",
        include_str!("templates/crossing.xdc"),
    ),
];

/// `engine` has the modules inside the wrapper, unless that holds the port.
pub fn files(config: &Config, engine: Option<&[String]>) -> Vec<(String, String)> {
    let inside = match engine {
        Some(modules) => format!("read_verilog {{{}.v}}", modules.join(".v ")),
        None => include_str!("templates/port_sources.tcl").trim_end().into(),
    };
    let named = |text: &str| {
        text.replace("@INSIDE@", &inside)
            .replace("@NAME@", &config.name)
    };
    let (host, core) = (crossing::host_half(config), crossing::core_half(config));
    let halves = [&host, &core].map(|half| half.core(&config.notice()));
    let mut files = Vec::from(halves.map(Core::file));
    // The module that joins the halves shares the file of the host's, so projects need list no other.
    files[0].1 += &format!(
        "\n{}",
        crossing::crossing(config, host, core)
            .core(&config.notice())
            .verilog
    );
    files.extend(TEMPLATES.map(|(path, text)| (named(path), named(text))));
    files.extend(UNUSED.map(|(name, comment)| {
        let text =
            format!("{comment} Empty: the port's registers take the whole window of the box.\n");
        (format!("box_322mhz/{name}"), text)
    }));
    files
}
