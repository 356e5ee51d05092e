//! Has the model write code in a plain code block, and makes an exact call of that.
//!
//! A small model rewrites a few dozen lines far more reliably than it quotes them in JSON.

mod compare;
mod region;

use agentry_protocol::{ModelError, ToolCall, estimate_tokens};
use serde_json::json;

use self::compare::Loss;
use crate::action::call;
use crate::dialogue::{Dialogue, STEADY, VARIED, form};
use crate::fence::Fence;
use crate::results::Page;
use crate::{menu, words};

/// The tokens that new code may take, beyond what is copied.
const NEW_TOKENS: u64 = 1_500;
const NO_BLOCK: &str = "That was not one whole code block.";
const THE_END: &str = "(the end of the file)";

/// One file that is to be written.
pub(crate) struct Job<'a> {
    pub(crate) path: &'a str,
    pub(crate) task: &'a str,
    /// Whether the change surely belongs in it, so that the model is pressed if it makes none.
    pub(crate) must_change: bool,
}

pub(crate) enum Written {
    Call(ToolCall),
    /// The change belongs at the end of the file, which the model has yet to see.
    NeedsEnd,
    /// Why there is no call, in words for the model.
    Nothing(String),
}

impl Job<'_> {
    /// Has the model write the file, which is missing or empty.
    pub(crate) async fn create(&self, dialogue: &mut Dialogue<'_>) -> Result<Written, ModelError> {
        let (Self { path, task, .. }, fence) = (self, Fence::of(self.path, &[]));
        let question = format!("Task: {task}\nWrite the content of {path}. {}", how(fence));
        let Some(mut lines) = dialogue.write(&question, form(STEADY, NEW_TOKENS), fence).await?
        else {
            return Ok(Written::Nothing(NO_BLOCK.into()));
        };
        compare::drop_title(path, &[], &mut lines);
        let content: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        Ok(Written::Call(call("file_write", json!({"path": path, "content": content}))))
    }

    /// Has the model rewrite `page` if that is all of a short file, or else a part of it.
    pub(crate) async fn edit(
        &self,
        page: &Page,
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Written, ModelError> {
        let Self { path, task, .. } = self;
        if page.is_whole() && page.lines.iter().all(|line| region::is_blank(line)) {
            return self.create(dialogue).await;
        }
        if page.is_whole() && page.lines.len() <= region::MOST_LINES {
            return self
                .rewrite(&page.lines, &format!("Write the whole updated {path}"), dialogue)
                .await;
        }
        let mut anchors = region::anchors(&page.lines);
        anchors.push((
            page.lines.iter().rposition(|line| !region::is_blank(line)).unwrap_or(0),
            THE_END,
        ));
        let options: Vec<_> = anchors.iter().map(|(_, text)| *text).collect();
        let question = format!(
            "Task: {task}\nWhich line of {path} is nearest to the change? It may be {THE_END:?}."
        );
        let anchor = match dialogue.pick(&question, "line", &options).await?.map(|at| anchors[at]) {
            Some((_, THE_END)) if page.has_more => return Ok(Written::NeedsEnd),
            Some((anchor, _)) if anchor < page.lines.len() => anchor,
            _ => return Ok(Written::Nothing(format!("No line of {path} was chosen."))),
        };
        let old = &page.lines[region::around(&page.lines, anchor)];
        let part = Fence::of(path, old).around(old);
        self.rewrite(
            old,
            &format!("This is a part of {path}:\n{part}\nWrite the updated part"),
            dialogue,
        )
        .await
    }

    /// Asks for `old` again, as the `order` says, and a second time if the first will not do.
    async fn rewrite(
        &self,
        old: &[String],
        order: &str,
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Written, ModelError> {
        let (Self { path, task, .. }, fence) = (self, Fence::of(self.path, old));
        let most_tokens = NEW_TOKENS + estimate_tokens(&old.join("\n"));
        let tidy =
            |new| if words::is_about_layout(task) { new } else { compare::tidy(path, old, new) };
        let mut question = format!("Task: {task}\n{order}. Change only what the task needs.");
        let mut fault = String::new();
        for (temperature, is_first) in [(STEADY, true), (VARIED, false)] {
            let asked = format!("{question} {}", how(fence));
            let new = dialogue.write(&asked, form(temperature, most_tokens), fence).await?;
            let advice;
            (fault, advice) = match new.map(tidy) {
                None => (NO_BLOCK.into(), "Write it again."),
                Some(new) if new == old => return self.replace_words(old, dialogue).await,
                Some(new) => {
                    match self.unwanted(&compare::loss(old, &new), is_first, dialogue).await? {
                        None => return Ok(Written::Call(edit_call(path, old, &new))),
                        Some(line) => (
                            format!("That loses `{line}`."),
                            "Write it again with every other line kept.",
                        ),
                    }
                }
            };
            question = format!("{fault} {advice}");
        }
        Ok(Written::Nothing(fault))
    }

    /// Once a small model has copied `old` unchanged it does so again, but it can still point to the
    /// fault.
    async fn replace_words(
        &self,
        old: &[String],
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Written, ModelError> {
        let Self { path, task, must_change } = self;
        let fault = format!("That leaves {path} as it was.");
        if !must_change {
            return Ok(Written::Nothing(fault));
        }
        let question = format!(
            "{fault}\nTask: {task}\nQuote the few words in it that are wrong, and give what they should be."
        );
        let fields = ["wrong", "right"].map(|field| (field.into(), json!({"type": "string"})));
        let reply = dialogue.choose(&question, menu::object(fields.into_iter().collect())).await?;
        let text = old.join("\n");
        Ok(match (reply["wrong"].as_str(), reply["right"].as_str()) {
            (Some(wrong), Some(right)) if wrong != right && text.matches(wrong).count() == 1 => {
                Written::Call(edit_call(path, old, &[text.replace(wrong, right)]))
            }
            _ => Written::Nothing(fault),
        })
    }

    /// A lost line that the task does not ask to remove. A small model often writes only the part
    /// that it changed, which would delete the rest.
    async fn unwanted<'a>(
        &self,
        loss: &Loss<'a>,
        is_first_try: bool,
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Option<&'a str>, ModelError> {
        const ASKED_ONE_BY_ONE: usize = 3;
        // It is too quick to say yes, so a likely slip gets a second try before any question.
        if is_first_try && loss.is_of_whole_parts && !words::is_about_removal(self.task) {
            return Ok(loss.lines.first().copied());
        }
        let (first, rest) = loss.lines.split_at(loss.lines.len().min(ASKED_ONE_BY_ONE));
        for lines in first.chunks(1).chain([rest]).filter(|lines| !lines.is_empty()) {
            let question =
                format!("Does the task ask you to remove or replace `{}`?", lines.join("`, and `"));
            if !dialogue.agrees(&question).await? {
                return Ok(lines.first().copied());
            }
        }
        Ok(None)
    }
}

fn how(fence: Fence<'_>) -> String {
    format!("Reply with one code block that begins with {}", fence.opening())
}

/// The line ends are left out, so that a file without a last one keeps it that way.
fn edit_call(path: &str, old: &[String], new: &[String]) -> ToolCall {
    call(
        "file_edit",
        json!({"path": path, "old_string": old.join("\n"), "new_string": new.join("\n")}),
    )
}
