//! The condition that limits a query to the sessions that its caller may see.

use rookery_accounts::Caller;
use sqlx::{Postgres, QueryBuilder};

pub type Sql = QueryBuilder<Postgres>;

/// Every query of sessions includes this, so a session that the caller may not see looks as if it
/// did not exist. The first comparison only saves calling the function for most rows.
pub fn push_visible(sql: &mut Sql, caller: &Caller) {
    sql.push(" (s.visibility = 'organization' or may_see(").push_bind(caller.viewer.group);
    sql.push(", s.visibility, s.trust_group, s.teams)) ");
}

/// Starts a query of the sessions `s` that the caller may see, ready for `and ...`. The
/// caller's trust group is `$1`.
pub fn select_visible(columns_and_tables: &str, caller: &Caller) -> Sql {
    let mut sql = Sql::new(columns_and_tables);
    sql.push(" where s.org_id = current_org() and");
    push_visible(&mut sql, caller);
    sql
}
