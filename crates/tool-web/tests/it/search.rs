//! Each search service, played by a loopback server.

use std::time::{Duration, SystemTime};

use agentry_protocol::{Context, Effect};
use agentry_tool_web::{Backend, Query, Service, Web};
use serde_json::{Value, json};

use crate::support::*;

fn service(backend: Backend, key: &str, server: &Server) -> Service {
    Service::new(backend).key(key).endpoint(&server.url("/api"))
}

fn answering(body: &Value) -> Server {
    Server::always(ok("application/json", body.to_string()))
}

/// Whether `date` was `days` ago, allowing for a midnight during the test.
fn is_days_ago(date: &str, days: u64) -> bool {
    let then = humantime::parse_rfc3339(&format!("{date:.10}T00:00:00Z")).unwrap();
    let age = SystemTime::now().duration_since(then).unwrap();
    (Duration::from_secs(days * 86_400)..Duration::from_secs((days + 1) * 86_400 + 600))
        .contains(&age)
}

/// Searches, checks that the one usual hit comes back, and gives the request.
async fn search(backend: Backend, key: &str, server: Server) -> Request {
    let web = Web::new(options().search([service(backend, key, &server)]));
    let results = web.search(&Query::new("a & b").max_results(3).recent_days(10)).await.unwrap();
    let hit =
        json!({"title": "T", "url": "https://a.test/", "date": "2999-01-02", "snippet": "x … y"});
    assert_eq!(json!(results.hits), json!([hit]));
    server.requests().remove(0)
}

async fn failure(backend: Backend, key: &str, status: u16, body: Value) -> String {
    let server =
        Server::always(response(status, "Content-Type: application/json", body.to_string()));
    let web = Web::new(options().search([service(backend, key, &server)]));
    web.search(&Query::new("a")).await.unwrap_err().to_string()
}

#[tokio::test]
async fn tavily() {
    let body = json!({"results": [{"title": "T", "url": "https://a.test", "content": "x …\ny", "published_date": "2999-01-02"}]});
    let request = search(Backend::Tavily, "k\n", answering(&body)).await;
    assert_has(&request.head, "authorization: Bearer k\r\n");
    assert_eq!(
        (&request.json()["query"], &request.json()["max_results"]),
        (&json!("a & b"), &json!(3))
    );
    assert!(is_days_ago(request.json()["start_date"].as_str().unwrap(), 10));

    let keyless = search(Backend::Tavily, "", answering(&body)).await.head;
    assert!(
        keyless.contains("x-tavily-access-mode: keyless") && !keyless.contains("authorization")
    );
}

#[tokio::test]
async fn brave() {
    let hit = json!({"title": "T", "url": "https://a.test", "description": "x … y", "age": "new", "page_age": "2999-01-02T03:04:05"});
    let request = search(Backend::Brave, "k", answering(&json!({"web": {"results": [hit]}}))).await;
    assert_has(&request.head, "x-subscription-token: k\r\n");
    let (query, freshness) = request.path().split_once("&freshness=").unwrap();
    assert_eq!(query, "/api?q=a+%26+b&count=3&text_decorations=false");
    let (from, to) = freshness.split_once("to").unwrap();
    assert!(is_days_ago(from, 10) && is_days_ago(to, 0));
}

#[tokio::test]
async fn braves_text_is_unescaped_once() {
    let hit = json!({"title": "Vec&lt;T&gt;", "url": "https://a.test", "description": "It&#x27;s &amp;lt;"});
    let server = answering(&json!({"web": {"results": [hit]}}));
    let web = Web::new(options().search([service(Backend::Brave, "k", &server)]));
    let hit = web.search(&Query::new("a")).await.unwrap().hits.remove(0);
    assert_eq!([hit.title, hit.snippet], ["Vec<T>", "It's &lt;"]);
}

#[tokio::test]
async fn exa() {
    let hit = json!({"title": "T", "url": "https://a.test", "highlights": ["x", "y"], "publishedDate": "2999-01-02T00:00:00.000Z"});
    let request = search(Backend::Exa, "k", answering(&json!({"results": [hit]}))).await;
    assert_has(&request.head, "x-api-key: k\r\n");
    assert_eq!(request.json()["numResults"], 3);
    assert!(is_days_ago(request.json()["startPublishedDate"].as_str().unwrap(), 10));
}

#[tokio::test]
async fn exa_without_a_key() {
    let text = "Title: T\nURL: https://a.test\nPublished: 2999-01-02T00:00:00Z\nHighlights:\nx …\ny\n\n---\n\n\
        Title: Old\nURL: https://b.test\nPublished: 2001-01-01\nHighlights:\nz";
    let reply =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}});
    let events =
        Server::always(ok("text/event-stream", format!("event: message\ndata: {reply}\n\n")));
    for server in [answering(&reply), events] {
        let call =
            json!({"name": "web_search_exa", "arguments": {"query": "a & b", "numResults": 3}});
        assert_eq!(search(Backend::Exa, "", server).await.json()["params"], call);
    }
}

#[tokio::test]
async fn searxng() {
    let hit = json!({"title": "T", "url": "https://a.test", "content": "x … y", "publishedDate": "2999-01-02"});
    let request = search(
        Backend::Searxng,
        "",
        answering(&json!({"results": [hit, {"url": "javascript:x"}]})),
    )
    .await;
    assert_eq!(request.path(), "/api/search?q=a+%26+b&format=json&time_range=month");
}

#[tokio::test]
async fn a_limit_or_a_fault_is_an_error_that_says_what_to_set() {
    let limited = json!({"result": {"isError": true, "content": [{"text": "Rate limit hit"}]}});
    let silent = json!({"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]});
    for (backend, key, status, body, advice) in [
        (Backend::Tavily, "", 429, json!({}), "set TAVILY_API_KEY"),
        (
            Backend::Tavily,
            "",
            200,
            json!({"error": {"message": "Daily limit"}}),
            "set TAVILY_API_KEY",
        ),
        (Backend::Tavily, "k", 432, json!({}), "limit of the key in TAVILY_API_KEY"),
        (
            Backend::Tavily,
            "k-1",
            401,
            json!({"detail": {"error": "bad k-1"}}),
            "valid key in TAVILY_API_KEY. (HTTP 401: bad …)",
        ),
        (Backend::Tavily, "k\nx: y", 200, json!({}), "control character"),
        (Backend::Tavily, "k", 200, json!("hello"), "not a list of results"),
        (Backend::Exa, "", 200, limited, "set EXA_API_KEY"),
        (Backend::Brave, "", 200, json!({}), "set BRAVE_API_KEY"),
        (Backend::Searxng, "", 403, json!({}), "search.formats"),
        (Backend::Searxng, "", 200, silent, "CAPTCHA"),
    ] {
        assert_has(&failure(backend, key, status, body).await, advice);
    }
}

#[tokio::test]
async fn the_next_service_is_tried_and_a_redirect_is_not() {
    let elsewhere = answering(&json!({"results": []}));
    let (first, second) =
        (Server::always(redirect(&elsewhere.url("/"))), answering(&json!({"type": "search"})));
    let services = [service(Backend::Exa, "k", &first), service(Backend::Brave, "k", &second)];
    let web = Web::new(options().search(services));
    let output = call(&web, "web_search", json!({"query": "a"}), Context::default()).await.unwrap();
    assert_has(&output.text, "Brave found nothing");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn results_are_cut_to_the_count_and_to_the_window() {
    let hit = |n| json!({"title": format!("T{n}"), "url": format!("https://a.test/{n}"), "content": "word ".repeat(500)});
    let server = answering(&json!({"results": (1..=30).map(hit).collect::<Vec<_>>()}));
    let web = Web::new(options().search([service(Backend::Searxng, "", &server)]));
    let mut context = Context::default();
    context.share = Some(1_000);
    let text = call(&web, "web_search", json!({"query": "a"}), context).await.unwrap().text;
    assert!(text.starts_with("5 results from SearXNG.") && text.len() <= 1_000, "{text}");
    assert_has(&text, "5. T5\nhttps://a.test/5\nword");
}

/// Preparing sends nothing, so the real defaults can be looked at.
#[tokio::test]
async fn every_host_that_may_get_the_query_is_stated() {
    let action = prepare(&Web::default(), "web_search", json!({"query": "a"})).await.unwrap();
    let hosts = ["api.tavily.com", "mcp.exa.ai"];
    assert_eq!(
        action.effects(),
        hosts.map(|host| Effect::Contact { host: host.into(), private: false })
    );
    assert!(prepare(&Web::default(), "web_search", json!({"query": " "})).await.is_err());
}
