//! What every request has in common: the client, and reading a response within bounds.

use std::time::Duration;

use reqwest::Response;
use reqwest::redirect::Policy;
use url::Url;

use crate::address::is_loopback;
use crate::failure::{Failure, Fault};

/// An HTTP client for the server at `url`.
pub(crate) async fn http_client(url: &Url, redirects: Policy) -> Result<reqwest::Client, Failure> {
    // It fails if the program has installed a provider already, which serves as well.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("agentry/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(6))
        .pool_max_idle_per_host(2);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    let built = if url.scheme() == "http" {
        builder.tls_certs_only([]).build().map_err(|error| cause(&error))
    } else {
        let build = tokio::task::spawn_blocking(|| builder.build().map_err(|error| cause(&error)));
        build.await.unwrap_or_else(|error| Err(error.to_string()))
    };
    built.map_err(|cause| Failure::new(Fault::Unreachable, format!("TLS cannot start ({cause})")))
}

pub(crate) fn cause(error: &reqwest::Error) -> String {
    Failure::of_transport(error).message
}

pub(crate) async fn successful(response: reqwest::Result<Response>) -> Result<Response, Failure> {
    let response = response.map_err(|error| Failure::of_transport(&error))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = tokio::time::timeout(Duration::from_secs(5), read_up_to(response, 64 << 10)).await;
    Err(Failure::of_response(status, &headers, &String::from_utf8_lossy(&body.unwrap_or_default())))
}

pub(crate) async fn read_up_to(mut response: Response, most_bytes: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < most_bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
