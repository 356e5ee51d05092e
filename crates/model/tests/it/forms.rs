//! Holding a self-hosted model's reply to a form, and learning the model's size.

use agentry_model::protocol::{Message, ReplyForm, Request};
use agentry_model::{Client, Provider};
use agentry_testkit::{Server, Turn};
use serde_json::{Value, json};

use crate::support::{greet, page, posing_as, send};

/// The last request that `client` sends for a reply with a form.
async fn request_with_form(client: &Client, server: &Server) -> Value {
    let mut form = ReplyForm::default();
    (form.schema, form.stop) = (Some(json!({"type": "object"})), Some("end".into()));
    (form.max_tokens, form.temperature) = (Some(30), 0.1);
    let history = [Message::user("hi")];
    let mut request = Request::new("", &history, &[]);
    request.form = Some(&form);
    send(client, request).await.reply();
    server.requests().pop().unwrap()
}

#[tokio::test]
async fn a_form_reaches_each_server_in_its_own_terms() {
    for (provider, field, no_thinking) in [
        ("ollama", "reasoning_effort", json!("none")),
        ("llama.cpp", "chat_template_kwargs", json!({"enable_thinking": false})),
    ] {
        let server = Server::from_fn(|_| Turn::say("{}"));
        let sent = request_with_form(&posing_as(provider, &server).build().unwrap(), &server).await;
        assert_eq!(sent["response_format"]["json_schema"]["schema"], json!({"type": "object"}));
        assert_eq!(
            json!([sent["temperature"], sent["max_tokens"], sent["stop"]]),
            json!([0.1, 30, ["end"]])
        );
        assert_eq!(sent[field], no_thinking);

        let thinker = posing_as(provider, &server).effort("high".to_owned()).build().unwrap();
        let sent = request_with_form(&thinker, &server).await;
        assert_eq!(sent["reasoning_effort"], "high");
        assert!(["stop", "max_tokens", "chat_template_kwargs"].iter().all(|it| sent[it].is_null()));
    }
}

#[tokio::test]
async fn a_server_that_refuses_schemas_is_asked_without() {
    let server = Server::start([Turn::error(400, "response_format is unknown"), Turn::say("{}")]);
    let sent = request_with_form(&posing_as("lmstudio", &server).build().unwrap(), &server).await;
    assert!(sent["response_format"].is_null());
}

#[tokio::test]
async fn llama_cpp_gets_a_new_connection_for_each_request() {
    let server = Server::from_fn(|_| Turn::say("hello"));
    let client = posing_as("llama.cpp", &server).build().unwrap();
    greet(&client).await.reply();
    greet(&client).await.reply();
    assert!(server.headers().iter().all(|headers| headers["connection"] == "close"));
}

#[tokio::test]
async fn only_ollama_is_sent_a_temperature_unasked() {
    for (provider, temperature) in
        [("ollama", json!(0.6)), ("vllm", Value::Null), ("groq", Value::Null)]
    {
        let server = Server::start([Turn::say("hello")]);
        greet(&posing_as(provider, &server).build().unwrap()).await;
        assert_eq!(server.requests()[0]["temperature"], temperature, "{provider}");
    }
}

#[tokio::test]
async fn a_model_has_the_size_that_its_server_states() {
    let ollama = json!({"models": [{"name": "m:latest", "details": {"parameter_size": "3.1B"}}]});
    let llama_cpp = json!({"data": [{"id": "m.gguf", "meta": {"n_params": 7}}]});
    let lm_studio = json!({"models": [{"key": "m", "params_string": "270M"}]});
    for (provider, path, answer, size) in [
        ("ollama", "/api/ps", ollama, Some(3_100_000_000)),
        ("llama.cpp", "/v1/models", llama_cpp, Some(7)),
        ("lmstudio", "/api/v1/models", lm_studio, Some(270_000_000)),
        (
            "lmstudio",
            "/api/v1/models",
            json!({"models": [{"key": "m", "params_string": "8x7B"}]}),
            None,
        ),
    ] {
        let server = Server::start([]).with_page(path, page(answer));
        let provider = Provider::named(provider).unwrap().with_base_url(&server.url()).unwrap();
        assert_eq!(Client::builder(provider, "m").build().unwrap().parameters().await, size);
    }
}
