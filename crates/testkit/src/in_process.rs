//! The scripted model as a [`Model`].

use std::sync::Arc;

use agentry_protocol::{
    Assistant, Message, Model, ModelError, ModelErrorKind, ModelInfo, OnProgress, Progress,
    Reasoning, Reply, Request, ToolCall, ToolSpec, async_trait,
};
use serde_json::Value;
use tokio::time::sleep;

use crate::script::{Script, call_id};
use crate::turn::{Ending, words};
use crate::{Turn, rules};

/// A model that plays a script. Clones share it. It never retries: an error turn is final.
#[derive(Clone)]
pub struct ScriptedModel(Arc<Script<Seen>>);

/// A request as the model received it.
#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    /// The system prompt.
    pub system: String,
    /// The history.
    pub messages: Vec<Message>,
    /// The tools on offer.
    pub tools: Vec<ToolSpec>,
    /// Whether the reply was allowed calls.
    pub may_call: bool,
}

impl ScriptedModel {
    /// Plays `turns` in order, and fails any request after the last.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self(Arc::new(Script::of_turns(turns)))
    }

    /// Asks `answer` for each turn.
    pub fn from_fn(answer: impl Fn(&Seen) -> Turn + Send + Sync + 'static) -> Self {
        Self(Arc::new(Script::from_fn(answer)))
    }

    /// Reports a window of `tokens`, and answers a larger request with an overflow error.
    #[must_use]
    pub fn with_window(self, tokens: u64) -> Self {
        self.0.state().window = Some(tokens);
        self
    }

    /// Counts the requests, and keeps none.
    #[must_use]
    pub fn forgetful(self) -> Self {
        self.0.state().forgetful = true;
        self
    }

    /// The requests so far, refused ones included.
    pub fn requests(&self) -> Vec<Seen> {
        self.0.state().requests.clone()
    }

    /// How many requests have come.
    pub fn request_count(&self) -> usize {
        self.0.state().count
    }

    /// What was wrong with each malformed history.
    pub fn refusals(&self) -> Vec<String> {
        self.0.state().refusals.clone()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("scripted", "scripted");
        info.context_window = self.0.state().window.unwrap_or(info.context_window);
        info
    }

    async fn complete(
        &self,
        request: Request<'_>,
        progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let seen = Seen {
            system: request.system.to_owned(),
            messages: request.messages.to_vec(),
            tools: request.tools.to_vec(),
            may_call: request.may_call,
        };
        let tokens = request.estimated_tokens();
        let turn = self.0.play(&seen, &rules::of_messages(request.messages), tokens);
        drop(seen);
        match turn.delay.is_zero() {
            true => tokio::task::yield_now().await,
            false => sleep(turn.delay).await,
        }
        if let Some((status, body)) = &turn.raw {
            return Err(error(*status, &String::from_utf8_lossy(body)));
        }
        let reasoning = words(&turn.reasoning).map(|word| Progress::Reasoning(word.into()));
        for piece in reasoning.chain(words(&turn.text).map(|word| Progress::Text(word.into()))) {
            progress(piece);
            if !turn.pace.is_zero() {
                sleep(turn.pace).await;
            }
        }
        match turn.ending {
            Ending::Stall => std::future::pending().await,
            Ending::Cut => Err(error(502, "the reply broke off")),
            Ending::Whole | Ending::OutputLimit => Ok(reply(&turn, request.may_call, tokens)),
        }
    }
}

fn reply(turn: &Turn, may_call: bool, input_tokens: u64) -> Reply {
    let cut_off = turn.ending == Ending::OutputLimit;
    let calls =
        turn.calls.iter().filter(|_| may_call).map(|(name, arguments)| match serde_json::from_str(
            arguments,
        ) {
            _ if cut_off => ToolCall::defective(call_id(), name, "The call was cut off."),
            Ok(arguments) => ToolCall::new(call_id(), name, arguments),
            Err(_) => ToolCall::defective(call_id(), name, "The arguments are not valid JSON."),
        });
    let mut message = Assistant::new(&turn.text, calls.collect());
    if !turn.reasoning.is_empty() {
        message.reasoning = Some(Reasoning::new("scripted", turn.reasoning.as_str().into()));
    }
    let mut reply = Reply::new(message, turn.usage(input_tokens));
    reply.cut_off = cut_off;
    reply
}

fn error(status: u16, body: &str) -> ModelError {
    let kind = match status {
        _ if body.contains("context_length_exceeded") => ModelErrorKind::Overflow,
        401 | 403 => ModelErrorKind::BadKey,
        402 => ModelErrorKind::OutOfMoney,
        408 | 429 | 500.. => ModelErrorKind::Unavailable,
        _ => ModelErrorKind::BadRequest,
    };
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    ModelError::new(kind, json["error"]["message"].as_str().unwrap_or(body))
}
