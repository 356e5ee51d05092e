//! One message a line. The SDK's own transport has no bound on a line, and gives up at the first
//! byte that is not UTF-8.

use std::io;
use std::sync::Arc;

use agent_client_protocol::Lines;
use agentry_text::{MAX_JSON_VALUES, has_too_many_values};
use futures_util::{Sink, Stream, sink, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin, Stdout};
use tokio::sync::Mutex;

const MAX_LINE_BYTES: u64 = 32 << 20;
const MAX_ID_BYTES: usize = 256;
const PARSE_ERROR: i32 = -32_700;
const INVALID_REQUEST: i32 = -32_600;

type Output = Arc<Mutex<Stdout>>;

pub(crate) fn lines()
-> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    let output = Arc::new(Mutex::new(tokio::io::stdout()));
    let input = BufReader::with_capacity(64 << 10, tokio::io::stdin());
    let incoming = stream::try_unfold((input, output.clone()), |(mut input, output)| async {
        Ok(read(&mut input, &output).await?.map(|line| (line, (input, output))))
    });
    let outgoing =
        sink::unfold(output, |output, line| async { write(&output, line).await.map(|()| output) });
    Lines::new(outgoing, incoming)
}

/// The next line that is fit to parse. Those before it are answered with an error.
async fn read(input: &mut BufReader<Stdin>, output: &Output) -> io::Result<Option<String>> {
    // Set while the rest of an overlong line goes by.
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        let length = (&mut *input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        if length == 0 {
            return Ok(None);
        }
        let overlong = length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n");
        if std::mem::replace(&mut skipping, overlong) {
            continue;
        }
        let (code, rule) = match str::from_utf8(&line) {
            _ if overlong => (INVALID_REQUEST, format!("have at most {} MiB", length >> 20)),
            Err(_) => (PARSE_ERROR, "be UTF-8".into()),
            Ok(_) if has_too_many_values(&line) => {
                (INVALID_REQUEST, format!("have at most {MAX_JSON_VALUES} JSON values"))
            }
            Ok(text) => match text.trim_start_matches('\u{feff}').trim() {
                "" => continue,
                message => return Ok(Some(message.to_owned())),
            },
        };
        let error = json!({"code": code, "message": format!("A message must {rule}.")});
        let answer = json!({"jsonrpc": "2.0", "id": request_id(&line), "error": error});
        write(output, answer.to_string()).await?;
    }
}

/// The id of a request that cannot be used, if it can be made out. The rest is skipped unbuilt.
fn request_id(line: &[u8]) -> Option<Value> {
    let text = String::from_utf8_lossy(line);
    let Request { id, .. } = serde_json::from_str(&text).ok()?;
    (id.get().len() <= MAX_ID_BYTES).then(|| serde_json::from_str(id.get()).ok())?
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    /// An answer has an id too, but no method.
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

async fn write(output: &Output, line: String) -> io::Result<()> {
    let mut output = output.lock().await;
    output.write_all((line + "\n").as_bytes()).await?;
    output.flush().await
}
