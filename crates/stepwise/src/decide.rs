//! Decides the next reply: a step that needs no judgement, or else the model's choice from a menu.

use agentry_protocol::{ModelError, ModelErrorKind, Reply, Request, ToolCall};
use agentry_text::shorten;
use agentry_workspace::walk::Kind;
use serde_json::json;

use crate::action::{self, Action, Tools};
use crate::dialogue::Dialogue;
use crate::menu::Menu;
use crate::project::{Project, Survey};
use crate::record::{Intent, Start};
use crate::turn::{Outcome, Turn};
use crate::{edit, words};

const PAGE_LINES: usize = 100;
/// The lines that are read around a hit far down a file, and how many of them come before it.
const EXCERPT_LINES: usize = 30;
const LINES_BEFORE_HIT: usize = 10;
/// Steps without a change, after which the model may give up, and after which it must end.
const STEPS_BEFORE_GIVING_UP: usize = 4;
const MOST_STEPS_WITHOUT_CHANGE: usize = 10;
const MOST_STEPS: usize = 60;
const MOST_WRITES_OF_A_FILE: usize = 4;
/// Choices for one reply that lead nowhere, such as a repeat.
const MOST_CHOICES: usize = 5;
/// The task is said again with each question, because a small model heeds what came last.
const REMINDER_BYTES: usize = 400;

pub(crate) async fn reply(
    mut dialogue: Dialogue<'_>,
    request: Request<'_>,
    project: &Project,
) -> Result<Reply, ModelError> {
    if !request.may_call || request.tools.is_empty() {
        let answer = dialogue.answer("").await?;
        return Ok(dialogue.finish(answer, Vec::new()));
    }
    let (turn, survey) = (Turn::of(request.messages, project), project.survey().await);
    let start = match turn.start {
        Some(start) => start,
        None => {
            let start = Start { intent: intent(&mut dialogue).await?, stamp: survey.stamp };
            dialogue.begin_turn(start);
            start
        }
    };
    let tools = Tools(request.tools);
    let may_edit = (project.may_edit)() && (tools.has("file_edit") || tools.has("file_write"));
    let situation = Situation {
        intent: match start.intent {
            Intent::Change if !may_edit => Intent::Tell,
            Intent::Run if !tools.has("bash") => Intent::Tell,
            intent => intent,
        },
        has_changed: turn.has_edited() || survey.stamp != start.stamp,
        task: shorten(&turn.task, REMINDER_BYTES).into(),
        turn,
        survey,
        tools,
        project,
    };
    match situation.routine_calls() {
        calls if calls.is_empty() => situation.ask(dialogue).await,
        calls => Ok(dialogue.finish(String::new(), calls)),
    }
}

async fn intent(dialogue: &mut Dialogue<'_>) -> Result<Intent, ModelError> {
    let question =
        "Does the task ask you to change or create files, or only to tell or run something?";
    Ok(match dialogue.pick(question, "asks_to", &["change files", "tell", "run"]).await? {
        Some(1) => Intent::Tell,
        Some(2) => Intent::Run,
        // Where the model does not say, it is safer to doubt a `done` than to withhold the edits.
        _ => Intent::Change,
    })
}

struct Situation<'a> {
    intent: Intent,
    has_changed: bool,
    task: String,
    turn: Turn,
    survey: Survey,
    tools: Tools<'a>,
    project: &'a Project,
}

/// What became of a chosen action.
enum Next {
    Call(ToolCall),
    /// It leads nowhere, for this reason.
    Rejected(String),
}

impl Situation<'_> {
    /// What any careful worker would do now.
    fn routine_calls(&self) -> Vec<ToolCall> {
        let Self { turn, tools, .. } = self;
        if self.must_end() {
            return Vec::new();
        }
        let searches = self.words_to_search().into_iter().map(|word| tools.search(word));
        let searches: Vec<_> = searches.filter(|_| tools.can_search()).collect();
        if !searches.is_empty() {
            return searches;
        }
        if let Some(command) = &turn.failing_command
            && turn.has_edited()
            && turn.recent_steps().iter().all(|step| !matches!(step.action, Action::Run { .. }))
        {
            return vec![action::run(command, false)];
        }
        let is_read =
            |path: &str| turn.steps.iter().any(|it| it.action == Action::Read(path.into()));
        let named = words::named_files(&turn.task, &self.survey).into_iter();
        let wanted =
            named.filter(|path| self.intent != Intent::Run && tools.can_read() && !is_read(path));
        wanted.filter(|_| !turn.has_edited()).filter_map(|path| self.read(path)).collect()
    }

    /// At first the names from code in the task; after an edit, those that it took out, which may be
    /// left elsewhere; and after a search that found nothing, the stem of its word.
    fn words_to_search(&self) -> Vec<&str> {
        let turn = &self.turn;
        let mut wanted = words::identifiers(&turn.task);
        match &turn.last_edit {
            Some((old, new)) => wanted.retain(|word| old.contains(word) && !new.contains(word)),
            None if turn.steps.is_empty() && self.intent != Intent::Run => {}
            None => wanted.clear(),
        }
        if let [.., last] = &turn.steps[..]
            && let (Action::Search(word), Outcome::Fruitless) = (&last.action, last.outcome)
            && !turn.steps.iter().any(|it| matches!(&it.action, Action::Search(longer) if words::stem(longer) == Some(word)))
            && !words::identifiers(&turn.task).contains(&word.as_str())
        {
            wanted.extend(words::stem(word));
        }
        wanted.retain(|word| !turn.has_just_done(&Action::Search((*word).into())));
        wanted
    }

    fn must_end(&self) -> bool {
        self.turn.recent_steps().len() >= MOST_STEPS_WITHOUT_CHANGE
            || self.turn.steps.len() >= MOST_STEPS
            || self.lacked_approval()
    }

    fn lacked_approval(&self) -> bool {
        self.turn.steps.iter().any(|step| step.outcome == Outcome::LackedApproval)
    }

    /// Why an answer now would be a false `done`.
    fn missing(&self) -> Option<&'static str> {
        let has_run = || {
            let mut steps = self.turn.steps.iter();
            steps.any(|it| {
                matches!(it.action, Action::Run { .. } | Action::Call(..))
                    && it.outcome == Outcome::Worked
            })
        };
        let can_look = self.tools.can_read() && !self.survey.files.is_empty();
        match self.intent {
            Intent::Change if !self.has_changed => Some("No file has been changed"),
            Intent::Run if !has_run() => Some("No command has run"),
            Intent::Tell if !self.turn.has_looked && can_look => {
                Some("Nothing of the project has been read")
            }
            _ => None,
        }
    }

    /// What is still wrong with a change.
    fn flaw(&self) -> Option<String> {
        let turn = &self.turn;
        let last_change = turn.last_change().filter(|_| self.intent == Intent::Change)?;
        if let (Outcome::BrokeSyntax, Action::Edit(path) | Action::Create(path)) =
            (last_change.outcome, &last_change.action)
        {
            return Some(format!("{path} has a syntax error."));
        }
        if let Some(command) = &turn.failing_command {
            return Some(format!("`{command}` still fails."));
        }
        let (old, new) = turn.last_edit.as_ref()?;
        let mut taken_out = words::identifiers(&turn.task).into_iter();
        let left = taken_out.find(|word| {
            let mut steps = turn.recent_steps().iter();
            old.contains(word)
                && !new.contains(word)
                && steps.any(|it| {
                    it.action == Action::Search((*word).into()) && it.outcome == Outcome::Worked
                })
        });
        left.map(|word| format!("`{word}` is still in the project."))
    }

    fn menu(&self) -> Menu {
        let Self { turn, tools, .. } = self;
        let mut menu = Menu::default();
        let files = |is_offered: &dyn Fn(&str) -> bool| {
            Some(self.survey.choices()?.iter().filter(|path| is_offered(path)).collect())
        };
        if tools.can_search() {
            menu.offer(
                "search",
                json!({"word": {"type": "string", "pattern": r#"^[^ "\\]{2,60}$"#}}),
            );
        }
        if tools.can_read() {
            menu.offer_with_path("read", files(&|path| self.read(path).is_some()));
        }
        if self.intent == Intent::Change && tools.has("file_edit") {
            menu.offer_with_path("edit", files(&|path| self.objection_to_writing(path).is_none()));
        }
        if self.intent == Intent::Change && tools.has("file_write") {
            menu.offer_with_path("create", None);
        }
        // A question is first looked into, which needs no approval.
        if tools.has("bash") && (self.intent != Intent::Tell || !turn.steps.is_empty()) {
            let mut fields = json!({"command": {"type": "string"}});
            if turn.steps.last().is_some_and(|step| step.outcome == Outcome::NeedsNetwork) {
                fields["network"] = json!({"type": "boolean"});
            }
            menu.offer("run", fields);
        }
        for tool in tools.others() {
            menu.offer(&tool.name, json!({"arguments": tool.parameters}));
        }
        let was_objected_to = turn.was_sent_back && self.intent == Intent::Change;
        if self.missing().is_none() && self.flaw().is_none() && !was_objected_to {
            menu.offer("answer", json!({}));
        } else if turn.recent_steps().len() >= STEPS_BEFORE_GIVING_UP {
            menu.offer("give_up", json!({}));
        }
        menu
    }

    async fn ask(&self, mut dialogue: Dialogue<'_>) -> Result<Reply, ModelError> {
        let mut menu = self.menu();
        let mut remark = self.flaw().map(|flaw| flaw + "\n").unwrap_or_default();
        for _ in 0..MOST_CHOICES {
            if self.must_end() || !menu.has_work() {
                break;
            }
            let advice = match (menu.offers("answer"), self.intent) {
                (true, Intent::Change) => "If the task is done, answer. ",
                (true, _) => "If you know enough, answer. ",
                (false, _) => "",
            };
            let question = format!("{remark}Task: {}\n{advice}Next action?", self.task);
            let choice = dialogue.choose(&question, menu.schema()).await?;
            let Some(action) = Action::chosen(&choice).filter(|_| menu.allows(&choice)) else {
                remark =
                    format!("Reply with one JSON object. The actions now are {}.\n", menu.names());
                continue;
            };
            if matches!(action, Action::Answer | Action::GiveUp) {
                break;
            }
            match self.carry_out(&action, &mut dialogue).await? {
                Next::Call(call) => return Ok(dialogue.finish(String::new(), vec![call])),
                Next::Rejected(reason) => remark = reason + "\n",
            }
            menu.withdraw(action.name());
            if !menu.offers("answer") && !menu.offers("give_up") && self.turn.has_edited() {
                menu.offer("give_up", json!({}));
            }
        }
        self.end(dialogue).await
    }

    async fn carry_out(
        &self,
        action: &Action,
        dialogue: &mut Dialogue<'_>,
    ) -> Result<Next, ModelError> {
        let repeat = || Next::Rejected("You have done that already.".into());
        Ok(match action {
            Action::Edit(path) | Action::Create(path) => return self.write(path, dialogue).await,
            Action::Read(path) => match self.project.locate(path) {
                (path, Some(Kind::File)) => self.read(&path).map_or_else(repeat, Next::Call),
                (path, _) if self.turn.has_just_done(&Action::Read(path.clone())) => repeat(),
                (path, Some(_)) if self.tools.has("list_dir") => Next::Call(action::list(&path)),
                // The tool names the nearest file.
                (path, _) => Next::Call(self.tools.read(&path, 1, PAGE_LINES)),
            },
            _ if self.turn.has_just_done(action) => repeat(),
            Action::Search(word) => Next::Call(self.tools.search(word)),
            Action::Run { command, network } => Next::Call(action::run(command, *network)),
            Action::Call(tool, arguments) => Next::Call(action::call(tool, arguments.clone())),
            Action::Answer | Action::GiveUp => repeat(),
        })
    }

    /// The call that shows more of the file at `path`: around a hit that has not been seen, or else
    /// the next page. `None` if there is no more to show.
    fn read(&self, path: &str) -> Option<ToolCall> {
        let (page, hits) = (self.turn.pages.get(path), self.turn.hits.get(path));
        let unseen =
            hits.into_iter().flatten().find(|line| page.is_none_or(|it| !it.shows(**line)));
        let has_failed = self.turn.recent_steps().iter().any(|step| {
            step.action == Action::Read(path.into()) && step.outcome != Outcome::Worked
        });
        let (first_line, lines) = match (page, unseen) {
            _ if has_failed => return None,
            (_, Some(line)) if *line > PAGE_LINES / 2 => (line - LINES_BEFORE_HIT, EXCERPT_LINES),
            (None, _) | (_, Some(_)) => (1, PAGE_LINES),
            (Some(page), None) if page.has_more => (page.next_line(), PAGE_LINES),
            (Some(_), None) => return None,
        };
        Some(self.tools.read(path, first_line, lines))
    }

    fn objection_to_writing(&self, path: &str) -> Option<String> {
        let is_named = || words::named_files(&self.turn.task, &self.survey).contains(&path);
        if self.turn.writes_of(path) >= MOST_WRITES_OF_A_FILE {
            Some(format!("{path} has been written often enough."))
        } else if self.turn.failing_command.is_some()
            && words::is_test_file(path)
            && self.turn.writes_of(path) == 0
            && !is_named()
        {
            Some("Fix the code, not its tests.".into())
        } else {
            None
        }
    }

    /// Whether a file is edited or created follows from what is there, whatever the model called it.
    async fn write(&self, path: &str, dialogue: &mut Dialogue<'_>) -> Result<Next, ModelError> {
        let (path, kind) = self.project.locate(path);
        if let Some(objection) = self.objection_to_writing(&path) {
            return Ok(Next::Rejected(objection));
        }
        let hits = self.turn.hits.get(&path);
        let page = self.turn.pages.get(&path);
        let page =
            page.filter(|page| hits.is_none_or(|hits| hits.iter().any(|line| page.shows(*line))));
        let written = match (kind, page) {
            (Some(Kind::Folder), _) => Err(format!("{path} is a folder.")),
            (None, _) => edit::create(dialogue, &path, &self.task).await?,
            (Some(_), Some(page)) => edit::rewrite(dialogue, &path, page, &self.task).await?,
            (Some(_), None) => self.read(&path).ok_or(format!("{path} cannot be read.")),
        };
        Ok(written.map_or_else(Next::Rejected, Next::Call))
    }

    /// The answer, or an error if the task was not done and no refusal accounts for that.
    async fn end(&self, mut dialogue: Dialogue<'_>) -> Result<Reply, ModelError> {
        let task = &self.task;
        let question = match (self.missing(), self.intent) {
            _ if self.lacked_approval() => {
                let answer = "The task is not finished: a step of it was not approved.";
                return Ok(dialogue.finish(answer.into(), Vec::new()));
            }
            (Some(missing), _) => {
                let message = format!(
                    "{missing}, so the task is not done: the model did not find the way. Name the \
                     file or the command in the task, or use a larger model."
                );
                return Err(ModelError::new(ModelErrorKind::BadRequest, message));
            }
            (None, Intent::Change) => "Tell the user in one sentence what you changed.".into(),
            (None, _) => format!("Now answer briefly, from what you saw: {task}"),
        };
        let mut answer = dialogue.answer(&question).await?;
        if let Some(flaw) = self.flaw() {
            dialogue.add_to_answer(&mut answer, &flaw);
        }
        Ok(dialogue.finish(answer, Vec::new()))
    }
}
