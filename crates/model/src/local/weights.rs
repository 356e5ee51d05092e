//! Which files make up a model, and where they are.

use std::path::{Path, PathBuf};

use super::conversion::Conversion;
use super::hub::{Hub, HubError};
use super::remote::RemoteFile;
use super::{download, file_error, machine, names};
use crate::SetupError;

/// A GGUF model, which may have yet to be downloaded or converted.
#[derive(Debug)]
pub(super) struct Weights {
    /// The model's file, or the first of its parts.
    path: PathBuf,
    missing: Vec<(RemoteFile, PathBuf)>,
    /// What makes that file from the downloads, where the publisher offers none.
    conversion: Option<Conversion>,
}

impl Weights {
    /// The `model` if it is on this machine. It is the path of a GGUF file, or a repository as
    /// `OWNER/NAME[:QUANTISATION]` that may have been downloaded to `folder`.
    pub(super) fn on_disk(model: &str, folder: &Path) -> Result<Option<Self>, SetupError> {
        let path = Path::new(model);
        let names_a_file = model.ends_with(".gguf") && !model.contains(':');
        if path.is_file() || names_a_file && names::linked(model).is_none() {
            super::summary(path)?;
            return Ok(Some(Self::ready(std::path::absolute(path).map_err(file_error(path))?)));
        }
        let (repository, quantisation) = names::parse(model)?;
        let folder = folder.join(repository);
        let here = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let here: Vec<_> = here.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let first = names::select(&here, quantisation).and_then(|parts| parts.first().copied());
        Ok(first.map(|first| Self::ready(folder.join(&here[first]))))
    }

    fn ready(path: PathBuf) -> Self {
        Self { path, missing: Vec::new(), conversion: None }
    }

    /// Asks `hub` which files of the repository `model` are to be downloaded to `folder`.
    pub(super) async fn on_hub(model: &str, folder: &Path, hub: &Hub) -> Result<Self, HubError> {
        let (repository, quantisation) = names::parse(model)?;
        let folder = folder.join(&repository);
        let files = hub.files(&repository).await?;
        let listed: Vec<_> = files.iter().map(|it| it.file.name().to_owned()).collect();
        let mut weights = if let Some(parts) = names::select(&listed, quantisation) {
            let path = folder.join(parts.first().map_or("", |first| &listed[*first]));
            let place = |part: usize| (files[part].file.clone(), folder.join(&listed[part]));
            Self { path, missing: parts.into_iter().map(place).collect(), conversion: None }
        } else {
            let planned = Conversion::plan(hub, &repository, quantisation, &files, &folder).await?;
            let (conversion, missing) = planned.ok_or_else(|| names::none_fits(model, &listed))?;
            Self { path: conversion.result.clone(), missing, conversion: Some(conversion) }
        };
        weights.missing.retain(|(_, path)| !path.exists());
        let converted = weights.conversion.as_ref().map_or(0, Conversion::missing_bytes);
        let needed = weights.missing_bytes().unwrap_or(0).saturating_add(converted);
        machine::require_space(&folder, needed, model)?;
        Ok(weights)
    }

    /// Finds out now whether the hub would refuse the download.
    pub(super) async fn probe(&self, model: &str, hub: &Hub) -> Result<(), HubError> {
        match self.missing.last() {
            Some((file, _)) => hub.probe(model, file).await,
            None => Ok(()),
        }
    }

    /// The model's name: that of its file.
    pub(super) fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// The file that the engine is given.
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn has_several_parts(&self) -> bool {
        let name = self.name();
        name.contains("-00001-of-") && !name.ends_with("-of-00001")
    }

    /// The bytes that are still to be downloaded, or `None` if none are.
    pub(super) fn missing_bytes(&self) -> Option<u64> {
        let rest =
            |(file, path): &(RemoteFile, PathBuf)| file.size.saturating_sub(download::so_far(path));
        self.missing.iter().map(rest).reduce(u64::saturating_add)
    }

    /// The size of the file that a conversion has yet to make.
    pub(super) fn converted_bytes(&self) -> Option<u64> {
        self.conversion.as_ref().map(|conversion| conversion.bytes)
    }

    /// Fetches what is missing, going on from where an earlier download stopped. `progress` is given
    /// the bytes on disk and the bytes in all.
    pub(super) async fn download(
        &mut self,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<(), SetupError> {
        let total = self.missing.iter().map(|(file, _)| file.size).fold(0, u64::saturating_add);
        let (mut done, mut is_checked) = (0, false);
        for (file, path) in &self.missing {
            if let Some(conversion) = &self.conversion
                && conversion.shards.contains(path)
                && !std::mem::replace(&mut is_checked, true)
            {
                conversion.check_tokenizer().await?;
            }
            download::fetch(file, path, &|bytes| progress(done + bytes, total)).await?;
            done += file.size;
        }
        self.missing.clear();
        Ok(())
    }

    /// Makes the model's file from the downloads, if that is still to do.
    pub(super) async fn convert(
        &mut self,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<(), SetupError> {
        if let Some(conversion) = &self.conversion {
            conversion.run(progress).await?;
        }
        self.conversion = None;
        Ok(())
    }
}
