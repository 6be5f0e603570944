//! Stores the account, challenge and certificate that all servers share for one name at one
//! authority.

use std::time::Duration;

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::options::Authority;
use crate::tls::Certificate;

pub struct Store {
    db: Db,
    directory: String,
    name: String,
}

pub struct Issued {
    /// In PEM.
    pub chain: String,
    /// In PKCS #8.
    pub key: Vec<u8>,
}

/// Keeps other servers from ordering. It is a transaction's lock, so a server that dies releases
/// it.
pub struct OrderLock {
    _tx: TenantTx,
}

impl Issued {
    pub fn certificate(&self) -> Result<Certificate> {
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes()).collect::<Result<_, _>>();
        let chain = chain.map_err(|cause| Error::Damaged(format!("the ACME chain: {cause}")))?;
        Ok(Certificate::new(chain, self.key.clone()))
    }
}

impl Store {
    /// Creates the row if it is new. It also ends the delay after a failure, since a restart often
    /// follows a repair.
    pub async fn open(db: &Db, authority: &Authority) -> Result<Self> {
        // Anyone can ask for the challenge, which must not take connections from requests.
        let db = db.with_own_pool(3);
        let Authority { directory, name, .. } = authority;
        sqlx::query!(
            "insert into acme (directory, name) values ($1, $2)
             on conflict (directory, name) do update set due_at = now() where acme.failures > 0",
            directory,
            name,
        )
        .execute(db.outside_tenants())
        .await?;
        Ok(Self { db, directory: directory.clone(), name: name.clone() })
    }

    pub async fn lock_if_due(&self) -> Result<Option<OrderLock>> {
        if !self.is_due().await? {
            return Ok(None);
        }
        let mut tx = self.db.begin(OrgId(uuid::Uuid::nil())).await?;
        let lock = sqlx::query!(
            r#"select pg_try_advisory_xact_lock('acme'::regclass::int, hashtext($1)) as "is_ours!",
                   set_config('idle_in_transaction_session_timeout', '0', true)"#,
            self.name,
        );
        let is_ours = lock.fetch_one(tx.conn()).await?.is_ours;
        // Another server may have finished between the first look and the lock.
        Ok((is_ours && self.is_due().await?).then_some(OrderLock { _tx: tx }))
    }

    async fn is_due(&self) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"select due_at <= now() as "is_due!" from acme where directory = $1 and name = $2"#,
            self.directory,
            self.name
        );
        Ok(query.fetch_one(self.db.outside_tenants()).await?)
    }

    pub async fn account(&self) -> Result<Option<String>> {
        let query = sqlx::query_scalar!(
            "select account from acme where directory = $1 and name = $2",
            self.directory,
            self.name
        );
        Ok(query.fetch_one(self.db.outside_tenants()).await?)
    }

    pub async fn challenge(&self) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar!(
            "select challenge from acme where directory = $1 and name = $2",
            self.directory,
            self.name
        );
        Ok(query.fetch_one(self.db.outside_tenants()).await?)
    }

    pub async fn failures(&self) -> Result<u32> {
        let query = sqlx::query_scalar!(
            "select failures from acme where directory = $1 and name = $2",
            self.directory,
            self.name
        );
        Ok(query.fetch_one(self.db.outside_tenants()).await?.unsigned_abs())
    }

    pub async fn issued(&self) -> Result<Option<Issued>> {
        let query = sqlx::query!(
            "select chain, key from acme where directory = $1 and name = $2",
            self.directory,
            self.name
        );
        let row = query.fetch_one(self.db.outside_tenants()).await?;
        Ok(row.chain.zip(row.key).map(|(chain, key)| Issued { chain, key }))
    }

    pub async fn set_account(&self, account: Option<&str>) -> Result<()> {
        sqlx::query!(
            "update acme set account = $3 where directory = $1 and name = $2",
            self.directory,
            self.name,
            account,
        )
        .execute(self.db.outside_tenants())
        .await?;
        Ok(())
    }

    pub async fn set_challenge(&self, digest: &[u8]) -> Result<()> {
        sqlx::query!(
            "update acme set challenge = $3 where directory = $1 and name = $2",
            self.directory,
            self.name,
            digest,
        )
        .execute(self.db.outside_tenants())
        .await?;
        Ok(())
    }

    pub async fn set_issued(&self, issued: &Issued, renew_in: Duration) -> Result<()> {
        sqlx::query!(
            "update acme
             set chain = $3, key = $4, challenge = null, failures = 0,
                 due_at = now() + make_interval(secs => $5)
             where directory = $1 and name = $2",
            self.directory,
            self.name,
            issued.chain,
            issued.key,
            renew_in.as_secs_f64(),
        )
        .execute(self.db.outside_tenants())
        .await?;
        Ok(())
    }

    pub async fn postpone(&self, wait: Duration) -> Result<()> {
        sqlx::query!(
            "update acme
             set challenge = null, failures = failures + 1, due_at = now() + make_interval(secs => $3)
             where directory = $1 and name = $2",
            self.directory,
            self.name,
            wait.as_secs_f64(),
        )
        .execute(self.db.outside_tenants())
        .await?;
        Ok(())
    }
}
