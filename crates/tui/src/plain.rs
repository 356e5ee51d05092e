//! Drives the [`App`] on a terminal that only prints lines and sends lines.

use std::io::{self, BufRead, Read};
use std::time::Instant;

use agentry_protocol::{Connection, Level};
use tokio::sync::mpsc;

use crate::app::{App, Effect};
use crate::render::Line;
use crate::terminal::{self, Key, Signal, Signals};
use crate::{Ending, Options, until};

pub(crate) async fn run(mut connection: Connection, options: Options) -> io::Result<Ending> {
    let mut signals = Signals::listen()?;
    let mut lines = read_lines()?;
    let mut app = App::new(options, terminal::size(), Instant::now());
    let mut printer = Printer::default();
    let ending = 'run: loop {
        for effect in app.take_effects() {
            match effect {
                Effect::Send(command) => _ = connection.commands.send(command),
                Effect::Notify(_) => _ = terminal::write("\x07"),
                Effect::Copy(_) => app.notice(Level::Warning, "This terminal has no clipboard."),
                Effect::Quit => break 'run Ending::Quit,
                _ => {}
            }
        }
        let (finished, wants_input) = app.plain_lines();
        if printer.print(&finished, wants_input).is_err() {
            break Ending::Signal(Signal::HANGUP);
        }
        tokio::select! {
            biased;
            signal = signals.next() => match signal {
                Signal::End(Signal::INTERRUPT) if app.escape() => {}
                Signal::End(number) => break Ending::Signal(number),
                Signal::Suspend => Signals::suspend(),
                Signal::Resize => app.resize(terminal::size()),
            },
            line = lines.recv() => {
                let Some(line) = line else { break Ending::Quit };
                printer.is_prompting = false;
                app.set_time(Instant::now());
                match line {
                    Some(text) => app.line(&text),
                    None => app.refuse_paste(),
                }
            }
            event = connection.events.recv() => {
                let Some(event) = event else { break Ending::Disconnected };
                app.set_time(Instant::now());
                app.event(event);
            }
            () = until(app.deadline()) => {
                app.set_time(Instant::now());
                app.tick();
            }
        }
    };
    let _ = printer.print(&app.farewell(), false);
    Ok(ending)
}

#[derive(Default)]
struct Printer {
    /// Whether the cursor stands behind a prompt's mark.
    is_prompting: bool,
}

impl Printer {
    fn print(&mut self, lines: &[Line], wants_input: bool) -> io::Result<()> {
        let mut text = String::new();
        if self.is_prompting && !(lines.is_empty() && wants_input) {
            text.push('\n');
            self.is_prompting = false;
        }
        text.extend(lines.iter().map(|line| format!("{line}\n")));
        if wants_input && !std::mem::replace(&mut self.is_prompting, true) {
            text.push_str("> ");
        }
        terminal::write(&text)
    }
}

/// On a thread of its own, because a read that the runtime owned would keep it from shutting down.
fn read_lines() -> io::Result<mpsc::Receiver<Option<String>>> {
    let (sender, receiver) = mpsc::channel(1);
    let forward = move || lines(io::stdin().lock()).try_for_each(|it| sender.blocking_send(it));
    std::thread::Builder::new().name("stdin".into()).spawn(forward)?;
    Ok(receiver)
}

/// Each line, or `None` in place of one that is longer than a paste may be.
fn lines(mut input: impl BufRead) -> impl Iterator<Item = Option<String>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let mut bounded = input.by_ref().take(((Key::PASTE_MIB as u64) << 20) + 1);
        bounded.read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
        if bounded.limit() == 0 && !line.ends_with(b"\n") {
            return input.skip_until(b'\n').ok().map(|_| None);
        }
        Some(Some(String::from_utf8_lossy(&line).into()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_an_overlong_line_is_taken_for_a_line() {
        let input = [&vec![b'a'; 4 << 20][..], b"!rm a\ncaf\xE9\n"].concat();
        let lines: Vec<_> = super::lines(input.as_slice()).collect();
        assert_eq!(lines, [None, Some("caf\u{fffd}\n".into())]);
    }
}
