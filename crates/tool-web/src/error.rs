//! What can go wrong, in words that name the next step.

use std::time::Duration;

/// Why a search or a fetch failed. The wording, in its fields too, may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not one that can be fetched.
    #[error("{url:?} cannot be fetched: {reason}.")]
    #[non_exhaustive]
    Address {
        /// The address, shortened if long.
        url: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The host has a private address and was not allowed by name. Nothing was sent to it.
    #[error("{host} is on this machine or a private network, and has not been allowed by name.")]
    #[non_exhaustive]
    Private {
        /// The host.
        host: String,
    },
    /// The page redirects to a host that has not been allowed. Nothing was sent to it.
    #[error("The page redirects to {url}, whose host has not been allowed. Fetch that address.")]
    #[non_exhaustive]
    Redirected {
        /// Where it leads.
        url: String,
    },
    /// The redirects do not end.
    #[error(
        "The page was still redirecting after {redirects} redirects. It may need cookies or a login."
    )]
    #[non_exhaustive]
    RedirectLoop {
        /// How many were followed.
        redirects: usize,
    },
    /// The connection could not be made, or broke.
    #[error("The connection to {host} failed: {cause}.")]
    #[non_exhaustive]
    Connection {
        /// The host.
        host: String,
        /// What the network said.
        cause: String,
    },
    /// The server answered with an error.
    #[error("{url} answered HTTP {status}{detail}")]
    #[non_exhaustive]
    Status {
        /// The address, after redirects.
        url: String,
        /// The status code.
        status: u16,
        /// What it means, and what the server added.
        detail: String,
    },
    /// The time ran out.
    #[error("Gave up after {}. Try again later, or use another source.", humantime::format_duration(*.limit))]
    #[non_exhaustive]
    Timeout {
        /// The time that there was.
        limit: Duration,
    },
    /// What came back cannot be turned into text.
    #[error("The page cannot be read: {reason}.")]
    #[non_exhaustive]
    Unreadable {
        /// What stands in the way.
        reason: String,
    },
    /// No search service gave results.
    #[error("The search failed. {reason}")]
    #[non_exhaustive]
    Search {
        /// Why, with a line for each service that was asked.
        reason: String,
    },
}

impl Error {
    pub(crate) fn unreadable(reason: impl Into<String>) -> Self {
        Self::Unreadable { reason: reason.into() }
    }
}
