//! How far a flow has come, by its logs.

use std::fs;
use std::path::Path;

/// What the flow in `folder` is doing, for people.
pub fn progress(folder: &Path) -> String {
    let changed = |name| {
        fs::metadata(folder.join(name))
            .and_then(|it| it.modified())
            .ok()
    };
    // An earlier run may have left its logs.
    if changed("nextpnr.log") <= changed("yosys.log") {
        return "mapping".into();
    }
    let log = fs::read_to_string(folder.join("nextpnr.log")).unwrap_or_default();
    match log.lines().rev().find_map(arcs_left) {
        Some(arcs) => format!("routing, with {arcs} arcs left"),
        None => "placing".into(),
    }
}

/// From a row of the router's table.
fn arcs_left(line: &str) -> Option<usize> {
    line.split('|').nth(3)?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_newest_log_tells_the_stage() {
        let folder = tempfile::tempdir().unwrap();
        let after = |name: &str, text: &str, second| {
            let path = folder.path().join(name);
            fs::write(&path, text).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(second);
            File::open(path).unwrap().set_modified(time).unwrap();
            progress(folder.path())
        };
        let heading = "Info:    IterCnt |  w/ripup   wo/ripup |  w/r  wo/r |      arcs| batch(sec) total(sec)|\n";
        let rows = "Info:      16000 |     4308      11691 |  503   497 |    164807|       4.84      28.97|\n\
                    Info:      17000 |     4357      12642 |   49   951 |    163906|       1.73      30.69|\n";
        assert_eq!(after("yosys.log", "", 1), "mapping");
        assert_eq!(after("nextpnr.log", heading, 2), "placing");
        assert_eq!(
            after("nextpnr.log", rows, 3),
            "routing, with 163906 arcs left"
        );
        assert_eq!(after("yosys.log", "", 4), "mapping");
    }
}
