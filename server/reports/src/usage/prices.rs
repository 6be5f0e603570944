//! Reads and replaces an organization's price table. With none of its own, it uses the built-in one.

use rookery_accounts::Admin;
use rookery_accounts::audit::Action;
use rookery_common::error::{Error, Result};
use rookery_db::{Db, TenantTx};
use rookery_protocol::usage::PriceTable;
use serde_json::{Map, Value};

use super::list_prices;
use super::validate::validate;

pub async fn read(tx: &mut TenantTx) -> Result<PriceTable> {
    let own = sqlx::query_scalar!("select document from prices where org_id = current_org()")
        .fetch_optional(tx.conn())
        .await?;
    let Some(document) = own else { return Ok(list_prices::table()) };
    serde_json::from_str(&document).map_err(|error| Error::Damaged(format!("the prices: {error}")))
}

pub async fn replace(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
) -> Result<PriceTable> {
    let table = validate(document)?;
    let document = serde_json::to_string(&table).map_err(Error::internal)?;
    let mut tx = db.begin(admin.org).await?;
    sqlx::query!(
        "insert into prices (document) values ($1) on conflict (org_id) do update set document = $1",
        document,
    )
    .execute(tx.conn())
    .await?;
    Action::SetPrices.by(admin).about(document).commit(tx).await?;
    Ok(table)
}

/// Goes back to the built-in table, which a newer server brings up to date.
pub async fn reset(db: &Db, Admin(admin): &Admin) -> Result<PriceTable> {
    let mut tx = db.begin(admin.org).await?;
    sqlx::query!("delete from prices where org_id = current_org()").execute(tx.conn()).await?;
    Action::ResetPrices.by(admin).commit(tx).await?;
    Ok(list_prices::table())
}
