//! What a slow model is busy with, so that a run is never silent for long.

use std::time::Instant;

use agentry_protocol::{Event, EventKind};

/// The request that is under way, if one is.
#[derive(Default)]
pub(super) struct Wait(Option<(&'static str, Instant)>);

impl Wait {
    pub(super) fn follow(&mut self, event: &Event) {
        match (&event.kind, &mut self.0) {
            (EventKind::Requested, _) => self.0 = Some(("reading", Instant::now())),
            (EventKind::Reasoning { .. }, Some((activity, _))) => *activity = "thinking",
            (EventKind::Text { .. }, Some((activity, _))) => *activity = "writing",
            (EventKind::Replied { .. } | EventKind::TurnFinished { .. }, _) => self.0 = None,
            _ => {}
        }
    }

    /// Such as `the model is reading, 15 s`, unless the wait has only just begun.
    pub(super) fn describe(&self) -> Option<String> {
        let (activity, since) = self.0?;
        let seconds = since.elapsed().as_secs();
        (seconds >= 2).then(|| format!("the model is {activity}, {seconds} s"))
    }
}
