//! Picks the part of a long file that the model rewrites.

use std::ops::Range;

/// More would take minutes to write, and the model drifts as it copies.
pub(super) const MOST_LINES: usize = 50;
/// The most lines of a part of a longer file.
const MOST_BLOCK_LINES: usize = 25;
const LONGEST_ANCHOR: usize = 120;
/// The lines on each side of the anchor, where no block around it is short enough.
const MARGIN: usize = 8;

/// The lines that can name a place, with their positions: those that have words and stand only once.
pub(super) fn anchors(lines: &[String]) -> Vec<(usize, &str)> {
    let trimmed = || lines.iter().map(|line| line.trim());
    let is_telling = |text: &str| {
        text.len() <= LONGEST_ANCHOR
            && text.contains(char::is_alphanumeric)
            && trimmed().filter(|other| *other == text).count() == 1
    };
    trimmed().enumerate().filter(|(_, text)| is_telling(text)).collect()
}

/// The outermost block around the line at `anchor` that is short enough: a class, a function, a
/// section or a paragraph.
pub(super) fn around(lines: &[String], anchor: usize) -> Range<usize> {
    for depth in 0..=indent(&lines[anchor]).len() {
        // A block begins after a blank line, no deeper than `depth`.
        let begins = |at: &usize| {
            let follows_blank = at.checked_sub(1).is_none_or(|before| is_blank(&lines[before]));
            follows_blank && !is_blank(&lines[*at]) && indent(&lines[*at]).len() <= depth
        };
        let start = (0..=anchor).rev().find(begins).unwrap_or(0);
        let end = (anchor + 1..lines.len()).find(begins).unwrap_or(lines.len());
        let block = without_blank_ends(lines, start..end);
        if block.len() <= MOST_BLOCK_LINES {
            return block;
        }
    }
    without_blank_ends(lines, anchor.saturating_sub(MARGIN)..lines.len().min(anchor + 1 + MARGIN))
}

fn without_blank_ends(lines: &[String], range: Range<usize>) -> Range<usize> {
    let mut filled = range.clone().filter(|at| !is_blank(&lines[*at]));
    let first = filled.next().unwrap_or(range.start);
    first..filled.next_back().unwrap_or(first) + 1
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub(super) fn indent(line: &str) -> &str {
    line.split_at(line.len() - line.trim_start().len()).0
}
