//! The object store. Each organization's objects lie under its own prefix.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::ids::{ObjectId, OrgId};

pub struct Objects(Arc<dyn ObjectStore>);

impl Objects {
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    /// Writes durably under a new name, which nothing refers to until a commit does.
    pub async fn put(&self, org: OrgId, frame: Bytes) -> Result<ObjectId> {
        let id = ObjectId(Uuid::new_v4());
        self.0.put(&path(org, id), frame.into()).await?;
        Ok(id)
    }

    pub async fn get(&self, org: OrgId, id: ObjectId) -> Result<Bytes> {
        match self.0.get(&path(org, id)).await {
            Err(object_store::Error::NotFound { .. }) => {
                Err(Error::Damaged(format!("the object {} is missing", path(org, id))))
            }
            found => Ok(found?.bytes().await?),
        }
    }

    pub async fn delete(&self, org: OrgId, id: ObjectId) -> Result<()> {
        match self.0.delete(&path(org, id)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    pub async fn older_than(&self, org: OrgId, age: Duration) -> Result<Vec<ObjectId>> {
        let cutoff = jiff::Timestamp::now().as_second() - age.as_secs().cast_signed();
        let listing = self.0.list(Some(&Path::from(org.to_string())));
        let old = listing.try_filter_map(async |object| {
            let name = object.location.filename().and_then(|name| name.strip_suffix(".zst"));
            let id = name.and_then(|name| name.parse().ok()).map(ObjectId);
            Ok(id.filter(|_| object.last_modified.timestamp() < cutoff))
        });
        Ok(old.try_collect().await?)
    }
}

fn path(org: OrgId, id: ObjectId) -> Path {
    let name = id.to_string();
    Path::from(format!("{org}/{}/{name}.zst", &name[..1]))
}
