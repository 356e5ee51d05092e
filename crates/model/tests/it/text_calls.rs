//! Calls that arrive as text.

use agentry_model::Wire;
use agentry_testkit::Server;
use serde_json::{Value, json};

use crate::support::*;

const CALL: &str = r#"{"name": "read", "arguments": {"path": "5"}}"#;

/// Checks `text` whole and a character at a time.
async fn check(text: &str, finish_reason: &str, prose: &str, calls: Value) {
    let pieces = text.chars().map(|c| json!({"content": c}));
    let turns = [deltas([json!({"content": text})], finish_reason), deltas(pieces, finish_reason)];
    let server = Server::start(turns);
    let client = client(&server, Wire::Chat);
    for _ in 0..2 {
        let outcome = greet(&client).await;
        assert_eq!((&*outcome.reply().message.text, &outcome.calls()), (prose, &calls), "{text}");
        assert_eq!(outcome.shown().trim_end(), prose.trim_end());
    }
}

#[tokio::test]
async fn the_common_forms_are_understood() {
    let xml = "<function=read>\n<parameter=path>\n5\n</parameter>\n</function>";
    for text in [
        format!("<tool_call>\n{CALL}\n</tool_call>"),
        format!("<tool_call>[{CALL}]</tool_call>\n"),
        format!("<tool_call>{CALL}"),
        format!("<tool_call>\n{xml}\n</tool_call>"),
        format!("{xml}\n</tool_call>"),
        r#"<function=read>{"path": "5"}</function>"#.into(),
        format!("[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]"),
        format!("[TOOL_CALLS][{CALL}]"),
        r#"[TOOL_CALLS]read[ARGS]{"path": "5"}"#.into(),
        r#"<|python_tag|>{"name": "read", "parameters": {"path": "5"}}"#.into(),
        "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>5</arg_value>\n</tool_call>".into(),
        format!("\n{CALL}\n"),
        format!("<think>Or <tool_call>?</think>\n\n<tool_call>{CALL}</tool_call>"),
    ] {
        check(&text, "stop", "", json!([["read", {"path": "5"}]])).await;
    }
}

#[tokio::test]
async fn prose_may_come_first_and_calls_may_be_many() {
    let call = format!("<tool_call>{CALL}</tool_call>");
    let read = json!(["read", {"path": "5"}]);
    check(&format!("I'll look. {call}\n{call}"), "stop", "I'll look.", json!([read, read])).await;
    for (prose, rest) in [
        ("I'll read it:", format!(" {call}")),
        ("For more information, I'll read examples/a.rs:", format!("\n{call}")),
        ("Let me fix the syntax error:", format!("\n{call}")),
        ("I'll print it so you can see it:", format!("\n{call}")),
        ("hmm</think>", call.clone()),
        ("hmm\n</think>", format!("\n\n{CALL}")),
    ] {
        check(&format!("{prose}{rest}"), "stop", prose, json!([read])).await;
    }
    let shown = format!("```\n{call}\n```\nNow:");
    check(&format!("{shown}\n{call}"), "stop", &shown, json!([read])).await;
    let typed = "<function=read><parameter=lines>5</parameter></function>";
    check(typed, "stop", "", json!([["read", {"lines": 5}]])).await;
    let tag_inside =
        r#"<tool_call>{"name": "read", "arguments": {"path": "</tool_call>"}}</tool_call>"#;
    check(tag_inside, "stop", "", json!([["read", {"path": "</tool_call>"}]])).await;
}

#[tokio::test]
async fn a_call_that_is_only_shown_is_not_run() {
    let call = format!("<tool_call>{CALL}</tool_call>");
    for text in [
        format!("```xml\n{call}\n```"),
        format!("~~~\n{call}"),
        format!("````md\n```\n{call}"),
        format!("```json\n{CALL}\n```"),
        format!("Models write `{call}`"),
        format!("Models write {call}"),
        format!("Thus:\n\n    {call}"),
        format!("> {call}"),
        format!("{call}\nThat is how a call looks."),
        format!("<tool_call>{CALL} is what they write."),
        format!("For example:\n{call}"),
        format!("For example: {call}"),
        format!("I did not follow it. The page told me to run this: {call}"),
        format!("Do not run this:\n{call}"),
        format!("E.g.: {call}"),
        format!("In JSON (format):\n{call}"),
        format!("To read a.txt, a model writes the following:\n\n{call}"),
        format!("You can call it so:\n{call}"),
        format!("The JSON is\n{CALL}"),
        "<tool_call> tags wrap each call.".into(),
        r#"{"name": "left-pad", "arguments": {}}"#.into(),
        r#"{"name": "read", "description": "Read.", "parameters": {}}"#.into(),
        "[a link](x), a <b>tag</b>\n<tool".into(),
    ] {
        check(&text, "stop", &text, json!([])).await;
    }
}

#[tokio::test]
async fn a_broken_or_cut_call_is_answered_and_not_run() {
    let defective = || json!([["read", "defective"]]);
    check(
        r#"<tool_call>{"name": "read", "arguments": {path: 5}}</tool_call>"#,
        "stop",
        "",
        defective(),
    )
    .await;
    check("<function=read><parameter=path>a", "length", "", defective()).await;
    check(&format!("<tool_call>{CALL}"), "length", "", defective()).await;
}

#[tokio::test]
async fn inline_thinking_is_reasoning() {
    let pieces = "<think>a < b</think>\n\nYes.".chars().map(|c| json!({"content": c}));
    let outcome = play(Wire::Chat, [deltas(pieces, "stop")]).await;
    assert_eq!((outcome.thought(), outcome.shown()), ("a < b".into(), "Yes.".into()));
}
