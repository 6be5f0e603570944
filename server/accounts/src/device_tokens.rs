//! The unused tokens that would enroll a device of one's own, whoever made them.

use rookery_common::error::Result;
use rookery_db::{Db, without_nul};
use rookery_protocol::Code;
use rookery_protocol::identity::{DeviceToken, DeviceTokens};

use crate::audit::Action;
use crate::{LoggedIn, Person};

pub async fn list(db: &Db, Person(person): &Person) -> Result<DeviceTokens> {
    let mut tx = db.begin(person.org).await?;
    let tokens = sqlx::query_as!(
        DeviceToken,
        r#"select id, trust_group is null as "from_admin!", created_at, expires_at from invites
           where org_id = current_org() and email = (select email from users where id = $1)
           and used_at is null and expires_at > now() order by created_at"#,
        person.user.0,
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(DeviceTokens { tokens })
}

pub async fn withdraw(db: &Db, LoggedIn(person): &LoggedIn, id: &str) -> Result<()> {
    let id = without_nul(id.trim());
    let mut tx = db.begin(person.org).await?;
    let deleted = sqlx::query!(
        "delete from invites
         where org_id = current_org() and email = (select email from users where id = $1)
         and used_at is null and id::text = $2",
        person.user.0,
        id,
    )
    .execute(tx.conn())
    .await?;
    if deleted.rows_affected() == 0 {
        let hint = "`rookery devices tokens` lists them";
        return Err(Code::NotFound.because("you have no such unused token", hint).into());
    }
    Action::WithdrawDeviceToken.by(person).about(id).commit(tx).await
}
