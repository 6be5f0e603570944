//! The archive's objects. Each organization has its own prefix in the store.

use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{ObjectId, OrgId};
use rookery_db::{Db, instance};
use rookery_protocol::Code;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::store::Store;

/// Where notes of erasures and redactions are kept.
pub const ERASURE_NOTES: &str = "erasures";

pub struct Objects {
    store: Store,
    instance: Uuid,
    /// `None` once the database says that some store has been marked.
    unmarked: Option<Db>,
    is_ours: OnceCell<()>,
}

impl Objects {
    pub async fn new(store: Store, db: &Db) -> Result<Self> {
        let query = sqlx::query!("select id, has_store from instance");
        let instance = query.fetch_one(db.outside_tenants()).await?;
        let unmarked = (!instance.has_store).then(|| db.clone());
        Ok(Self { store, instance: instance.id, unmarked, is_ours: OnceCell::new() })
    }

    /// The store, once it is known to be this installation's. A server that was given another
    /// store than its peers would write what they cannot read.
    pub async fn store(&self) -> Result<&Store> {
        self.is_ours.get_or_try_init(|| self.check_ownership()).await?;
        Ok(&self.store)
    }

    async fn check_ownership(&self) -> Result<()> {
        if let Some(db) = &self.unmarked {
            let mut tx = db.begin(OrgId(Uuid::nil())).await?;
            if instance::claim_store(&mut tx).await? {
                self.store.mark_for(self.instance).await?;
                return tx.commit().await;
            }
        }
        if self.store.instances().await?.contains(&self.instance) {
            return Ok(());
        }
        tracing::error!(place = %self.store.place, "this object store is not the database's own");
        let hint = "its operator must give every server and command the same `--objects`";
        Err(Code::Unavailable.because("the object store is not the database's own", hint).into())
    }

    /// Writes durably under a new name, which nothing refers to until a commit does.
    pub async fn put(&self, org: OrgId, frame: Bytes) -> Result<ObjectId> {
        let id = ObjectId(Uuid::new_v4());
        self.store().await?.put(&object_name(org, id), frame).await?;
        Ok(id)
    }

    pub async fn get(&self, org: OrgId, id: ObjectId) -> Result<Bytes> {
        let name = object_name(org, id);
        let found = self.store().await?.get(&name).await?;
        found.ok_or_else(|| Error::Damaged(format!("the object {name} is missing")))
    }

    pub async fn delete(&self, org: OrgId, id: ObjectId) -> Result<()> {
        self.store().await?.delete(&object_name(org, id)).await
    }

    pub(crate) async fn older_than(&self, org: OrgId, age: Duration) -> Result<Vec<ObjectId>> {
        let cutoff = jiff::Timestamp::now().as_second() - age.as_secs().cast_signed();
        let old = self.store().await?.list(&org.to_string()).try_filter_map(async |object| {
            let name = object.location.filename().and_then(|name| name.strip_suffix(".zst"));
            let id = name.and_then(|name| name.parse().ok()).map(ObjectId);
            Ok(id.filter(|_| object.last_modified.timestamp() < cutoff))
        });
        old.try_collect().await
    }
}

pub fn object_name(org: OrgId, id: ObjectId) -> String {
    let name = id.to_string();
    format!("{org}/{}/{name}.zst", &name[..1])
}
