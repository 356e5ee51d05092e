//! Gives a conversation its model, tools and permissions.

use std::sync::Arc;
use std::time::Duration;

use agentry_config::Tools;
use agentry_context::{Places, Prompt};
use agentry_conversation::{Audience, Equipment, Host, Needs, Setup};
use agentry_engine::{Dispatcher, Limits};
use agentry_policy::Policy;
use agentry_protocol::{Choice, Event, Events, Level, Mode, Model, ToolKind, async_trait};
use agentry_subagents::Orchestrator;
use agentry_tool_shell::Shell;
use agentry_tool_web::Web;

use crate::children::{self, Children};
use crate::mcp::Outside;
use crate::{App, Models, Opening, toolbox};

/// How long the check, or a command that the person typed, may run.
const PERSONAL_CEILING: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Wiring {
    pub(crate) app: App,
    pub(crate) models: Models,
    pub(crate) web: Web,
    setup: Setup,
}

impl Wiring {
    pub(crate) fn new(app: App, models: Models, opening: &Opening) -> Self {
        let (settings, folders) = (&app.config.settings, &app.config.folders);
        let mut limits = Limits::default();
        limits.steps = settings.max_steps;
        limits.tokens = settings.max_tokens;
        limits.cost_usd = settings.max_cost;
        limits.time = settings.max_time;
        let setup = Setup {
            places: Places {
                workspace: app.workspace.clone(),
                config: folders.config.clone(),
                home: folders.home.clone(),
                hidden: app.policy.hidden(),
            },
            sessions: app.sessions(),
            checkpoints: app.checkpoints(),
            saves: opening.saves,
            audience: opening.audience,
            limits,
            check: settings.check.clone(),
            answer_schema: opening.answer_schema.clone(),
        };
        Self { web: crate::web::web(&app.config), app, models, setup }
    }

    /// What an agent under `policy` is told of its permissions and limits.
    pub(crate) fn briefing_for(&self, policy: &Policy) -> String {
        let Limits { steps, tokens, cost_usd, time, .. } = self.setup.limits;
        let limits = [
            steps.map(|steps| format!("{steps} replies")),
            tokens.map(|tokens| format!("{tokens} tokens")),
            cost_usd.map(|cost| format!("${cost}")),
            time.map(|time| format!("{time:?}")),
        ];
        let limits = limits.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let sentences = [
            Some(policy.briefing()),
            (self.setup.audience == Audience::Nobody)
                .then(|| "Nobody can answer questions.".into()),
            (!limits.is_empty()).then(|| format!("The task is stopped after {limits}.")),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Whether the session offers the tool `name`. A resumed one keeps the tools that it began with.
    fn offers(&self, needs: &Needs, name: &str) -> bool {
        let set = &self.app.config.settings.tools;
        match &needs.resumed_tools {
            Some(began_with) => {
                began_with.iter().any(|spec| spec.name == name)
                    && (*set == Tools::All || toolbox::offers(set, name))
            }
            None if *set == Tools::All && self.models.in_use().is_stepwise => {
                agentry_stepwise::TOOLS.contains(&name) || name.starts_with("mcp")
            }
            None => toolbox::offers(set, name),
        }
    }
}

#[async_trait]
impl Host for Wiring {
    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn equip(self: Arc<Self>, needs: Needs) -> Result<Equipment, String> {
        let App { config, workspace, policy } = &self.app;
        let shell = Shell::new(workspace, toolbox::shell_options(config));
        let window = self.model().info().context_window;
        let outside =
            Outside::of_session(&self.app, &needs, window, |name| self.offers(&needs, name));
        let all = [toolbox::workspace_tools(workspace, &shell, &self.web), outside.tools.clone()]
            .concat();
        let (mut tools, mut readers, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for tool in all.into_iter().chain(needs.ask_user.clone()) {
            let spec = tool.spec();
            if matches!(spec.kind, ToolKind::Read | ToolKind::Search) {
                readers.push(tool.clone());
            }
            if self.offers(&needs, &spec.name) {
                tools.push(tool);
                names.push(spec.name);
            }
        }
        if needs.resumed_tools.is_some() && config.settings.tools != Tools::All {
            needs.events.notice(Level::Info, "A resumed session can lose tools, but gains none.");
        }

        let mut agent_types = Vec::new();
        if config.settings.subagent_depth > 0 && self.offers(&needs, "spawn_subagent") {
            let roles = children::roles(&needs);
            agent_types.extend(
                roles.iter().map(|role| Choice {
                    value: role.name.clone(),
                    detail: role.description.clone(),
                }),
            );
            let factory = Children::of_main_agent(
                self.clone(),
                needs.clone(),
                shell.clone(),
                names,
                &outside.tools,
            );
            tools.push(
                Orchestrator::new(Arc::new(factory), roles).after_id(needs.last_agent).tool(),
            );
        }

        let dispatcher = needs
            .dispatcher
            .with_tools(tools)
            .with_unlisted(outside.unlisted())
            .with_gate(Arc::new(policy.clone()))
            .with_hook(toolbox::hooks(config, workspace));
        let check = self.setup.check.iter().map(|check| {
            format!(" If you change files, `{check}` is run when you finish, and must pass.")
        });
        let prompt = Prompt {
            places: &self.setup.places,
            tools: dispatcher.specs(),
            role: None,
            limits: &(self.briefing() + &check.collect::<String>()),
            skills: &needs.library.skills,
            window,
            is_brief: self.models.in_use().is_stepwise,
        };
        // A script's prompt may be someone else's text, so its mentions approve nothing.
        let mentions = if self.setup.audience == Audience::Nobody {
            policy.clone()
        } else {
            policy.approved()
        };
        Ok(Equipment {
            system: prompt.build(&needs.events),
            dispatcher,
            personal: Dispatcher::new([shell.bash_with_ceiling(PERSONAL_CEILING)])
                .with_gate(Arc::new(policy.approved())),
            reader: Dispatcher::new(readers)
                .with_gate(Arc::new(mentions))
                .with_hook(toolbox::hooks(config, workspace)),
            agent_types,
            close: Box::new(|| {
                Box::pin(async move {
                    shell.shutdown().await;
                    outside.close().await;
                })
            }),
        })
    }

    fn model(&self) -> Arc<dyn Model> {
        self.models.in_use().model(&self.setup.places, &self.app.policy)
    }

    async fn switch_model(&self, name: &str) -> Result<(), String> {
        self.models.switch(name).await.map_err(|error| error.to_string())
    }

    async fn list_models(&self) -> Result<Vec<Choice>, String> {
        self.models.list().await.map_err(|error| error.to_string())
    }

    fn mode(&self) -> Mode {
        self.app.policy.mode()
    }

    fn set_mode(&self, mode: Mode) {
        self.app.policy.set_mode(mode);
    }

    fn has_sandbox(&self) -> bool {
        agentry_sandbox::is_available()
    }

    fn briefing(&self) -> String {
        self.briefing_for(&self.app.policy)
    }

    fn describe_permissions(&self) -> String {
        self.app.policy.describe()
    }

    async fn turn_finished(&self, event: &Event, events: &Events) {
        toolbox::hooks(&self.app.config, &self.app.workspace).turn_finished(event, events).await;
    }
}
