//! A real model makes a tool call through the binary, on every wire of real servers.
//!
//! This proves the wiring. The model is too small to say anything about the quality of coding.

mod lab;
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use xshell::Shell;

use self::lab::{Lab, MODEL};

const WIRES: [&str; 3] = ["chat", "responses", "messages"];
const TASK: &str = "Use the search tool with the query banana.";
/// Only a search that really ran can put this into a result.
const FACT: &str = "A banana costs 42 cents.";

#[derive(clap::Args)]
pub(crate) struct Live {
    /// Run only the checks whose names contain this, such as `ollama`, `chat` or `local`
    #[arg(default_value = "", hide_default_value = true)]
    only: String,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

impl Live {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let agent = crate::binary(sh, self.binary)?;
        check_all(&agent, &self.only)
    }
}

fn check_all(agent: &Path, only: &str) -> Result<()> {
    let lab = Lab::prepare()?;
    let mut outcomes = Vec::new();
    let mut check = |name: String, arguments: &[&str]| {
        let started = Instant::now();
        let outcome = converse(&lab, agent, arguments);
        let words = outcome
            .as_ref()
            .map_or_else(|error| format!("FAILED: {error:#}"), |it| format!("ok: {it}"));
        println!("{name} ({:.0?}): {words}", started.elapsed());
        outcomes.push(outcome.is_ok());
    };
    for provider in ["llama.cpp", "ollama"] {
        let names = WIRES.map(|wire| (format!("{provider} {wire}"), wire));
        let wanted: Vec<_> = names.into_iter().filter(|(name, _)| name.contains(only)).collect();
        if wanted.is_empty() {
            continue;
        }
        let server = if provider == "ollama" { lab.ollama() } else { lab.llama_cpp() }?;
        for (name, wire) in wanted {
            check(
                name,
                &[
                    "--provider",
                    provider,
                    "--base-url",
                    &server.url(),
                    "--wire",
                    wire,
                    "--model",
                    MODEL,
                ],
            );
        }
    }
    if "local".contains(only) {
        check("local".into(), &["--local", &lab.gguf().to_string_lossy()]);
    }
    ensure!(!outcomes.is_empty(), "no check is named like {only:?}");
    ensure!(outcomes.iter().all(|passed| *passed), "a live check failed");
    Ok(())
}

/// Gives the task, and says what the model did.
fn converse(lab: &Lab, agent: &Path, arguments: &[&str]) -> Result<String> {
    let (home, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(project.path().join("prices.txt"), FACT)?;
    let output = lab
        .command(agent)
        .env("AGENT_HOME", home.path())
        .current_dir(&project)
        .args([
            "-p",
            TASK,
            "--tools",
            "mini",
            "--output",
            "jsonl",
            "--max-steps",
            "3",
            "--max-time",
            "15m",
        ])
        .args(arguments)
        .output()?;
    let events = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let events: Vec<Value> = events.collect::<Result<_, _>>()?;
    let found = |event: &Value| {
        event["type"] == "call_finished"
            && event["text"].as_str().is_some_and(|text| text.contains(FACT))
    };
    let Some(call) = events.iter().position(found) else {
        let told = events
            .iter()
            .filter(|it| matches!(it["type"].as_str(), Some("call_finished" | "turn_finished")));
        let told: Vec<_> = told.map(Value::to_string).collect();
        bail!(
            "no call found the fact\n{}\n{}",
            told.join("\n"),
            String::from_utf8_lossy(&output.stderr)
        );
    };
    let reply = events[call..].iter().find(|event| event["type"] == "replied");
    let reply = reply.with_context(|| format!("no reply to the result: {:?}", events.last()))?;
    ensure!(
        reply["usage"]["input_tokens"].as_u64() > Some(0),
        "the server's count of tokens was not read"
    );
    let window = &reply["context_window"];
    ensure!(window.as_u64() <= Some(8_192), "the window was not learnt: {window}");
    Ok(format!("{}, then said {}; window {window}", events[call]["summary"], reply["text"]))
}
