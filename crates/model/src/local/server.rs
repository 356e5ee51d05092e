//! A `llama-server` of our own.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use agentry_sandbox::Command;
use tokio::time::{Instant, timeout};

use super::logged::Logged;
use super::{Program, Weights, gguf};
use crate::failure::Fault;
use crate::transport::Transport;
use crate::{Provider, SetupError};

/// Enough for real work, and a few gigabytes at most beside the weights.
const USUAL_WINDOW: u64 = 32_768;
const LONGEST_START: Duration = Duration::from_secs(600);
const BETWEEN_POLLS: Duration = Duration::from_millis(100);

/// Starts `program` on loopback and waits until it has loaded `weights`. Returns its process, and
/// the way to it.
pub(super) async fn start(
    program: &Program,
    weights: &Weights,
    window: Option<u64>,
    log: &Path,
) -> Result<(Logged, Provider), SetupError> {
    let trained = gguf::trained_window(weights.path())?;
    let window = window.unwrap_or(USUAL_WINDOW).min(trained.unwrap_or(u64::MAX));
    let cannot_start = |error| SetupError(format!("cannot start llama-server: {error}"));
    let (port, key) = (free_port().map_err(cannot_start)?, secret().map_err(cannot_start)?);
    let command = Command::new(&program.0)
        .args(["--host", "127.0.0.1", "--port", &port.to_string()])
        // With one slot, agents queue for the whole window and need not share it.
        .args(["--ctx-size", &window.to_string(), "--parallel", "1", "--jinja"])
        .args(["--alias", &weights.name(), "--model"])
        .arg(weights.path())
        // Other users of the machine, and web pages, can reach loopback too.
        .env("LLAMA_API_KEY", &key);
    let mut process = Logged::spawn(command, log).await?;

    let address = format!("http://127.0.0.1:{port}");
    let provider = Provider::named("llama.cpp")?.with_base_url(&address)?.with_key(key);
    let transport = Transport::new(&provider)?;
    let (health, started) = (transport.address().beside("/health"), Instant::now());
    // While it loads, it refuses connections and then answers 503.
    while let Err(failure) = transport.json(health.clone(), None, Duration::from_secs(5)).await
        && failure.fault != Fault::NotFound
    {
        if timeout(BETWEEN_POLLS, process.child.wait()).await.is_ok() {
            return Err(process.error(&format!("llama-server could not run {}", weights.name())));
        }
        if started.elapsed() > LONGEST_START {
            return Err(process.error("llama-server was not ready after ten minutes"));
        }
    }
    Ok((process, Provider { log: Some(log.into()), ..provider.with_default_model(weights.name()) }))
}

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
