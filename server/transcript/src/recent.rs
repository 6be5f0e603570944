//! Short lists that forget their oldest entry, which keeps saved state bounded.

/// Appends an item, and gives the one that had to make room for it.
pub fn push_recent<T>(list: &mut Vec<T>, max: usize, item: T) -> Option<T> {
    list.push(item);
    (list.len() > max).then(|| list.remove(0))
}

/// Removes the oldest item that matches.
pub fn take<T>(list: &mut Vec<T>, matches: impl FnMut(&T) -> bool) -> Option<T> {
    let index = list.iter().position(matches)?;
    Some(list.remove(index))
}
