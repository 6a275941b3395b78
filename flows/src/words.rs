//! Numbers as people read them.

/// For example `1 loss` or `5 losses`.
pub fn count(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("sh") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// Three digits, in the largest of `units` that leaves one before the point.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1e3, unit + 1);
    }
    let places = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.places$} {}", units[unit])
}

pub fn time(nanos: u64) -> String {
    scaled(nanos as f64, &["ns", "us", "ms", "s"])
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

pub fn rate(bits_per_second: f64) -> String {
    scaled(bits_per_second, &["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"])
}

/// The first `most` of `items`, with dots if there are more or `has_more` says so.
pub fn list(items: impl ExactSizeIterator<Item = String>, most: usize, has_more: bool) -> String {
    let dots = (has_more || items.len() > most).then(|| "...".into());
    items.take(most).chain(dots).collect::<Vec<_>>().join(", ")
}
