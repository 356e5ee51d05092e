//! Web search through whichever service answers first.

mod request;
mod response;
mod service;

use std::time::{Duration, SystemTime};

use serde::Serialize;

pub use self::service::{Backend, Service};
use crate::Error;
use crate::http::{self, Http, Range};

const MAX_RESPONSE_BYTES: usize = 4 << 20;
const MAX_RESULTS: usize = 20;

/// What to search for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(crate) text: String,
    max_results: usize,
    recent_days: Option<u32>,
}

impl Query {
    /// A search for five results of any age.
    pub fn new(text: &str) -> Self {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Self { text, max_results: 5, recent_days: None }
    }

    /// How many results to ask for, from 1 to 20.
    pub fn max_results(mut self, count: usize) -> Self {
        self.max_results = count.clamp(1, MAX_RESULTS);
        self
    }

    /// Leaves out what is known to be older than this. Zero means any age.
    pub fn recent_days(mut self, days: u32) -> Self {
        self.recent_days = Some(days).filter(|days| *days > 0);
        self
    }

    /// The earliest day wanted, as `YYYY-MM-DD`.
    fn since(&self) -> Option<String> {
        self.recent_days.map(days_ago)
    }
}

fn days_ago(days: u32) -> String {
    let then = SystemTime::now().checked_sub(Duration::from_secs(u64::from(days) * 86_400));
    let then = then.unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH);
    humantime::format_rfc3339(then).to_string().chars().take(10).collect()
}

/// What a search found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Results {
    /// The service that answered.
    pub backend: Backend,
    /// Best first.
    pub hits: Vec<Hit>,
}

/// One page that a search found. Each field is one line of untrusted text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// Its title.
    pub title: String,
    /// Its address.
    pub url: String,
    /// When it was published, as `YYYY-MM-DD` or in the service's words.
    pub date: Option<String>,
    /// An excerpt.
    pub snippet: String,
}

pub(crate) async fn search(
    http: &Http,
    services: &[Service],
    query: &Query,
    timeout: Duration,
) -> Result<Results, Error> {
    if query.text.is_empty() {
        return Err(Error::Search { reason: "The query is empty.".into() });
    }
    if services.is_empty() {
        return Err(Error::Search { reason: "No search service is set.".into() });
    }
    let mut failures = Vec::new();
    for service in services {
        let answer = tokio::time::timeout(timeout, ask(http, service, query)).await;
        match answer.unwrap_or_else(|_| Err(Error::Timeout { limit: timeout }.to_string())) {
            Ok(hits) => return Ok(Results { backend: service.backend, hits }),
            Err(cause) => failures.push(format!("{}: {cause}", service.backend)),
        }
    }
    Err(Error::Search { reason: failures.join("\n") })
}

async fn ask(http: &Http, service: &Service, query: &Query) -> Result<Vec<Hit>, String> {
    let target = service.target()?;
    let failed = |error: reqwest::Error| http::failure(&target, &error).to_string();
    // The user chose this address, so it may well be their own machine.
    let client = http.client(&target, Range::Any).await.map_err(|error| error.to_string())?;
    let request = request::build(&client, target.url().clone(), service, query)?;
    let answer = request.send().await.map_err(failed)?;
    let status = answer.status();
    let body = http::read(answer, MAX_RESPONSE_BYTES).await.map_err(failed)?;
    let mut hits = response::read(service, status, &String::from_utf8_lossy(&body.bytes))?;
    // Some services filter coarsely or not at all.
    if let Some(since) = query.since() {
        hits.retain(|hit| {
            hit.date.as_deref().and_then(response::day).is_none_or(|day| *day >= *since)
        });
    }
    hits.truncate(query.max_results);
    Ok(hits)
}
