//! What can be learnt of a message before it is parsed, or when it cannot be.

use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Parsed, a value of two bytes takes a hundred.
const MAX_VALUES: usize = 1_000_000;

/// Who a message is for. Reading it skips the rest, however deep or large that is.
#[derive(Default, Deserialize)]
pub(crate) struct Envelope {
    pub(crate) id: Option<RequestId>,
    pub(crate) method: Option<IgnoredAny>,
}

impl Envelope {
    pub(crate) fn of(line: &[u8]) -> Self {
        let is_object = line.starts_with(b"{");
        is_object.then(|| serde_json::from_slice(line).ok()).flatten().unwrap_or_default()
    }
}

pub(crate) fn error(id: impl serde::Serialize, code: ErrorCode, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code.0, "message": message}})
}

pub(crate) fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

pub(crate) fn parse(line: &[u8]) -> Result<Value, String> {
    if values(line) > MAX_VALUES {
        return Err(format!("it has more than {MAX_VALUES} JSON values"));
    }
    serde_json::from_slice(line).map_err(|error| error.to_string())
}

/// Counts the values of JSON, near enough, without building them.
fn values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
