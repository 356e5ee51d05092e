//! A model on this machine: its weights, the engine that runs them, and the running server.

mod conversion;
mod default;
mod download;
mod engine;
mod hub;
mod install;
mod logged;
mod machine;
mod names;
mod release;
mod remote;
mod server;
mod store;
mod template;
mod weights;

use std::fs::{self, File, TryLockError};
use std::path::Path;

use agentry_gguf::Summary;
use agentry_protocol::{ModelError, ModelErrorKind};

use self::engine::{Engine, Folders};
use self::hub::{Hub, HubError};
use self::install::Installer;
use self::machine::Gpu;
use self::release::Release;
use self::server::{Launch, Running};
use self::weights::Weights;
use crate::quirks::Quirk;
use crate::{Provider, SetupError};

/// A model under a `llama-server` or an Ollama of our own, which ends when this is dropped and when
/// this process dies. It needs the `local` feature.
///
/// Each step that is large or lasting is a call of its own, so that a person can be asked first:
/// [`install`](Self::install), [`download`](Self::download), [`convert`](Self::convert), then
/// [`start`](Self::start). A [`BadRequest`](ModelErrorKind::BadRequest) is a mistake in what was
/// given or in the set-up.
#[derive(Debug)]
pub struct LocalModel {
    name: String,
    weights: Weights,
    folders: Folders,
    gpu: Gpu,
    release: Option<Release>,
    notices: Vec<String>,
    server: Option<Running>,
}

impl LocalModel {
    /// Looks for `model`: a GGUF file, a Hugging Face repository as `OWNER/NAME[:QUANTISATION]`, or
    /// a link to either there. A repository holds GGUF files, or safetensors of the Llama or SmolLM
    /// family. `None` is a default that suits this machine's memory: one that is here, or else the
    /// best that the hub does not refuse. The hub is contacted only for a model that is not here yet.
    ///
    /// Models, logs and an installed engine go under `cache`. The `environment` is asked for `PATH`,
    /// `HOME`, `HF_ENDPOINT`, `HF_TOKEN` and `AGENT_LLAMA_RELEASE`.
    pub async fn find(
        model: Option<&str>,
        cache: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let hub =
            Hub::new(environment("HF_ENDPOINT").as_deref(), environment("HF_TOKEN").as_deref());
        let hub = hub.map_err(|error| mistake(format!("HF_ENDPOINT: {error}")))?;
        let gpu = Gpu::find();
        let release = Release::for_this_machine(environment("AGENT_LLAMA_RELEASE").as_deref(), gpu);
        let search = environment("PATH").iter().flat_map(std::env::split_paths).collect();
        let cache = std::path::absolute(cache).map_err(mistake)?;
        let (folder, mut notices) = (cache.join("models"), Vec::new());
        let (name, weights) = match (model, environment("HOME")) {
            (None, _) => best_default(&folder, &hub, &mut notices).await?,
            (Some(path), Some(home)) if path.starts_with("~/") => {
                named(path.replacen('~', &home, 1), &folder, &hub).await?
            }
            (Some(name), _) => named(name.into(), &folder, &hub).await?,
        };
        let folders = Folders { search, cache, needs_llama_cpp: weights.has_several_parts() };
        let found = Self { name, weights, folders, gpu, release, notices, server: None };
        match found.engine() {
            Err(missing) if found.installer().is_none() => Err(missing),
            _ => Ok(found),
        }
    }

    /// The file or the repository.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a person should know of the steps since the last call: a default that was passed over,
    /// or an engine that is far slower than this machine could be.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// What [`install`](Self::install) would run or download, or `None` if an engine is there.
    pub fn install_command(&self) -> Option<String> {
        self.installer().map(|installer| installer.to_string())
    }

    /// Installs an engine with a package manager, or from its makers' release, unless one is there.
    pub async fn install(&self) -> Result<(), ModelError> {
        let Some(installer) = self.installer() else { return Ok(()) };
        installer.run(&self.folders).await.map_err(unavailable)?;
        self.engine().map(drop).map_err(|_| {
            mistake(format!("`{installer}` put its program elsewhere; add that folder to PATH"))
        })
    }

    /// The bytes that [`download`](Self::download) would fetch, or `None` if all is here.
    pub fn missing_bytes(&self) -> Option<u64> {
        self.weights.missing_bytes()
    }

    /// Fetches what is missing, going on from where an earlier download stopped. `progress` is given
    /// the bytes on disk and the bytes in all.
    pub async fn download(&mut self, progress: impl Fn(u64, u64) + Sync) -> Result<(), ModelError> {
        self.weights.download(&progress).await.map_err(unavailable)
    }

    /// About how many bytes [`convert`](Self::convert) would write, or `None` if it has nothing to do.
    pub fn converted_bytes(&self) -> Option<u64> {
        self.weights.converted_bytes()
    }

    /// Turns downloaded safetensors into one quantised GGUF file, and deletes them. `progress` is
    /// given the bytes written and the bytes in all. [`start`](Self::start) does this if need be.
    pub async fn convert(&mut self, progress: impl Fn(u64, u64) + Sync) -> Result<(), ModelError> {
        self.weights.convert(&progress).await.map_err(unavailable)
    }

    /// Starts the server on loopback and waits until it is ready. Returns the way to it, with a
    /// default model. The `context_window` is at most what the model was trained for.
    pub async fn start(&mut self, context_window: Option<u64>) -> Result<Provider, ModelError> {
        self.server = None;
        let engine = self.engine()?;
        self.convert(|_, _| {}).await?;
        let launch = Launch::new(&engine, &self.weights, context_window, &self.folders.cache);
        let (running, mut provider) =
            launch.map_err(unavailable)?.start().await.map_err(unavailable)?;
        if machine::has_avx2() && server::lacks_vector_instructions(&running.process.first_words())
        {
            self.notices.push(self.slow_build_warning(&engine));
        }
        provider.quirks.push(Quirk::StatedSampling);
        if matches!(self.gpu, Gpu::Absent | Gpu::Vulkan) {
            // Thinking takes minutes a step on a processor, and most Vulkan devices are built into one.
            provider.quirks.push(Quirk::ThinksOnlyIfAsked);
        }
        self.server = Some(running);
        Ok(provider)
    }

    fn slow_build_warning(&self, engine: &Engine) -> String {
        let prefix = engine.program.ancestors().find(|it| it.parent() == Some(&self.folders.cache));
        let remedy =
            prefix.map_or("Take it off PATH".into(), |it| format!("Delete {}", it.display()));
        format!(
            "warning: {} was built without AVX2, which this processor has, so it writes several \
             times slower than it could. {remedy}, and a faster engine is offered.",
            engine.program.display()
        )
    }

    fn engine(&self) -> Result<Engine, ModelError> {
        self.folders.engine().ok_or_else(|| {
            mistake(
                "llama-server is not on PATH; install llama.cpp \
                 (https://github.com/ggml-org/llama.cpp), or one of brew, micromamba, conda and pixi",
            )
        })
    }

    /// The way to get an engine, if one is missing.
    fn installer(&self) -> Option<Installer> {
        if self.engine().is_ok() {
            return None;
        }
        Installer::find(&self.folders, self.gpu, self.release.clone())
    }
}

/// The model that the user has named. No other takes its place.
async fn named(name: String, folder: &Path, hub: &Hub) -> Result<(String, Weights), ModelError> {
    let weights = match Weights::on_disk(&name, folder).map_err(mistake)? {
        Some(weights) => weights,
        None => Weights::on_hub(&name, folder, hub).await.map_err(hub_error)?,
    };
    Ok((name, weights))
}

/// The best default that is in `folder`, or else the best that the hub gives.
async fn best_default(
    folder: &Path,
    hub: &Hub,
    notices: &mut Vec<String>,
) -> Result<(String, Weights), ModelError> {
    let defaults = default::models();
    for name in &defaults {
        if let Some(weights) = Weights::on_disk(name, folder).map_err(mistake)? {
            return Ok(((*name).into(), weights));
        }
    }
    let mut refusals = Vec::new();
    for name in defaults {
        let offered = async {
            let weights = Weights::on_hub(name, folder, hub).await?;
            weights.probe(name, hub).await.map(|()| weights)
        };
        match offered.await {
            Ok(weights) => {
                notices.extend(
                    refusals.iter().map(|refusal| format!("{refusal}; trying the next default.")),
                );
                return Ok((name.into(), weights));
            }
            Err(HubError::Refused(refusal) | HubError::Unusable(refusal)) => {
                refusals.push(refusal.0)
            }
            Err(error) => return Err(hub_error(error)),
        }
    }
    Err(unavailable(SetupError(format!("no default can be had:\n  {}", refusals.join("\n  ")))))
}

fn hub_error(error: HubError) -> ModelError {
    match error {
        HubError::Refused(refusal) => unavailable(SetupError(format!(
            "{refusal}; check the name, and set HF_TOKEN if the model is gated"
        ))),
        HubError::Unusable(cause) | HubError::Failed(cause) => unavailable(cause),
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

fn summary(path: &Path) -> Result<Summary, SetupError> {
    Summary::read(path).map_err(|error| SetupError(error.to_string()))
}

/// Opens `path` for appending, as its only writer until the file is closed.
fn open_alone(path: &Path) -> Result<File, SetupError> {
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(file_error(path))?;
    let file = File::options().create(true).append(true).open(path).map_err(file_error(path))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let path = path.display();
        return Err(SetupError(format!(
            "another process is working on {path}; let it finish first"
        )));
    }
    Ok(file)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SetupError> + Send + 'static,
) -> Result<T, SetupError> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(SetupError(error.to_string())))
}
