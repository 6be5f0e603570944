//! Compares the rows that a snapshot copied with counts taken another way, at the same moment.

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_protocol::Code;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::snapshot::Table;
use crate::tables::quoted;

/// It ends the transaction's view across tenants, so it must come last.
pub async fn check(tx: &mut PgConnection, tables: &[Table]) -> Result<()> {
    let copied =
        |name: &str| tables.iter().find(|table| table.name == name).and_then(|table| table.rows);
    let compare = |name: &str, counted: i64| match copied(name) {
        Some(rows) if rows == counted.cast_unsigned() => Ok(()),
        rows => Err(incomplete(&format!(
            "it has {} rows of `{name}`, and the database {counted}",
            rows.unwrap_or(0)
        ))),
    };
    for table in tables {
        let count = AssertSqlSafe(format!("select count(*) from {}", quoted(&table.name)));
        compare(&table.name, sqlx::query_scalar(count).fetch_one(&mut *tx).await?)?;
    }

    // Whatever hid rows from the copy hid them from those counts too. So each organization also
    // counts its own, as its requests would see them.
    let orgs: Vec<OrgId> = sqlx::query_scalar("select id from orgs").fetch_all(&mut *tx).await?;
    let mut users = 0;
    let mut sessions = 0;
    for org in orgs {
        let enter = format!("set local rookery.maintenance = off; set local rookery.org = '{org}'");
        sqlx::raw_sql(AssertSqlSafe(enter)).execute(&mut *tx).await?;
        let own = sqlx::query_as(
            "select (select count(*) from users where org_id = $1), (select count(*) from sessions where org_id = $1)",
        );
        let (own_users, own_sessions): (i64, i64) = own.bind(org).fetch_one(&mut *tx).await?;
        if own_users == 0 {
            return Err(incomplete(&format!(
                "none of the people of the organization {org} can be read"
            )));
        }
        users += own_users;
        sessions += own_sessions;
    }
    compare("users", users).and(compare("sessions", sessions))
}

fn incomplete(cause: &str) -> Error {
    let hint = "check the tables' row-level security policies; no snapshot was added or pruned";
    Code::BadConfiguration
        .because(format!("the snapshot would be incomplete: {cause}"), hint)
        .into()
}
