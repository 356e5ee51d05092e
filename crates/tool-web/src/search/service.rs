//! The search services, and where to find them.

use std::fmt;

use serde::Serialize;

use crate::address::Target;

/// A kind of search service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Tavily. Without a key it has a small allowance.
    Tavily,
    /// Brave Search. It needs a key.
    Brave,
    /// Exa. Without a key it has a small allowance.
    Exa,
    /// A SearXNG instance. It needs an endpoint.
    Searxng,
}

impl Backend {
    /// Every kind, with a server of one's own first. More may be added.
    pub const ALL: &[Self] = &[Self::Searxng, Self::Tavily, Self::Brave, Self::Exa];

    /// The environment variable that usually holds its key or, for SearXNG, its address.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Tavily => "TAVILY_API_KEY",
            Self::Brave => "BRAVE_API_KEY",
            Self::Exa => "EXA_API_KEY",
            Self::Searxng => "SEARXNG_URL",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tavily => "Tavily",
            Self::Brave => "Brave",
            Self::Exa => "Exa",
            Self::Searxng => "SearXNG",
        })
    }
}

/// A search service to use.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Service {
    pub(super) backend: Backend,
    pub(super) key: Option<String>,
    endpoint: Option<String>,
}

impl Service {
    /// The service at its usual address, with no key.
    pub fn new(backend: Backend) -> Self {
        Self { backend, key: None, endpoint: None }
    }

    /// The service as `lookup` sets it up, if that knows its [`Backend::variable`].
    pub fn from_variable(
        backend: Backend,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Option<Self> {
        let value = lookup(backend.variable()).filter(|value| !value.trim().is_empty())?;
        Some(match backend {
            Backend::Searxng => Self::new(backend).endpoint(&value),
            _ => Self::new(backend).key(&value),
        })
    }

    /// Its API key.
    pub fn key(mut self, key: &str) -> Self {
        self.key = Some(key.trim().to_owned()).filter(|key| !key.is_empty());
        self
    }

    /// The whole address that queries go to. For SearXNG, the instance's base address will do.
    pub fn endpoint(mut self, url: &str) -> Self {
        self.endpoint = Some(url.to_owned());
        self
    }

    pub(crate) fn target(&self) -> Result<Target, String> {
        let url = match (self.endpoint.as_deref(), self.backend, &self.key) {
            (_, Backend::Brave, None) => return Err("It needs a key; set BRAVE_API_KEY.".into()),
            (Some(endpoint), ..) => endpoint,
            (None, Backend::Tavily, _) => "https://api.tavily.com/search",
            (None, Backend::Brave, _) => "https://api.search.brave.com/res/v1/web/search",
            (None, Backend::Exa, Some(_)) => "https://api.exa.ai/search",
            (None, Backend::Exa, None) => "https://mcp.exa.ai/mcp",
            (None, Backend::Searxng, _) => {
                return Err("It needs an instance's address; set SEARXNG_URL.".into());
            }
        };
        Target::parse(url).map_err(|error| error.to_string())
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("backend", &self.backend)
            .field("key", &self.key.as_ref().map(|_| "…"))
            .field("endpoint", &self.endpoint)
            .finish()
    }
}
