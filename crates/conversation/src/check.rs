//! Commands that the person chose: the check, and `!command`.

use std::pin::pin;
use std::sync::Arc;

use agentry_protocol::{
    CancellationToken, Check, Context, EventKind, Events, Message, Outcome, Status, ToolCall,
};
use serde_json::json;

use crate::Audience;
use crate::session::{Session, Shared};

impl Session {
    /// Runs the check if the turn has changed files, and says how it failed, if it did.
    /// An error ends the turn.
    pub(crate) async fn check(
        &self,
        cancel: &CancellationToken,
    ) -> Result<Option<String>, (Status, String)> {
        let Shared { host, events, ledger, personal, .. } = &*self.shared;
        let is_due = {
            let facts = ledger.facts();
            // A script takes "done" to mean that the check passes. A person who only asked a
            // question should not have to sit through it.
            let in_doubt = facts.turn.may_have_changed_files || facts.check_last_failed();
            !facts.turn.changed_files.is_empty()
                || in_doubt && host.setup().audience == Audience::Nobody
        };
        let Some(command) = host.setup().check.clone().filter(|_| is_due) else { return Ok(None) };
        events.emit(EventKind::CheckStarted { command: command.clone() });

        let mut context = self.shared.personal_context();
        context.cancel = cancel.child_token();
        // The check has its own events, but what it rewrites belongs to the turn.
        let changes = events.clone();
        context.events = Events::new(move |event| {
            if matches!(event.kind, EventKind::FilesChanged { .. }) {
                changes.forward(event);
            }
        });
        let dispatcher = personal.clone().with_snapshots(Arc::new(self.checkpoints.clone()));
        let call = ToolCall::new("check", "bash", json!({"command": command}));
        let mut running = pin!(dispatcher.run(&call, &context));
        let (finished, out_of_time) = tokio::select! {
            finished = &mut running => (finished, None),
            reason = self.budget.out_of_time() => {
                context.cancel.cancel();
                (running.await, Some(reason))
            }
        };

        let passed = finished.outcome == Outcome::Ok;
        let failure = format!("The check `{command}` fails:\n{}", finished.output.text);
        events.emit(EventKind::CheckFinished { check: Check::new(command, passed) });
        match (finished.outcome, out_of_time) {
            (Outcome::Ok, _) => Ok(None),
            (_, Some(reason)) => Err((Status::Limit, reason)),
            (Outcome::Cancelled, _) => Err((Status::Interrupted, "Interrupted.".into())),
            (Outcome::Refused, _) => Err((Status::CheckFailed, failure)),
            _ => Ok(Some(failure)),
        }
    }

    pub(crate) async fn shell(&mut self, line: &str, cancel: &CancellationToken) {
        let mut context = self.shared.personal_context();
        context.cancel = cancel.clone();
        context.events = self.shared.events.clone();
        context.inbox = self.shared.inbox.clone();
        let id = format!("user-{}", self.agent.request().messages.len());
        let finished = self
            .shared
            .personal
            .run(&ToolCall::new(id, "bash", json!({"command": line})), &context)
            .await;
        self.agent.push(Message::note(format!("The user ran `{line}`:\n{}", finished.output.text)));
    }
}

impl Shared {
    /// For a call of the person's, whose result may take a sixth of the model's window.
    pub(crate) fn personal_context(&self) -> Context {
        let mut context = Context::default();
        context.share = usize::try_from(self.host.model().info().context_window / 2).ok();
        context
    }
}
