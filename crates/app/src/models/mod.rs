//! The model, from the settings.

mod connection;
mod local;
mod settings;
mod step;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use agentry_config::Config;
use agentry_model::{Chooser, LocalModel};
use agentry_protocol::Model;

use self::connection::Connection;
use crate::Error;

const NO_MODEL: &str = "No model is configured. Do one of these:
  no account      agent --local
  a hosted model  set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY or the like
  your own server set OPENAI_BASE_URL and AGENT_MODEL, or start Ollama, LM Studio, llama.cpp or vLLM";

/// The model in use, and the way to others.
pub struct Models {
    config: Arc<Config>,
    chooser: Chooser,
    /// What the run began with. Its server may have no name or address that would lead back to it.
    first: Connection,
    state: Mutex<State>,
    /// The engine of `--local`, which ends with this.
    local: Option<LocalModel>,
}

struct State {
    current: Connection,
    /// By the name that was asked for. Agents on one model share a client, and so its rate limit.
    others: HashMap<String, Connection>,
}

/// Whoever watches while a model is found and started. By default, nobody.
pub trait Guide: Sync {
    /// Shows a line.
    fn tell(&self, _line: &str) {}

    /// Is given a line on the work under way about once a second, and `None` when that work ends.
    fn progress(&self, _line: Option<&str>) {}

    /// Asks a question that takes yes or no.
    fn confirm(&self, _question: &str) -> bool {
        false
    }

    /// Asks for one of `options`.
    fn pick(&self, _question: &str, _options: &[String]) -> Option<usize> {
        None
    }
}

struct Nobody;

impl Guide for Nobody {}

impl Models {
    /// Chooses the model, asking nothing.
    ///
    /// # Errors
    /// As [`Models::find`], and if there is none.
    pub async fn choose(config: &Arc<Config>) -> Result<Self, Error> {
        Self::find(config, &Nobody).await?.ok_or_else(Self::none_configured)
    }

    /// The model that the settings name, or else that of a server already running on this machine.
    ///
    /// # Errors
    /// If the settings are wrong or incomplete, or a server that has to be asked or started fails.
    pub async fn find(config: &Arc<Config>, guide: &dyn Guide) -> Result<Option<Self>, Error> {
        let chooser = settings::chooser(config)?;
        let named = config.settings.model.as_deref();
        let mut model = named.map(|name| (name.to_owned(), config.origin("model").to_string()));
        let mut local = None;
        let (provider, source) = if let Some(wanted) = &config.settings.local {
            let (started, provider) = local::start(config, wanted, guide).await?;
            let source = config.origin("local").to_string();
            model = provider.default_model().map(|name| (name.into(), source.clone()));
            local = Some(started);
            (provider, source)
        } else if let Some(chosen) = settings::provider(config, &chooser)? {
            chosen
        } else if let Some(provider) = chooser.running(named).await.map_err(Error::usage)? {
            let (name, url) = (provider.name(), provider.base_url().unwrap_or_default());
            guide.tell(&format!("Using {name}, which is running at {url}."));
            (provider, "found running".into())
        } else {
            return Ok(None);
        };
        let provider = settings::with_wire(provider, config.settings.wire);
        let first = Connection::open(config, (provider, source), model, guide).await?;
        let state = Mutex::new(State { current: first.clone(), others: HashMap::new() });
        Ok(Some(Self { config: config.clone(), chooser, first, state, local }))
    }

    /// The error that says what to set when nothing is.
    pub fn none_configured() -> Error {
        Error::usage(NO_MODEL)
    }

    /// The name and the key variable of each hosted provider for which a key is enough.
    pub fn hosted_providers() -> Vec<(String, String)> {
        let built_in = Chooser::new(|_| None);
        let all = built_in.providers().filter(|provider| provider.default_model().is_some());
        all.filter_map(|it| Some((it.name().into(), it.key_variable()?.into()))).collect()
    }

    /// The model in use, and how it was chosen.
    pub fn in_use(&self) -> Connection {
        self.state().current.clone()
    }

    /// The address that the provider in use has unless a flag or a variable moves it.
    pub fn usual_address(&self) -> Option<String> {
        let provider = self.in_use().provider;
        self.chooser.providers().find(|usual| usual.name() == provider.name())?.base_url()
    }

    /// Another model, for a child agent.
    pub(crate) async fn named(&self, name: &str) -> Result<Connection, Error> {
        if let Some(known) = self.state().others.get(name) {
            return Ok(known.clone());
        }
        let other = self.other(name).await?;
        Ok(self.state().others.entry(name.into()).or_insert(other).clone())
    }

    pub(crate) async fn switch(&self, name: &str) -> Result<(), Error> {
        let current = self.other(name).await?;
        *self.state() = State { current, others: HashMap::new() };
        Ok(())
    }

    pub(crate) async fn list(&self) -> Result<Vec<agentry_protocol::Choice>, Error> {
        let offers =
            self.in_use().client.models().await.map_err(|error| Error::Provider(error.message))?;
        let entries = offers.into_iter().map(|offer| agentry_protocol::Choice {
            detail: offer
                .context_window
                .map(|tokens| format!("{tokens} tokens"))
                .unwrap_or_default(),
            value: offer.name,
        });
        Ok(entries.collect())
    }

    /// The model that `name` means: `MODEL`, `PROVIDER` or `PROVIDER MODEL`.
    async fn other(&self, name: &str) -> Result<Connection, Error> {
        const SOURCE: &str = "the model's name";
        let (name, current) = (name.trim(), self.in_use());
        if name == current.client.info().name {
            return Ok(current);
        }
        let (word, model) = match name.split_once(char::is_whitespace) {
            Some((word, model)) => (word, Some(model.trim())),
            None => (name, None),
        };
        let known = [&current, &self.first].into_iter().find(|it| it.provider.name() == word);
        let is_named = known.is_some() || self.chooser.providers().any(|it| it.name() == word);
        // On Ollama `mistral` is a model, and must not send the conversation to Mistral.
        let is_provider = model.is_some() || is_named && !current.offers(word).await;
        let (provider, model) = match known {
            _ if !is_provider => (current.provider.clone(), Some(name)),
            Some(known) if model.is_none_or(|model| model == known.client.info().name) => {
                return Ok(known.clone());
            }
            Some(known) => (known.provider.clone(), model),
            None => (self.chooser.named(word, None).map_err(Error::usage)?, model),
        };
        if self.local.is_some() && provider.base_url() == self.first.provider.base_url() {
            return Err(Error::usage(
                "--local runs one model. Name another provider's as `PROVIDER MODEL`.",
            ));
        }
        let model = model.map(|model| (model.into(), SOURCE.into()));
        Connection::open(&self.config, (provider, SOURCE.into()), model, &Nobody).await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The environment variables that hold providers' keys. Commands never see them.
pub(crate) fn key_variables(config: &Config) -> Vec<String> {
    // Every shell, server, hook and child agent asks, and finding them builds each provider.
    static BUILT_IN: LazyLock<Vec<String>> =
        LazyLock::new(|| Chooser::new(|_| None).key_variables());
    let own = config.settings.providers.values().filter_map(|provider| provider.key_env.clone());
    BUILT_IN.iter().cloned().chain(own).collect()
}
