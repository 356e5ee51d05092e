//! What has been seen and done, worked out from the history.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use agentry_protocol::{Input, Message, ToolCall, ToolResult};

use crate::action::Action;
use crate::project::Project;
use crate::record::{Record, Start};
use crate::results::{self, Exit, Hit, Page};
use crate::{commands, words};

/// The turn that began with the person's latest words.
#[derive(Default)]
pub(crate) struct Turn {
    pub(crate) task: String,
    pub(crate) start: Option<Start>,
    /// Whether anything of the project has been seen, in this turn or an earlier one.
    pub(crate) has_looked: bool,
    /// The latest lines seen of each file, with our own edits applied.
    pub(crate) pages: BTreeMap<String, Page>,
    /// The lines that the latest search to reach each file has found, those most like the task first.
    pub(crate) hits: BTreeMap<String, Vec<usize>>,
    /// Every step of this turn.
    pub(crate) steps: Vec<Step>,
    /// How many of them came before the latest change of a file, and that one.
    steps_until_change: usize,
    /// The latest command that tried the project, if it failed.
    pub(crate) failing_command: Option<String>,
    /// What the latest command printed, as the model has read it.
    pub(crate) last_output: String,
    /// What the latest edit replaced, and what it wrote.
    pub(crate) last_edit: Option<(String, String)>,
    /// The files whose latest edit broke their syntax.
    pub(crate) broken_files: BTreeSet<String>,
    /// The files whose latest write failed or was refused.
    pub(crate) unwritten_files: BTreeSet<String>,
    /// Why the model's answer was not accepted, until it has dealt with that.
    pub(crate) objection: Option<Objection>,
    /// Whether the answer must be JSON that fits a schema.
    pub(crate) has_answer_format: bool,
    /// Whether the task is to work on piped text, as in "fix the grammar", and not on the project.
    pub(crate) is_about_piped_text: bool,
    /// Whether an edit is among the steps that a compaction has dropped.
    has_edited_earlier: bool,
    /// Whether a compaction may have dropped steps.
    pub(crate) is_compacted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Objection {
    /// `--check` fails.
    Check,
    /// It concerns the answer alone.
    Answer,
}

/// What must be known of a turn even after a compaction has dropped its steps.
#[derive(Clone)]
pub(crate) struct Memory {
    task: String,
    start: Option<Start>,
    has_looked: bool,
    has_edited: bool,
    failing_command: Option<String>,
}

pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) outcome: Outcome,
    /// The files in which a search has found its word as such, and not only within a longer one.
    pub(crate) files_with_word: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    /// It found, showed, changed or ran something.
    Worked,
    /// It ran into the sandbox's lack of a network.
    NeedsNetwork,
    /// It is a search that has found too much to show.
    TooMany,
    /// It gave nothing to go on.
    Fruitless,
    LackedApproval,
}

impl Turn {
    pub(crate) fn of(messages: &[Message], project: &Project) -> Self {
        let mut turn = Self::default();
        let (mut calls, mut has_answered): (&[ToolCall], _) = (&[], false);
        for message in messages {
            match message {
                Message::User(input) => {
                    turn = turn.next(input, project);
                    has_answered = false;
                }
                Message::Assistant(said) => {
                    (calls, has_answered) = (&said.calls, said.calls.is_empty());
                    turn.objection.take_if(|_| has_answered);
                    turn.start = turn.start.or_else(|| Record::of(said)?.start);
                }
                Message::Tool(result) => {
                    if let Some(call) = calls.iter().find(|call| call.id == result.call_id) {
                        turn.learn(call, result);
                    }
                }
                Message::Note { text } if has_answered => {
                    let is_check = text.starts_with("The check `");
                    let objection = if is_check { Objection::Check } else { Objection::Answer };
                    turn.objection =
                        turn.objection.filter(|it| *it == Objection::Check).or(Some(objection));
                }
                _ => {}
            }
        }
        turn
    }

    /// The pages are forgotten, because the person may have changed the files.
    fn next(self, input: &Input, project: &Project) -> Self {
        let is_material = |name: &str| name == "stdin" || project.locate(name).1.is_some();
        let has_material = input.attachments.iter().any(|it| is_material(&it.name));
        let has_looked = self.has_looked || has_material || !input.images.is_empty();
        let attached = |name: &str| input.attachments.iter().find(|it| it.name == name);
        let is_about_piped_text = attached("stdin").is_some() && words::is_about_prose(&input.text);
        let has_answer_format = attached("answer format").is_some();
        Self {
            task: input.text.clone(),
            has_looked,
            has_answer_format,
            is_about_piped_text,
            ..Self::default()
        }
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory {
            task: self.task.clone(),
            start: self.start,
            has_looked: self.has_looked,
            has_edited: self.has_edited(),
            failing_command: self.failing_command.clone(),
        }
    }

    /// Takes back what the history no longer shows, if `memory` is of this turn.
    pub(crate) fn recall(&mut self, memory: Memory) {
        if memory.task != self.task || self.start.is_some() {
            return;
        }
        self.start = memory.start;
        self.is_compacted = true;
        self.has_looked |= memory.has_looked;
        self.has_edited_earlier = memory.has_edited;
        if !self.steps.iter().any(|step| step.action.is_command()) {
            self.failing_command = memory.failing_command;
        }
    }

    /// The steps since the latest change of a file. Repeating one would give the same result.
    pub(crate) fn recent_steps(&self) -> &[Step] {
        self.steps.get(self.steps_until_change..).unwrap_or_default()
    }

    pub(crate) fn has_just_done(&self, action: &Action) -> bool {
        self.recent_steps().iter().any(|step| step.action == *action)
    }

    /// Whether the `folder`, whose path ends in a slash, has been listed.
    pub(crate) fn has_listed(&self, folder: &str) -> bool {
        let folder = folder.trim_end_matches('/');
        self.steps.iter().any(|step| matches!(&step.action, Action::Read(path) if path == folder))
    }

    pub(crate) fn has_edited(&self) -> bool {
        self.steps_until_change > 0 || self.has_edited_earlier
    }

    /// Whether a search has reached `path` since it was last read.
    pub(crate) fn has_fresh_hits(&self, path: &str) -> bool {
        let mut since_read =
            self.steps.iter().rev().take_while(|it| it.action != Action::Read(path.into()));
        self.hits.contains_key(path)
            && since_read.any(|step| matches!(step.action, Action::Search(_)))
    }

    /// How often the model has tried to write `path`.
    pub(crate) fn writes_of(&self, path: &str) -> usize {
        let writes = |step: &&Step| matches!(&step.action, Action::Edit(it) | Action::Create(it) if it == path);
        self.steps.iter().filter(writes).count()
    }

    fn learn(&mut self, call: &ToolCall, result: &ToolResult) {
        let action = Action::of(call);
        let worked_if = |worked| if worked { Outcome::Worked } else { Outcome::Fruitless };
        let mut files_with_word = BTreeSet::new();
        let outcome = match &action {
            _ if results::lacked_approval(result) => Outcome::LackedApproval,
            Action::Search(_) if results::has_too_many_hits(result) => Outcome::TooMany,
            Action::Search(word) => {
                let hits = results::hits(result);
                let whole = hits.iter().filter(|hit| words::uses(&hit.text, word) > 0);
                files_with_word.extend(whole.map(|hit| hit.path.clone()));
                worked_if(self.learn_hits(hits))
            }
            Action::Read(path) => {
                self.pages.extend(Page::of(result).map(|page| (path.clone(), page)));
                worked_if(!result.is_error)
            }
            Action::Edit(path) | Action::Create(path) => self.learn_write(path, call, result),
            Action::Run { command, .. } => {
                self.last_output = results::show(call, result);
                self.learn_exit(command, result)
            }
            _ => worked_if(!result.is_error),
        };
        // The names in a folder say nothing of what its files hold.
        self.has_looked |= outcome == Outcome::Worked && call.name != "list_dir";
        self.steps.push(Step { action, outcome, files_with_word });
    }

    /// Tells whether there are any.
    fn learn_hits(&mut self, mut hits: Vec<Hit>) -> bool {
        hits.sort_by_cached_key(|hit| Reverse(words::shared(&self.task, &hit.text)));
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for Hit { path, line, .. } in hits {
            by_file.entry(path).or_default().push(line);
        }
        let has_any = !by_file.is_empty();
        self.hits.append(&mut by_file);
        has_any
    }

    fn learn_write(&mut self, path: &str, call: &ToolCall, result: &ToolResult) -> Outcome {
        // After a failure the page may be out of date, so the file is read again.
        let page = self.pages.remove(path);
        if result.is_error {
            self.unwritten_files.insert(path.into());
            return Outcome::Fruitless;
        }
        self.unwritten_files.remove(path);
        let text = |field: &str| call.arguments[field].as_str();
        if let Some(content) = text("content") {
            self.pages.insert(path.into(), Page::whole(content));
        } else if let (Some(page), Some(old), Some(new)) =
            (page, text("old_string"), text("new_string"))
        {
            let edited = (page.lines.join("\n") + "\n").replacen(old, new, 1);
            self.pages.insert(path.into(), Page { lines: Page::whole(&edited).lines, ..page });
            self.last_edit = Some((old.into(), new.into()));
        }
        self.hits.remove(path);
        self.steps_until_change = self.steps.len() + 1;
        self.objection = None;
        if result.text.contains("\nWarning: new syntax error") {
            self.broken_files.insert(path.into());
        } else {
            self.broken_files.remove(path);
        }
        Outcome::Worked
    }

    fn learn_exit(&mut self, command: &str, result: &ToolResult) -> Outcome {
        let exit = results::exit(command, result);
        if exit != Exit::Passed && result.text.contains("`network`") {
            return Outcome::NeedsNetwork;
        }
        if exit == Exit::NotStarted {
            self.failing_command.take_if(|failing| failing == command);
            return Outcome::Fruitless;
        }
        // After an edit, a failure is only disproved by the same command or by the tests.
        let disproves = !self.has_edited()
            || self.failing_command.as_deref() == Some(command)
            || command.contains("test");
        if !commands::only_shows(command) && (exit == Exit::Failed || disproves) {
            self.failing_command = (exit == Exit::Failed).then(|| command.into());
        }
        Outcome::Worked
    }
}
