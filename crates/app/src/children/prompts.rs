//! One system prompt for the children of a type that are started together.
//!
//! Building one lists the workspace and reads its instruction files, which a thousand siblings need
//! not each do.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use agentry_context::Prompt;
use agentry_protocol::Events;

/// Shorter than any model takes for a step, in which the files could change.
const TOGETHER: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct SiblingPrompts(Mutex<HashMap<String, (Instant, String)>>);

impl SiblingPrompts {
    pub(super) fn build(&self, role: &str, prompt: &Prompt<'_>) -> String {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, (built, _)| built.elapsed() < TOGETHER);
        let build = || (Instant::now(), prompt.build(&Events::default()));
        recent.entry(role.to_owned()).or_insert_with(build).1.clone()
    }
}
