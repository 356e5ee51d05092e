//! HTTP: async-openai on top of a service of our own, which sees statuses, headers and raw bodies.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::traits::RequestOptionsBuilder;
use futures_util::stream::{BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Body, Response};
use secrecy::SecretString;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::address::{Address, is_loopback};
use crate::failure::{Failure, Fault};
use crate::{Provider, SetupError, Wire, framing};

/// The events of one reply.
pub(crate) type Events = BoxStream<'static, Result<Value, Failure>>;

/// The way to one server.
pub(crate) struct Transport {
    endpoint: Endpoint,
    has_key: bool,
    secrets: Vec<String>,
    /// Built on first use, because loading the system's certificates takes milliseconds.
    clients: OnceCell<Clients>,
    reached: Arc<AtomicBool>,
}

struct Clients {
    http: reqwest::Client,
    api: async_openai::Client<Endpoint>,
}

impl Transport {
    pub(crate) fn new(provider: &Provider, key: Option<&str>) -> Result<Self, SetupError> {
        let name = &provider.name;
        let address = provider.address.clone().ok_or_else(|| {
            let variable = provider.row.url_variable.unwrap_or("a base URL");
            SetupError(format!("{name} needs the address of your resource: set {variable}"))
        })?;
        let key = key.or(provider.key.as_ref().map(|key| key.0.as_str()));
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        let mut add = |header: &str, value: &str| {
            let mut value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(header).ok()?, value);
            Some(())
        };
        let added = match (key, provider.wire) {
            (None, _) => Some(()),
            (Some(key), Wire::Messages) => add("x-api-key", key),
            (Some(key), _) => add("authorization", &format!("Bearer {key}")),
        };
        added.ok_or_else(|| {
            SetupError(format!("the key for {name} holds a line break or another stray character"))
        })?;
        if provider.wire == Wire::Messages {
            add("anthropic-version", "2023-06-01");
        }
        for (header, value) in &provider.headers {
            add(header, &value.0).ok_or_else(|| {
                SetupError(format!("the header {header:?} of {name} is not valid"))
            })?;
        }
        let values = provider.headers.iter().map(|(_, value)| value.0.as_str());
        // Anything shorter is a placeholder, and hiding it would garble ordinary words.
        let secrets = key.into_iter().chain(address.url().password()).chain(values);
        let secrets = secrets.filter(|secret| secret.len() >= 6).map(Into::into).collect();
        Ok(Self {
            endpoint: Endpoint { address, headers, no_key: SecretString::default() },
            has_key: key.is_some(),
            secrets,
            clients: OnceCell::new(),
            reached: Arc::default(),
        })
    }

    pub(crate) fn address(&self) -> &Address {
        &self.endpoint.address
    }

    pub(crate) fn has_key(&self) -> bool {
        self.has_key
    }

    /// What must never be shown.
    pub(crate) fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Whether the server has ever answered a request for a reply.
    pub(crate) fn was_reached(&self) -> bool {
        self.reached.load(Ordering::Relaxed)
    }

    /// Posts `body` to `path` and streams the reply.
    pub(crate) async fn stream(&self, path: &str, body: impl Serialize) -> Result<Events, Failure> {
        // With a path and types of the caller's own, this one method carries all three formats.
        let api = self.clients().await?.api.chat().path(path).map_err(failure)?;
        let events = api.create_stream_byot::<_, Value>(body).await.map_err(failure)?;
        Ok(events.map(|event| event.map_err(failure)).boxed())
    }

    /// Gets a JSON document or, given a `body`, posts that for one.
    pub(crate) async fn json(
        &self,
        url: Url,
        body: Option<Value>,
        timeout: Duration,
    ) -> Result<Value, Failure> {
        const LARGEST: usize = 16 << 20;
        let http = &self.clients().await?.http;
        let request = match body {
            Some(body) => {
                http.post(url).header("content-type", "application/json").body(body.to_string())
            }
            None => http.get(url),
        };
        let response = request.headers(self.endpoint.headers.clone()).timeout(timeout).send().await;
        let response = successful(response).await.map_err(|it| it.without(&self.secrets))?;
        serde_json::from_slice(&read_up_to(response, LARGEST).await)
            .map_err(|_| Failure::new(Fault::NotFound, "something other than JSON"))
    }

    async fn clients(&self) -> Result<&Clients, Failure> {
        self.clients
            .get_or_try_init(async || {
                let http = http_client(self.address().url(), Policy::custom(same_server)).await?;
                let (transport, reached) = (http.clone(), self.reached.clone());
                let service = tower::service_fn(move |request| {
                    exchange(transport.clone(), request, reached.clone())
                });
                let api = async_openai::Client::build(http.clone(), self.endpoint.clone());
                Ok(Clients { http, api: api.with_http_service(service) })
            })
            .await
    }
}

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

fn cause(error: &reqwest::Error) -> String {
    Failure::of_transport(error).message
}

/// Follows a redirect only if the key stays with its server and the request stays a POST.
fn same_server(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    match attempt.status().as_u16() {
        307 | 308 if stays && attempt.previous().len() <= 3 => attempt.follow(),
        _ => attempt.stop(),
    }
}

/// The service under async-openai, in place of its own, which retries unseen and loses statuses.
async fn exchange(
    http: reqwest::Client,
    request: HttpRequestFactory,
    reached: Arc<AtomicBool>,
) -> Result<Response, OpenAIError> {
    let response = http.execute(request.build().await?).await;
    reached.fetch_or(response.is_ok(), Ordering::Relaxed);
    let response = successful(response).await.map_err(|it| OpenAIError::Boxed(it.into()))?;
    let body = response.bytes_stream().map(|bytes| bytes.map_err(|error| cause(&error)));
    let events = framing::reframe(body).map(Ok::<_, std::convert::Infallible>);
    Ok(http::Response::new(Body::wrap_stream(events)).into())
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

fn failure(error: OpenAIError) -> Failure {
    match error {
        OpenAIError::Boxed(error) => match error.downcast() {
            Ok(failure) => *failure,
            Err(error) => Failure::new(Fault::Transient, error.to_string()),
        },
        OpenAIError::Reqwest(error) => Failure::of_transport(&error),
        OpenAIError::JSONDeserialize(cause, _) => {
            Failure::new(Fault::Transient, format!("an event of the reply is not JSON ({cause})"))
        }
        OpenAIError::StreamError(error) => Failure::new(Fault::Transient, error.to_string()),
        other => Failure::new(Fault::Unusable, other.to_string()),
    }
}

/// Unlike async-openai's own configuration, it reads nothing from the environment.
#[derive(Clone)]
struct Endpoint {
    address: Address,
    headers: HeaderMap,
    /// The trait demands a key, though only the headers are sent.
    no_key: SecretString,
}

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        self.address.join(path).into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.address.url().as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.no_key
    }
}
