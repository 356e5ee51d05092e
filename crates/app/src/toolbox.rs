//! Which tools there are, and which of them an agent gets.

use std::path::PathBuf;
use std::sync::Arc;

use agentry_config::{Config, Tools};
use agentry_engine::Dispatcher;
use agentry_hooks::Hooks;
use agentry_protocol::{Tool, ToolSpec, arguments};
use agentry_tool_shell::{Options, Shell};
use agentry_tool_web::Web;
use agentry_workspace::Workspace;

use crate::mcp::Outside;
use crate::{App, Error};

pub(crate) const MINI: [&str; 2] = ["search", "read_file"];
const FULL: [&str; 14] = [
    "file_read",
    "file_edit",
    "file_write",
    "glob",
    "grep_content",
    "grep_file",
    "list_dir",
    "bash",
    "bash_job",
    "todo_update",
    "web_search",
    "web_fetch",
    "spawn_subagent",
    "ask_user",
];

/// The tools that work on one workspace, of the full set and the `mini` set alike.
pub(crate) fn workspace_tools(
    workspace: &Workspace,
    shell: &Shell,
    web: &Web,
) -> Vec<Arc<dyn Tool>> {
    [
        agentry_tool_fs::tools(workspace),
        agentry_tool_search::tools(workspace),
        shell.tools(),
        agentry_tool_todo::tools(),
        web.tools(),
        agentry_tool_search::mini_tools(workspace),
        agentry_tool_fs::mini_tools(workspace),
    ]
    .concat()
}

pub(crate) fn offers(set: &Tools, name: &str) -> bool {
    match set {
        Tools::All => !MINI.contains(&name),
        Tools::Mini => MINI.contains(&name),
        Tools::Named(names) => names.iter().any(|named| named == name),
    }
}

/// Whether `mini` is a tool of the `mini` set that can do no more than the tool `full`.
pub(crate) fn covers(full: &str, mini: &str) -> bool {
    matches!((full, mini), ("grep_content", "search") | ("file_read", "read_file"))
}

pub(crate) fn check_names(set: &Tools) -> Result<(), Error> {
    let Tools::Named(names) = set else { return Ok(()) };
    let known = || FULL.into_iter().chain(MINI);
    let Some(unknown) = names.iter().find(|name| !is_known(name)) else { return Ok(()) };
    let guess = arguments::nearest(unknown, known())
        .map(|name| format!(" Did you mean {name}?"))
        .unwrap_or_default();
    let all = known().collect::<Vec<_>>().join(", ");
    Err(Error::Usage(format!("There is no tool {unknown:?}.{guess} The tools are {all}.")))
}

pub(crate) fn is_known(name: &str) -> bool {
    FULL.contains(&name) || MINI.contains(&name) || name.starts_with("mcp")
}

pub(crate) fn spill_folder(config: &Config) -> PathBuf {
    config.folders.state.join("output")
}

pub(crate) fn shell_options(config: &Config) -> Options {
    Options::default().spill_dir(spill_folder(config)).remove_variables(key_variables(config))
}

/// The variables that hold our keys. No command or server inherits them.
pub(crate) fn key_variables(config: &Config) -> Vec<String> {
    crate::models::key_variables(config).into_iter().chain(crate::web::key_variables()).collect()
}

pub(crate) fn hooks(config: &Config, workspace: &Workspace) -> Arc<Hooks> {
    Arc::new(Hooks::new(&config.settings.hooks, workspace.root(), key_variables(config)))
}

/// Who makes calls when there is no model of ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A person, who approves a call by typing it, and makes only one.
    Person,
    /// Another program, whose calls need the same permissions as a model's.
    Program,
}

/// Tools with no model in front of them.
pub struct Direct {
    /// Runs the calls.
    pub dispatcher: Dispatcher,
    shell: Shell,
    outside: Outside,
}

impl Direct {
    /// The spec of an MCP server's tool that is not listed.
    pub fn unlisted(&self, name: &str) -> Option<ToolSpec> {
        self.outside.unlisted()(name).map(|tool| tool.spec())
    }

    /// Ends whatever the calls left running.
    pub async fn close(self) {
        self.shell.shutdown().await;
        self.outside.close().await;
    }
}

impl App {
    /// The tools that need no model, for `caller`.
    pub fn direct(&self, caller: Caller) -> Direct {
        if caller == Caller::Person {
            // The process ends with its one call.
            agentry_tool_search::index::disable(&self.workspace);
        }
        let (options, policy) = match caller {
            Caller::Person => (shell_options(&self.config).without_jobs(), self.policy.approved()),
            Caller::Program => (shell_options(&self.config), self.policy.clone()),
        };
        let shell = Shell::new(&self.workspace, options);
        let set = &self.config.settings.tools;
        let mut tools = workspace_tools(&self.workspace, &shell, &crate::web::web(&self.config));
        tools.retain(|tool| {
            caller == Caller::Person && *set == Tools::All || offers(set, &tool.spec().name)
        });
        let outside = Outside::of_caller(self, caller);
        tools.extend_from_slice(&outside.tools);
        Direct {
            dispatcher: Dispatcher::new(tools)
                .with_unlisted(outside.unlisted())
                .with_gate(Arc::new(policy))
                .with_hook(hooks(&self.config, &self.workspace)),
            shell,
            outside,
        }
    }
}
