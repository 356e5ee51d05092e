//! Has the model write code in a plain code block, and makes an exact call of that.
//!
//! A small model rewrites a few dozen lines far more reliably than it quotes them in JSON.

mod compare;
mod region;

use agentry_protocol::{ModelError, ToolCall, estimate_tokens};
use serde_json::json;

use crate::action::call;
use crate::decide::Carried;
use crate::dialogue::{Dialogue, STEADY, VARIED, form};
use crate::fence::{code_block, opening_fence};
use crate::results::Page;

/// The tokens that new code may take, beyond what is copied.
const NEW_TOKENS: u64 = 1_500;

/// Has the model write the file at `path`, which is missing or empty.
pub(crate) async fn create(
    dialogue: &mut Dialogue<'_>,
    path: &str,
    task: &str,
) -> Result<Carried, ModelError> {
    let question = format!("Task: {task}\nWrite the content of {path}. {}", how(path));
    let is_plain = !path.ends_with(".md");
    let Some(mut lines) = dialogue.write(&question, form(STEADY, NEW_TOKENS), is_plain).await?
    else {
        return Ok(Err("That was not one whole code block.".into()));
    };
    compare::drop_title(path, &[], &mut lines);
    let content: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    Ok(Ok(call("file_write", json!({"path": path, "content": content}))))
}

/// Has the model rewrite the `page` of `path` if that is a short file, or else a part of it.
pub(crate) async fn rewrite(
    dialogue: &mut Dialogue<'_>,
    path: &str,
    page: &Page,
    task: &str,
) -> Result<Carried, ModelError> {
    if page.lines.iter().all(|line| line.trim().is_empty()) && page.is_whole() {
        return create(dialogue, path, task).await;
    }
    let (old, what) = if page.is_whole() && page.lines.len() <= region::MOST_LINES {
        (&page.lines[..], format!("Write the whole updated {path}"))
    } else {
        let anchors = region::anchors(&page.lines);
        let options: Vec<_> = anchors.iter().map(|(_, text)| *text).collect();
        let question = format!("Task: {task}\nWhich line of {path} is nearest to the change?");
        let picked = if options.is_empty() {
            None
        } else {
            dialogue.pick(&question, "line", &options).await?
        };
        let Some(picked) = picked else { return Ok(Err(format!("No line of {path} was chosen."))) };
        let old = &page.lines[region::around(&page.lines, anchors[picked].0)];
        (
            old,
            format!("This is a part of {path}:\n{}\nWrite the updated part", code_block(path, old)),
        )
    };
    let is_plain = !path.ends_with(".md") && !old.iter().any(|line| line.contains("```"));
    let most_tokens = NEW_TOKENS + estimate_tokens(&old.join("\n"));

    let mut question =
        format!("Task: {task}\n{what}. Change only what the task needs. {}", how(path));
    let mut fault = String::new();
    for temperature in [STEADY, VARIED] {
        let new = dialogue.write(&question, form(temperature, most_tokens), is_plain).await?;
        let advice = match new.map(|new| compare::tidy(path, old, new)) {
            None => {
                fault = "That was not one whole code block.".into();
                "Write it again"
            }
            Some(new) if new == old => {
                fault = format!("That leaves {path} as it was.");
                "Say in one sentence what is wrong in it. Then write it with that changed"
            }
            Some(new) => match unwanted_loss(dialogue, old, &new).await? {
                None => return Ok(Ok(edit_call(path, old, &new))),
                Some(line) => {
                    fault = format!("That loses `{line}`.");
                    "Write it again with every other line kept"
                }
            },
        };
        question = format!("{fault} {advice}, in one code block.");
    }
    Ok(Err(fault))
}

fn how(path: &str) -> String {
    format!("Reply with one code block that begins with {}", opening_fence(path))
}

/// A line that `new` leaves out although the task does not ask for that. A small model often writes
/// only the part that it changed, which would delete the rest.
async fn unwanted_loss<'a>(
    dialogue: &mut Dialogue<'_>,
    old: &'a [String],
    new: &[String],
) -> Result<Option<&'a str>, ModelError> {
    /// The loss of more is put down to a slip without asking about each.
    const MOST_ASKED: usize = 4;
    let lost = compare::lost_lines(old, new);
    for line in lost.iter().take(MOST_ASKED) {
        let question = format!("Does the task ask you to remove or replace `{line}`?");
        if !dialogue.agrees(&question).await? {
            return Ok(Some(line));
        }
    }
    Ok(None)
}

/// The line ends are left out, so that a file without a last one keeps it that way.
fn edit_call(path: &str, old: &[String], new: &[String]) -> ToolCall {
    call(
        "file_edit",
        json!({"path": path, "old_string": old.join("\n"), "new_string": new.join("\n")}),
    )
}
