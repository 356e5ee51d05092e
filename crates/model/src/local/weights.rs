//! Which files make up a model, and where they are.

use std::path::{Path, PathBuf};

use super::hub::{Hub, RemoteFile};
use super::{download, file_error, gguf};
use crate::SetupError;

/// The quantisations to take where none is named, best trade first.
const USUAL: [&str; 4] = ["q4_k_m", "q4_k", "q4", "q8"];

/// A GGUF model, which may have yet to be downloaded.
#[derive(Debug)]
pub(super) struct Weights {
    /// The model's file, or the first of its parts.
    path: PathBuf,
    missing: Vec<(RemoteFile, PathBuf)>,
}

impl Weights {
    /// The `model` if it is on this machine. It is the path of a GGUF file, or a repository as
    /// `OWNER/NAME[:QUANTISATION]` that may have been downloaded to `folder`.
    pub(super) fn on_disk(model: &str, folder: &Path) -> Result<Option<Self>, SetupError> {
        let path = Path::new(model);
        let names_a_file = model.ends_with(".gguf") && !model.contains(':');
        if path.is_file() || names_a_file && linked(model).is_none() {
            gguf::trained_window(path)?;
            let path = std::path::absolute(path).map_err(file_error(path))?;
            return Ok(Some(Self { path, missing: Vec::new() }));
        }
        let (repository, quantisation) = parse(model)?;
        let folder = folder.join(repository);
        let here = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let here: Vec<_> = here.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let first = select(&here, quantisation).and_then(|parts| parts.first().copied());
        Ok(first.map(|first| Self { path: folder.join(&here[first]), missing: Vec::new() }))
    }

    /// Asks `hub` which files of the repository `model` are to be downloaded to `folder`.
    pub(super) async fn on_hub(model: &str, folder: &Path, hub: &Hub) -> Result<Self, SetupError> {
        let (repository, quantisation) = parse(model)?;
        let folder = folder.join(&repository);
        let files = hub.files(&repository).await?;
        let names: Vec<_> = files.iter().map(|file| file.name().to_owned()).collect();
        let parts = select(&names, quantisation).ok_or_else(|| none_fits(model, &names))?;
        let path = folder.join(parts.first().map_or("", |first| &names[*first]));
        let places = parts.into_iter().map(|part| (files[part].clone(), folder.join(&names[part])));
        Ok(Self { path, missing: places.filter(|(_, path)| !path.exists()).collect() })
    }

    /// The model's name: that of its file.
    pub(super) fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// The file that `llama-server` is given.
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The bytes that are still to be downloaded, or `None` if the model is ready.
    pub(super) fn missing_bytes(&self) -> Option<u64> {
        let rest =
            |(file, path): &(RemoteFile, PathBuf)| file.size.saturating_sub(download::so_far(path));
        self.missing.iter().map(rest).reduce(u64::saturating_add)
    }

    /// Fetches what is missing, going on from where an earlier download stopped. `progress` is given
    /// the bytes on disk and the bytes in all.
    pub(super) async fn download(
        &mut self,
        hub: &Hub,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<(), SetupError> {
        let total = self.missing.iter().map(|(file, _)| file.size).fold(0, u64::saturating_add);
        let mut done = 0;
        for (file, path) in &self.missing {
            download::fetch(hub, file, path, &|bytes| progress(done + bytes, total)).await?;
            done += file.size;
        }
        self.missing.clear();
        Ok(())
    }
}

/// What follows the hub's address, if `model` is a link.
fn linked(model: &str) -> Option<&str> {
    let link = model.trim_start_matches("https://");
    link.strip_prefix("huggingface.co/").or(link.strip_prefix("hf.co/"))?.split('?').next()
}

/// The repository, and the quantisation or the file's name, which may be empty.
fn parse(model: &str) -> Result<(String, &str), SetupError> {
    let name = linked(model).unwrap_or(model).trim_end_matches('/');
    let (path, quantisation) = name.split_once(':').unwrap_or((name, ""));
    let found = match path.split('/').collect::<Vec<_>>()[..] {
        [owner, name] | [owner, name, "tree", "main"] => Some((owner, name, quantisation)),
        [owner, name, "blob" | "resolve", "main", .., file] => Some((owner, name, file)),
        _ => None,
    };
    let found = found.filter(|(owner, name, _)| is_plain(owner) && is_plain(name));
    found.map(|(owner, name, wanted)| (format!("{owner}/{name}"), wanted)).ok_or_else(|| {
        SetupError(format!(
            "{model:?} is neither a GGUF file nor a Hugging Face repository such as {}",
            super::default::model()
        ))
    })
}

/// Whether `name` is safe as one step of a path and of a URL.
fn is_plain(name: &str) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_safe)
}

fn is_model(name: &str) -> bool {
    is_plain(name)
        && name.ends_with(".gguf")
        && !name.contains("mmproj")
        && !name.contains("imatrix")
}

/// The positions in `names` of all parts of the model with `quantisation`, if all are there.
fn select(names: &[String], quantisation: &str) -> Option<Vec<usize>> {
    let parts = |first: &String| -> Option<Vec<usize>> {
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let Some((stem, count)) = first.split_once("-00001-of-") else {
            return position(first).filter(|_| !first.contains("-of-000")).map(|only| vec![only]);
        };
        let last: u32 = count.trim_end_matches(".gguf").parse().ok().filter(|last| *last > 0)?;
        (1..=last).map(|part| position(&format!("{stem}-{part:05}-of-{count}"))).collect()
    };
    let with = |quantisation: &str| {
        let fitting = names.iter().filter(|name| name.to_lowercase().contains(quantisation));
        let mut fitting: Vec<_> = fitting.filter(|name| is_model(name)).collect();
        fitting.sort_by_key(|name| (name.len(), *name));
        fitting.into_iter().find_map(parts)
    };
    match quantisation {
        "" => USUAL.into_iter().chain([""]).find_map(with),
        named => with(&named.to_lowercase()),
    }
}

fn none_fits(model: &str, names: &[String]) -> SetupError {
    let models: Vec<_> = names.iter().filter(|name| is_model(name)).take(20).cloned().collect();
    SetupError(match models.is_empty() {
        true => format!("{model} holds no GGUF file; repositories that do mostly end in -GGUF"),
        false => format!("no file matches {model}; there are {}", models.join(", ")),
    })
}
