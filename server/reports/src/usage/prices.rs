//! Reads and changes an organization's price table. With none of its own, it uses the built-in one.

use std::collections::BTreeSet;

use rookery_accounts::Admin;
use rookery_accounts::audit::Action;
use rookery_common::error::{Error, Result};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::usage::{PriceRefresh, PriceTable};
use serde_json::{Map, Value};

use super::list_prices;
use super::refresh::OwnTable;
use super::validate::{MAX_MODELS, validate};

pub async fn read(tx: &mut TenantTx) -> Result<PriceTable> {
    let own = sqlx::query_scalar!("select document from prices where org_id = current_org()")
        .fetch_optional(tx.conn())
        .await?;
    own.as_deref().map_or_else(list_prices::table, decode)
}

pub async fn replace(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
) -> Result<PriceTable> {
    let table = validate(document)?;
    let built_in = list_prices::table()?;
    let mut tx = db.begin(admin.org).await?;
    let new = lock(&mut tx, &built_in).await?.replaced_by(table, &built_in);
    let document = save(&mut tx, &new).await?;
    Action::SetPrices.by(admin).about(document).commit(tx).await?;
    Ok(new.table)
}

/// Takes newer list prices, and keeps those that an admin chose.
pub async fn refresh(
    db: &Db,
    Admin(admin): &Admin,
    list: Map<String, Value>,
) -> Result<PriceRefresh> {
    let list = validate(list)?;
    let mut tx = db.begin(admin.org).await?;
    let mut prices = lock(&mut tx, &list_prices::table()?).await?;
    let outcome = prices.refresh(list);
    if prices.table.models.len() > MAX_MODELS {
        let detail = format!("the price table would have more than {MAX_MODELS} models");
        return Err(Code::TooLarge
            .because(detail, "remove some with `rookery admin prices set`")
            .into());
    }
    let document = save(&mut tx, &prices).await?;
    Action::RefreshPrices.by(admin).about(document).commit(tx).await?;
    Ok(outcome)
}

/// Goes back to the built-in table, which a newer server brings up to date.
pub async fn reset(db: &Db, Admin(admin): &Admin) -> Result<PriceTable> {
    let mut tx = db.begin(admin.org).await?;
    sqlx::query!("delete from prices where org_id = current_org()").execute(tx.conn()).await?;
    Action::ResetPrices.by(admin).commit(tx).await?;
    list_prices::table()
}

/// Reads the table and locks its row. The row is made if need be, so that two changes take turns.
async fn lock(tx: &mut TenantTx, built_in: &PriceTable) -> Result<OwnTable> {
    let row = sqlx::query!(
        "insert into prices (document, own_models) values ($1, '{}')
         on conflict (org_id) do update set own_models = prices.own_models
         returning document, own_models",
        serde_json::to_string(built_in).map_err(Error::internal)?,
    )
    .fetch_one(tx.conn())
    .await?;
    let table = decode(&row.document)?;
    Ok(match row.own_models {
        Some(ids) => OwnTable { table, own_models: BTreeSet::from_iter(ids) },
        None => OwnTable::compared_with(table, built_in),
    })
}

/// Returns the document that it stored.
async fn save(tx: &mut TenantTx, prices: &OwnTable) -> Result<String> {
    let document = serde_json::to_string(&prices.table).map_err(Error::internal)?;
    sqlx::query!(
        "update prices set document = $1, own_models = $2 where org_id = current_org()",
        document,
        &Vec::from_iter(prices.own_models.iter().cloned()),
    )
    .execute(tx.conn())
    .await?;
    Ok(document)
}

fn decode(document: &str) -> Result<PriceTable> {
    serde_json::from_str(document).map_err(|error| Error::Damaged(format!("the prices: {error}")))
}
