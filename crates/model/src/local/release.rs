//! llama.cpp's own release archives, which choose their vector instructions when they start.

use std::io::Read;
use std::path::Path;
use std::{fmt, fs};

use serde_json::Value;
use url::Url;

use super::engine::{Kind, executable};
use super::machine::Gpu;
use super::remote::{self, RemoteFile};
use super::{blocking, download, file_error};
use crate::SetupError;

/// The build of llama.cpp 1.0.0, as GitHub's API describes it.
const USUAL: &str = "https://api.github.com/repos/ggml-org/llama.cpp/releases/tags/b12359";
const LARGEST_UNPACKED: u64 = 2 << 30;

/// The archive for this machine, in one release. It prints as a description of that.
#[derive(Debug, Clone)]
pub(super) struct Release {
    /// The address of its description.
    address: String,
    /// How the archive's name ends.
    ending: String,
}

impl Release {
    /// The release that is described at `address`, or the usual one. `None` where the makers build
    /// nothing for this platform.
    pub(super) fn for_this_machine(address: Option<&str>, gpu: Gpu) -> Option<Self> {
        let system = match (std::env::consts::OS, gpu) {
            ("macos", _) => "macos",
            ("linux", Gpu::Absent) => "ubuntu",
            ("linux", _) => "ubuntu-vulkan",
            _ => return None,
        };
        let processor = match std::env::consts::ARCH {
            "x86_64" => "x64",
            "aarch64" => "arm64",
            _ => return None,
        };
        let address = address.unwrap_or(USUAL).trim().into();
        Some(Self { address, ending: format!("-bin-{system}-{processor}.tar.gz") })
    }

    /// Puts `llama-server` and its libraries in the `bin` of `prefix`.
    pub(super) async fn install(&self, prefix: &Path) -> Result<(), SetupError> {
        let (file, archive) = (self.archive().await?, prefix.join("archive.tar.gz"));
        download::fetch(&file, &archive, &|_| {}).await?;
        let prefix = prefix.to_owned();
        blocking(move || unpack(&archive, &prefix)).await
    }

    async fn archive(&self) -> Result<RemoteFile, SetupError> {
        let url = Url::parse(&self.address)
            .map_err(|error| SetupError(format!("AGENT_LLAMA_RELEASE is not a URL ({error})")))?;
        let described = remote::document(&url, None).await;
        let described = described.map_err(|it| remote::error(&url, "llama.cpp", &it))?;
        let described: Value = serde_json::from_slice(&described).unwrap_or_default();
        let is_ours =
            |asset: &&Value| asset["name"].as_str().is_some_and(|it| it.ends_with(&self.ending));
        let asset = crate::wire::list(&described["assets"]).iter().find(is_ours);
        let file = asset.and_then(|asset| {
            Some(RemoteFile {
                url: Url::parse(asset["browser_download_url"].as_str()?).ok()?,
                size: asset["size"].as_u64()?,
                // A program that cannot be checked is not run.
                sha256: Some(asset["digest"].as_str()?.strip_prefix("sha256:")?.into()),
                token: None,
            })
        });
        file.ok_or_else(|| SetupError(format!("there is no {self} with a SHA-256")))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "llama-*{} of {}", self.ending, self.address)
    }
}

fn unpack(archive: &Path, prefix: &Path) -> Result<(), SetupError> {
    let (unpacked, bin) = (prefix.join("unpacked"), prefix.join("bin"));
    let file = fs::File::open(archive).map_err(file_error(archive))?;
    let entries = flate2::read::GzDecoder::new(file).take(LARGEST_UNPACKED);
    tar::Archive::new(entries).unpack(&unpacked).map_err(file_error(archive))?;
    let entries = walkdir::WalkDir::new(&unpacked).into_iter().flatten();
    let folders: Vec<_> =
        entries.filter(|it| it.file_type().is_dir()).map(|it| it.into_path()).collect();
    let program = executable(&folders, Kind::LlamaCpp.program());
    let folder = program.as_deref().and_then(Path::parent);
    let folder = folder.ok_or_else(|| SetupError("the release holds no llama-server".into()))?;
    fs::rename(folder, &bin).map_err(file_error(&bin))?;
    let _ = fs::remove_dir_all(unpacked);
    fs::remove_file(archive).map_err(file_error(archive))
}
