//! Downloads from a scripted hub, and stand-ins for the programs.

mod defaults;
mod engines;
mod published;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use agentry_model::LocalModel;
use agentry_model::protocol::ModelError;
use agentry_testkit::{Server, Turn};
use serde_json::json;

use crate::support::page;

const ABC_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// One folder as the home, the cache and `PATH`, with a `conda` that installs a failing server.
struct Machine {
    folder: tempfile::TempDir,
    hub: Server,
}

impl Machine {
    /// The hub has the repository `o/r`, each of whose files holds `abc` and is served as `content`.
    fn new(files: &[&str], content: &Turn) -> Self {
        let entry = |path| json!({"path": path, "size": 3, "lfs": {"oid": ABC_SHA256}});
        let list = page(files.iter().map(entry).collect());
        let mut hub = Server::start([]).with_page("/api/models/o/r/tree/main", list);
        for file in files {
            hub = hub.with_page(&format!("/o/r/resolve/main/{file}"), content.clone());
        }
        let folder = tempfile::tempdir().unwrap();
        script(
            folder.path(),
            "fake",
            r#"echo loading; echo "error in $5 $6" >&2; echo bye; exit 1"#,
        );
        script(
            folder.path(),
            "conda",
            r#"mkdir -p "$8/bin" && cp "${0%/*}/fake" "$8/bin/llama-server""#,
        );
        Self { folder, hub }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    async fn find(&self, model: &str) -> Result<LocalModel, ModelError> {
        self.find_or_default(Some(model)).await
    }

    async fn find_or_default(&self, model: Option<&str>) -> Result<LocalModel, ModelError> {
        let environment = |name: &str| match name {
            "HF_ENDPOINT" => Some(format!("127.0.0.1:{}", self.hub.port())),
            "HF_TOKEN" => Some("hf_dummy".into()),
            "AGENT_LLAMA_RELEASE" => Some(format!("http://127.0.0.1:{}/release", self.hub.port())),
            _ => self.folder.path().to_str().map(Into::into),
        };
        LocalModel::find(model, self.folder.path(), environment).await
    }

    /// Adds a repository to the hub, or replaces one.
    fn with_repository(mut self, name: &str, files: &[(&str, &[u8])]) -> Self {
        let entry = |(path, content): &(&str, &[u8])| json!({"path": path, "size": content.len()});
        let list = page(files.iter().map(entry).collect());
        self.hub = self.hub.with_page(&format!("/api/models/{name}/tree/main"), list);
        for (path, content) in files {
            let content = Turn::raw(200, *content);
            self.hub = self.hub.with_page(&format!("/{name}/resolve/main/{path}"), content);
        }
        self
    }

    async fn error(&self, model: &str) -> String {
        self.find(model).await.unwrap_err().message
    }
}

fn script(folder: &Path, name: &str, body: &str) {
    // Written by a child, so that no fork of this process holds the file open when it is run.
    let path = folder.join(name);
    let mut write = std::process::Command::new("sh");
    write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(&path).arg(body);
    assert!(write.status().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn the_right_files_are_fetched_once() {
    let parts = ["big/m-Q8_0-00001-of-00002.gguf", "big/m-Q8_0-00002-of-00002.gguf"];
    let files =
        [parts[1], parts[0], "mmproj-Q4_K_M.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", "README.md"];
    for (model, file, bytes) in [
        ("o/r", "m-Q4_K_M.gguf", 3),
        ("hf.co/o/r:q8_0", "m-Q8_0-00002-of-00002.gguf", 6),
        ("https://huggingface.co/o/r/tree/main", "m-Q4_K_M.gguf", 3),
        ("https://huggingface.co/o/r/resolve/main/m-F16.gguf?download=true", "m-F16.gguf", 3),
        ("hf.co/o/r/blob/main/big/m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00001-of-00002.gguf", 6),
    ] {
        let machine = Machine::new(&files, &Turn::raw(200, "abc"));
        let mut local = machine.find(model).await.unwrap();
        assert_eq!(local.missing_bytes(), Some(bytes));
        local.download(|_, total| assert_eq!(total, bytes)).await.unwrap();
        assert_eq!(fs::read(machine.path("models/o/r").join(file)).unwrap(), b"abc");

        let requests = machine.hub.paths();
        assert_eq!(machine.find(model).await.unwrap().missing_bytes(), None);
        assert_eq!(machine.hub.paths(), requests);
        assert!(machine.error("o/r:q2").await.contains("m-F16.gguf"));
    }
}

#[tokio::test]
async fn a_download_resumes_and_is_checked() {
    for (content, is_sound) in
        [(Turn::raw(206, "c"), true), (Turn::raw(200, "abc"), true), (Turn::raw(206, "x"), false)]
    {
        let machine = Machine::new(&["m.gguf"], &content);
        fs::create_dir_all(machine.path("models/o/r")).unwrap();
        fs::write(machine.path("models/o/r/m.gguf.part"), "ab").unwrap();
        let mut local = machine.find("o/r").await.unwrap();
        assert_eq!(local.missing_bytes(), Some(1));
        assert_eq!(local.download(|_, _| {}).await.is_ok(), is_sound);
        assert_eq!(machine.hub.headers()[1]["range"], "bytes=2-");
        let file = fs::read(machine.path("models/o/r/m.gguf"));
        assert_eq!(file.ok(), is_sound.then(|| b"abc".to_vec()));
        assert!(!machine.path("models/o/r/m.gguf.part").exists());
    }
}

#[tokio::test]
async fn what_cannot_be_had_is_explained() {
    let machine = Machine::new(&["m.safetensors", ".hidden.gguf"], &Turn::raw(200, "abc"));
    fs::write(machine.path("page.gguf"), "<html>").unwrap();
    for (model, words) in [
        ("o/r", "holds no GGUF file"),
        ("o/other", "refused the download of o/other"),
        ("../r", "neither a GGUF file nor"),
        ("hf.co/o/r/tree/other", "neither a GGUF file nor"),
        ("~/page.gguf", "is not a GGUF file"),
    ] {
        let error = machine.error(model).await;
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_program_is_installed_once_and_a_failed_start_quotes_its_log() {
    let machine = Machine::new(&[], &Turn::raw(200, ""));
    for (content, command, words) in [
        (&b"GGUF"[..], Some("conda create --yes"), "could not run m: error in --ctx-size 32768"),
        (b"GGUF llama.context_length\x04\0\0\0\0\x20\0\0", None, "error in --ctx-size 8192"),
    ] {
        fs::write(machine.path("m.gguf"), content).unwrap();
        let mut local = machine.find("~/m.gguf").await.unwrap();
        assert_eq!(local.install_command().as_deref().and_then(|line| line.get(..18)), command);
        local.install().await.unwrap();
        let error = local.start(None).await.unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}
