//! The row that servers share for one name at one authority.

use std::time::Duration;

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Decode, Postgres, Row, Type};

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

/// The right to order. It ends with its transaction, and so with a server that dies.
pub struct Turn {
    _holder: TenantTx,
}

impl Issued {
    pub fn certificate(&self) -> Result<Certificate> {
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes()).collect::<Result<_, _>>();
        let chain = chain.map_err(|cause| Error::Damaged(format!("the ACME chain: {cause}")))?;
        Ok(Certificate::new(chain, self.key.clone()))
    }
}

impl Store {
    /// Ends the wait after a failure, since a start often follows a repair.
    pub async fn open(db: &Db, authority: &Authority) -> Result<Self> {
        // Anyone can ask for the challenge, which must not take connections from requests.
        let db = db.with_own_pool(3);
        let Authority { directory, name, .. } = authority;
        let register = sqlx::query(
            "insert into acme (directory, name) values ($1, $2)
             on conflict (directory, name) do update set due_at = now() where acme.failures > 0",
        );
        register.bind(directory).bind(name).execute(db.outside_tenants()).await?;
        Ok(Self { db, directory: directory.clone(), name: name.clone() })
    }

    pub async fn turn_to_order(&self) -> Result<Option<Turn>> {
        if !self.is_due().await? {
            return Ok(None);
        }
        let mut holder = self.db.begin(OrgId(uuid::Uuid::nil())).await?;
        let lock = sqlx::query_scalar(
            "select pg_try_advisory_xact_lock('acme'::regclass::int, hashtext($1)),
                 set_config('idle_in_transaction_session_timeout', '0', true)",
        );
        let is_ours: bool = lock.bind(&self.name).fetch_one(holder.conn()).await?;
        // Another server may have finished between the first look and the lock.
        Ok((is_ours && self.is_due().await?).then_some(Turn { _holder: holder }))
    }

    async fn is_due(&self) -> Result<bool> {
        self.get("due_at <= now()").await
    }

    pub async fn account(&self) -> Result<Option<String>> {
        self.get("account").await
    }

    pub async fn challenge(&self) -> Result<Option<Vec<u8>>> {
        self.get("challenge").await
    }

    pub async fn failures(&self) -> Result<u32> {
        self.get("failures").await.map(i32::unsigned_abs)
    }

    pub async fn issued(&self) -> Result<Option<Issued>> {
        let row = self.on_row("select chain, key from acme");
        let row = row.fetch_one(self.db.outside_tenants()).await?;
        let chain: Option<_> = row.try_get(0)?;
        let key: Option<_> = row.try_get(1)?;
        Ok(chain.zip(key).map(|(chain, key)| Issued { chain, key }))
    }

    pub async fn set_account(&self, account: Option<&str>) -> Result<()> {
        self.run(self.on_row("update acme set account = $3").bind(account)).await
    }

    pub async fn set_challenge(&self, digest: &[u8]) -> Result<()> {
        self.run(self.on_row("update acme set challenge = $3").bind(digest)).await
    }

    pub async fn keep(&self, issued: &Issued, renew_in: Duration) -> Result<()> {
        let keep = self.on_row(
            "update acme set chain = $3, key = $4, challenge = null, failures = 0,
                 due_at = now() + make_interval(secs => $5)",
        );
        self.run(keep.bind(&issued.chain).bind(&issued.key).bind(renew_in.as_secs_f64())).await
    }

    pub async fn postpone(&self, wait: Duration) -> Result<()> {
        let postpone = self.on_row(
            "update acme set challenge = null, failures = failures + 1,
                 due_at = now() + make_interval(secs => $3)",
        );
        self.run(postpone.bind(wait.as_secs_f64())).await
    }

    /// Confines a statement to this store's row. Its own parameters begin at `$3`.
    fn on_row(&self, statement: &str) -> Query<'_, Postgres, PgArguments> {
        let statement = AssertSqlSafe(format!("{statement} where directory = $1 and name = $2"));
        sqlx::query(statement).bind(&self.directory).bind(&self.name)
    }

    async fn get<T>(&self, expression: &'static str) -> Result<T>
    where
        T: Type<Postgres> + for<'row> Decode<'row, Postgres>,
    {
        let select = self.on_row(&format!("select {expression} from acme"));
        Ok(select.fetch_one(self.db.outside_tenants()).await?.try_get(0)?)
    }

    async fn run(&self, update: Query<'_, Postgres, PgArguments>) -> Result<()> {
        update.execute(self.db.outside_tenants()).await?;
        Ok(())
    }
}
