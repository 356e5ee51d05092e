//! `--local`: from nothing to a running model, asking before anything large or lasting.

use agentry_config::Config;
use agentry_model::{LocalModel, Provider};
use agentry_protocol::{ModelError, ModelErrorKind};

use super::Guide;
use crate::Error;

const OTHER_WAYS: &str = "Other ways: --local FILE.gguf, --local OWNER/REPOSITORY, a mirror in HF_ENDPOINT, \
a running Ollama or LM Studio, or a provider's key.";

/// Starts `model`, or the default if that is empty. Returns the server, and the way to it.
pub(super) async fn start(
    config: &Config,
    model: &str,
    guide: &dyn Guide,
) -> Result<(LocalModel, Provider), Error> {
    let is_prompt = model.contains(' ') && !model.ends_with(".gguf");
    let hint = if is_prompt { " A prompt goes before --local, or after -p." } else { "" };
    let failed = |error: ModelError| match error.kind {
        ModelErrorKind::BadRequest => Error::usage(format!("--local: {error}.{hint}")),
        _ => Error::Provider(format!("{error}.\n{OTHER_WAYS}")),
    };
    let (named, cache) = (Some(model).filter(|model| !model.is_empty()), &config.folders.cache);
    let variable = |name: &str| config.environment.get(name).map(str::to_owned);
    let mut local = LocalModel::find(named, cache, variable).await.map_err(failed)?;

    if let Some(command) = local.install_command() {
        if !guide.confirm(&format!("llama-server is missing. Install it with `{command}`?")) {
            return Err(Error::usage(format!(
                "--local needs llama-server, which is not on PATH. --yes installs it with `{command}`."
            )));
        }
        guide.tell(&format!("Running `{command}`…"));
        local.install().await.map_err(failed)?;
    }
    if let Some(bytes) = local.missing_bytes() {
        let what =
            format!("{} ({:.2} GB) to {}", local.name(), bytes as f64 / 1e9, cache.display());
        if named.is_none() && !guide.confirm(&format!("Download {what}?")) {
            return Err(Error::usage(format!(
                "--local needs to download {what}. --yes accepts that."
            )));
        }
        guide.tell(&format!("Downloading {what}. If interrupted, it resumes."));
        local.download(|done, total| guide.progress(done, total)).await.map_err(failed)?;
    }
    guide.tell(&format!("Starting llama-server with {}…", local.name()));
    let provider = local.start(config.settings.context_window).await.map_err(failed)?;
    Ok((local, provider))
}
