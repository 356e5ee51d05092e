//! A publisher's own safetensors, on their way to one GGUF file.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use agentry_gguf::{Architecture, DESCRIPTIONS, LARGEST_DESCRIPTION, Quantisation, Tokenizer};
use tokio::sync::watch;

use super::hub::{Hub, HubError, Listed};
use super::remote::RemoteFile;
use super::{blocking, download, file_error, names, open_alone};
use crate::SetupError;

#[derive(Debug, Clone)]
pub(super) struct Conversion {
    repository: String,
    architecture: Architecture,
    quantisation: Quantisation,
    /// Holds the downloads until the result is whole.
    published: PathBuf,
    pub(super) shards: Vec<PathBuf>,
    pub(super) result: PathBuf,
    /// The size of the result.
    pub(super) bytes: u64,
}

/// The files to download, the small ones first, and where each goes.
type Downloads = Vec<(RemoteFile, PathBuf)>;

impl Conversion {
    /// Plans to convert the repository's `files` into `folder`, or gives `None` if they are not a
    /// publisher's safetensors. It stores nothing.
    pub(super) async fn plan(
        hub: &Hub,
        repository: &str,
        quantisation: &str,
        files: &[Listed],
        folder: &Path,
    ) -> Result<Option<(Self, Downloads)>, HubError> {
        let at_top = || files.iter().filter(|it| !it.is_in_subfolder).map(|it| &it.file);
        let described = |name: &str| at_top().find(|file| file.name() == name);
        let shards: Vec<_> = at_top().filter(|file| is_shard(file.name())).collect();
        let [config, tokenizer, ..] = DESCRIPTIONS;
        let Some(config) = described(config).filter(|_| !shards.is_empty()) else {
            return Ok(None);
        };

        let refusal = |cause: &dyn std::fmt::Display| unconvertible(repository, cause);
        let config = hub.document(repository, &config.url).await?;
        let architecture = Architecture::parse(&config).map_err(|error| refusal(&error))?;
        let descriptions: Vec<_> = DESCRIPTIONS.into_iter().filter_map(described).collect();
        if described(tokenizer).is_none() {
            return Err(refusal(&format!("it has no {tokenizer}")).into());
        }
        if let Some(large) = descriptions.iter().find(|file| file.size > LARGEST_DESCRIPTION) {
            let limit = LARGEST_DESCRIPTION >> 20;
            return Err(refusal(&format!("its {} is over {limit} MiB", large.name())).into());
        }
        let quantisation = match quantisation {
            "" => architecture.usual_quantisation(),
            named => Quantisation::named(named).ok_or_else(|| {
                SetupError(format!(
                    "{repository} can be converted to Q4_0 or Q8_0, not to {named:?}"
                ))
            })?,
        };

        let published = folder.join("published");
        let name = repository.rsplit('/').next().unwrap_or_default();
        let conversion = Self {
            repository: repository.into(),
            shards: shards.iter().map(|file| published.join(file.name())).collect(),
            result: folder.join(format!("{name}-{quantisation}.gguf")),
            bytes: architecture.converted_bytes(quantisation),
            published,
            architecture,
            quantisation,
        };
        let place = |file: &RemoteFile| (file.clone(), conversion.published.join(file.name()));
        let downloads = descriptions.into_iter().chain(shards).map(place).collect();
        Ok(Some((conversion, downloads)))
    }

    /// The space that the result needs, beyond what an interrupted conversion has left.
    pub(super) fn missing_bytes(&self) -> u64 {
        self.bytes.saturating_sub(download::so_far(&self.result))
    }

    /// Refuses a tokenizer that cannot be converted, so that the weights are not fetched in vain.
    pub(super) async fn check_tokenizer(&self) -> Result<(), SetupError> {
        let this = self.clone();
        blocking(move || match Tokenizer::read(&this.published, &this.architecture) {
            Ok(_) => Ok(()),
            Err(error) => {
                let _ = fs::remove_dir_all(&this.published);
                Err(unconvertible(&this.repository, &error))
            }
        })
        .await
    }

    /// Converts the downloads and deletes them. Dropping the future ends the work.
    pub(super) async fn run(&self, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<(), SetupError> {
        let (sender, mut receiver) = watch::channel((0, self.bytes));
        let this = self.clone();
        let writing = blocking(move || {
            this.write(&mut |done, total| match sender.send((done, total)) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            })
        });
        let watching = async {
            while receiver.changed().await.is_ok() {
                let (done, total) = *receiver.borrow();
                progress(done, total);
            }
        };
        futures_util::future::join(writing, watching).await.0
    }

    /// The result gets its name only when it is whole and on the disk.
    fn write(
        &self,
        progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
    ) -> Result<(), SetupError> {
        let partial = download::partial(&self.result);
        let mut file = open_alone(&partial)?;
        file.set_len(0).map_err(file_error(&partial))?;
        let (folder, shards) = (&self.published, &self.shards);
        if let Err(error) =
            agentry_gguf::convert(folder, shards, self.quantisation, &mut file, progress)
        {
            let _ = fs::remove_file(&partial);
            return Err(SetupError(format!(
                "{} was not converted: {error}; its download is kept in {}",
                self.repository,
                folder.display()
            )));
        }
        file.sync_all().map_err(file_error(&partial))?;
        // Once the result has its name, nothing would look for the downloads again.
        let _ = fs::remove_dir_all(folder);
        fs::rename(&partial, &self.result).map_err(file_error(&self.result))
    }
}

/// Adapters and other frameworks' copies of the weights have other names.
fn is_shard(name: &str) -> bool {
    let is_named_so =
        name == "model.safetensors" || name.starts_with("model-") && name.ends_with(".safetensors");
    is_named_so && names::is_plain(name)
}

fn unconvertible(repository: &str, cause: &dyn std::fmt::Display) -> SetupError {
    SetupError(format!(
        "{repository} cannot be run: {cause}; look for a GGUF copy of it, whose name mostly ends in -GGUF"
    ))
}
