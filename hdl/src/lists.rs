//! Lists that keep their order, so that the Verilog is the same on every run.

/// Appends `item` unless it is there, and returns its index.
pub fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    let position = list.iter().position(|known| *known == item);
    position.unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// The items whose condition holds.
pub fn those<T>(rows: impl IntoIterator<Item = (bool, T)>) -> Vec<T> {
    let kept = rows.into_iter().filter(|(wanted, _)| *wanted);
    kept.map(|(_, item)| item).collect()
}
