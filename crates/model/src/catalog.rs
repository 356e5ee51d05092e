//! The built-in providers, as rows of data.

use crate::Wire;
use crate::quirks::Quirk;

/// What is built in about a provider.
#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) server: Option<&'static str>,
    pub(crate) path: &'static str,
    /// Endings of host names that are its own.
    pub(crate) domains: &'static [&'static str],
    pub(crate) wire: Wire,
    pub(crate) key_variables: &'static [&'static str],
    /// The one of them that holds a bearer token, whatever the format.
    pub(crate) token_variable: Option<&'static str>,
    /// The environment variable that moves it to another address.
    pub(crate) url_variable: Option<&'static str>,
    pub(crate) default_model: Option<&'static str>,
    /// How the names of its models begin.
    pub(crate) families: &'static [&'static str],
    /// It costs nothing, needs no key and may be very slow.
    pub(crate) self_hosted: bool,
    pub(crate) window: WindowSource,
    pub(crate) quirks: &'static [Quirk],
}

/// Where a server tells the context window that is in force.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum WindowSource {
    Nowhere,
    ModelList,
    Ollama,
    LlamaCpp,
    LmStudio,
}

/// A server of which nothing is known.
pub(crate) const OTHER: Row = Row {
    name: "",
    server: None,
    path: "",
    domains: &[],
    wire: Wire::Chat,
    key_variables: &[],
    token_variable: None,
    url_variable: None,
    default_model: None,
    families: &[],
    self_hosted: false,
    window: WindowSource::Nowhere,
    quirks: &[],
};

const SELF_HOSTED: Row = Row { path: "/v1", self_hosted: true, ..OTHER };

/// Of several providers whose keys are set, the first is chosen.
pub(crate) const ROWS: &[Row] = &[
    Row {
        name: "openai",
        server: Some("https://api.openai.com"),
        path: "/v1",
        domains: &[".api.openai.com"],
        wire: Wire::Responses,
        key_variables: &["OPENAI_API_KEY"],
        url_variable: Some("OPENAI_BASE_URL"),
        default_model: Some("gpt-5.6"),
        families: &["gpt-", "o3", "o4", "codex"],
        quirks: &[Quirk::MaxCompletionTokens, Quirk::PlainIds, Quirk::CacheKey],
        ..OTHER
    },
    Row {
        name: "anthropic",
        server: Some("https://api.anthropic.com"),
        path: "/v1",
        wire: Wire::Messages,
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        token_variable: Some("ANTHROPIC_AUTH_TOKEN"),
        url_variable: Some("ANTHROPIC_BASE_URL"),
        default_model: Some("claude-sonnet-5-5"),
        families: &["claude"],
        window: WindowSource::ModelList,
        quirks: &[Quirk::PlainIds],
        ..OTHER
    },
    Row {
        name: "azure",
        path: "/openai/v1",
        domains: &[".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"],
        wire: Wire::Responses,
        key_variables: &["AZURE_OPENAI_API_KEY"],
        url_variable: Some("AZURE_OPENAI_ENDPOINT"),
        quirks: &[Quirk::MaxCompletionTokens, Quirk::PlainIds],
        ..OTHER
    },
    Row {
        name: "gemini",
        server: Some("https://generativelanguage.googleapis.com"),
        path: "/v1beta/openai",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        default_model: Some("gemini-flash-latest"),
        families: &["gemini"],
        quirks: &[Quirk::ThoughtSignatures, Quirk::SmallSchemas],
        ..OTHER
    },
    Row {
        name: "openrouter",
        server: Some("https://openrouter.ai"),
        path: "/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("openrouter/auto"),
        families: &["anthropic/", "openai/", "google/", "deepseek/", "openrouter/"],
        window: WindowSource::ModelList,
        quirks: &[Quirk::NestedEffort, Quirk::MarkedCaching, Quirk::StatesCost],
        ..OTHER
    },
    Row {
        name: "deepseek",
        server: Some("https://api.deepseek.com"),
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-v4-pro"),
        families: &["deepseek-"],
        quirks: &[Quirk::ReasoningAlways],
        ..OTHER
    },
    Row {
        name: "groq",
        server: Some("https://api.groq.com"),
        path: "/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        default_model: Some("openai/gpt-oss-120b"),
        window: WindowSource::ModelList,
        ..OTHER
    },
    Row {
        name: "mistral",
        server: Some("https://api.mistral.ai"),
        path: "/v1",
        key_variables: &["MISTRAL_API_KEY"],
        default_model: Some("mistral-medium-latest"),
        families: &["mistral-", "devstral", "codestral", "magistral"],
        window: WindowSource::ModelList,
        quirks: &[Quirk::NineCharacterIds, Quirk::NoStreamOptions, Quirk::NoUserAfterTool],
        ..OTHER
    },
    Row {
        name: "ollama",
        server: Some("http://127.0.0.1:11434"),
        url_variable: Some("OLLAMA_HOST"),
        window: WindowSource::Ollama,
        quirks: &[Quirk::NoToolChoice, Quirk::StatedSampling, Quirk::EffortNone],
        ..SELF_HOSTED
    },
    Row {
        name: "lmstudio",
        server: Some("http://127.0.0.1:1234"),
        window: WindowSource::LmStudio,
        ..SELF_HOSTED
    },
    Row {
        name: "llama.cpp",
        server: Some("http://127.0.0.1:8080"),
        window: WindowSource::LlamaCpp,
        quirks: &[Quirk::ThinkingInTemplate, Quirk::OneRequestPerConnection],
        ..SELF_HOSTED
    },
    Row {
        name: "vllm",
        server: Some("http://127.0.0.1:8000"),
        window: WindowSource::ModelList,
        quirks: &[Quirk::ThinkingInTemplate],
        ..SELF_HOSTED
    },
];
