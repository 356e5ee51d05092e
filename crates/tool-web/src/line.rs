//! Text from outside, made fit to stand in one of our own lines.

/// Text from outside as one harmless line of at most about `max_bytes`.
pub(crate) fn one_line(text: &str, max_bytes: usize) -> String {
    let start = text.get(..text.floor_char_boundary(max_bytes.saturating_mul(8))).unwrap_or(text);
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    agentry_text::shorten(&agentry_text::printable(&words), max_bytes).into_owned()
}
