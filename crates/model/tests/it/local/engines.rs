//! Installing and starting stand-ins for the engines.

use std::fs;
use std::process::Command;
use std::time::Duration;

use agentry_model::Client;
use agentry_testkit::{Server, Turn};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::{Machine, script};
use crate::support::{greet, page};

const CHATML: &[u8] =
    b"GGUF tokenizer.chat_template\x08\0\0\0\x13\0\0\0\0\0\0\0<|im_start|><think>";

fn machine() -> Machine {
    let machine = Machine::new(&[], &Turn::raw(200, ""));
    fs::write(machine.path("m.gguf"), CHATML).unwrap();
    machine
}

/// A machine with no package manager, and a release whose stated checksum `misstate` may change.
fn with_release(misstate: impl Fn(String) -> Option<String>) -> Machine {
    let mut machine = machine();
    fs::remove_file(machine.path("conda")).unwrap();
    let pack = "mkdir llama-b1 && cp fake llama-b1/llama-server && touch llama-b1/libggml.so && tar -cz llama-b1";
    let archive =
        Command::new("sh").args(["-c", pack]).current_dir(&machine.folder).output().unwrap().stdout;
    let sum: String = Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
    let url = format!("http://127.0.0.1:{}/archive", machine.hub.port());
    let mut assets = Vec::new();
    for system in ["ubuntu", "ubuntu-vulkan", "macos"] {
        assets.extend(["x64", "arm64"].map(|processor| {
            json!({
                "name": format!("llama-b1-bin-{system}-{processor}.tar.gz"), "size": archive.len(),
                "browser_download_url": url, "digest": misstate(format!("sha256:{sum}")),
            })
        }));
    }
    let release = page(json!({"assets": assets}));
    machine.hub =
        machine.hub.with_page("/release", release).with_page("/archive", Turn::raw(200, archive));
    machine
}

#[tokio::test]
async fn without_a_package_manager_the_makers_archive_is_checked_and_unpacked() {
    let machine = with_release(Some);
    let mut local = machine.find("~/m.gguf").await.unwrap();
    assert!(local.install_command().unwrap().starts_with("download llama-*-bin-"));
    assert_eq!(machine.hub.paths(), [""; 0]);
    local.install().await.unwrap();
    assert!(machine.path("engine/bin/libggml.so").exists() && local.install_command().is_none());
    assert!(local.start(None).await.unwrap_err().message.contains("error in --ctx-size"));
    assert!(machine.hub.headers().iter().all(|headers| !headers.contains_key("authorization")));
}

#[tokio::test]
async fn an_archive_with_a_wrong_checksum_or_none_is_not_installed() {
    let wrong = with_release(|_| Some(format!("sha256:{}", "0".repeat(64))));
    for (machine, words) in [(wrong, "arrived damaged"), (with_release(|_| None), "with a SHA-256")]
    {
        let local = machine.find("~/m.gguf").await.unwrap();
        let error = local.install().await.unwrap_err();
        assert!(error.message.contains(words), "{error}");
        assert!(!machine.path("engine/bin").exists() && local.install_command().is_some());
    }
}

#[tokio::test]
async fn half_of_an_installation_is_not_used() {
    let machine = machine();
    script(
        machine.folder.path(),
        "conda",
        r#"mkdir -p "$8/bin"; cp "${0%/*}/fake" "$8/bin/ollama"; exit 1"#,
    );
    let local = machine.find("~/m.gguf").await.unwrap();
    local.install().await.unwrap_err();
    assert!(machine.path("engine/bin/ollama").exists() && local.install_command().is_some());
}

#[tokio::test]
async fn ollama_gets_a_store_of_its_own_and_a_slow_build_is_named() {
    let machine = machine();
    let told = machine.path("told");
    let body = format!(
        r#"echo CPU.0.SSE3=1; echo "$OLLAMA_HOST $OLLAMA_MODELS" > {0}.part; mv {0}.part {0}; exec sleep 600"#,
        told.display()
    );
    fs::create_dir_all(machine.path("engine/bin")).unwrap();
    script(&machine.path("engine/bin"), "ollama", &body);
    let mut local = machine.find("~/m.gguf").await.unwrap();
    let serve = async {
        while !told.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let told = fs::read_to_string(&told).unwrap();
        let (address, store) = told.trim().split_once(' ').unwrap();
        assert!(store.starts_with(machine.path("ollama").to_str().unwrap()));
        // The import must not reach the user's own file.
        assert!(!blob(store).is_symlink() && fs::read(blob(store)).unwrap() == CHATML);
        let port = address.strip_prefix("127.0.0.1:").unwrap().parse().unwrap();
        let server = Server::on_port(port, [Turn::say("hello")]);
        server.with_page("/api/create", page(json!({}))).with_page("/api/generate", page(json!({})))
    };
    let (provider, server) =
        tokio::join!(local.start(None), timeout(Duration::from_secs(60), serve));
    let (provider, server) = (provider.unwrap(), server.unwrap());

    let told = fs::read_to_string(&told).unwrap();
    let blob = blob(told.trim().split_once(' ').unwrap().1);
    assert_eq!(blob.read_link().unwrap(), machine.path("m.gguf"));
    greet(&Client::builder(provider, "m").build().unwrap()).await;
    assert_eq!(server.requests()[0]["temperature"], 0.6);
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        assert!(local.take_notices()[0].contains("built without AVX2"));
    }
    drop(local);
    assert!(!blob.is_symlink() && machine.path("m.gguf").exists());
}

/// The one file in the store of an Ollama.
fn blob(store: &str) -> std::path::PathBuf {
    fs::read_dir(format!("{store}/blobs")).unwrap().next().unwrap().unwrap().path()
}
