//! An engine of our own, serving one model on loopback.

use std::fs;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use agentry_gguf::Summary;
use agentry_sandbox::Command;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::download::hex;
use super::engine::{Engine, Kind};
use super::logged::Logged;
use super::machine::Gpu;
use super::store::Store;
use super::{Weights, file_error, template};
use crate::failure::Fault;
use crate::transport::Transport;
use crate::{Provider, SetupError};

/// Enough for real work, and a few gigabytes at most beside the weights.
const USUAL_WINDOW: u64 = 32_768;
const LONGEST_START: Duration = Duration::from_secs(600);
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

/// An engine that ends when this is dropped.
#[derive(Debug)]
pub(super) struct Running {
    pub(super) process: Logged,
    _store: Option<Store>,
}

/// What an engine is started with.
pub(super) struct Launch<'a> {
    engine: &'a Engine,
    weights: &'a Weights,
    cache: &'a Path,
    summary: Summary,
    window: u64,
    port: u16,
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        weights: &'a Weights,
        window: Option<u64>,
        cache: &'a Path,
    ) -> Result<Self, SetupError> {
        let summary = super::summary(weights.path())?;
        let window = window.unwrap_or(USUAL_WINDOW).min(summary.window.unwrap_or(u64::MAX));
        let port = free_port().map_err(|error| SetupError(format!("no port is free: {error}")))?;
        Ok(Self { engine, weights, cache, summary, window, port })
    }

    /// Starts the engine and waits until it has loaded the weights. Returns it, and the way to it.
    pub(super) async fn start(self) -> Result<(Running, Provider), SetupError> {
        let (running, provider) = match self.engine.kind {
            Kind::LlamaCpp => self.llama_cpp().await?,
            Kind::Ollama => self.ollama().await?,
        };
        let log = Some(running.process.log.clone());
        Ok((running, Provider { log, ..provider }))
    }

    async fn llama_cpp(&self) -> Result<(Running, Provider), SetupError> {
        let key = secret().map_err(file_error(Path::new(RANDOM)))?;
        let mut command = Command::new(&self.engine.program)
            .args(["--host", "127.0.0.1", "--port", &self.port.to_string()])
            // With one slot, agents queue for the whole window and need not share it.
            .args(["--ctx-size", &self.window.to_string(), "--parallel", "1", "--jinja"])
            .args(["--alias", &self.weights.name(), "--model"])
            .arg(self.weights.path())
            // Other users of the machine, and web pages, can reach loopback too.
            .env("LLAMA_API_KEY", &key);
        let is_chosen = std::env::vars_os()
            .any(|(name, _)| name.as_encoded_bytes().starts_with(b"LLAMA_ARG_CHAT_TEMPLATE"));
        if let Some(template) = template::for_llama_cpp(&self.summary).filter(|_| !is_chosen) {
            command = command.args(["--chat-template", &template]);
        }
        let provider = self.provider("llama.cpp", self.weights.name())?.with_key(key);
        let process = self.spawn(command, &Transport::new(&provider)?, "/health").await?;
        Ok((Running { process, _store: None }, provider))
    }

    /// Ollama gets a store and a home of its own, so that the user's are left alone.
    async fn ollama(&self) -> Result<(Running, Provider), SetupError> {
        let home = self.cache.join("ollama");
        let store = Store::for_import(&home, self.weights.path())?;
        let mut command = Command::new(&self.engine.program)
            .arg("serve")
            .env("HOME", &home)
            .env("OLLAMA_MODELS", store.path())
            .env("OLLAMA_HOST", format!("127.0.0.1:{}", self.port))
            .env("OLLAMA_CONTEXT_LENGTH", self.window.to_string())
            // One slot that is never unloaded keeps the last prompt, so the next need not be read again.
            .envs([("OLLAMA_NUM_PARALLEL", "1"), ("OLLAMA_KEEP_ALIVE", "-1")])
            .envs([("OLLAMA_NO_CLOUD", "1"), ("OLLAMA_NOPRUNE", "1")])
            // Without it, Ollama turns away the scripts of web pages.
            .env_remove("OLLAMA_ORIGINS");
        if Gpu::find() == Gpu::Absent {
            // On a processor it slows the reading of a prompt, the more the longer that is.
            command = command.env("OLLAMA_FLASH_ATTENTION", "0");
        }
        let name = ollama_name(&self.weights.name());
        let provider = self.provider("ollama", name.clone())?;
        let transport = Transport::new(&provider)?;
        let process = self.spawn(command, &transport, "/api/version").await?;

        let mut import =
            json!({"model": name, "files": {"model.gguf": store.digest()}, "stream": false});
        // Its usual penalty on repeated tokens spoils code that has to be copied.
        import["parameters"] = json!({"repeat_penalty": 1.0});
        for (field, value) in template::for_ollama(&self.summary) {
            import[field] = value;
        }
        let post = async |path: &str, body| {
            let url = transport.address().beside(path);
            transport.json(url, Some(body), LONGEST_START).await.map_err(|failure| {
                let (cause, log) = (failure.message, process.log.display());
                SetupError(format!("ollama could not run {name}: {cause} (see {log})"))
            })
        };
        post("/api/create", import).await?;
        store.link_weights()?;
        // A request without a prompt only loads the model.
        post("/api/generate", json!({"model": name})).await?;
        Ok((Running { process, _store: Some(store) }, provider))
    }

    fn provider(&self, name: &str, model: String) -> Result<Provider, SetupError> {
        let address = format!("http://127.0.0.1:{}", self.port);
        Ok(Provider::named(name)?.with_base_url(&address)?.with_default_model(model))
    }

    /// Runs `command` until its server answers at `path`.
    async fn spawn(
        &self,
        command: Command,
        transport: &Transport,
        path: &str,
    ) -> Result<Logged, SetupError> {
        let program = self.engine.kind.program();
        let mut process =
            Logged::spawn(command, &self.cache.join(format!("{program}.log"))).await?;
        let (url, started) = (transport.address().beside(path), Instant::now());
        // While it loads, it refuses connections and then answers 503.
        while let Err(failure) = transport.json(url.clone(), None, Duration::from_secs(5)).await
            && failure.fault != Fault::NotFound
        {
            if timeout(BETWEEN_POLLS, process.child.wait()).await.is_ok() {
                return Err(
                    process.error(&format!("{program} could not run {}", self.weights.name()))
                );
            }
            if started.elapsed() > LONGEST_START {
                return Err(process.error(&format!("{program} was not ready after ten minutes")));
            }
        }
        Ok(process)
    }
}

/// Whether an engine's log shows that it runs on the processor, and without AVX2.
pub(super) fn lacks_vector_instructions(log: &str) -> bool {
    // llama.cpp writes `AVX2 = 1`, and Ollama `AVX2=1`.
    let log = log.replace(" = ", "=");
    let uses_gpu = log.lines().any(|line| {
        line.contains("layers to GPU")
            && line.contains("offloaded ")
            && !line.contains("offloaded 0/")
    });
    log.contains("SSE3=1") && !log.contains("AVX2=1") && !uses_gpu
}

/// `name` in the characters and the length that Ollama accepts.
fn ollama_name(name: &str) -> String {
    let valid = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let name: String = name.trim_start_matches(['-', '.']).chars().take(80).map(valid).collect();
    if name.is_empty() { "model".into() } else { name }
}

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

const RANDOM: &str = "/dev/urandom";

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    fs::File::open(RANDOM)?.read_exact(&mut bytes)?;
    Ok(hex(&bytes))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slow_build_is_known_by_its_log() {
        for (log, is_slow) in [
            ("system_info: n_threads = 2 | CPU : SSE3 = 1 | LLAMAFILE = 1 |", true),
            ("system_info: n_threads = 2 | CPU : SSE3 = 1 | AVX = 1 | AVX2 = 1 |", false),
            ("msg=system CPU.0.SSE3=1 CPU.0.AVX2=1 CPU.1.SSE3=1", false),
            ("msg=system CPU.0.SSE3=1 CPU.0.LLAMAFILE=1", true),
            ("CPU : SSE3 = 1 |\nload_tensors: offloaded 37/37 layers to GPU", false),
            ("CPU : SSE3 = 1 |\nload_tensors: offloaded 0/37 layers to GPU", true),
            ("CPU : NEON = 1 |", false),
        ] {
            assert_eq!(super::lacks_vector_instructions(log), is_slow, "{log}");
        }
    }
}
