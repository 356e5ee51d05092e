//! Installing an engine that uses what this machine has.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, fs};

use agentry_sandbox::Command;

use super::engine::{Folders, executable, unfinished_mark};
use super::logged::Logged;
use super::machine::Gpu;
use super::release::Release;
use super::{file_error, open_alone};
use crate::SetupError;

const LONGEST_INSTALL: Duration = Duration::from_secs(3_600);

/// A way to get an engine. It prints as what it would do.
#[derive(Debug, Clone)]
pub(super) enum Installer {
    PackageManager { program: PathBuf, arguments: Vec<OsString> },
    Archive(Release),
}

impl Installer {
    /// The best way to an engine, if this platform has any. All but Homebrew
    /// install under our prefix.
    pub(super) fn find(folders: &Folders, gpu: Gpu, release: Option<Release>) -> Option<Self> {
        let manager = |name: &str, words: &str, last: Option<PathBuf>| {
            let arguments = words.split(' ').map(Into::into).chain(last.map(Into::into)).collect();
            Some(Self::PackageManager { program: executable(&folders.search, name)?, arguments })
        };
        // On x86-64, conda-forge builds llama.cpp without AVX, and it writes a ninth as fast as its
        // Ollama. The solver takes the CUDA build of either where there is such a GPU.
        let is_ollama = cfg!(target_arch = "x86_64") && !folders.needs_llama_cpp;
        let package = if is_ollama { "ollama=0.24" } else { "llama.cpp" };
        let create =
            format!("create --yes --override-channels --channel conda-forge {package} --prefix");
        let conda_forge = ["micromamba", "mamba", "conda"]
            .into_iter()
            .find_map(|name| manager(name, &create, Some(folders.prefix())))
            .or_else(|| manager("pixi", &format!("global install {package}"), None));
        let (brew, archive) =
            (manager("brew", "install llama.cpp", None), release.map(Self::Archive));
        match gpu {
            // Homebrew has no GPU build for Linux, and conda-forge's Ollama none for Vulkan.
            Gpu::Vulkan => archive.or(brew).or(conda_forge),
            _ if folders.needs_llama_cpp => brew.or(archive).or(conda_forge),
            Gpu::Cuda => conda_forge.or(archive).or(brew),
            Gpu::Metal | Gpu::Absent => brew.or(conda_forge).or(archive),
        }
    }

    /// Installs from the start, whatever an earlier attempt has left.
    pub(super) async fn run(&self, folders: &Folders) -> Result<(), SetupError> {
        let prefix = folders.prefix();
        let mark = unfinished_mark(&prefix);
        let _only_installer = open_alone(&mark)?;
        if prefix.exists() {
            fs::remove_dir_all(&prefix).map_err(file_error(&prefix))?;
        }
        match self {
            Self::Archive(release) => release.install(&prefix).await?,
            Self::PackageManager { program, arguments } => {
                let command = Command::new(program).args(arguments).env("PIXI_HOME", &prefix);
                let mut process =
                    Logged::spawn(command, &folders.cache.join("install.log")).await?;
                match tokio::time::timeout(LONGEST_INSTALL, process.child.wait()).await {
                    Ok(Ok(status)) if status.success() => {}
                    Ok(_) => return Err(process.error(&format!("`{self}` failed"))),
                    Err(_) => {
                        return Err(process.error(&format!("`{self}` did not finish in an hour")));
                    }
                }
            }
        }
        fs::remove_file(&mark).map_err(file_error(&mark))
    }
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Archive(release) => write!(f, "download {release}"),
            Self::PackageManager { program, arguments } => {
                write!(f, "{}", program.file_name().unwrap_or_default().display())?;
                arguments.iter().try_for_each(|argument| write!(f, " {}", argument.display()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_installer_suits_the_gpu() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["brew", "conda"] {
            fs::write(folder.path().join(name), "").unwrap();
            fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755))
                .unwrap();
        }
        let folders = Folders {
            search: vec![folder.path().into()],
            cache: folder.path().into(),
            needs_llama_cpp: false,
        };
        for (gpu, start) in [(Gpu::Absent, "brew"), (Gpu::Cuda, "conda"), (Gpu::Vulkan, "download")]
        {
            let release = Release::for_this_machine(None, gpu);
            let installer = Installer::find(&folders, gpu, release).unwrap();
            assert!(installer.to_string().starts_with(start), "{installer}");
        }
    }
}
