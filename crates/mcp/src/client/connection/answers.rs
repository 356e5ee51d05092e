//! rmcp passes over a line that it cannot read, which leaves a call waiting for its deadline. Here
//! such an answer becomes an error first.

use std::io;

use rmcp::model::{ErrorCode, ServerJsonRpcMessage};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::message::{self, Envelope};

/// Just past rmcp's own limit, so a line that comes in pieces is one that it refuses.
const PIECE_BYTES: u64 = (16 << 20) + 16;

/// A server's output, with every answer readable.
pub(super) fn readable(output: impl AsyncRead + Send + Unpin + 'static) -> DuplexStream {
    let (mended, reader) = tokio::io::duplex(64 << 10);
    tokio::spawn(forward(BufReader::new(output), mended));
    reader
}

async fn forward(
    mut output: BufReader<impl AsyncRead + Unpin>,
    mut mended: DuplexStream,
) -> io::Result<()> {
    let mut at_start = true;
    loop {
        let mut line = Vec::new();
        let length = (&mut output).take(PIECE_BYTES).read_until(b'\n', &mut line).await?;
        if length == 0 {
            return Ok(());
        }
        let has_ended = line.ends_with(b"\n");
        let is_whole = std::mem::replace(&mut at_start, has_ended) && has_ended;
        let is_message = is_whole && message::trim(&line).starts_with(b"{");
        mended.write_all(&if is_message { mend(&line) } else { line }).await?;
    }
}

fn mend(line: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(line);
    let line = message::trim(text.as_bytes());
    let read = message::parse(line).and_then(|value| {
        ServerJsonRpcMessage::deserialize(value).map_err(|_| "it is not JSON-RPC".into())
    });
    let Err(cause) = read else { return text.into_owned().into() };
    match Envelope::of(line).answered() {
        Some(id) => {
            let cause = format!("its answer cannot be read: {cause}");
            format!("{}\n", message::error(id, ErrorCode::PARSE_ERROR, &cause)).into()
        }
        None => Vec::new(),
    }
}
