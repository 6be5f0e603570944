//! Named bytes in a folder or an S3 bucket: the storage for the archive and for backups.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use rookery_common::error::{Error, Result};
use rookery_common::folders::create_private_folder;
use rookery_common::http;
use rookery_protocol::{Code, proxy};
use uuid::Uuid;

/// A store that stays silent must not hold a request, and its database connection, for minutes.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum StoreLocation {
    Folder(PathBuf),
    Bucket { name: String, prefix: String },
}

impl FromStr for StoreLocation {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let given = given.trim();
        let form = "write it as a folder, or as s3://BUCKET/PREFIX";
        match given.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => {
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let bucket =
                    Self::Bucket { name: name.into(), prefix: prefix.trim_matches('/').into() };
                if name.is_empty() { Err(form) } else { Ok(bucket) }
            }
            None if !given.is_empty() => Ok(Self::Folder(given.into())),
            _ => Err(form),
        }
    }
}

impl fmt::Display for StoreLocation {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(to),
            Self::Bucket { name, prefix } => write!(to, "s3://{name}/{prefix}"),
        }
    }
}

impl StoreLocation {
    /// A missing folder is made.
    pub fn create(&self) -> Result<Store> {
        match self {
            Self::Folder(folder) if !folder.is_dir() => create_private_folder(folder)?,
            _ => {}
        }
        self.open()
    }

    pub fn open(&self) -> Result<Store> {
        let objects: Arc<dyn ObjectStore> = match self {
            Self::Folder(folder) if !folder.is_dir() => {
                let detail = format!("there is no folder {self}");
                return Err(Code::NotFound.because(detail, "check its name").into());
            }
            Self::Folder(folder) => {
                Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))
            }
            Self::Bucket { name, prefix } => {
                Arc::new(PrefixStore::new(bucket(name)?, prefix.as_str()))
            }
        };
        Ok(Store { objects, place: self.clone() })
    }
}

/// Credentials, region and endpoint come from the usual `AWS_` variables.
fn bucket(name: &str) -> Result<impl ObjectStore> {
    let _ = Arc::unwrap_or_clone(http::tls_provider()).install_default();
    let retry =
        RetryConfig { backoff: BackoffConfig::default(), max_retries: 3, retry_timeout: TIMEOUT };
    let builder = AmazonS3Builder::from_env().with_bucket_name(name).with_allow_http(true);
    // Not every store that speaks S3 can delete in bulk.
    let builder = builder.with_retry(retry).with_disable_bulk_delete(true);
    bypassing_proxy_on_loopback(builder).build().map_err(|error| {
        let hint = "check AWS_ENDPOINT, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        Code::BadConfiguration.because(format!("s3://{name} is unusable: {error}"), hint).into()
    })
}

/// The client would send even loopback through the environment's proxy. It ignores the environment
/// only when it is given a proxy, so it gets one from which every host is exempt.
fn bypassing_proxy_on_loopback(builder: AmazonS3Builder) -> AmazonS3Builder {
    let is_loopback = |endpoint: &String| {
        let url = reqwest::Url::parse(endpoint).ok();
        let host = url.as_ref().and_then(reqwest::Url::host_str);
        host.is_some_and(|host| proxy::is_this_machine(host.trim_matches(['[', ']'])))
    };
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    match endpoint.filter(is_loopback) {
        Some(endpoint) => builder.with_proxy_url(endpoint).with_proxy_excludes("*,0.0.0.0/0,::/0"),
        None => builder,
    }
}

pub struct Store {
    objects: Arc<dyn ObjectStore>,
    pub place: StoreLocation,
}

impl Store {
    /// Durable, and whole or absent.
    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.objects.put(&name.into(), bytes.into()).await?;
        Ok(())
    }

    pub async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        match self.objects.get(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.bytes().await?)),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        match self.objects.delete(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    pub fn list(&self, folder: &str) -> impl Stream<Item = Result<ObjectMeta>> + use<> {
        self.objects.list(Some(&Path::from(folder))).map_err(Error::from)
    }

    /// All that lies below a folder, sorted.
    pub async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let names = self.list(folder).map_ok(|object| object.location.into());
        let mut names: Vec<String> = names.try_collect().await?;
        names.sort();
        Ok(names)
    }

    /// Copies what `to` lacks of a folder.
    pub async fn copy_missing(&self, folder: &str, to: &Self) -> Result<()> {
        loop {
            let present = to.names(folder).await?;
            let mut is_complete = true;
            for name in self.names(folder).await? {
                if present.binary_search(&name).is_ok() {
                    continue;
                }
                match self.get(&name).await? {
                    Some(bytes) => to.put(&name, bytes).await?,
                    // A running server may have merged it into one that was not listed.
                    None => is_complete = false,
                }
            }
            if is_complete {
                return Ok(());
            }
        }
    }

    /// Some stores make a bucket at its first write, and list nothing until then.
    pub async fn try_writing(&self) -> Result<()> {
        const NAME: &str = ".rookery-trial";
        self.put(NAME, Bytes::from_static(b"Rookery\n")).await?;
        self.delete(NAME).await
    }

    pub async fn mark_for(&self, instance: Uuid) -> Result<()> {
        self.put(&format!("instances/{instance}"), Bytes::from_static(b"Rookery\n")).await
    }

    /// The installations that have used this store.
    pub async fn instances(&self) -> Result<Vec<Uuid>> {
        let names = self.names("instances").await?;
        Ok(names.iter().filter_map(|name| name.strip_prefix("instances/")?.parse().ok()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_folder_or_a_bucket() {
        let bucket =
            |prefix: &str| Ok(StoreLocation::Bucket { name: "b".into(), prefix: prefix.into() });
        assert_eq!(" S3://b/x/y/ ".parse(), bucket("x/y"));
        assert_eq!("s3://b".parse(), bucket(""));
        assert_eq!("my backups".parse(), Ok(StoreLocation::Folder("my backups".into())));
        assert!(
            ["", "s3://", "gs://b"].iter().all(|given| given.parse::<StoreLocation>().is_err())
        );
    }
}
