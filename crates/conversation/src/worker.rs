//! Owns the session, and does one thing to it at a time.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use agentry_protocol::{CancellationToken, Command, EventKind, Level, Message};
use tokio::sync::{mpsc, watch};

use crate::session::{Session, Shared};
use crate::{Start, mentions};

pub(crate) enum Work {
    Command(Command),
    /// Words were put in the inbox. If no turn has taken them by now, they start one.
    Steering,
}

pub(crate) async fn run(
    mut session: Session,
    mut queue: mpsc::UnboundedReceiver<(Work, CancellationToken)>,
    current: watch::Sender<Arc<Shared>>,
) {
    while let Some((work, cancel)) = queue.recv().await {
        if !cancel.is_cancelled()
            && let Err(problem) = session.work(work, &cancel).await
        {
            session.shared.front.notice(Level::Error, problem);
        }
        current.send_replace(session.shared.clone());
        if queue.is_empty() {
            session.shared.front.emit(EventKind::Idle);
        }
    }
    (session.close)().await;
}

impl Session {
    async fn work(&mut self, work: Work, cancel: &CancellationToken) -> Result<(), String> {
        let command = match work {
            Work::Command(command) => command,
            Work::Steering => {
                let mut waiting = self
                    .shared
                    .inbox
                    .take(|message| matches!(message, Message::User(_)))
                    .into_iter();
                if let Some(Message::User(first)) = waiting.next() {
                    waiting.for_each(|later| self.shared.inbox.push(later));
                    self.turn(first.text.clone(), first, cancel).await;
                }
                return Ok(());
            }
        };
        match command {
            Command::Prompt(input) if input.text.trim().is_empty() && input.images.is_empty() => {
                return Err("The prompt is empty.".into());
            }
            Command::Prompt(input) => {
                let typed = input.text.clone();
                let input = mentions::attach(&self.shared, input).await?;
                self.turn(typed, input, cancel).await;
            }
            Command::Shell(line) => self.shell(&line, cancel).await,
            Command::SetModel(name) => self.switch_model(&name, cancel).await?,
            Command::Restore { target, apply } => self.restore(target, apply).await?,
            Command::Diff { whole_session } => self.diff(whole_session).await?,
            Command::Compact => {
                if !self.agent.compact(cancel).await && !cancel.is_cancelled() {
                    self.shared.front.notice(Level::Info, "There is nothing to summarise.");
                }
            }
            Command::Export(path) => self.export(path)?,
            Command::New => self.switch_session(Start::New).await?,
            Command::Resume(id) if self.shared.log.as_ref().is_some_and(|log| log.id() == id) => {
                self.shared.front.notice(Level::Info, "That is this session.");
            }
            Command::Resume(id) => self.switch_session(Start::Resume(Some(id))).await?,
            unknown => return Err(format!("This agent cannot do {unknown:?}.")),
        }
        Ok(())
    }

    async fn switch_model(&mut self, name: &str, cancel: &CancellationToken) -> Result<(), String> {
        let host = &self.shared.host;
        cancel.run_until_cancelled(host.switch_model(name)).await.transpose()?;
        self.agent.set_model(host.model());
        self.shared.events.emit(EventKind::Model { model: host.model().info() });
        Ok(())
    }

    async fn switch_session(&mut self, start: Start) -> Result<(), String> {
        let next = Self::open(self.shared.host.clone(), start, self.shared.front.clone())?;
        (std::mem::replace(self, next).close)().await;
        Ok(())
    }

    fn export(&self, path: Option<String>) -> Result<(), String> {
        let Shared { host, log, front, .. } = &*self.shared;
        // The log has the whole conversation, also what compaction has since removed.
        let logged = log.as_ref().and_then(|log| host.setup().sessions.export(log.id()).ok());
        let markdown =
            logged.unwrap_or_else(|| agentry_session::markdown(self.agent.request().messages));
        let name = path.unwrap_or_else(|| {
            format!(
                "session-{}-{}.md",
                log.as_ref().map_or("unsaved", |log| log.id()),
                self.last_turn
            )
        });
        let path = host.setup().places.workspace.root().join(&name);
        let written =
            File::create_new(path).and_then(|mut file| file.write_all(markdown.as_bytes()));
        written.map_err(|error| format!("Cannot create {name}: {error}."))?;
        front.notice(Level::Info, format!("Wrote {name}."));
        Ok(())
    }
}
