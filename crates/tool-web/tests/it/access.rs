//! Which hosts are reached. Every name here is pinned to a loopback server of the test's own.

use std::net::Ipv4Addr;

use agentry_protocol::{Context, Effect};
use agentry_tool_web::{Error, Options, Web};
use serde_json::json;

use crate::support::*;

fn pinned() -> Options {
    options().resolve("docs.test", Ipv4Addr::LOCALHOST.into())
}

fn secret() -> Server {
    Server::always(ok("text/plain", "secret"))
}

#[tokio::test]
async fn a_private_address_needs_its_name_in_the_grant() {
    let (server, web) = (secret(), Web::new(pinned()));
    for host in
        ["127.0.0.1", "localhost", "docs.test", "docs.test.", "2130706433", "[::ffff:127.0.0.1]"]
    {
        let result = web.fetch(&format!("http://{host}:{}/", server.port)).await;
        assert!(matches!(result, Err(Error::Private { .. })), "{host}: {result:?}");
    }
    assert!(server.requests().is_empty());

    let grant = grant(&[], &["127.0.0.1", "localhost", "docs.test"]);
    for host in ["127.0.0.1", "localhost", "docs.test"] {
        let page = web.fetch_with(&format!("http://{host}:{}/", server.port), &grant).await;
        assert_eq!(page.unwrap().text(), "secret");
    }
}

#[tokio::test]
async fn preparing_states_the_host_and_learns_what_a_look_up_showed() {
    let (server, web) = (secret(), Web::new(pinned()));
    let contact = |host: &str, private| [Effect::Contact { host: host.into(), private }];
    let effects =
        async |url: &str| prepare(&web, "web_fetch", json!({"url": url})).await.unwrap().effects();
    let url = format!("http://Docs.Test:{}/", server.port);
    assert_eq!(effects(&server.url("/")).await, contact("127.0.0.1", true));
    assert_eq!(effects(&url).await, contact("docs.test", false));

    let error = call(&web, "web_fetch", json!({"url": url}), Context::default()).await.unwrap_err();
    assert_has(&error, "--allow 'web_fetch(docs.test)'");
    assert_eq!(effects(&url).await, contact("docs.test", true));
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn every_redirect_is_checked_against_both_sets() {
    let (inner, web) = (secret(), Web::new(pinned()));
    let url = format!("http://docs.test:{}/", inner.port);
    let meta = format!("<meta http-equiv=Refresh content='0; URL={url}'>");
    for outer in [redirect(&url), ok("text/html", meta)].map(Server::always) {
        let before = inner.requests().len();
        for grant in
            [grant(&[], &["127.0.0.1", "docs.test"]), grant(&["docs.test"], &["127.0.0.1"])]
        {
            let error = web.fetch_with(&outer.url("/"), &grant).await.unwrap_err();
            assert!(matches!(&error, Error::Redirected { url: to, .. } if *to == url), "{error}");
        }
        assert_eq!(inner.requests().len(), before);
        let grant = grant(&["docs.test"], &["127.0.0.1", "docs.test"]);
        assert_eq!(web.fetch_with(&outer.url("/"), &grant).await.unwrap().url(), url);
    }
}

#[tokio::test]
async fn a_redirect_to_another_scheme_is_refused() {
    let error = fetch(options(), redirect("file:///no/such/file")).await.unwrap_err();
    assert_has(&error.to_string(), "only http and https");
}

#[tokio::test]
async fn the_cache_does_not_serve_a_narrower_grant() {
    let (server, web) = (secret(), Web::new(options()));
    let arguments = json!({"url": server.url("/"), "offset": 1});
    assert_has(&call(&web, "web_fetch", arguments.clone(), context()).await.unwrap().text, "ecret");
    assert_has(
        &call(&web, "web_fetch", arguments, Context::default()).await.unwrap_err(),
        "private",
    );
}

#[tokio::test]
async fn a_proxy_neither_lifts_the_check_nor_gets_loopback_requests() {
    let (proxy, direct) = (Server::always(ok("text/plain", "proxied")), secret());
    let web = Web::new(pinned().proxy(Some(&proxy.url(""))));
    let url = format!("http://docs.test:{}/a", direct.port);
    let error = web.fetch(&url).await.unwrap_err();
    assert!(matches!(&error, Error::Private { host, .. } if host == "docs.test"), "{error}");

    let grant = grant(&[], &["127.0.0.1", "docs.test"]);
    assert_eq!(web.fetch_with(&direct.url("/"), &grant).await.unwrap().text(), "secret");
    assert!(proxy.requests().is_empty());
    assert_eq!(web.fetch_with(&url, &grant).await.unwrap().text(), "proxied");
    assert_eq!(proxy.requests()[0].path(), url);
}
