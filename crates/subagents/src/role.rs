//! The types of child agent.

/// A type of child agent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// What the parent calls it.
    pub name: String,
    /// When the parent should use it, in a few words.
    pub description: String,
    /// Who it is and how it reports, for its system prompt.
    pub prompt: String,
    /// What it may change. A [`Factory`](crate::Factory) enforces this.
    pub access: Access,
    /// The tools that it is limited to, among those that its access allows.
    pub tools: Option<Vec<String>>,
    /// Its model, if not the parent's.
    pub model: Option<String>,
}

/// What a child may change. Never more than its parent may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Nothing: no edit tools, and commands run in a read-only sandbox.
    ReadOnly,
    /// It has no edit tools, but its commands may write, as builds and tests do.
    Commands,
    /// Whatever its parent may.
    Full,
}

impl Role {
    /// A role with its parent's tools and model.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        prompt: impl Into<String>,
    ) -> Self {
        let (name, description, prompt) = (name.into(), description.into(), prompt.into());
        Self { name, description, prompt, access: Access::Full, tools: None, model: None }
    }

    /// Whether `name` means this role. Case does not count, nor `-` against `_` or a space.
    pub fn is_called(&self, name: &str) -> bool {
        let plain = |name: &str| name.replace(['_', ' '], "-").to_lowercase();
        plain(&self.name) == plain(name)
    }

    /// `explorer`, `verifier`, `code-reviewer` and `general`.
    pub fn built_in() -> Vec<Self> {
        [
            (
                "explorer",
                "researches, read-only",
                include_str!("../prompts/explorer.md"),
                Access::ReadOnly,
            ),
            ("verifier", "runs checks", include_str!("../prompts/verifier.md"), Access::Commands),
            (
                "code-reviewer",
                "finds faults, read-only",
                include_str!("../prompts/code-reviewer.md"),
                Access::ReadOnly,
            ),
            ("general", "has your tools", include_str!("../prompts/general.md"), Access::Full),
        ]
        .map(|(name, description, prompt, access)| Self {
            access,
            ..Self::new(name, description, prompt)
        })
        .into()
    }
}
