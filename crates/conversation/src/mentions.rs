//! `/name`, `@path` and `@type` in a prompt.

use std::time::Duration;

use agentry_protocol::{Input, Level, Outcome, ToolCall, estimate_tokens};
use agentry_workspace::WorkspaceExt;
use serde_json::json;

use crate::Audience;
use crate::session::Shared;

const MOST_MENTIONS: usize = 20;
/// An interrupt waits behind this, so it is short.
const DEADLINE: Duration = Duration::from_secs(3);

/// Expands a prompt file, and attaches what the text mentions. A mention of nothing stays text.
///
/// It refuses words that would make every later request of the session fail.
pub(crate) async fn attach(shared: &Shared, mut input: Input) -> Result<Input, String> {
    let window = shared.host.model().info().context_window;
    admit(&input.text, window)?;
    if let Some(line) = input.text.strip_prefix('/') {
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if let Some(prompt) = shared.library.prompts.iter().find(|prompt| prompt.name == name) {
            input.text = prompt.expand(arguments.trim());
            admit(&input.text, window)?;
        }
    }
    let workspace = &shared.host.setup().places.workspace;
    let mut calls = Vec::new();
    let text = input.text.clone();
    let mut mentions = mentions(&text);
    for mention in mentions.by_ref().take(MOST_MENTIONS) {
        let bare = mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        if shared.agent_types.iter().any(|agent| agent.value == bare) {
            input = input.attach(
                format!("@{bare}"),
                format!("Use `spawn_subagent` with type `{bare}` for this."),
            );
        } else if let Some(found) =
            [mention, bare].into_iter().filter(|path| !path.is_empty()).find_map(|path| {
                workspace
                    .resolve(path)
                    .ok()
                    .filter(|location| location.is_inside() && location.path().exists())
            })
        {
            let tool = if found.path().is_dir() { "list_dir" } else { "file_read" };
            let call = ToolCall::new(found.to_string(), tool, json!({"path": found.to_string()}));
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
    }
    if mentions.next().is_some() && !calls.is_empty() {
        let warning = format!("Only the first {MOST_MENTIONS} @ mentions are attached.");
        shared.front.notice(Level::Warning, warning);
    }

    let mut context = shared.personal_context();
    context.share = context.share.map(|share| 2 * share / calls.len().max(2));
    let _stop_reading = context.cancel.clone().drop_guard();
    for call in calls {
        match tokio::time::timeout(DEADLINE, shared.reader.run(&call, &context)).await {
            Ok(read) if read.outcome == Outcome::Ok => {
                if shared.host.setup().audience == Audience::Nobody {
                    shared.front.notice(Level::Info, format!("attached {}", call.id));
                }
                input = input.attach(call.id, read.output.text);
                input.images.extend(read.output.images);
            }
            failed => {
                let cause = failed
                    .map_or_else(|_| "it takes too long to read".into(), |read| read.output.brief);
                shared
                    .front
                    .notice(Level::Warning, format!("{} is not attached: {cause}", call.id));
            }
        }
    }
    if estimate_tokens(&input.full_text()) > window.saturating_mul(3) / 4
        && let Some(largest) = input.attachments.iter().max_by_key(|file| file.text.len())
    {
        let warning = format!(
            "{} may not fit the model's window, and then loses its middle. The model can search a file of any size.",
            largest.name
        );
        shared.front.notice(Level::Warning, warning);
    }
    Ok(input)
}

fn admit(text: &str, window: u64) -> Result<(), String> {
    // Four bytes a token errs on the side of trying.
    let tokens = text.len() as u64 / 4;
    if tokens > window {
        return Err(format!(
            "The prompt has about {tokens} tokens, and the model's window {window}. Save it to a file and name that, or correct the window with --context-window."
        ));
    }
    Ok(())
}

/// What follows each `@` that begins a word: up to a space, or between double quotes.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('@').filter_map(|(at, _)| {
        let (before, mention) = text.split_at(at);
        if before.ends_with(|c: char| !c.is_whitespace() && c != '(') {
            return None;
        }
        match mention.strip_prefix("@\"") {
            Some(quoted) => Some(quoted.split_once('"')?.0),
            None => mention.strip_prefix('@')?.split(char::is_whitespace).next(),
        }
    })
}
