//! Builds child agents: never with more tools or permissions than their parent.

mod cleanup;
mod prompts;

use std::sync::Arc;

use agentry_checkpoint::{Checkpoints, Isolated};
use agentry_context::{Compactor, NestedInstructions, Places, Prompt};
use agentry_conversation::{Host, Needs};
use agentry_engine::{Agent, Dispatcher};
use agentry_policy::Policy;
use agentry_protocol::{Events, Inbox, Level, Tool, ToolError, ToolKind, async_trait};
use agentry_subagents::{Access, Child, Factory, Role, Spawn};
use agentry_tool_shell::Shell;
use agentry_workspace::Workspace;

use self::cleanup::Cleanup;
use self::prompts::SiblingPrompts;
use crate::host::Wiring;
use crate::toolbox;

/// The built-in roles, then the person's and the project's. One that takes a built-in name takes
/// its place, and its limits.
pub(crate) fn roles(needs: &Needs) -> Vec<Role> {
    let mut roles = Role::built_in();
    for file in &needs.library.agents {
        let mut role = Role::new(&file.name, &file.description, &file.prompt);
        role.tools.clone_from(&file.tools);
        role.model.clone_from(&file.model);
        if let Some(unknown) = file.tools.iter().flatten().find(|name| !toolbox::is_known(name)) {
            let warning = format!(
                "The subagent type {} is skipped: there is no tool {unknown:?}.",
                file.name
            );
            needs.events.notice(Level::Warning, warning);
        } else if let Some(built_in) =
            roles.iter_mut().find(|built_in| built_in.is_called(&role.name))
        {
            role.access = built_in.access;
            *built_in = role;
        } else {
            roles.push(role);
        }
    }
    roles
}

/// What one agent can hand on to its children.
#[derive(Clone)]
pub(crate) struct Children {
    wiring: Arc<Wiring>,
    needs: Arc<Needs>,
    places: Places,
    policy: Policy,
    shell: Shell,
    checkpoints: Checkpoints,
    /// Has the approver and the snapshots for this workspace, and no tools.
    dispatcher: Dispatcher,
    tool_names: Arc<[String]>,
    /// The tools of MCP servers, which may change anything.
    outside: Arc<[Arc<dyn Tool>]>,
    prompts: Arc<SiblingPrompts>,
    /// How many more generations there may be.
    depth: u64,
}

impl Children {
    pub(crate) fn of_main_agent(
        wiring: Arc<Wiring>,
        needs: Needs,
        shell: Shell,
        tool_names: Vec<String>,
        outside: &[Arc<dyn Tool>],
    ) -> Self {
        Self {
            places: wiring.setup().places.clone(),
            policy: wiring.app.policy.clone(),
            depth: wiring.app.config.settings.subagent_depth,
            checkpoints: needs.checkpoints.clone(),
            dispatcher: needs.dispatcher.clone(),
            tool_names: tool_names.into(),
            outside: outside.into(),
            prompts: Arc::default(),
            needs: Arc::new(needs),
            wiring,
            shell,
        }
    }

    /// What a child has, which is also all that it can hand on, and its tools.
    fn descend(
        &self,
        role: &Role,
        copy: Option<&Isolated>,
    ) -> Result<(Self, Vec<Arc<dyn Tool>>), ToolError> {
        let mut child = Self { depth: self.depth - 1, prompts: Arc::default(), ..self.clone() };
        if let Some(copy) = copy {
            let workspace = Workspace::open(copy.root())
                .and_then(|root| crate::configured(root, &self.wiring.app.config));
            child.places.workspace = workspace.map_err(ToolError::new)?;
            child.dispatcher = child.dispatcher.with_snapshots(copy.snapshots());
            child.policy = self.policy.child(&child.places.workspace);
            child.places.hidden = child.policy.hidden();
            child.checkpoints = Checkpoints::temporary(&child.places.workspace, Events::default());
        }
        if role.access == Access::ReadOnly {
            child.policy = child.policy.read_only();
        }
        child.shell = self.shell.child(&child.places.workspace);

        let mut names = Vec::new();
        let mut tools =
            toolbox::workspace_tools(&child.places.workspace, &child.shell, &self.wiring.web);
        if role.access == Access::Full {
            tools.extend_from_slice(&self.outside);
        }
        tools.retain(|tool| {
            let spec = tool.spec();
            let is_named = role.tools.as_ref().map(|wanted| wanted.contains(&spec.name));
            let inherited = self.tool_names.contains(&spec.name)
                || is_named == Some(true)
                    && self.tool_names.iter().any(|name| toolbox::covers(name, &spec.name));
            let kept = inherited
                && is_named != Some(false)
                && (role.access == Access::Full
                    || !matches!(spec.kind, ToolKind::Edit | ToolKind::Plan));
            names.extend(kept.then_some(spec.name));
            kept
        });
        child.tool_names = names.into();
        Ok((child, tools))
    }
}

#[async_trait]
impl Factory for Children {
    async fn build(&self, spawn: Spawn<'_>) -> Result<Child, ToolError> {
        let Spawn { role, task, tag, isolated, events, orchestrator, .. } = spawn;
        let connection = match &role.model {
            Some(name) => self.wiring.models.named(name).await.map_err(ToolError::new)?,
            None => self.wiring.models.in_use(),
        };
        let copy = if isolated {
            let copy = self.checkpoints.isolate().await.map_err(ToolError::new)?;
            Some(copy.rescuing_to(toolbox::spill_folder(&self.wiring.app.config)))
        } else {
            None
        };
        let (child, mut tools) = self.descend(role, copy.as_ref())?;
        if child.depth > 0
            && role
                .tools
                .as_ref()
                .is_none_or(|wanted| wanted.iter().any(|name| name == "spawn_subagent"))
        {
            tools.push(orchestrator.clone().with_factory(Arc::new(child.clone())).tool());
        }

        let inbox = Inbox::default();
        let nested =
            NestedInstructions::new(child.places.clone(), &[], inbox.clone(), events.clone());
        let dispatcher =
            child.dispatcher.clone().with_tools(tools).with_gate(Arc::new(child.policy.clone()));
        let mut limits = self.wiring.briefing_for(&child.policy);
        if isolated {
            limits += &format!(
                "\nThis workspace is your own copy of {}, and is merged back when you finish. Where your task names a path there, use the same path here.",
                self.places.workspace.root().display()
            );
        }
        let model = connection.model(&child.places, &child.policy);
        let window = model.info().context_window;
        let prompt = Prompt {
            places: &child.places,
            tools: dispatcher.specs(),
            role: Some(&role.prompt),
            limits: &limits,
            skills: &self.needs.library.skills,
            window,
            is_brief: connection.is_stepwise,
        };
        // The person has already been warned of any unusable instruction file.
        let system = if isolated {
            prompt.build(&Events::default())
        } else {
            self.prompts.build(&role.name, &prompt)
        };
        // Four bytes a token errs on the side of trying.
        let tokens = (system.len() + task.len()) as u64 / 4;
        if tokens > window {
            return Err(ToolError::new(format!(
                "The task and the type's prompt have about {tokens} tokens, and the subagent's window {window}. Name files instead of quoting them."
            )));
        }
        let hooks = toolbox::hooks(&self.wiring.app.config, &child.places.workspace);
        let (state_of, id) = (self.needs.child_state.clone(), tag.id);
        let mut agent = Agent::new(model, dispatcher.with_hook(hooks).with_hook(Arc::new(nested)))
            .with_system(system)
            .with_inbox(inbox)
            .with_window(Arc::new(Compactor::new(move || state_of(id))))
            .with_budget(self.needs.budget.clone());
        if let Some(log) = &self.needs.log {
            agent = agent.with_journal(log.child(tag));
        }
        let in_workspace = self.places.workspace.root() == self.wiring.app.workspace.root();
        let cleanup = Cleanup {
            shell: child.shell,
            copy,
            warnings: events.clone(),
            changes: if in_workspace { events } else { Events::default() },
        };
        Ok(Child::new(agent).with_teardown(Box::new(cleanup)))
    }
}
