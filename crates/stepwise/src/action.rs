//! The actions that the model chooses from, and the calls that they stand for.

use agentry_protocol::{ToolCall, ToolSpec};
use serde_json::{Value, json};

use crate::commands;

/// Enough to show where a word lives, at about a second of reading for each.
const MOST_HITS: usize = 12;
/// Tools that the actions make needless, or that a small model does better without.
const LEFT_OUT: [&str; 5] = ["glob", "grep_file", "bash_job", "todo_update", "ask_user"];
/// The pattern for what comes before a name where the common languages define it.
const DEFINITION: &str =
    r"\b(class|const|def|enum|fn|func|function|interface|struct|trait|type)\s+";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Action {
    Search(String),
    /// A file or a folder.
    Read(String),
    Edit(String),
    Create(String),
    Run {
        command: String,
        network: bool,
    },
    /// A tool that has no action of its own, and its arguments.
    Call(String, Value),
    Answer,
    GiveUp,
}

impl Action {
    /// Its name in the model's choice.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Search(_) => "search",
            Self::Read(_) => "read",
            Self::Edit(_) => "edit",
            Self::Create(_) => "create",
            Self::Run { .. } => "run",
            Self::Call(tool, _) => tool,
            Self::Answer => "answer",
            Self::GiveUp => "give_up",
        }
    }

    /// Whether it runs something that may have any effect.
    pub(crate) fn is_command(&self) -> bool {
        matches!(self, Self::Run { .. } | Self::Call(..))
    }

    /// Reads what the model has chosen.
    pub(crate) fn chosen(choice: &Value) -> Option<Self> {
        let text = |field: &str| {
            Some(choice[field].as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        Some(match choice["action"].as_str()? {
            "search" => Self::Search(text("word")?),
            "read" => Self::Read(text("path")?),
            "edit" => Self::Edit(text("path")?),
            "create" => Self::Create(text("path")?),
            "run" => Self::Run {
                command: commands::as_installed(&text("command")?),
                network: choice["network"] == true,
            },
            "answer" => Self::Answer,
            "give_up" => Self::GiveUp,
            tool => Self::Call(tool.into(), choice["arguments"].clone()),
        })
    }

    /// The action that `call` stands for, whichever model made it.
    pub(crate) fn of(call: &ToolCall) -> Self {
        let text = |field: &str| call.arguments[field].as_str().unwrap_or_default().to_owned();
        match call.name.as_str() {
            "grep_content" => Self::Search(text("pattern")),
            "search" => Self::Search(text("query")),
            "file_read" | "read_file" | "list_dir" => Self::Read(text("path")),
            "file_edit" => Self::Edit(text("path")),
            "file_write" => Self::Create(text("path")),
            "bash" => {
                Self::Run { command: text("command"), network: call.arguments["network"] == true }
            }
            tool => Self::Call(tool.into(), call.arguments.clone()),
        }
    }
}

/// The tools on offer, which may be the full set, `mini`, or any that the person has named.
#[derive(Clone, Copy)]
pub(crate) struct Tools<'a>(pub(crate) &'a [ToolSpec]);

impl<'a> Tools<'a> {
    pub(crate) fn has(self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name == name)
    }

    pub(crate) fn can_search(self) -> bool {
        self.has("grep_content") || self.has("search")
    }

    pub(crate) fn can_read(self) -> bool {
        self.has("file_read") || self.has("read_file")
    }

    /// Those that are offered as they are.
    pub(crate) fn others(self) -> impl Iterator<Item = &'a ToolSpec> {
        self.0.iter().filter(|tool| {
            let is_action = crate::TOOLS.contains(&tool.name.as_str())
                || matches!(tool.name.as_str(), "search" | "read_file");
            !is_action && !LEFT_OUT.contains(&tool.name.as_str())
        })
    }

    /// The part of the system prompt that explains the actions.
    pub(crate) fn describe(self) -> String {
        let actions = [
            (
                self.can_read(),
                r#""read", "path": "..."} shows a file. Read documents for general questions, and code for details"#,
            ),
            (
                self.can_search(),
                r#""search", "word": "..."} finds a rare word, such as a name, in all files"#,
            ),
            (self.has("file_edit"), r#""edit", "path": "..."} changes a file that you have read"#),
            (self.has("file_write"), r#""create", "path": "..."} makes a new file"#),
            (self.has("bash"), r#""run", "command": "..."} runs a shell command"#),
            (true, r#""answer"} ends the task"#),
        ];
        let mut text = String::from("Actions:");
        for (_, action) in actions.into_iter().filter(|(is_offered, _)| *is_offered) {
            text += &format!("\n{{\"action\": {action}");
        }
        for ToolSpec { name, description, parameters, .. } in self.others() {
            let arguments = &parameters["properties"];
            text +=
                &format!("\n{{\"action\": \"{name}\", \"arguments\": {arguments}}} {description}");
        }
        text
    }

    pub(crate) fn search(self, word: &str) -> ToolCall {
        if !self.has("grep_content") {
            return call("search", json!({"query": word, "maxResults": MOST_HITS}));
        }
        let arguments = json!({"pattern": word, "literal": true, "ignore_case": true, "max_results": MOST_HITS});
        call("grep_content", arguments)
    }

    /// Searches for where `name` is defined, if it can be the name of anything.
    pub(crate) fn search_definition(self, name: &str) -> Option<ToolCall> {
        let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut call = self.search(&format!(r"{DEFINITION}{name}\b"));
        call.arguments
            .as_object_mut()?
            .retain(|field, _| field != "literal" && field != "ignore_case");
        is_name.then_some(call)
    }

    pub(crate) fn read(self, path: &str, first_line: usize, lines: usize) -> ToolCall {
        if !self.has("file_read") {
            let last_line = first_line + lines - 1;
            return call(
                "read_file",
                json!({"path": path, "startLine": first_line, "endLine": last_line}),
            );
        }
        call("file_read", json!({"path": path, "start_line": first_line, "max_lines": lines}))
    }
}

pub(crate) fn is_definition_search(pattern: &str) -> bool {
    pattern.starts_with(DEFINITION)
}

pub(crate) fn list(folder: &str) -> ToolCall {
    call("list_dir", json!({"path": folder, "max_depth": 1}))
}

pub(crate) fn run(command: &str, network: bool) -> ToolCall {
    let mut arguments = json!({"command": command});
    if network {
        arguments["network"] = true.into();
    }
    call("bash", arguments)
}

pub(crate) fn call(tool: &str, arguments: Value) -> ToolCall {
    // Nine letters and digits suit every provider, should the session move to one.
    let id: String = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
    ToolCall::new(id, tool, arguments)
}
