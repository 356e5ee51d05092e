//! One message a line. Unlike rmcp's own transport, this answers a line that it cannot read, so
//! that a client is not left waiting.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, mpsc};

use crate::message::{self, Envelope, error};

const MAX_LINE_BYTES: u64 = 32 << 20;

type Output = Arc<Mutex<dyn AsyncWrite + Send + Unpin>>;

pub(super) struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Lines {
    pub(super) fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let (sender, incoming) = mpsc::channel(1);
        let output: Output = Arc::new(Mutex::new(output));
        tokio::spawn(read(BufReader::new(input), sender, Arc::clone(&output)));
        Self { incoming, output }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + 'static {
        write(Arc::clone(&self.output), message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn read(
    mut input: BufReader<impl AsyncRead + Unpin>,
    messages: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
) -> io::Result<()> {
    // Set while the rest of an overlong line goes by.
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        let length = (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        if length == 0 {
            return Ok(());
        }
        let overlong = length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n");
        let line = message::trim(&line);
        if std::mem::replace(&mut skipping, overlong) || line.is_empty() {
            continue;
        }
        match if overlong { Err(Some(too_long())) } else { parse(line) } {
            Ok(message) => messages.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe)?,
            Err(Some(refusal)) => write(Arc::clone(&output), refusal).await?,
            Err(None) => {}
        }
    }
}

/// The message, or the error to answer with if it wants an answer.
fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Option<Value>> {
    let value = message::parse(line).map_err(|cause| {
        error(Envelope::of(line).id, ErrorCode::PARSE_ERROR, &format!("Parse error: {cause}"))
    })?;
    let is_notification = value.get("method").is_some() && value.get("id").is_none();
    let is_response = value.get("result").or(value.get("error")).is_some();
    ClientJsonRpcMessage::deserialize(&value).map_err(|_| {
        let refusal = error(&value["id"], ErrorCode::INVALID_REQUEST, "Invalid request");
        Some(refusal).filter(|_| !is_notification && !is_response)
    })
}

fn too_long() -> Value {
    let message = format!("A message may have at most {} MiB", MAX_LINE_BYTES >> 20);
    error(Value::Null, ErrorCode::INVALID_REQUEST, &message)
}

async fn write(output: Output, message: impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&message)?;
    line.push(b'\n');
    let mut output = output.lock().await;
    output.write_all(&line).await?;
    output.flush().await
}
