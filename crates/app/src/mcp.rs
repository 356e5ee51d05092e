//! MCP both ways: the servers in the settings as tools, and our tools for another agent.

use std::io;
use std::sync::Arc;

use agentry_config::{McpServer, Origin, Tools};
use agentry_conversation::Needs;
use agentry_engine::Dispatcher;
use agentry_mcp::{Options, Servers, Status, Transport};
use agentry_protocol::{
    CancellationToken, Context, EventKind, Events, Level, Mode, Outcome, Tool, ToolCall, ToolKind,
    ToolResult, ToolSpec,
};
use tokio::task::AbortHandle;

use crate::{App, Caller, toolbox};

/// The tool that finds and calls all the others.
const GATEWAY: &str = "mcp";
/// Lets listed schemas take about a twentieth of the window, at three bytes a token.
const TOKENS_OF_WINDOW_PER_BYTE: u64 = 7;

/// The MCP servers of one session, and the tools of theirs that it lists.
#[derive(Default)]
pub(crate) struct Outside {
    servers: Servers,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    reporter: Option<AbortHandle>,
}

impl Outside {
    /// Starts the servers in the background, if the session offers any tool of theirs.
    pub(crate) fn of_session(
        app: &App,
        needs: &Needs,
        window: u64,
        offers: impl Fn(&str) -> bool,
    ) -> Self {
        let room = usize::try_from(window / TOKENS_OF_WINDOW_PER_BYTE).unwrap_or(usize::MAX);
        let resumed = needs.resumed_tools.iter().flatten().map(|spec| &spec.name);
        let mut outside = Self::listing(app, room, resumed, offers);
        if !outside.tools.is_empty() {
            outside.servers.start();
            let report = report_failures(outside.servers.clone(), needs.events.clone());
            outside.reporter = Some(tokio::spawn(report).abort_handle());
        }
        outside
    }

    /// Starts only the server that a call needs. Another agent gets none: it can reach them itself,
    /// and one of them may be this very command.
    pub(crate) fn of_caller(app: &App, caller: Caller) -> Self {
        let offers = |name: &str| toolbox::offers(&app.config.settings.tools, name);
        match caller {
            Caller::Person => Self::listing(app, 0, std::iter::empty(), offers),
            Caller::Program => Self::default(),
        }
    }

    /// A tool that is `wanted`, or named in the settings, is listed whether or not it fits.
    fn listing<'a>(
        app: &'a App,
        max_bytes: usize,
        wanted: impl Iterator<Item = &'a String>,
        offers: impl Fn(&str) -> bool,
    ) -> Self {
        let servers = app.mcp_servers();
        let mut tools = servers.tools(max_bytes);
        let named = match &app.config.settings.tools {
            Tools::Named(names) => names.as_slice(),
            _ => &[],
        };
        for name in wanted.chain(named) {
            if !tools.iter().any(|tool| tool.spec().name == *name) {
                tools.extend(servers.tool(name));
            }
        }
        tools.retain(|tool| offers(&tool.spec().name));
        Self { servers, tools, reporter: None }
    }

    /// Whatever `mcp` can reach may also be called by its own name.
    pub(crate) fn unlisted(&self) -> impl Fn(&str) -> Option<Arc<dyn Tool>> + use<> {
        let is_open = self.tools.iter().any(|tool| tool.spec().name == GATEWAY);
        let servers = is_open.then(|| self.servers.clone());
        move |name| servers.as_ref()?.tool(name)
    }

    pub(crate) async fn close(self) {
        self.reporter.iter().for_each(AbortHandle::abort);
        self.servers.shutdown().await;
    }
}

async fn report_failures(servers: Servers, events: Events) {
    for Status { name, tools } in servers.status().await {
        if let Err(cause) = tools {
            events.notice(Level::Warning, format!("The MCP server {name} cannot be used: {cause}"));
        }
    }
}

impl App {
    /// Starts every configured MCP server, hears what it offers, and ends it.
    pub async fn check_mcp_servers(&self) -> Vec<Status> {
        let servers = self.mcp_servers();
        let status = servers.status().await;
        servers.shutdown().await;
        status
    }

    /// Serves our tools on stdio until the client leaves or `stop` fires.
    ///
    /// # Errors
    /// If the client does not speak MCP.
    pub async fn serve_mcp(&self, stop: &CancellationToken) -> io::Result<()> {
        // The mode in the settings is meant for conversations, so only its strictest value holds.
        let is_chosen = matches!(self.config.origin("mode"), Origin::Flag(_));
        if !is_chosen && self.policy.mode() != Mode::Plan {
            self.policy.set_mode(Mode::Auto);
        }
        let direct = self.direct(Caller::Program);
        let mut specs = direct.dispatcher.specs().to_vec();
        specs.retain(|spec| self.can_run_unasked(spec));
        let dispatcher = direct.dispatcher.clone();
        let run = move |call, cancel| answer(dispatcher.clone(), call, cancel);
        let serving = agentry_mcp::serve(tokio::io::stdin(), tokio::io::stdout(), &specs, run);
        let ended = stop.run_until_cancelled(serving).await;
        direct.close().await;
        ended.unwrap_or(Ok(()))
    }

    /// Whether a tool is worth listing. The policy still judges every call, listed or not.
    fn can_run_unasked(&self, spec: &ToolSpec) -> bool {
        let settings = &self.config.settings;
        let has_rule = settings.allow.iter().any(|rule| rule.text.starts_with(&spec.name));
        let is_denied = self.policy.denies_tool(&spec.name);
        !is_denied
            && match (spec.kind, self.policy.mode()) {
                (ToolKind::Edit, Mode::Plan) => false,
                (ToolKind::Web, mode) => has_rule || mode == Mode::Skip,
                _ => true,
            }
    }

    fn mcp_servers(&self) -> Servers {
        let servers = self.config.settings.mcp.clone().into_iter().map(|(name, server)| {
            let transport = match server {
                McpServer::Stdio { command, args, env } => Transport::Stdio { command, args, env },
                McpServer::Http { url, headers } => Transport::Http { url, headers },
            };
            (name, transport)
        });
        let options = Options {
            workdir: self.workspace.root().to_owned(),
            // In the state folder, which commands cannot write: the next prompt is made from it.
            memory: Some(self.config.folders.state.join("mcp")),
            hidden_variables: toolbox::key_variables(&self.config),
            ..Options::default()
        };
        Servers::new(servers.collect(), options)
    }
}

async fn answer(dispatcher: Dispatcher, call: ToolCall, cancel: CancellationToken) -> ToolResult {
    let mut context = Context::default();
    context.cancel = cancel;
    let (sender, remedies) = std::sync::mpsc::channel();
    context.events = Events::new(move |event| {
        if let EventKind::Unapproved { flags, .. } = event.kind {
            sender.send(flags).ok();
        }
    });
    let finished = dispatcher.run(&call, &context).await;
    let mut result = ToolResult::new(call.id, finished.output.text);
    if let Ok(flags) = remedies.try_recv() {
        result.text += &format!(" The user can allow it by starting `agent mcp` with {flags}.");
    }
    result.images = finished.output.images;
    result.is_error = finished.outcome != Outcome::Ok;
    result
}
