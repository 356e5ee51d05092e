//! Reads the tools' results, and words them for a model that pays for every token.

use agentry_protocol::{ToolCall, ToolResult};
use agentry_text::{shorten, shorten_middle};

use crate::action::{Action, is_definition_search};
use crate::fence::Fence;

/// About a minute of reading on two cores.
const PAGE_BYTES: usize = 4_500;
const OTHER_BYTES: usize = 1_500;
const HIT_BYTES: usize = 160;

/// Lines of a file, as the model has seen them.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Page {
    pub(crate) first_line: usize,
    pub(crate) lines: Vec<String>,
    /// Whether the file goes on after them.
    pub(crate) has_more: bool,
    /// The lines of the file when it was read, if they were counted.
    pub(crate) total_lines: Option<usize>,
}

/// A line that a search has found.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Hit {
    pub(crate) path: String,
    pub(crate) line: usize,
    pub(crate) text: String,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    Passed,
    Failed,
    /// The command itself was wrong, so its failure says nothing about the project.
    NotStarted,
}

impl Page {
    /// The numbered lines in the result of a read, as far as they fit a page.
    pub(crate) fn of(result: &ToolResult) -> Option<Self> {
        let mut rows = result.text.lines();
        let heading = rows.next().filter(|_| !result.is_error)?;
        if heading.ends_with(" is empty (0 lines).") {
            return Some(Self::whole(""));
        }
        let total = heading.rsplit_once(" of ").and_then(|(_, rest)| rest.split(' ').next());
        let total_lines = total.and_then(|total| total.parse().ok());
        let numbered: Vec<_> = rows.map_while(|row| numbered(row, ": ")).collect();
        let mut bytes = 0;
        let fitting = numbered.iter().take_while(|(_, line)| {
            let fits = bytes < PAGE_BYTES;
            bytes += line.len() + 1;
            fits
        });
        let lines: Vec<_> = fitting.map(|(_, line)| (*line).to_owned()).collect();
        let has_more = lines.len() < numbered.len() || result.text.contains("\n[Go on with ");
        Some(Self { first_line: numbered.first()?.0, lines, has_more, total_lines })
    }

    /// A file that was written whole.
    pub(crate) fn whole(text: &str) -> Self {
        Self {
            first_line: 1,
            lines: text.lines().map(Into::into).collect(),
            has_more: false,
            total_lines: None,
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.first_line == 1 && !self.has_more
    }

    pub(crate) fn next_line(&self) -> usize {
        self.first_line + self.lines.len()
    }

    pub(crate) fn shows(&self, line: usize) -> bool {
        (self.first_line..self.next_line()).contains(&line)
    }
}

/// The lines in the result of `grep_content`, which come under their file, or of `search`.
pub(crate) fn hits(result: &ToolResult) -> Vec<Hit> {
    let (mut hits, mut heading) = (Vec::new(), "");
    for row in result.text.lines().filter(|_| !result.is_error) {
        let with_path = || {
            let (path, rest) = row.split_once(':')?;
            Some((path, numbered(rest, ": ")?))
        };
        match numbered(row, ":").map(|found| (heading, found)).or_else(with_path) {
            Some((path, (line, text))) => {
                hits.push(Hit { path: path.into(), line, text: text.trim().into() });
            }
            None => heading = row,
        }
    }
    hits
}

/// Whether a search has found so much that its first few lines are only noise.
pub(crate) fn has_too_many_hits(result: &ToolResult) -> bool {
    const MOST: u64 = 40;
    let count = result.text.lines().rev().find_map(|row| {
        let after_of = row.strip_prefix("Showing ")?.split_once(" of ")?.1;
        after_of.split([' ', '.']).next()?.replace(',', "").parse::<u64>().ok()
    });
    count.is_some_and(|count| count > MOST)
}

/// The number that begins `row`, and what follows its `separator`.
fn numbered<'a>(row: &'a str, separator: &str) -> Option<(usize, &'a str)> {
    // A result's last line has lost its trailing space.
    let (number, text) =
        row.split_once(separator).or_else(|| Some((row.strip_suffix(':')?, "")))?;
    Some((number.parse::<u32>().ok()? as usize, text))
}

pub(crate) fn exit(command: &str, result: &ToolResult) -> Exit {
    if !result.is_error {
        return Exit::Passed;
    }
    // A program that cannot do as told says so in one line that begins with its name.
    let program = command.split_whitespace().next().unwrap_or_default();
    let is_complaint = match result.text.lines().collect::<Vec<_>>()[..] {
        [only, _] => only.split_once(": ").is_some_and(|(name, _)| name.ends_with(program)),
        _ => false,
    };
    let ran = result.text.contains("[exit code ");
    let is_missing = ["[exit code 126", "[exit code 127"].iter().any(|it| result.text.contains(it));
    let found_no_tests =
        ["\nRan 0 tests", "no tests ran"].iter().any(|it| result.text.contains(it));
    if ran && !is_missing && !is_complaint && !found_no_tests {
        Exit::Failed
    } else {
        Exit::NotStarted
    }
}

/// Whether a person said no to the call, or would have had to be asked.
pub(crate) fn lacked_approval(result: &ToolResult) -> bool {
    let starts = ["Not run: this needs approval", "The user refused this call."];
    result.is_error && starts.iter().any(|start| result.text.starts_with(start))
}

/// What the model reads of `result`. It says what it is, because the call is not always shown.
pub(crate) fn show(call: &ToolCall, result: &ToolResult) -> String {
    let text = result.text.trim_end();
    let as_it_is = || shorten_middle(text, OTHER_BYTES).into_owned();
    match Action::of(call) {
        Action::Search(pattern) if is_definition_search(&pattern) => match &hits(result)[..] {
            [] => String::new(),
            hits => show_hits("Definitions", hits),
        },
        Action::Search(word) if has_too_many_hits(result) => {
            format!("`{word}` is in too many places to show. Search for a rarer word.")
        }
        Action::Search(word) if !result.is_error => match &hits(result)[..] {
            [] => format!("No file holds `{word}`."),
            hits => show_hits(&format!("Lines that hold `{word}`"), hits),
        },
        Action::Read(path) => {
            Page::of(result).map_or_else(as_it_is, |page| show_page(&path, &page))
        }
        Action::Edit(_) | Action::Create(_) if !result.is_error => {
            // The model has just written the lines that the tool shows back.
            let news = text.lines().filter(|row| numbered(row, ": ").is_none() && *row != "…");
            shorten(&news.collect::<Vec<_>>().join("\n"), OTHER_BYTES).into()
        }
        Action::Run { command, .. } => format!("$ {command}\n{}", as_it_is()),
        _ => shorten_middle(text, PAGE_BYTES).into(),
    }
}

fn show_hits(heading: &str, hits: &[Hit]) -> String {
    let mut text = format!("{heading}:");
    for Hit { path, line, text: found } in hits {
        text += &format!("\n{path}:{line}: {}", shorten(found, HIT_BYTES));
    }
    text
}

fn show_page(path: &str, page: &Page) -> String {
    let block = Fence::of(path, &page.lines).around(&page.lines);
    if page.is_whole() {
        return format!("{path}:\n{block}");
    }
    let rest = if page.has_more {
        "\nThe file goes on. Search it, or read it again for more."
    } else {
        ""
    };
    let total = page.total_lines.map(|total| format!(" of {total}")).unwrap_or_default();
    format!("{path}, lines {} to {}{total}:\n{block}{rest}", page.first_line, page.next_line() - 1)
}
