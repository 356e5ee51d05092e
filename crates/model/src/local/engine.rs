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
}

impl Folders {
    /// Where we install an engine.
    pub(super) fn prefix(&self) -> PathBuf {
        self.cache.join("engine")
    }

    /// Exists from the start of an installation until its success, so that half of one is not used.
    pub(super) fn unfinished_mark(&self) -> PathBuf {
        self.cache.join("engine.unfinished")
    }

    /// Where the first release installed conda-forge's llama.cpp, which is slow on x86-64.
    pub(super) fn old_prefix(&self) -> PathBuf {
        self.cache.join("llama.cpp")
    }

    /// The engine to use, of one of the `kinds`.
    pub(super) fn engine(&self, kinds: &[Kind]) -> Option<Engine> {
        let ours =
            if self.unfinished_mark().exists() { vec![] } else { vec![self.prefix().join("bin")] };
        let places = [
            (Kind::LlamaCpp, &self.search),
            (Kind::LlamaCpp, &ours),
            (Kind::Ollama, &ours),
            (Kind::Ollama, &self.search),
            (Kind::LlamaCpp, &vec![self.old_prefix().join("bin")]),
        ];
        let mut wanted = places.into_iter().filter(|(kind, _)| kinds.contains(kind));
        wanted.find_map(|(kind, folders)| {
            Some(Engine { kind, program: executable(folders, kind.program())? })
        })
    }
}

/// Relative folders are passed over: they would find a program in the project.
pub(super) fn executable(folders: &[impl AsRef<Path>], name: &str) -> Option<PathBuf> {
    let runs = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let mut paths = folders.iter().map(|folder| folder.as_ref().join(name));
    paths.find(|path| path.is_absolute() && path.metadata().is_ok_and(runs))
}
