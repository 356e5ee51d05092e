//! Finding `llama-server`, and installing it.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentry_sandbox::Command;

use super::logged::Logged;
use crate::SetupError;

const LONGEST_INSTALL: Duration = Duration::from_secs(3_600);

/// The `llama-server` executable.
pub(super) struct Program(pub(super) PathBuf);

impl Program {
    /// Looks in the `search` folders, such as those of `PATH`, and in the `prefix` of an
    /// [`Installer`].
    pub(super) fn find(search: &[PathBuf], prefix: &Path) -> Option<Self> {
        executable(search.iter().chain([&prefix.join("bin")]), "llama-server").map(Self)
    }
}

/// A package manager's command that installs llama.cpp. It prints as that command.
#[derive(Debug, Clone)]
pub(super) struct Installer {
    manager: PathBuf,
    arguments: Vec<OsString>,
    prefix: PathBuf,
}

impl Installer {
    /// Uses the first of Homebrew, micromamba, mamba, conda and pixi that is in the `search` folders.
    /// All but Homebrew install under `prefix`, and change nothing else.
    pub(super) fn find(search: &[PathBuf], prefix: &Path) -> Option<Self> {
        let conda = "create --yes --override-channels --channel conda-forge llama.cpp --prefix";
        let managers = [
            ("brew", "install llama.cpp"),
            ("micromamba", conda),
            ("mamba", conda),
            ("conda", conda),
            ("pixi", "global install llama.cpp"),
        ];
        managers.into_iter().find_map(|(name, words)| {
            let folder = (words == conda).then(|| prefix.into());
            let arguments = words.split(' ').map(Into::into).chain(folder).collect();
            Some(Self { manager: executable(search, name)?, arguments, prefix: prefix.into() })
        })
    }

    /// Runs the command, with its output in `log`.
    pub(super) async fn run(&self, log: &Path) -> Result<(), SetupError> {
        let command =
            Command::new(&self.manager).args(&self.arguments).env("PIXI_HOME", &self.prefix);
        let mut process = Logged::spawn(command, log).await?;
        match tokio::time::timeout(LONGEST_INSTALL, process.child.wait()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(_) => Err(process.error(&format!("`{self}` failed"))),
            Err(_) => Err(process.error(&format!("`{self}` did not finish in an hour"))),
        }
    }
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.manager.file_name().unwrap_or_default().display())?;
        self.arguments.iter().try_for_each(|argument| write!(f, " {}", argument.display()))
    }
}

/// Relative folders are passed over: they would find a program in the project.
fn executable<'a>(folders: impl IntoIterator<Item = &'a PathBuf>, name: &str) -> Option<PathBuf> {
    let runs = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let mut paths = folders.into_iter().map(|folder| folder.join(name));
    paths.find(|path| path.is_absolute() && path.metadata().is_ok_and(runs))
}
