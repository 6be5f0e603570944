//! Compares the rows that a snapshot copied with counts taken another way, at the same moment.

use rookery_common::error::{Error, Result};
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
        let statement = AssertSqlSafe(format!("select count(*) from {}", quoted(&table.name)));
        #[expect(clippy::disallowed_methods, reason = "the table is data")]
        let count = sqlx::query_scalar(statement);
        compare(&table.name, count.fetch_one(&mut *tx).await?)?;
    }

    // Whatever hid rows from the copy hid them from those counts too. So each organization also
    // counts its own, as its requests would see them.
    let orgs = sqlx::query_scalar!("select id from orgs").fetch_all(&mut *tx).await?;
    let mut users = 0;
    let mut sessions = 0;
    for org in orgs {
        let enter = format!("set local rookery.maintenance = off; set local rookery.org = '{org}'");
        sqlx::raw_sql(AssertSqlSafe(enter)).execute(&mut *tx).await?;
        let own = sqlx::query!(
            r#"select (select count(*) from users where org_id = $1) as "users!",
                   (select count(*) from sessions where org_id = $1) as "sessions!""#,
            org.0,
        )
        .fetch_one(&mut *tx)
        .await?;
        if own.users == 0 {
            return Err(incomplete(&format!(
                "none of the people of the organization {org} can be read"
            )));
        }
        users += own.users;
        sessions += own.sessions;
    }
    compare("users", users).and(compare("sessions", sessions))
}

fn incomplete(cause: &str) -> Error {
    let hint = "check the tables' row-level security policies; no snapshot was added or pruned";
    Code::BadConfiguration
        .because(format!("the snapshot would be incomplete: {cause}"), hint)
        .into()
}
