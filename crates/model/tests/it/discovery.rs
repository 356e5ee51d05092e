//! Lists of models, and context windows.

use agentry_model::protocol::{Message, Model, ModelErrorKind, Usage};
use agentry_model::{Chooser, Client, Provider, Wire};
use agentry_testkit::{Server, Turn};
use serde_json::json;

use crate::support::*;

fn at(provider: &str, server: &Server) -> Provider {
    Provider::named(provider).unwrap().with_base_url(&server.url()).unwrap()
}

#[tokio::test]
async fn each_server_is_asked_for_the_window_in_force() {
    let instance = json!({"config": {"context_length": 4096}});
    for (provider, path, body) in [
        (
            "ollama",
            "/api/ps",
            json!({"models": [{"name": "n", "context_length": 9}, {"name": "m:latest", "context_length": 4096}]}),
        ),
        ("llama.cpp", "/props", json!({"default_generation_settings": {"n_ctx": 4096}})),
        (
            "llama.cpp",
            "/v1/models",
            json!({"data": [{"id": "m", "meta": {"n_ctx": 4096, "n_ctx_train": 9}}]}),
        ),
        (
            "lmstudio",
            "/api/v1/models",
            json!({"models": [{"key": "m", "max_context_length": 9, "loaded_instances": [instance]}]}),
        ),
        ("vllm", "/v1/models", json!({"data": [{"id": "m", "max_model_len": 4096}]})),
        (
            "anthropic",
            "/v1/models",
            json!({"data": [{"id": "m", "max_input_tokens": 4096, "max_tokens": 9}]}),
        ),
    ] {
        let server = Server::start([]).with_page(path, page(body));
        let client = Client::builder(at(provider, &server), "m").build().unwrap();
        assert_eq!((client.learn_window().await, client.info().context_window), (Some(4096), 4096));
    }
}

#[tokio::test]
async fn ollama_is_recognised_at_any_address_and_its_truncation_is_explained_once() {
    let reply = json!({"system_fingerprint": "fp_ollama", "choices": [{"finish_reason": "stop"}]});
    let running = json!({"models": [{"name": "m", "context_length": 4096}]});
    let server =
        Server::from_fn(move |_| Turn::events([reply.clone()])).with_page("/api/ps", page(running));
    let client = client(&server, Wire::Chat);
    assert_eq!(greet(&client).await.warnings(), "");
    assert_eq!(client.info().context_window, 4096);

    let long = [Message::user("word ".repeat(5_000))];
    assert!(ask(&client, &long).await.warnings().contains("OLLAMA_CONTEXT_LENGTH"));
    assert_eq!(ask(&client, &long).await.warnings(), "");
    assert_eq!(server.paths().iter().filter(|path| path.starts_with("GET")).count(), 1);
}

#[tokio::test]
async fn a_self_hosted_server_is_free() {
    let server = Server::start([Turn::say("hi").with_usage(Usage::new(5, 5))]);
    let client = posing_as("vllm", &server).build().unwrap();
    assert_eq!(
        (client.knows_price(), greet(&client).await.reply().usage.cost_usd),
        (true, Some(0.0))
    );
}

#[tokio::test]
async fn silence_after_an_oversized_prompt_is_an_overflow() {
    let server = Server::start([Turn::raw(200, "data: [DONE]\n\n")]);
    let client = builder(&server, Wire::Chat).context_window(100).build().unwrap();
    let outcome = ask(&client, &[Message::user("word ".repeat(500))]).await;
    assert_eq!(outcome.error().kind, ModelErrorKind::Overflow);
}

#[tokio::test]
async fn the_probe_finds_the_first_server_with_a_model_and_an_unknown_name_lists_them() {
    let offering = |names: &[&str]| {
        let models: Vec<_> = names.iter().map(|name| json!({"id": name})).collect();
        Server::start([Turn::error(404, "no")])
            .with_page("/v1/models", page(json!({"data": models})))
    };
    let (other, empty, full) =
        (Server::start([]), offering(&["nomic-embed"]), offering(&["a", "b"]));
    let later = offering(&["c:latest"]);
    let servers =
        [("lmstudio", &other), ("ollama", &empty), ("vllm", &full), ("llama.cpp", &later)];
    let list = servers.map(|(name, server)| format!("{name}={}", server.url())).join(",");
    let chooser = Chooser::new(move |name| (name == "AGENT_PROBE").then(|| list.clone()));
    for (model, name) in [(None, "vllm"), (Some("c"), "llama.cpp"), (Some("d"), "vllm")] {
        assert_eq!(chooser.running(model).await.unwrap().unwrap().name(), name);
    }

    let outcome = greet(&client(&full, Wire::Chat)).await;
    assert_eq!(outcome.error().message, "127.0.0.1 has no model \"m\"; it offers a, b");
}

#[tokio::test]
async fn a_base_url_without_a_version_is_tried_with_and_without_one() {
    let gone = || Turn::error(404, "no");
    for (wire, absent, paths) in [
        (
            Wire::Chat,
            "/x/chat/completions",
            "/x/chat/completions /x/v1/chat/completions /x/v1/chat/completions",
        ),
        (Wire::Messages, "/x/messages", "/x/v1/messages /x/v1/messages"),
        (Wire::Messages, "/x/v1/messages", "/x/v1/messages /x/messages /x/messages"),
    ] {
        let server = Server::from_fn(|_| Turn::say("hi")).with_page(absent, gone());
        let provider = Provider::at(&format!("127.0.0.1:{}/x", server.port())).unwrap();
        let client = Client::builder(provider.with_wire(wire), "m").build().unwrap();
        for _ in 0..2 {
            assert_eq!(greet(&client).await.shown(), "hi");
        }
        assert_eq!(server.paths().join(" ").replace("POST ", ""), paths);
    }
    let at = |server: &Server, wire| {
        let provider = Provider::at(&format!("127.0.0.1:{}/x", server.port())).unwrap();
        Client::builder(provider.with_wire(wire), "m").build().unwrap()
    };
    let forbidden = || Turn::error(403, "Missing Authentication Token");
    let gateway = Server::start([Turn::say("hi")]).with_page("/x/v1/messages", forbidden());
    assert_eq!(greet(&at(&gateway, Wire::Messages)).await.shown(), "hi");
    let gateway = Server::from_fn(|_| Turn::error(404, "The model `m` does not exist"));
    let gateway = gateway.with_page("/x/v1/chat/completions", forbidden());
    assert!(greet(&at(&gateway, Wire::Chat)).await.error().message.contains("does not exist"));

    let server = Server::start([]).with_page("/v1/models", page(json!([{"id": "m"}])));
    let provider = Provider::at(&format!("127.0.0.1:{}", server.port())).unwrap();
    assert_eq!(Client::builder(provider, "").build().unwrap().models().await.unwrap()[0].name, "m");
}
