//! The programs that can run a model, and which of them this machine has.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// An installed program that serves a GGUF file.
#[derive(Debug, Clone)]
pub(super) struct Engine {
    pub(super) kind: Kind,
    pub(super) program: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    LlamaCpp,
    Ollama,
}

impl Kind {
    /// The name of its executable.
    pub(super) fn program(self) -> &'static str {
        match self {
            Self::LlamaCpp => "llama-server",
            Self::Ollama => "ollama",
        }
    }
}

/// Where engines and package managers are looked for.
#[derive(Debug, Clone)]
pub(super) struct Folders {
    /// Those of `PATH`.
    pub(super) search: Vec<PathBuf>,
    pub(super) cache: PathBuf,
    /// Whether the model is in several files, which Ollama cannot load.
    pub(super) needs_llama_cpp: bool,
}

impl Folders {
    /// Where we install an engine. One for a model in several files does not replace the usual one.
    pub(super) fn prefix(&self) -> PathBuf {
        self.cache.join(if self.needs_llama_cpp { "engine-for-parts" } else { "engine" })
    }

    /// The engine to use.
    pub(super) fn engine(&self) -> Option<Engine> {
        let prefixes = [self.cache.join("engine"), self.prefix()].into_iter();
        let whole = prefixes.filter(|prefix| !unfinished_mark(prefix).exists());
        let ours: Vec<_> = whole.map(|prefix| prefix.join("bin")).collect();
        // Where the first release installed conda-forge's llama.cpp, which is slow on x86-64.
        let old = vec![self.cache.join("llama.cpp/bin")];
        let places = [
            (Kind::LlamaCpp, &self.search),
            (Kind::LlamaCpp, &ours),
            (Kind::Ollama, &ours),
            (Kind::Ollama, &self.search),
            (Kind::LlamaCpp, &old),
        ];
        let mut able =
            places.into_iter().filter(|(kind, _)| *kind == Kind::LlamaCpp || !self.needs_llama_cpp);
        able.find_map(|(kind, folders)| {
            Some(Engine { kind, program: executable(folders, kind.program())? })
        })
    }
}

/// Exists from the start of an installation at `prefix` until its success, so that half of one is
/// not used.
pub(super) fn unfinished_mark(prefix: &Path) -> PathBuf {
    prefix.with_added_extension("unfinished")
}

/// Relative folders are passed over: they would find a program in the project.
pub(super) fn executable(folders: &[impl AsRef<Path>], name: &str) -> Option<PathBuf> {
    let runs = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let mut paths = folders.iter().map(|folder| folder.as_ref().join(name));
    paths.find(|path| path.is_absolute() && path.metadata().is_ok_and(runs))
}
