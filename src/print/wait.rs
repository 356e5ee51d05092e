//! What a slow model is busy with, so that a run is never silent for long.

use std::collections::HashSet;
use std::time::Instant;

use agentry_protocol::{Event, EventKind};

#[derive(Default)]
pub(super) struct Wait {
    /// What the model is doing, and since when it has been waited for.
    activity: Option<(&'static str, Instant)>,
    running_calls: HashSet<String>,
}

impl Wait {
    pub(super) fn follow(&mut self, event: &Event) {
        let reading = Some(("reading", Instant::now()));
        let since = self.activity.map_or_else(Instant::now, |(_, since)| since);
        self.activity = match &event.kind {
            EventKind::Reasoning { .. } => Some(("thinking", since)),
            EventKind::Text { .. } => Some(("writing", since)),
            // A summary may be asked for before the next request is announced.
            EventKind::Requested
            | EventKind::TurnStarted { .. }
            | EventKind::CheckFinished { .. } => reading,
            EventKind::CallFinished { call, .. } => {
                self.running_calls.remove(call);
                reading.filter(|_| self.running_calls.is_empty())
            }
            EventKind::CallStarted { call, .. } => {
                self.running_calls.insert(call.clone());
                None
            }
            EventKind::Replied { .. } | EventKind::TurnFinished { .. } => None,
            _ => self.activity,
        };
    }

    /// Such as `the model is reading, 15 s`, unless the wait has only just begun.
    pub(super) fn describe(&self) -> Option<String> {
        let (activity, since) = self.activity?;
        let seconds = since.elapsed().as_secs();
        (seconds >= 2).then(|| format!("the model is {activity}, {seconds} s"))
    }
}
