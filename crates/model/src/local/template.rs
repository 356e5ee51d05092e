//! The chat template to run a model with, where its own will not do.

use agentry_gguf::Summary;
use serde_json::{Map, Value};

/// Architectures that write calls in a form of their own, and Ollama's name for its code for that.
const OLLAMA_FORMATS: [(&str, &str); 2] = [("qwen35", "qwen3.5"), ("qwen35moe", "qwen3.5")];

/// Ollama learns that a model can think, and its tags, from the use of `.Thinking`.
const PAST_THINKING: &str =
    "{{ if .Thinking }}<think>{{ .Thinking }}</think>\n{{ else }}<think>\n\n</think>\n{{ end }}";
/// An empty thought keeps the model from thinking.
const NEXT_THINKING: &str = "{{ if not .Think }}<think>\n\n</think>\n{{ end }}";

/// Our Jinja template, if the publisher's is ChatML that leaves out an assistant's calls.
pub(super) fn for_llama_cpp(model: &Summary) -> Option<String> {
    let is_needed = is_chatml(model) && !model.template.contains("tool_calls");
    let setting = format!("{{%- set can_think = {} -%}}\n", can_think(model));
    is_needed.then(|| setting + include_str!("templates/chatml.jinja"))
}

/// The fields that give an imported model its format. Ollama cannot run Jinja, and what it guesses
/// from a ChatML template has no tools.
pub(super) fn for_ollama(model: &Summary) -> Map<String, Value> {
    let mut fields = Map::new();
    if let Some((_, format)) = OLLAMA_FORMATS.iter().find(|(name, _)| *name == model.architecture) {
        fields.insert("renderer".into(), (*format).into());
        fields.insert("parser".into(), (*format).into());
    } else if is_chatml(model) {
        let (past, next) = if can_think(model) { (PAST_THINKING, NEXT_THINKING) } else { ("", "") };
        let template = include_str!("templates/chatml.gotmpl")
            .replace("PAST_THINKING", past)
            .replace("NEXT_THINKING\n", next);
        fields.insert("template".into(), template.into());
    }
    fields
}

fn is_chatml(model: &Summary) -> bool {
    model.template.contains("<|im_start|>")
}

fn can_think(model: &Summary) -> bool {
    model.template.contains("<think>")
}
