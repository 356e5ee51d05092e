//! One run of a hook's command, bounded in time and output.

use std::io;
use std::pin::pin;
use std::time::Duration;

use agentry_sandbox::{Child, Command, Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

const MAX_OUTPUT_BYTES: usize = 4_000;
/// How long a process that the hook left behind may hold its output open.
const DRAIN: Duration = Duration::from_millis(200);

pub(crate) struct Ran {
    /// How it went wrong, as the end of a sentence.
    pub(crate) failure: Option<String>,
    pub(crate) output: String,
}

impl Ran {
    pub(crate) fn describe(&self, command: &str) -> String {
        let command = agentry_text::shorten(command.lines().next().unwrap_or_default(), 80);
        let what = self.failure.as_deref().unwrap_or("said");
        match self.output.as_str() {
            "" => format!("The hook `{command}` {what}."),
            output => format!("The hook `{command}` {what}:\n{output}"),
        }
    }
}

pub(crate) async fn run(command: Command, input: &[u8], limit: Duration) -> Ran {
    let mut bytes = Vec::new();
    let talking = async {
        let child =
            command.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Stdout).spawn().await?;
        talk(child, input, &mut bytes).await
    };
    let failure = match timeout(limit, talking).await {
        Ok(Ok(status)) if status.success() => None,
        Ok(Ok(status)) => Some(format!("failed ({status})")),
        Ok(Err(error)) => Some(format!("could not run ({error})")),
        Err(_) => Some(format!("was ended after {limit:?}")),
    };
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let text = agentry_text::printable(&text);
    Ran { failure, output: agentry_text::shorten(text.trim(), MAX_OUTPUT_BYTES).into_owned() }
}

async fn talk(
    mut child: Child,
    input: &[u8],
    output: &mut Vec<u8>,
) -> io::Result<std::process::ExitStatus> {
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let write = async {
        if let Some(mut stdin) = stdin {
            // A hook need not read its input.
            let _ = stdin.write_all(input).await;
        }
    };
    let read = async {
        let Some(mut stdout) = stdout else { return Ok(0) };
        (&mut stdout).take(2 * MAX_OUTPUT_BYTES as u64).read_to_end(output).await?;
        tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await
    };
    let mut piping = pin!(async { drop(tokio::join!(write, read)) });
    tokio::select! {
        () = &mut piping => child.wait().await,
        status = child.wait() => {
            let _ = timeout(DRAIN, piping).await;
            status
        }
    }
}
