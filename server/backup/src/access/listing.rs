//! Lists who has access to an organization, for a review after a restore.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use serde::Serialize;

/// What a review cannot list, and must ask people about.
pub const UNLISTED_ACCESS_NOTICE: &str = "Passwords, accepted senders and the visibility that owners chose for \
    their sessions are also as they were then. Ask people to repeat their own changes. Logins, \
    invites and reset tokens from then have ended.";

/// Who has access, for an admin to compare with who should.
#[derive(Serialize, utoipa::ToSchema)]
pub struct AccessReview {
    /// While the organization is closed, the time of the snapshot that was restored.
    pub closed_since: Option<Timestamp>,
    /// The admin who may open it.
    pub reviewer: Option<String>,
    pub admins: Vec<String>,
    pub members: Vec<String>,
    /// Those that are not revoked, each as its owner, name and id.
    pub devices: Vec<String>,
    /// Each with its members.
    pub teams: Vec<String>,
    /// The policy, as JSON.
    pub policy: String,
    pub sign_in: String,
    /// All of it, as text.
    pub report: String,
}

impl AccessReview {
    pub fn sections(&self) -> [(&'static str, &[String]); 6] {
        [
            ("Admins", &self.admins),
            ("Members", &self.members),
            ("Devices", &self.devices),
            ("Teams", &self.teams),
            ("Policy", std::slice::from_ref(&self.policy)),
            ("Sign-in", std::slice::from_ref(&self.sign_in)),
        ]
    }

    pub fn status(&self) -> String {
        match self.closed_since {
            Some(since) => format!(
                "The organization is closed. It was restored as it was at {}, so any access that \
                 was taken away after that is back.",
                since.strftime("%F %R UTC")
            ),
            None => "The organization is open, and needs no review.".into(),
        }
    }

    fn to_text(&self) -> String {
        let mut text = self.status();
        for (title, lines) in self.sections() {
            text += &format!("\n\n{title}:");
            text.extend(lines.iter().map(|line| format!("\n  {line}")));
        }
        if self.closed_since.is_some() {
            text += &format!("\n\n{UNLISTED_ACCESS_NOTICE}");
        }
        rookery_protocol::text::visible(&text).into()
    }
}

pub async fn show(db: &Db, org: OrgId) -> Result<AccessReview> {
    let mut tx = db.snapshot(org).await?;
    let row = sqlx::query!(
        r#"with people as (select * from users where org_id = current_org() and is_active)
           select
               (select review_since from orgs where id = current_org()) as "closed_since?",
               (select email from people
                where id = (select reviewer_id from orgs where id = current_org())) as "reviewer?",
               array(select email from people where role = 'admin' order by 1) as "admins!",
               array(select email from people where role <> 'admin' order by 1) as "members!",
               array(
                   select concat_ws(' ', email, name, d.id)
                   from people p join devices d on d.user_id = p.id
                   where revoked_at is null and expires_at is null
                   order by 1
               ) as "devices!",
               array(
                   select t.name || ': ' || array_to_string(array(
                       select email from people p join team_members m on m.user_id = p.id and m.team = t.name
                       order by 1
                   ), ' ')
                   from teams t where org_id = current_org()
                   order by 1
               ) as "teams!",
               coalesce((select document from policies where org_id = current_org()), '{}') as "policy!",
               coalesce((
                   select issuer
                       || case when is_required then ' is required' else ' or a password' end
                       || case when client_secret is null then '; no client secret is stored' else '' end
                   from oidc_providers where org_id = current_org()
               ), 'A password') as "sign_in!""#
    )
    .fetch_one(tx.conn())
    .await?;
    let review = AccessReview {
        closed_since: row.closed_since.map(Timestamp::from),
        reviewer: row.reviewer,
        admins: row.admins,
        members: row.members,
        devices: row.devices,
        teams: row.teams,
        policy: row.policy,
        sign_in: row.sign_in,
        report: String::new(),
    };
    Ok(AccessReview { report: review.to_text(), ..review })
}
