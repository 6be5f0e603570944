//! Teams: named sets of people that a session can be shown to.

use rookery_common::error::Result;
use rookery_db::{Db, TenantTx, storable};
use rookery_protocol::Code;
use rookery_protocol::admin::{Team, Teams};

use crate::audit::Action;
use crate::{Admin, Person, enrollment, policy, users};

pub async fn names(tx: &mut TenantTx) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar("select name from teams where org_id = current_org() order by name")
        .fetch_all(tx.conn())
        .await?)
}

/// Anyone may know who would see what they share.
pub async fn list(db: &Db, Person(person): &Person) -> Result<Teams> {
    let rows = sqlx::query_as(
        "select name, array(select email from team_members join users on id = user_id where team = name order by email)
         from teams where org_id = current_org() order by name",
    );
    let rows = rows.fetch_all(db.begin(person.org).await?.conn()).await?;
    Ok(Teams { teams: rows.into_iter().map(|(name, members)| Team { name, members }).collect() })
}

/// What the one who changes a team believes of it. A change is refused if that is no longer so.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Anything,
    NoTeam,
    Members(&'a [String]),
}

impl Expected<'_> {
    /// The caller holds the policy alone, which puts changes to teams in one order.
    async fn check(self, tx: &mut TenantTx, name: &str) -> Result<()> {
        let query = sqlx::query_scalar(
            "select array(select email from team_members join users on id = user_id where team = name order by email)
             from teams where org_id = current_org() and name = $1",
        );
        let members: Option<Vec<String>> = query.bind(name).fetch_optional(tx.conn()).await?;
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
    if enrollment::plain_name(name) != name {
        return Err(Code::BadRequest
            .because("that is no team's name", "use letters, digits, `.`, `_` and `-`")
            .into());
    }
    let mut tx = db.begin(admin.org).await?;
    let mut members = Vec::new();
    policy::hold_alone(&mut tx).await?;
    expected.check(&mut tx, name).await?;
    for email in emails {
        members.push(users::named(&mut tx, email).await?);
    }
    let set = sqlx::query(
        "with team as (insert into teams (name) values ($1) on conflict do nothing),
         leavers as (delete from team_members where team = $1 and user_id <> all($2))
         insert into team_members (team, user_id) select $1, unnest($2) on conflict do nothing",
    );
    set.bind(name).bind(members).execute(tx.conn()).await?;
    Action::SetTeam.by(admin).about(format!("{name}: {}", emails.join(" "))).commit(tx).await
}

/// Sessions that were shown to it are not shown to a later team of the same name.
pub async fn delete(
    db: &Db,
    Admin(admin): &Admin,
    name: &str,
    expected: Expected<'_>,
) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    let name = storable(name);
    if policy::hold_alone(&mut tx)
        .await?
        .policy
        .team_rules
        .iter()
        .any(|rule| rule.teams.contains(&name))
    {
        return Err(Code::Conflict
            .because("the policy names this team", "take it out of `team_rules` first")
            .into());
    }
    expected.check(&mut tx, &name).await?;
    let delete = sqlx::query(
        "with unshared as (
             update sessions set teams = array_remove(teams, $1), chosen_teams = array_remove(chosen_teams, $1)
             where org_id = current_org() and $1 = any(teams || chosen_teams)
         )
         delete from teams where org_id = current_org() and name = $1",
    );
    if delete.bind(&name).execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(Code::NotFound
            .because("there is no such team", "`rookery teams` lists them")
            .into());
    }
    Action::DeleteTeam.by(admin).about(name).commit(tx).await
}
