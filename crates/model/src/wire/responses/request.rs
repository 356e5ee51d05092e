//! The body of a request. Nothing is stored at the server: each request holds the whole history.

use std::borrow::Cow;

use agentry_protocol::Message;
use serde::Serialize;
use serde_json::{Value, json};

use crate::quirks::Quirk;
use crate::wire::layout::{Piece, arrange};
use crate::wire::list;
use crate::wire::outgoing::{AsText, Content, DataUrl, Outgoing, TextOr, digest};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(flatten)]
    options: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
    /// Strict schemas cannot have optional fields.
    strict: bool,
}

/// Messages and calls go without their `id`, which the server would try to look up.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: AsText<&'a Value>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: TextOr<'a, ContentPart<'a>>,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: AsText<DataUrl<'a>>, detail: &'static str },
    OutputText { text: &'a str },
}

pub(crate) fn body<'a>(out: &Outgoing<'a>) -> Body<'a> {
    let reasoning = out.effort().map(|effort| match out.has(Quirk::NoReasoningSummary) {
        true => json!({"effort": effort}),
        false => json!({"effort": effort, "summary": "auto"}),
    });
    let options = [
        (!out.has(Quirk::NoEncryptedReasoning))
            .then(|| ("include", json!(["reasoning.encrypted_content"]))),
        out.has(Quirk::CacheKey).then(|| ("prompt_cache_key", json!(digest(out.request.system)))),
        out.forbids_calls().then(|| ("tool_choice", json!("none"))),
        out.max_output_tokens.map(|tokens| ("max_output_tokens", json!(tokens))),
        reasoning.map(|reasoning| ("reasoning", reasoning)),
    ];
    let tools = out.tools().iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: out.schema(tool),
        strict: false,
    });
    Body {
        model: out.model,
        stream: true,
        store: false,
        options: options.into_iter().flatten().map(|(name, value)| (name.into(), value)).collect(),
        instructions: out.request.system,
        tools: tools.collect(),
        input: items(out),
    }
}

fn items<'a>(out: &Outgoing<'a>) -> Vec<Item<'a>> {
    let mut items = Vec::with_capacity(out.request.messages.len());
    for message in out.messages() {
        match message {
            Message::Assistant(said) => {
                let layout = out.reasoning(said);
                let phase = list(layout).iter().rev().find_map(|entry| entry.get("phase"));
                items.extend(arrange(said, layout).into_iter().filter_map(|piece| match piece {
                    Piece::Opaque(item) => item.get("type").map(|_| Item::Opaque(item)),
                    Piece::Text(text) => {
                        let content = vec![ContentPart::OutputText { text }];
                        Some(Item::Message { role: "assistant", content, phase })
                    }
                    Piece::Call(call) => Some(Item::FunctionCall {
                        call_id: out.call_id(&call.id, true),
                        name: &call.name,
                        arguments: AsText(&call.arguments),
                    }),
                }));
            }
            Message::Tool(result) => {
                let output = out.content(message).text_or(parts);
                let call_id = out.call_id(&result.call_id, true);
                items.push(Item::FunctionCallOutput { call_id, output });
            }
            _ => {
                let content = parts(out.content(message));
                items.push(Item::Message { role: "user", content, phase: None });
            }
        }
    }
    items
}

fn parts(Content { text, images }: Content<'_>) -> Vec<ContentPart<'_>> {
    let image =
        |image| ContentPart::InputImage { image_url: AsText(DataUrl(image)), detail: "auto" };
    [ContentPart::InputText { text }].into_iter().chain(images.into_iter().map(image)).collect()
}
