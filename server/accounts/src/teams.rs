//! Teams: named sets of people that a session can be shown to.

use rookery_common::error::Result;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::admin::{Team, Teams};

use crate::audit::Action;
use crate::names::sanitize_name;
use crate::{Admin, Person, policy, users};

pub async fn names(tx: &mut TenantTx) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!("select name from teams where org_id = current_org() order by name")
        .fetch_all(tx.conn())
        .await?)
}

/// Lists every team and its members. Anyone may ask, so that they know who sees what they share.
pub async fn list(db: &Db, Person(person): &Person) -> Result<Teams> {
    let teams = sqlx::query_as!(
        Team,
        r#"select name, array(
               select email from team_members join users on id = user_id where team = name order by email
           ) as "members!"
           from teams where org_id = current_org() order by name"#,
    );
    Ok(Teams { teams: teams.fetch_all(db.begin(person.org).await?.conn()).await? })
}

/// The state in which the admin last saw a team. A change is refused if the team has changed since.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Anything,
    NoTeam,
    Members(&'a [String]),
}

impl Expected<'_> {
    /// The caller must hold the policy's exclusive lock, which serializes changes to teams.
    async fn check(self, tx: &mut TenantTx, name: &str) -> Result<()> {
        let members = sqlx::query_scalar!(
            r#"select array(
                   select email from team_members join users on id = user_id where team = name order by email
               ) as "members!"
               from teams where org_id = current_org() and name = $1"#,
            name,
        )
        .fetch_optional(tx.conn())
        .await?;
        let refusal = match self {
            Self::NoTeam if members.is_some() => Code::Conflict.because(
                format!("the team `{name}` exists"),
                "change it in the list, or choose another name",
            ),
            Self::Members(expected) if members.as_deref() != Some(expected) => Code::Conflict
                .because(
                    format!("the team `{name}` has changed since this form was shown"),
                    "look at it again; nothing was saved",
                ),
            _ => return Ok(()),
        };
        Err(refusal.into())
    }
}

/// Creates the team if it is new.
pub async fn set_members(
    db: &Db,
    Admin(admin): &Admin,
    name: &str,
    emails: &[String],
    expected: Expected<'_>,
) -> Result<()> {
    if sanitize_name(name) != name {
        return Err(Code::BadRequest
            .because("that is no team's name", "use letters, digits, `.`, `_` and `-`")
            .into());
    }
    let mut tx = db.begin(admin.org).await?;
    let mut members = Vec::new();
    policy::lock_exclusive(&mut tx).await?;
    expected.check(&mut tx, name).await?;
    for email in emails {
        members.push(users::named(&mut tx, email).await?);
    }
    sqlx::query!(
        "with team as (insert into teams (name) values ($1) on conflict do nothing),
         leavers as (delete from team_members where team = $1 and user_id <> all($2))
         insert into team_members (team, user_id) select $1, unnest($2) on conflict do nothing",
        name,
        members as _,
    )
    .execute(tx.conn())
    .await?;
    Action::SetTeam.by(admin).about(format!("{name}: {}", emails.join(" "))).commit(tx).await
}

/// Deletes a team, and leaves the policy locked. The caller must also remove the team from the
/// sessions that are shared with it.
pub async fn delete(tx: &mut TenantTx, name: &str, expected: Expected<'_>) -> Result<()> {
    let policy = policy::lock_exclusive(tx).await?.policy;
    if policy.team_rules.iter().flat_map(|rule| &rule.teams).any(|team| team == name) {
        let hint = "take it out of `team_rules` first";
        return Err(Code::Conflict.because("the policy names this team", hint).into());
    }
    expected.check(tx, name).await?;
    let delete = sqlx::query!("delete from teams where org_id = current_org() and name = $1", name);
    if delete.execute(tx.conn()).await?.rows_affected() == 0 {
        let hint = "`rookery teams` lists them";
        return Err(Code::NotFound.because("there is no such team", hint).into());
    }
    Ok(())
}
