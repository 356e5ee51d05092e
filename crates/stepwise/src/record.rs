//! What lies behind one reply. It is stored as the reply's reasoning, which other models are not sent.

use agentry_protocol::{Assistant, Reasoning};
use serde::{Deserialize, Serialize};

use crate::intent::Intent;

const MAKER: &str = "stepwise";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// Each question that the model was asked, and what it said.
    pub(crate) exchanges: Vec<(String, String)>,
    /// In the first reply of a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) start: Option<Start>,
}

/// What is settled when a turn begins.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) intent: Intent,
    /// The stamp of the project's files.
    pub(crate) stamp: u64,
}

impl Record {
    /// The record of `said`, unless another model said it or a compaction has dropped it.
    pub(crate) fn of(said: &Assistant) -> Option<Self> {
        let reasoning = said.reasoning.as_ref().filter(|reasoning| reasoning.maker == MAKER)?;
        Self::deserialize(&reasoning.data).ok()
    }

    pub(crate) fn to_reasoning(&self) -> Option<Reasoning> {
        Some(Reasoning::new(MAKER, serde_json::to_value(self).ok()?))
    }
}
