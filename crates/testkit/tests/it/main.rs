//! The scripted models refuse what providers refuse.
#![cfg(test)]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use agentry_protocol::{Assistant, Message, Model, ModelErrorKind, Request, ToolCall, ToolResult};
use agentry_testkit::{ScriptedModel, Server, Turn};
use serde_json::{Value, json};

fn post(server: &Server, path: &str, body: &Value) -> String {
    let mut connection = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
    let body = body.to_string();
    write!(connection, "POST /v1/{path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    connection.shutdown(Shutdown::Write).unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    response
}

#[tokio::test]
async fn a_malformed_or_oversized_history_is_refused_and_uses_no_turn() {
    let model = ScriptedModel::new([Turn::say("fine")]).with_window(100);
    let call = || Message::Assistant(Assistant::new("", vec![ToolCall::new("a", "t", json!({}))]));
    let result = || Message::Tool(ToolResult::new("a", "done"));
    let ask =
        async |messages: &[Message]| model.complete(Request::new("", messages, &[]), &|_| {}).await;
    for (messages, fault) in [
        (vec![Message::user(" ")], "empty"),
        (vec![call()], "has no result"),
        (vec![call(), Message::note("hi"), result()], "has no result"),
        (vec![result()], "answers no call"),
        (vec![call(), result(), call(), result()], "repeated"),
    ] {
        assert!(ask(&messages).await.unwrap_err().message.contains(fault), "{fault}");
    }
    let large = ask(&[Message::user("x".repeat(999))]).await;
    assert_eq!(large.unwrap_err().kind, ModelErrorKind::Overflow);
    assert_eq!(ask(&[call(), result()]).await.unwrap().message.text, "fine");
    assert_eq!((model.request_count(), model.refusals().len()), (7, 5));
}

#[test]
fn the_server_checks_every_wire() {
    let server = Server::start([Turn::say("fine")]).forgetful();
    let call = json!({"id": "a", "function": {"name": "t", "arguments": "{"}});
    let chat = json!({"messages": [{"role": "assistant", "tool_calls": [call]}]});
    assert!(post(&server, "chat/completions", &chat).contains("not a JSON object"));
    let input = json!({"input": [{"type": "function_call_output", "call_id": "a"}]});
    assert!(post(&server, "responses", &input).contains("answers no call"));
    let blank = json!({"messages": [{"role": "user", "content": [{"type": "text", "text": ""}]}]});
    assert!(post(&server, "messages", &blank).contains("is empty"));

    let good = json!({"messages": [{"role": "user", "content": "hi"}]});
    assert!(post(&server, "chat/completions", &good).contains(r#""content":"fine""#));
    assert!(post(&server, "chat/completions", &good).contains("no turn left"));
    assert_eq!((server.request_count(), server.requests()), (5, Vec::new()));
}
