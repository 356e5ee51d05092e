//! Kinds of content, encodings, compression, redirects and errors.

use std::io::Write;

use agentry_tool_web::{Error, Web};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::support::*;

async fn text(content_type: &str, body: impl AsRef<[u8]>) -> String {
    fetch(options(), ok(content_type, body)).await.unwrap().text().to_owned()
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn text_and_json_come_back_as_they_are() {
    let json = r#"{"id":12345678901234567890123,"html":"<p>"}"#;
    assert_eq!(text("application/json", json).await, json);
    assert_eq!(text("text/plain", "<html>a\r\n\tb\x1b[2J").await.lines().next(), Some("<html>a"));
    assert!(!text("text/plain", "a\x1b[2J").await.contains('\x1b'));
    assert_eq!(text("video/mp2t", "let a: number").await, "let a: number");
    assert_eq!(text("application/octet-stream", "<!DOCTYPE html><h1>A</h1>").await, "# A\n");
}

#[tokio::test]
async fn every_encoding_gives_the_same_text() {
    let words = "Le café est déjà prêt à être bu, n’est-ce pas";
    let html = format!("<p>{words}</p>");
    let latin = encoding_rs::WINDOWS_1252.encode(&html).0.into_owned();
    let utf16: Vec<u8> =
        format!("\u{feff}{html}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content_type, body) in [
        ("text/html", html.clone().into_bytes()),
        ("text/html", format!("\u{feff}{html}").into_bytes()),
        ("text/html; charset=iso-8859-1", html.clone().into_bytes()),
        ("text/html; Charset=\"Windows-1252\"", latin.clone()),
        ("text/html; charset=utf-8", latin.clone()),
        ("text/html; charset=nonsense", latin.clone()),
        ("text/html", [b"<meta charset='latin1'>", &*latin].concat()),
        ("text/html; charset=utf-8", utf16),
    ] {
        assert_eq!(text(content_type, body).await.trim(), words, "{content_type}");
    }
    let meta = "<meta http-equiv=content-type content='text/html; charset=Shift_JIS'>日本語";
    assert_eq!(text("text/html", encoding_rs::SHIFT_JIS.encode(meta).0).await, "日本語\n");
}

#[tokio::test]
async fn compressed_bodies_are_unpacked() {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(b"hello").unwrap();
    let stored_brotli = b"\x0b\x02\x80hello\x03".to_vec();
    for (name, body) in
        [("gzip", gzip(b"hello")), ("deflate", zlib.finish().unwrap()), ("br", stored_brotli)]
    {
        let page =
            fetch(options(), response(200, &format!("Content-Encoding: {name}"), body)).await;
        assert_eq!(page.unwrap().text(), "hello", "{name}");
    }
}

#[tokio::test]
async fn what_is_not_text_is_named() {
    let error =
        async |kind, body: &[u8]| fetch(options(), ok(kind, body)).await.unwrap_err().to_string();
    assert_has(&error("image/png", b"x").await, "it is image/png, not text");
    assert_has(
        &error("text/plain", b"PK\x03\x04\0\0\0\0").await,
        "binary data (text/plain, 8 bytes)",
    );
}

#[tokio::test]
async fn links_are_relative_to_where_the_redirects_ended() {
    let server = Server::new(|request| match request.path() {
        "/old" => redirect("new/"),
        "/new/" => ok("text/html", "<a href=next>Next</a>"),
        _ => redirect("/loop"),
    });
    let (web, grant) = (Web::new(options()), context().grant);
    let page = web.fetch_with(&server.url("/old"), &grant).await.unwrap();
    assert_eq!(page.text(), format!("[Next]({})\n", server.url("/new/next")));
    let error = web.fetch_with(&server.url("/loop"), &grant).await.unwrap_err();
    assert!(matches!(error, Error::RedirectLoop { redirects: 10, .. }), "{error}");
}

#[tokio::test]
async fn failures_name_their_cause() {
    let error = async |response| fetch(options(), response).await.unwrap_err().to_string();
    let missing = error(response(404, "Content-Type: text/html", "<h1>Oops</h1>")).await;
    assert!(missing.ends_with("HTTP 404 Not Found. Check the address, or search for the page."));
    assert_has(&error(response(429, "Retry-After: 30", "")).await, "a wait of 30 s");
    let api =
        error(response(400, "Content-Type: application/json", "{\"error\":\n\"no id\"}")).await;
    assert_has(&api, r#"(untrusted): {"error": "no id"}"#);
    assert_has(
        &error(response(200, "Content-Length: 100", "cut")).await,
        "connection to 127.0.0.1 failed",
    );
    assert_has(&error(b"not HTTP".to_vec()).await, "connection to 127.0.0.1 failed");
}

#[tokio::test]
async fn only_a_prompt_refresh_is_a_redirect() {
    for (content, text) in [
        ("0; URL = '/new?a=b'", "/new?a=b"),
        ("0;/new?a=b", "/new?a=b"),
        ("900; url=/logout", "Here\n"),
        ("5", "Here\n"),
    ] {
        let server = Server::new(move |request| match request.path() {
            "/" => ok("text/html", format!("<meta http-equiv=refresh content=\"{content}\">Here")),
            path => ok("text/plain", path),
        });
        let page = Web::new(options()).fetch_with(&server.url("/"), &context().grant).await;
        assert_eq!(page.unwrap().text(), text, "{content}");
    }
}

#[tokio::test]
async fn an_empty_script_does_not_swallow_xhtml() {
    let xhtml =
        "<html><head><title/><script src='a.js' /></head><body><p>a<br/>b</p></body></html>";
    let page = fetch(options(), ok("application/xhtml+xml", xhtml)).await.unwrap();
    assert_eq!(page.text(), "a\nb\n");
}
