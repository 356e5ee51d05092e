//! What can be learnt of a message before it is parsed, or when it cannot be.

use agentry_text::{MAX_JSON_VALUES, has_too_many_values};
use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Who a message is for. Reading it skips the rest, however deep or large that is.
#[derive(Default, Deserialize)]
pub(crate) struct Envelope {
    pub(crate) id: Option<RequestId>,
    pub(crate) method: Option<IgnoredAny>,
    jsonrpc: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

impl Envelope {
    pub(crate) fn of(line: &[u8]) -> Self {
        let is_object = line.starts_with(b"{");
        is_object.then(|| serde_json::from_slice(line).ok()).flatten().unwrap_or_default()
    }

    /// The request that this answers. A line of a server's log may have an `id` too.
    pub(crate) fn answered(self) -> Option<RequestId> {
        let is_answer = self.jsonrpc.or(self.result).or(self.error).is_some();
        self.id.filter(|_| is_answer && self.method.is_none())
    }
}

pub(crate) fn error(id: impl serde::Serialize, code: ErrorCode, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code.0, "message": message}})
}

pub(crate) fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

pub(crate) fn parse(line: &[u8]) -> Result<Value, String> {
    if has_too_many_values(line) {
        return Err(format!("it has more than {MAX_JSON_VALUES} JSON values"));
    }
    serde_json::from_slice(line).map_err(|error| error.to_string())
}
