//! How a server wants its requests: known from the start, or learnt from what it refuses.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use agentry_protocol::{Image, Message, Request};

use crate::Wire;
use crate::failure::{Failure, Fault};

/// Grows with each refusal that it can explain, so that trying again comes to an end.
#[derive(Debug, Clone)]
pub(crate) struct Quirks {
    known: BTreeSet<Quirk>,
    /// Fingerprints of refused pictures.
    images: BTreeSet<u64>,
}

/// A way in which a provider departs from the common form of its wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quirk {
    /// The output limit is `max_completion_tokens`.
    MaxCompletionTokens,
    /// Call ids are at most 40 of `A-Z a-z 0-9 _ -`.
    PlainIds,
    /// Call ids are exactly 9 of `A-Z a-z 0-9`.
    NineCharacterIds,
    NoStreamOptions,
    /// A request that forbids calls has to list no tools.
    NoToolChoice,
    /// A user's message may not directly follow a result.
    NoUserAfterTool,
    /// Every past message with calls carries `reasoning_content`, if only an empty one.
    ReasoningAlways,
    /// The first call of every past message carries a thought signature.
    ThoughtSignatures,
    NoPastReasoning,
    NoEncryptedReasoning,
    NoReasoningSummary,
    /// Thinking takes a budget of tokens, not an effort.
    ThinkingBudget,
    NoEffort,
    /// The output limit that Messages demands has to be a low one.
    SmallOutput,
    /// Several keywords of JSON Schema are refused.
    SmallSchemas,
    /// Effort is `reasoning.effort`.
    NestedEffort,
    /// Anthropic's models are cached only where a text part is marked.
    MarkedCaching,
    /// Requests with one `prompt_cache_key` go to one cache.
    CacheKey,
    /// Its usage states the cost.
    StatesCost,
    /// Its own default samples too freely for code, so a temperature is always sent.
    StatedSampling,
    /// The model does not think unless an effort is given.
    ThinksOnlyIfAsked,
    /// Thinking is turned off by the effort `none`.
    EffortNone,
    /// Thinking is turned off by an argument of the chat template.
    ThinkingInTemplate,
    NoReplySchema,
    /// It hangs up after a reply without saying so, which fails a request that follows at once.
    OneRequestPerConnection,
}

/// A change that is worth another attempt.
pub(crate) struct Concession {
    pub(crate) warning: Option<String>,
}

/// Each quirk that can be learnt, its format (or all), and words by which a refusal points to it.
const SIGNS: &[(Quirk, Option<Wire>, &[&str])] = &[
    (Quirk::MaxCompletionTokens, Some(Wire::Chat), &["max_completion_tokens"]),
    (Quirk::NineCharacterIds, Some(Wire::Chat), &["length of 9", "length 9"]),
    (Quirk::PlainIds, Some(Wire::Chat), &["tool_use.id", "].id'"]),
    (Quirk::NoStreamOptions, Some(Wire::Chat), &["stream_options"]),
    (Quirk::NoReplySchema, Some(Wire::Chat), &["response_format", "json_schema", "grammar"]),
    (Quirk::NoToolChoice, None, &["tool_choice"]),
    (Quirk::NoUserAfterTool, Some(Wire::Chat), &["after role 'tool'", "roles must alternate"]),
    (Quirk::ReasoningAlways, Some(Wire::Chat), &["must be passed back"]),
    (Quirk::ThoughtSignatures, Some(Wire::Chat), &["missing a thought_signature"]),
    (Quirk::NoPastReasoning, None, &["reasoning_content", "signature", "different conversation"]),
    (Quirk::NoPastReasoning, Some(Wire::Responses), &["'rs_", "could not be verified"]),
    (
        Quirk::NoEncryptedReasoning,
        Some(Wire::Responses),
        &["encrypted content", "encrypted_content"],
    ),
    (Quirk::NoReasoningSummary, Some(Wire::Responses), &["summar"]),
    (Quirk::ThinkingBudget, Some(Wire::Messages), &["adaptive", "output_config", "effort"]),
    (Quirk::NoEffort, None, &["not support thinking", "reasoning_effort", "reasoning.effort"]),
    (Quirk::SmallOutput, Some(Wire::Messages), &["max_tokens"]),
];

impl Quirks {
    pub(crate) fn new(known: &[Quirk]) -> Self {
        Self { known: known.iter().copied().collect(), images: BTreeSet::new() }
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.known.contains(&quirk)
    }

    pub(crate) fn allows_image(&self, image: &Image) -> bool {
        self.images.is_empty() || !self.images.contains(&fingerprint(image))
    }

    /// Takes over `more`, and tells whether any of it was new.
    pub(crate) fn adopt(&mut self, more: Self) -> bool {
        let before = self.known.len() + self.images.len();
        self.known.extend(more.known);
        self.images.extend(more.images);
        self.known.len() + self.images.len() > before
    }

    /// Gives up what may have caused `failure`, if there is any such thing left.
    pub(crate) fn concede(
        &mut self,
        failure: &Failure,
        request: Request<'_>,
        wire: Wire,
    ) -> Option<Concession> {
        let said = failure.message.to_lowercase();
        let is_refusal = |quirk| match failure.fault {
            Fault::Rejected | Fault::NotFound => true,
            // A chat template that raises an error makes llama.cpp answer 500.
            Fault::Transient => matches!(quirk, Quirk::NineCharacterIds | Quirk::NoUserAfterTool),
            _ => false,
        };
        let named = SIGNS.iter().find(|(quirk, only, signs)| {
            is_refusal(*quirk)
                && !self.has(*quirk)
                && only.is_none_or(|only| only == wire)
                && signs.iter().any(|sign| said.contains(sign))
        });
        if let Some((quirk, ..)) = named {
            self.known.insert(*quirk);
            let warning = format!("The effort setting is not used: {}", failure.message);
            return Some(Concession { warning: (*quirk == Quirk::NoEffort).then_some(warning) });
        }
        // Servers that cannot see answer with 400, 404 or 500, and not all of them say why.
        let blames_image = match failure.fault {
            Fault::Transient | Fault::NotFound => said.contains("image"),
            Fault::Overflow { .. } => said.starts_with("http 413"),
            fault => fault == Fault::Rejected,
        };
        (blames_image && self.drop_images(request.messages)).then(|| Concession {
            warning: Some(format!("The model was not shown an image: {}", failure.message)),
        })
    }

    /// Drops the pictures that came since the last reply or, when those are gone, all of them.
    fn drop_images(&mut self, messages: &[Message]) -> bool {
        let latest = messages.rsplit(|message| matches!(message, Message::Assistant(_))).next();
        [latest.unwrap_or_default(), messages].into_iter().any(|messages| {
            let before = self.images.len();
            let images = messages.iter().flat_map(|message| match message {
                Message::User(input) => input.images.as_slice(),
                Message::Tool(result) => &result.images,
                _ => &[],
            });
            self.images.extend(images.map(fingerprint));
            self.images.len() > before
        })
    }
}

fn fingerprint(image: &Image) -> u64 {
    let mut hasher = DefaultHasher::new();
    image.base64.hash(&mut hasher);
    hasher.finish()
}
