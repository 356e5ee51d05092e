//! The store of an Ollama of our own, which holds one model and no copy of it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use agentry_gguf::HEAD_BYTES;
use tempfile::TempDir;

use super::file_error;
use crate::SetupError;

/// Ollama takes a blob's name on trust, and hashing gigabytes would delay every start.
const DIGEST: &str = "0000000000000000000000000000000000000000000000000000000000000001";

/// It lasts for one run, so that two runs never meet in it.
#[derive(Debug)]
pub(super) struct Store {
    folder: TempDir,
    weights: PathBuf,
}

impl Store {
    /// Makes a store under `home`, with a stand-in for `weights`: their head, and a hole for the rest.
    /// An import reads no more than that, and sets the file's times, which may not be ours to set.
    pub(super) fn for_import(home: &Path, weights: &Path) -> Result<Self, SetupError> {
        fs::create_dir_all(home).map_err(file_error(home))?;
        let folder = TempDir::with_prefix_in("store-", home).map_err(file_error(home))?;
        let store = Self { folder, weights: weights.into() };
        let original = File::open(weights).map_err(file_error(weights))?;
        let copy_head = || {
            fs::create_dir(store.path().join("blobs"))?;
            let mut stand_in = File::create(store.blob())?;
            io::copy(&mut (&original).take(HEAD_BYTES), &mut stand_in)?;
            stand_in.set_len(original.metadata()?.len())
        };
        copy_head().map_err(file_error(store.path()))?;
        Ok(store)
    }

    /// Puts a link to the real weights in the stand-in's place.
    pub(super) fn link_weights(&self) -> Result<(), SetupError> {
        let blob = self.blob();
        fs::remove_file(&blob).map_err(file_error(&blob))?;
        std::os::unix::fs::symlink(&self.weights, &blob).map_err(file_error(&blob))
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// What an import calls the weights.
    pub(super) fn digest(&self) -> String {
        format!("sha256:{DIGEST}")
    }

    fn blob(&self) -> PathBuf {
        self.path().join(format!("blobs/sha256-{DIGEST}"))
    }
}
