//! A project, and a model that says what it is told to.

use std::collections::VecDeque;
use std::fs;
use std::sync::{Arc, Mutex};

use agentry_engine::{Agent, Dispatcher, Finish};
use agentry_protocol::{
    Assistant, CancellationToken, Filter, Fitted, Message, Model, ModelError, ModelInfo,
    OnProgress, Pressure, Reply, ReplyForm, Request, Tool, Usage, Window, async_trait,
};
use agentry_stepwise::{Project, Stepwise, TOOLS};
use agentry_tool_shell::{Options, Shell};
use agentry_workspace::Workspace;
use serde_json::{Value, json};

pub(crate) const YES: &str = r#"{"yes_or_no": "yes"}"#;
pub(crate) const NO: &str = r#"{"yes_or_no": "no"}"#;

pub(crate) fn choose(action: &str, field: &str, value: &str) -> String {
    json!({"action": action, field: value}).to_string()
}

pub(crate) fn edit(path: &str) -> String {
    choose("edit", "path", path)
}

pub(crate) fn read(path: &str) -> String {
    choose("read", "path", path)
}

pub(crate) fn run(command: &str) -> String {
    choose("run", "command", command)
}

pub(crate) fn code(text: &str) -> String {
    format!("```text\n{text}```\nThat is all.")
}

pub(crate) struct Scene {
    folder: tempfile::TempDir,
    pub(crate) may_edit: bool,
    pub(crate) has_mini_tools: bool,
    /// Whether the history is cut down to the task after each edit.
    pub(crate) is_forgetful: bool,
}

/// A finished turn.
pub(crate) struct Played {
    pub(crate) finish: Finish,
    /// Each call, as its tool and its first argument.
    pub(crate) calls: Vec<String>,
    /// The last message and the form of each request.
    pub(crate) asked: Vec<(String, ReplyForm)>,
}

#[derive(Default)]
struct Script {
    replies: VecDeque<String>,
    /// The last request's messages.
    known: Vec<Message>,
    asked: Vec<(String, ReplyForm)>,
}

struct Scripted(Mutex<Script>);

struct Forgetful(Arc<Scripted>);

impl Scene {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self { folder, may_edit: true, has_mini_tools: false, is_forgetful: false }
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Runs `task`, for which the model must be asked for exactly these `replies`.
    pub(crate) async fn play(&self, task: &str, replies: &[&str]) -> Played {
        let workspace = Workspace::open(self.folder.path()).unwrap();
        let replies = replies.iter().map(|reply| (*reply).into()).collect();
        let model = Arc::new(Scripted(Mutex::new(Script { replies, ..Script::default() })));
        let (tools, may_edit) = (self.tools(&workspace), self.may_edit);
        let project =
            Project { workspace, hidden: Filter::default(), may_edit: Box::new(move || may_edit) };
        let stepwise = Arc::new(Stepwise::new(model.clone(), project));
        let mut agent = Agent::new(stepwise, Dispatcher::new(tools));
        if self.is_forgetful {
            agent = agent.with_window(Arc::new(Forgetful(model.clone())));
        }
        let finish = agent.run(task, &CancellationToken::new()).await;

        let mut calls = Vec::new();
        for message in agent.request().messages {
            let Message::Assistant(said) = message else { continue };
            for call in &said.calls {
                let first = call.arguments.as_object().unwrap().values().next().unwrap();
                let network = if call.arguments["network"] == true { " with network" } else { "" };
                calls.push(format!("{} {}{network}", call.name, first.as_str().unwrap()));
            }
        }
        let script = std::mem::take(&mut *model.0.lock().unwrap());
        assert!(script.replies.is_empty(), "not asked for {:?} after {calls:?}", script.replies);
        Played { finish, calls, asked: script.asked }
    }

    fn tools(&self, workspace: &Workspace) -> Vec<Arc<dyn Tool>> {
        if self.has_mini_tools {
            return [
                agentry_tool_fs::mini_tools(workspace),
                agentry_tool_search::mini_tools(workspace),
            ]
            .concat();
        }
        let shell = Shell::new(workspace, Options::default()).tools();
        let mut tools =
            [agentry_tool_fs::tools(workspace), agentry_tool_search::tools(workspace), shell]
                .concat();
        tools.retain(|tool| TOOLS.contains(&tool.spec().name.as_str()));
        tools
    }
}

impl Played {
    /// The actions on the menu of the request at `position`.
    pub(crate) fn menu(&self, position: usize) -> Vec<&str> {
        self.entries(position).map(|entry| entry["action"]["const"].as_str().unwrap()).collect()
    }

    /// The paths that it offers for `action`.
    pub(crate) fn paths(&self, position: usize, action: &str) -> &Value {
        &self.entries(position).find(|it| it["action"]["const"] == action).unwrap()["path"]["enum"]
    }

    fn entries(&self, position: usize) -> impl Iterator<Item = &Value> {
        let schema = self.asked[position].1.schema.as_ref().unwrap();
        schema["anyOf"].as_array().unwrap().iter().map(|entry| &entry["properties"])
    }
}

#[async_trait]
impl Model for Scripted {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted", "small")
    }

    async fn complete(&self, request: Request<'_>, _: OnProgress<'_>) -> Result<Reply, ModelError> {
        let mut script = self.0.lock().unwrap();
        assert!(request.messages.starts_with(&script.known), "the server would read it all again");
        let Some(Message::User(question)) = request.messages.last() else { panic!("no question") };
        let form = request.form.unwrap();
        let reply =
            script.replies.pop_front().unwrap_or_else(|| panic!("asked {:?}", question.text));
        // A server leaves out the stop and all after it.
        let text = form.stop.as_ref().map_or(&*reply, |stop| reply.split(stop).next().unwrap());
        script.known = request.messages.to_vec();
        script.asked.push((question.text.clone(), form.clone()));
        Ok(Reply::new(Assistant::new(text, Vec::new()), Usage::default()))
    }
}

#[async_trait]
impl Window for Forgetful {
    async fn fit(
        &self,
        _: &dyn Model,
        request: Request<'_>,
        _: u64,
        _: Pressure,
    ) -> Option<Fitted> {
        let [task, .., Message::Tool(last)] = request.messages else { return None };
        last.text.starts_with("Edited").then(|| {
            self.0.0.lock().unwrap().known.clear();
            Fitted::new(
                vec![task.clone(), Message::note("A summary.")],
                "summarised",
                Usage::default(),
            )
        })
    }
}
