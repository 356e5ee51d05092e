//! Reads the front end's commands, answers those that cannot wait, and queues the rest.

use std::sync::Arc;

use agentry_protocol::{CancellationToken, Command, EventKind, Level, Message};
use tokio::sync::{mpsc, watch};

use crate::questions::Response;
use crate::session::Shared;
use crate::worker::Work;
use crate::{mentions, reports};

pub(crate) async fn run(
    mut commands: mpsc::UnboundedReceiver<Command>,
    queue: mpsc::UnboundedSender<(Work, CancellationToken)>,
    current: watch::Receiver<Arc<Shared>>,
) {
    // Everything queued since the last interrupt shares one token.
    let mut cancel = CancellationToken::new();
    while let Some(command) = commands.recv().await {
        let shared = current.borrow().clone();
        let recall = || drop(shared.inbox.take(|waiting| matches!(waiting, Message::User(_))));
        match command {
            Command::Cancel => {
                recall();
                cancel.cancel();
                // Never done, but it wakes an idle worker to say that it is idle.
                drop(queue.send((Work::Steering, std::mem::take(&mut cancel))));
            }
            Command::Recall => recall(),
            Command::Approve(id, answer) => {
                shared.questions.respond(id, Response::Approval(answer))
            }
            Command::Reply(id, text) => shared.questions.respond(id, Response::Words(text)),
            Command::SetMode(mode) => shared.set_mode(mode),
            Command::Show(topic) => {
                shared.front.emit(EventKind::Report { markdown: reports::show(&shared, topic) })
            }
            Command::List(list) => drop(tokio::spawn(async move {
                let choices = reports::list(&shared, &list).await;
                let choices = choices.inspect_err(|error| shared.front.notice(Level::Error, error));
                shared
                    .front
                    .emit(EventKind::Choices { list, choices: choices.unwrap_or_default() });
            })),
            Command::Steer(input) => {
                match mentions::attach(&shared, input).await {
                    Ok(input) => shared.inbox.push(Message::User(input)),
                    Err(problem) => shared.front.notice(Level::Error, problem),
                }
                drop(queue.send((Work::Steering, cancel.clone())));
            }
            waits => drop(queue.send((Work::Command(waits), cancel.clone()))),
        }
    }
    cancel.cancel();
}
