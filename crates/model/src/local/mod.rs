//! A model on this machine: its weights, the `llama-server` program, and the running server.

mod default;
mod download;
mod gguf;
mod hub;
mod logged;
mod program;
mod server;
mod weights;

use std::path::{Path, PathBuf};

use agentry_protocol::{ModelError, ModelErrorKind};

use self::hub::Hub;
use self::logged::Logged;
use self::program::{Installer, Program};
use self::weights::Weights;
use crate::{Provider, SetupError};

/// A GGUF model under a `llama-server` of our own, which ends when this is dropped and when this
/// process dies. It needs the `local` feature.
///
/// Each step that is large or lasting is a call of its own, so that a person can be asked first:
/// [`install`](Self::install), [`download`](Self::download), then [`start`](Self::start). A
/// [`BadRequest`](ModelErrorKind::BadRequest) is a mistake in what was given or in the set-up.
#[derive(Debug)]
pub struct LocalModel {
    name: String,
    weights: Weights,
    hub: Hub,
    cache: PathBuf,
    search: Vec<PathBuf>,
    server: Option<Logged>,
}

impl LocalModel {
    /// Looks for `model`: a GGUF file, a Hugging Face repository as `OWNER/NAME[:QUANTISATION]`, or
    /// a link to either there. `None` is a default that suits this machine's memory. The hub is
    /// contacted only for a model that is not here yet.
    ///
    /// Models, logs and an installed llama.cpp go under `cache`. The `environment` is asked for
    /// `PATH`, `HOME`, `HF_ENDPOINT` and `HF_TOKEN`.
    pub async fn find(
        model: Option<&str>,
        cache: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let name = match (model.unwrap_or_else(|| default::model()), environment("HOME")) {
            (path, Some(home)) if path.starts_with("~/") => path.replacen('~', &home, 1),
            (name, _) => name.to_owned(),
        };
        let hub =
            Hub::new(environment("HF_ENDPOINT").as_deref(), environment("HF_TOKEN").as_deref());
        let hub = hub.map_err(|error| mistake(format!("HF_ENDPOINT: {error}")))?;
        let search = environment("PATH").iter().flat_map(std::env::split_paths).collect();
        let folder = cache.join("models");
        let weights = match Weights::on_disk(&name, &folder).map_err(mistake)? {
            Some(weights) => weights,
            None => Weights::on_hub(&name, &folder, &hub).await.map_err(unavailable)?,
        };
        let found = Self { name, weights, hub, cache: cache.into(), search, server: None };
        match found.program() {
            Err(missing) if found.installer().is_none() => Err(missing),
            _ => Ok(found),
        }
    }

    /// The file or the repository.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The command that [`install`](Self::install) would run, or `None` if `llama-server` is there.
    pub fn install_command(&self) -> Option<String> {
        self.installer().map(|installer| installer.to_string())
    }

    /// Installs llama.cpp with a package manager, unless it is there.
    pub async fn install(&self) -> Result<(), ModelError> {
        let Some(installer) = self.installer() else { return Ok(()) };
        installer.run(&self.cache.join("install.log")).await.map_err(unavailable)?;
        self.program().map(drop).map_err(|_| {
            mistake(format!("`{installer}` put llama-server elsewhere; add its folder to PATH"))
        })
    }

    /// The bytes that [`download`](Self::download) would fetch, or `None` if the model is ready.
    pub fn missing_bytes(&self) -> Option<u64> {
        self.weights.missing_bytes()
    }

    /// Fetches what is missing, going on from where an earlier download stopped. `progress` is given
    /// the bytes on disk and the bytes in all.
    pub async fn download(&mut self, progress: impl Fn(u64, u64) + Sync) -> Result<(), ModelError> {
        self.weights.download(&self.hub, &progress).await.map_err(unavailable)
    }

    /// Starts the server on loopback and waits until it is ready. Returns the way to it, with a key
    /// and a default model. The `context_window` is at most what the model was trained for.
    pub async fn start(&mut self, context_window: Option<u64>) -> Result<Provider, ModelError> {
        self.server = None;
        let (program, log) = (self.program()?, self.cache.join("llama-server.log"));
        let started = server::start(&program, &self.weights, context_window, &log).await;
        let (process, provider) = started.map_err(unavailable)?;
        self.server = Some(process);
        Ok(provider)
    }

    fn program(&self) -> Result<Program, ModelError> {
        Program::find(&self.search, &self.prefix()).ok_or_else(|| {
            mistake(
                "llama-server is not on PATH; install llama.cpp \
                 (https://github.com/ggml-org/llama.cpp), or one of brew, micromamba, conda and pixi",
            )
        })
    }

    /// The way to get the program, if it is missing.
    fn installer(&self) -> Option<Installer> {
        self.program().err().and_then(|_| Installer::find(&self.search, &self.prefix()))
    }

    fn prefix(&self) -> PathBuf {
        self.cache.join("llama.cpp")
    }
}

fn mistake(cause: impl ToString) -> ModelError {
    ModelError::new(ModelErrorKind::BadRequest, cause.to_string())
}

fn unavailable(cause: SetupError) -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, cause.0)
}

fn file_error(path: &Path) -> impl Fn(std::io::Error) -> SetupError {
    move |error| SetupError(format!("{}: {error}", path.display()))
}
