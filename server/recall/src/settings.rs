//! Which kinds of note a person's agents get.

use rookery_accounts::audit::Action;
use rookery_accounts::{Person, policy};
use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::policy::Policy;
use rookery_protocol::recall::{NoteKind, NoteSettings, NoteSettingsChange, NoteSwitches};

use crate::watch;

pub(crate) async fn load(tx: &mut TenantTx, user: UserId, policy: &Policy) -> Result<NoteSettings> {
    let query = sqlx::query_scalar!(
        r#"select off as "off: Vec<NoteKind>" from note_settings where user_id = $1"#,
        user.0
    );
    let off = query.fetch_optional(tx.conn()).await?.unwrap_or_default();
    let [fixes, overlaps, lessons] =
        [NoteKind::Fixes, NoteKind::Overlaps, NoteKind::Lessons].map(|kind| !off.contains(&kind));
    Ok(NoteSettings { own: NoteSwitches { fixes, overlaps, lessons }, organization: policy.notes })
}

pub async fn show(db: &Db, Person(person): &Person) -> Result<NoteSettings> {
    let mut tx = db.begin(person.org).await?;
    let policy = policy::read(&mut tx).await?.policy;
    load(&mut tx, person.user, &policy).await
}

pub async fn change(db: &Db, person: &Person, change: &NoteSettingsChange) -> Result<NoteSettings> {
    let changes = [
        (NoteKind::Fixes, change.fixes),
        (NoteKind::Overlaps, change.overlaps),
        (NoteKind::Lessons, change.lessons),
    ];
    let set_to = |is_on| {
        Vec::from_iter(
            changes.iter().filter(|(_, to)| *to == Some(is_on)).map(|(kind, _)| kind.as_str()),
        )
    };
    let [off, on] = [false, true].map(set_to);
    let mut tx = db.begin(person.0.org).await?;
    sqlx::query!(
        "insert into note_settings as n (user_id, off) values ($1, $2) on conflict (user_id)
         do update set off = array(select unnest(n.off || $2) except select unnest($3::text[]))",
        person.0.user.0,
        &off as _,
        &on as _,
    )
    .execute(tx.conn())
    .await?;
    watch::announce(&mut tx, &[person.0.user.to_string()]).await?;
    let detail = format!("on: {}; off: {}", on.join(", "), off.join(", "));
    Action::NoteSettings.by(&person.0).about(detail).commit(tx).await?;
    show(db, person).await
}
