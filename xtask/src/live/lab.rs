//! The programs and the models, fetched once into a folder of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::server::Server;

/// The name under which both engines serve the model of the wire checks.
pub(super) const MODEL: &str = "smollm2-1.7b";
const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const CONVERTED: &str = "SmolLM2-1.7B-Instruct-Q8_0.gguf";

pub(super) struct Lab {
    folder: PathBuf,
    agent: PathBuf,
}

impl Lab {
    pub(super) fn open(agent: PathBuf) -> Result<Self> {
        let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/live");
        let folder = std::env::var_os("AGENT_LIVE_DIR").map_or_else(usual, PathBuf::from);
        fs::create_dir_all(folder.join("home"))?;
        Ok(Self { folder: folder.canonicalize()?, agent })
    }

    pub(super) fn agent(&self) -> Command {
        self.command(&self.agent)
    }

    /// Has `agent` install an engine, and download and convert `model`, unless they are here.
    pub(super) fn fetch(&self, model: &str) -> Result<()> {
        println!("Getting {model} ready, with a run that has no time for its task.");
        let mut agent = self.agent();
        agent.args([
            "--local",
            model,
            "--yes",
            "--no-session",
            "--max-time",
            "1ms",
            "-p",
            "Ready?",
        ]);
        let reached_the_limit = agent.current_dir(&self.folder).status()?.code() == Some(4);
        ensure!(reached_the_limit, "{model} could not be started");
        Ok(())
    }

    /// The file of the model for the wire checks.
    fn weights(&self) -> Result<PathBuf> {
        let file = self.folder.join("home/.cache/agent/models").join(REPOSITORY).join(CONVERTED);
        if !file.exists() {
            self.fetch(&format!("{REPOSITORY}:Q8_0"))?;
        }
        Ok(file)
    }

    /// The `program` of conda-forge's `package`.
    fn install(&self, package: &str, program: &str) -> Result<PathBuf> {
        let (prefix, build) = (self.folder.join(package), format!("{package}=*=cpu*"));
        let program = prefix.join("bin").join(program);
        if !program.exists() {
            let shell = Shell::new()?;
            cmd!(
                shell,
                "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge {build}"
            )
            .run()
            .context("the wire checks need micromamba")?;
        }
        Ok(program)
    }

    pub(super) fn llama_cpp(&self) -> Result<Server> {
        let (program, weights) = (self.install("llama.cpp", "llama-server")?, self.weights()?);
        let command = |port: u16| {
            let mut command = self.command(&program);
            command.args(["--port", &port.to_string(), "--alias", MODEL, "--parallel", "1"]);
            command.args(["--jinja", "--chat-template", include_str!("chatml.jinja")]);
            command
                .args(["--n-predict", "80", "--top-k", "1", "--offline", "--model"])
                .arg(weights);
            command
        };
        Server::start(command, &self.folder.join("llama.cpp.log"))
    }

    pub(super) fn ollama(&self) -> Result<Server> {
        let (program, weights) = (self.install("ollama", "ollama")?, self.weights()?);
        let command = |port| {
            let mut command = self.command(&program);
            command.arg("serve").env("OLLAMA_HOST", format!("127.0.0.1:{port}"));
            command.env("OLLAMA_NO_CLOUD", "1");
            command
        };
        let server = Server::start(command, &self.folder.join("ollama.log"))?;
        let modelfile = format!("FROM {}\n{}", weights.display(), include_str!("Modelfile"));
        fs::write(self.folder.join("Modelfile"), modelfile)?;
        let mut create = self.command(&program);
        create.args(["create", MODEL]).env("OLLAMA_HOST", server.address());
        let created = create.current_dir(&self.folder).output()?;
        ensure!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
        Ok(server)
    }

    /// A command that knows nothing of the user's keys and settings, except the way to the network.
    fn command(&self, program: &Path) -> Command {
        let is_kept = |name: &str| {
            matches!(name, "PATH" | "HF_ENDPOINT" | "SSL_CERT_FILE")
                || name.to_lowercase().ends_with("_proxy")
        };
        let kept = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept));
        let mut command = Command::new(program);
        command.env_clear().envs(kept).env("HOME", self.folder.join("home")).stdin(Stdio::null());
        command
    }
}
