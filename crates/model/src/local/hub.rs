//! The Hugging Face hub.

use std::time::Duration;

use reqwest::Response;
use reqwest::redirect::Policy;
use serde_json::Value;
use url::Url;

use crate::SetupError;
use crate::address::Address;
use crate::failure::{Failure, Fault};
use crate::net::{http_client, read_up_to, successful};
use crate::provider::Key;

/// The longest silence of the hub.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Where models are downloaded from.
#[derive(Debug, Clone)]
pub(super) struct Hub {
    address: Address,
    token: Option<Key>,
}

#[derive(Debug, Clone)]
pub(super) struct RemoteFile {
    pub(super) url: Url,
    pub(super) size: u64,
    pub(super) sha256: Option<String>,
}

impl RemoteFile {
    pub(super) fn name(&self) -> &str {
        self.url.path().rsplit('/').next().unwrap_or_default()
    }
}

impl Hub {
    /// huggingface.co or the mirror at `endpoint`, with a `token` for models that need one.
    pub(super) fn new(endpoint: Option<&str>, token: Option<&str>) -> Result<Self, SetupError> {
        let address = Address::parse(endpoint.unwrap_or("https://huggingface.co"))?;
        Ok(Self { address, token: token.map(|token| Key(token.trim().into())) })
    }

    pub(super) async fn files(&self, repository: &str) -> Result<Vec<RemoteFile>, SetupError> {
        let mut url = self.address.join(&format!("/api/models/{repository}/tree/main"));
        url.set_query(Some("recursive=true"));
        let response = self.get(url, 0).await.map_err(|it| self.error(repository, it))?;
        let body = tokio::time::timeout(PATIENCE, read_up_to(response, 16 << 20)).await;
        let list =
            serde_json::from_slice::<Vec<Value>>(&body.unwrap_or_default()).map_err(|_| {
                self.error(
                    repository,
                    Failure::new(Fault::Transient, "its list of files is unreadable"),
                )
            })?;
        let files = list.iter().filter_map(|file| {
            let path = format!("/{repository}/resolve/main/{}", file["path"].as_str()?);
            let sha256 = file["lfs"]["oid"].as_str().map(Into::into);
            Some(RemoteFile { url: self.address.join(&path), size: file["size"].as_u64()?, sha256 })
        });
        Ok(files.collect())
    }

    /// Gets `url` from the byte at `start`. A redirect to another host does not carry the token.
    pub(super) async fn get(&self, url: Url, start: u64) -> Result<Response, Failure> {
        let mut request = http_client(&url, Policy::limited(5)).await?.get(url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(&token.0);
        }
        if start > 0 {
            request = request.header("range", format!("bytes={start}-"));
        }
        let response = tokio::time::timeout(PATIENCE, request.send()).await;
        successful(response.map_err(|_| Failure::new(Fault::Stalled, "it does not answer"))?).await
    }

    pub(super) fn error(&self, what: &str, failure: Failure) -> SetupError {
        let secrets: Vec<_> = self.token.iter().map(|token| token.0.clone()).collect();
        let (host, Failure { fault, message, .. }) =
            (self.address.host(), failure.without(&secrets));
        SetupError(match fault {
            Fault::BadKey | Fault::NotFound => format!(
                "{host} refused the download of {what} ({message}); check the name, and set \
                 HF_TOKEN if the model is gated"
            ),
            _ => format!("cannot download {what} from {host}: {message}"),
        })
    }
}
