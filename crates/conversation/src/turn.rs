//! One turn: the model works, and is sent back until its work counts as done.

use agentry_engine::Finish;
use agentry_protocol::{
    CancellationToken, Event, EventKind, Input, Message, Mode, Status, TodoStatus,
};

use crate::ledger::todo_lines;
use crate::session::Session;

/// How often a failed check, or an answer in the wrong form, goes back to the model.
const RETRIES: u32 = 3;

/// How often the model has been sent back, for each reason.
#[derive(Default)]
struct Rounds {
    todos: bool,
    check: u32,
    answer: u32,
}

enum Review {
    SendBack(String),
    End(Status, Option<String>),
}

impl Session {
    /// `typed` is the prompt as the person wrote it, and `input` as the model gets it.
    pub(crate) async fn turn(
        &mut self,
        typed: String,
        mut input: Input,
        cancel: &CancellationToken,
    ) {
        self.last_turn += 1;
        self.budget.restart();
        self.checkpoints.begin_turn(self.last_turn, &typed);
        self.shared.events.emit(EventKind::TurnStarted { turn: self.last_turn, prompt: typed });

        let schema = self.shared.host.setup().answer_schema.clone();
        if let Some(schema) = &schema {
            input = input.attach("answer format", schema.instruction());
        }
        let mut finish = self.agent.run(input, cancel).await;
        let mut rounds = Rounds::default();
        let (status, error) = loop {
            match self.review(&mut finish, &mut rounds, cancel).await {
                Review::End(status, error) => break (status, error),
                Review::SendBack(note) => self.agent.push(Message::note(note)),
            }
            let earlier = std::mem::replace(&mut finish, self.agent.resume(cancel).await);
            if finish.answer.is_empty() {
                finish.answer = earlier.answer;
            }
        };
        if let Some(schema) = schema {
            // However the turn ended, a script gets valid JSON or nothing.
            finish.answer = schema.extract(&finish.answer).unwrap_or_default();
        }
        if status == Status::Interrupted {
            self.agent.push(Message::note("The user interrupted you here."));
        }

        let finished = {
            let facts = &self.shared.ledger.facts().turn;
            let (changed_files, check) =
                (facts.changed_files.iter().cloned().collect(), facts.check.clone());
            EventKind::TurnFinished {
                status,
                answer: finish.answer,
                usage: self.budget.usage(),
                changed_files,
                check,
                error,
            }
        };
        let event = Event::from(finished);
        cancel
            .run_until_cancelled(self.shared.host.turn_finished(&event, &self.shared.events))
            .await;
        self.shared.events.forward(event);
    }

    async fn review(
        &self,
        finish: &mut Finish,
        rounds: &mut Rounds,
        cancel: &CancellationToken,
    ) -> Review {
        if finish.status != Status::Done {
            return Review::End(finish.status, finish.error.take());
        }
        if let Some(reminder) = self.open_todos().filter(|_| !rounds.todos) {
            rounds.todos = true;
            return Review::SendBack(reminder);
        }
        match self.check(cancel).await {
            Err((status, reason)) => return Review::End(status, Some(reason)),
            Ok(Some(failure)) if rounds.check == RETRIES => {
                let end = agentry_text::shorten_middle(&failure, 2_000);
                let approvals = self
                    .missing_approvals()
                    .map(|advice| format!("\n{advice}"))
                    .unwrap_or_default();
                return Review::End(
                    Status::CheckFailed,
                    Some(format!("{}{approvals}", end.trim_end())),
                );
            }
            Ok(Some(failure)) => {
                rounds.check += 1;
                return Review::SendBack(format!(
                    "{failure}\nFix the cause, without weakening the check. It runs again when you finish."
                ));
            }
            Ok(None) => {}
        }
        let schema = self.shared.host.setup().answer_schema.as_ref();
        match schema.and_then(|schema| schema.extract(&finish.answer).err()) {
            None => {}
            Some(fault) if rounds.answer == RETRIES => {
                return Review::End(Status::Failed, Some(fault));
            }
            Some(fault) => {
                rounds.answer += 1;
                return Review::SendBack(fault);
            }
        }
        match self.missing_approvals() {
            None => Review::End(Status::Done, None),
            message => Review::End(Status::NeedsApproval, message),
        }
    }

    /// A reminder of the todos that this turn has left open. Those of a plan are meant to be.
    fn open_todos(&self) -> Option<String> {
        let facts = self.shared.ledger.facts();
        let open =
            todo_lines(facts.todos.iter().filter(|todo| todo.status != TodoStatus::Completed));
        (facts.turn.updated_todos && !open.is_empty() && self.shared.host.mode() != Mode::Plan).then(|| {
            format!("These todos are still open:\n{open}Finish them, or say why not. Then give your final answer in full.")
        })
    }

    fn missing_approvals(&self) -> Option<String> {
        let facts = self.shared.ledger.facts();
        let flags = &facts.turn.missing_flags;
        let named: Vec<_> =
            flags.iter().filter(|flags| !flags.is_empty()).take(5).map(String::as_str).collect();
        let advice = if named.is_empty() {
            "Run interactively to be asked.".into()
        } else {
            format!("To allow: {}", named.join("; "))
        };
        (!flags.is_empty())
            .then(|| format!("An action needed an approval that nobody could give. {advice}"))
    }
}
