//! A real model makes a tool call through the binary, on every wire of real servers.
//!
//! This proves the wiring. The model is too small to say anything about the quality of coding.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::lab::{Lab, MODEL};

const WIRES: [&str; 3] = ["chat", "responses", "messages"];
const TASK: &str = "Use the search tool with the query banana.";
/// Only a search that really ran can put this into a result.
const FACT: &str = "A banana costs 42 cents.";

/// Runs the checks whose names hold `only`, and says of each whether it passed.
pub(super) fn check_all(lab: &Lab, only: &str) -> Result<Vec<bool>> {
    let mut outcomes = Vec::new();
    for provider in ["llama.cpp", "ollama"] {
        let mut wires = WIRES.to_vec();
        wires.retain(|wire| format!("wire {provider} {wire}").contains(only));
        if wires.is_empty() {
            continue;
        }
        let server = if provider == "ollama" { lab.ollama() } else { lab.llama_cpp() }?;
        for wire in wires {
            let started = Instant::now();
            let outcome = converse(
                lab,
                &["--provider", provider, "--base-url", &server.url(), "--wire", wire],
            );
            let words = match &outcome {
                Ok(account) => format!("ok: {account}"),
                Err(error) => format!("FAILED: {error:#}"),
            };
            println!("wire {provider} {wire} ({:.0?}): {words}", started.elapsed());
            outcomes.push(outcome.is_ok());
        }
    }
    Ok(outcomes)
}

/// Gives the task, and says what the model did.
fn converse(lab: &Lab, arguments: &[&str]) -> Result<String> {
    let project = tempfile::tempdir()?;
    fs::write(project.path().join("prices.txt"), FACT)?;
    let output = lab
        .agent()
        .current_dir(&project)
        .args(["-p", TASK, "--model", MODEL, "--tools", "mini", "--stepwise", "off"])
        .args(["--output", "jsonl", "--max-steps", "3", "--max-time", "15m"])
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
