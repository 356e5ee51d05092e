//! Our server, spoken to line by line.

use std::io;

use agentry_protocol::{CancellationToken, ToolCall, ToolKind, ToolResult, ToolSpec};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;

use crate::support::*;

struct Client {
    stream: BufReader<DuplexStream>,
    server: JoinHandle<io::Result<()>>,
    /// Fires when a call of `wait` has been withdrawn.
    withdrawn: CancellationToken,
}

impl Client {
    fn new() -> Self {
        let (ours, theirs) = tokio::io::duplex(1 << 20);
        let withdrawn = CancellationToken::new();
        let signal = withdrawn.clone();
        let run = move |call: ToolCall, cancel: CancellationToken| {
            let signal = signal.clone();
            async move {
                if call.name == "echo" {
                    return ToolResult::error(call.id, call.arguments.to_string());
                }
                cancel.cancelled().await;
                signal.cancel();
                ToolResult::new(call.id, "")
            }
        };
        let spec = |name, kind| ToolSpec::new(name, kind, "A tool.", json!({"type": "object"}));
        let tools = [spec("echo", ToolKind::Read), spec("wait", ToolKind::Execute)];
        let (input, output) = tokio::io::split(theirs);
        let server =
            tokio::spawn(async move { agentry_mcp::serve(input, output, &tools, run).await });
        Self { stream: BufReader::new(ours), server, withdrawn }
    }

    async fn initialized() -> Self {
        let mut client = Self::new();
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        assert_eq!(
            client.ask("initialize", hello).await["result"]["protocolVersion"],
            "2025-06-18"
        );
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        client
    }

    async fn send(&mut self, message: Value) {
        self.stream.write_all(format!("{message}\r\n").as_bytes()).await.unwrap();
    }

    async fn receive(&mut self) -> Value {
        let mut line = String::new();
        tokio::time::timeout(PATIENCE, self.stream.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).await;
        self.receive().await
    }
}

#[tokio::test]
async fn tools_are_listed_with_hints_and_called() {
    let mut client = Client::initialized().await;
    let tools = client.ask("tools/list", json!({})).await["result"]["tools"].take();
    assert_eq!(
        tools[0]["annotations"],
        json!({"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false})
    );
    assert_eq!(
        tools[1]["annotations"],
        json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true})
    );

    let result =
        client.ask("tools/call", json!({"name": "echo", "arguments": {"a": 1}})).await["result"]
            .take();
    assert_eq!(
        (&result["content"][0]["text"], &result["isError"]),
        (&json!(r#"{"a":1}"#), &json!(true))
    );
}

#[tokio::test]
async fn the_newest_revision_needs_no_handshake() {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let answer = Client::new().ask("tools/call", json!({"name": "echo", "_meta": meta})).await;
    assert_eq!(answer["result"]["content"][0]["text"], "{}");
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_next_an_answer() {
    let overlong = vec![b' '; 33 << 20];
    let request = |params: String| format!(r#"{{"method": "ping", "params": {params}, "id": 8}}"#);
    let deep = request("[".repeat(200) + &"]".repeat(200));
    let many = request(format!("[{}0]", "0,".repeat(1_000_000)));
    for mut client in [Client::new(), Client::initialized().await] {
        for (line, code, id) in [
            (&br#"{"jsonrpc": "2.0", "id"#[..], -32700, json!(null)),
            (b"\x89\xff", -32700, json!(null)),
            (br#"{"id": 7, "method": 5}"#, -32600, json!(7)),
            (b"[]", -32600, json!(null)),
            (deep.as_bytes(), -32700, json!(8)),
            (many.as_bytes(), -32700, json!(8)),
            (&[b"[", &*overlong, b"]"].concat(), -32600, json!(null)),
        ] {
            client.stream.write_all(&[line, b"\n\n"].concat()).await.unwrap();
            let answer = client.receive().await;
            assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id));
            assert_eq!(client.ask("ping", json!({})).await["result"], json!({}));
        }
    }
}

#[tokio::test]
async fn a_long_call_blocks_no_other_and_can_be_withdrawn() {
    let mut client = Client::initialized().await;
    client.send(json!({"jsonrpc": "2.0", "id": "w", "method": "tools/call", "params": {"name": "wait"}})).await;
    assert_eq!(client.ask("tools/call", json!({"name": "echo"})).await["id"], 1);
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "w"}})).await;
    until(|| client.withdrawn.is_cancelled()).await;
}

#[tokio::test]
async fn the_end_of_input_ends_the_server() {
    for mut client in [Client::new(), Client::initialized().await] {
        client.stream.shutdown().await.unwrap();
        client.server.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn calls_past_the_limit_are_refused() {
    let mut client = Client::initialized().await;
    for id in 1..=1_025 {
        let params = json!({"name": "wait"});
        client
            .send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))
            .await;
    }
    assert_eq!(client.receive().await["error"]["message"], "At most 1024 calls may run at once");
}
