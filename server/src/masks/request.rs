//! Asking for a redaction, and for how far it has come.

use std::collections::BTreeSet;

use rookery_protocol::Code;
use rookery_protocol::masking::{MaskLines, Reader, Redaction, RedactionState};
use rookery_protocol::redact::is_ordinary;
use uuid::Uuid;

use super::locate::{Located, Selection, copies, locate};
use super::prints::{Key, SHORTEST_VALUE, ValuePrint};
use crate::app::App;
use crate::audit::Action;
use crate::db::{TenantTx, Time};
use crate::error::{Error, Result};
use crate::identity::{Admin, Caller, Person};
use crate::ids::{SessionId, UserId};
use crate::retrieval::address::Address;
use crate::retrieval::messages::Messages;
use crate::retrieval::names;
use crate::{erasure, policy};

const LONGEST_VALUE: usize = 16 * 1024;

pub async fn own_lines(
    app: &App,
    Person(owner): &Person,
    request: &MaskLines,
) -> Result<Redaction> {
    lines(app, owner, request, false).await
}

/// In any session that the admin can read; its copies, in all.
pub async fn any_lines(app: &App, Admin(admin): &Admin, request: &MaskLines) -> Result<Redaction> {
    lines(app, admin, request, true).await
}

async fn lines(
    app: &App,
    caller: &Caller,
    request: &MaskLines,
    as_admin: bool,
) -> Result<Redaction> {
    let address = Address::parse(&request.address)?;
    let mut tx = app.db.begin(caller.org).await?;
    let session = match as_admin {
        true => names::resolve(&mut tx, caller, address.session).await?,
        false => names::resolve_own(&mut tx, caller, address.session).await?,
    };
    let selection = select(&mut tx, session, &address).await?;
    let mut located = locate(app, &mut tx, session, &selection).await?;
    if located.is_empty() {
        let hint = "mask the whole message, or delete the session";
        return Err(Code::Conflict
            .because("those lines cannot be told apart in the archive", hint)
            .into());
    }
    if request.all_copies {
        let others = sqlx::query_scalar(
            "select id from sessions where org_id = current_org() and ($1 or owner_id = $2)",
        );
        for other in others.bind(as_admin).bind(caller.user).fetch_all(tx.conn()).await? {
            for copy in copies(&mut tx, other, selection.chosen()).await? {
                located.extend(locate(app, &mut tx, other, &copy).await?);
            }
        }
    }
    let scope = Vec::from_iter(located.iter().map(|it| it.session).collect::<BTreeSet<_>>());
    let id = start(&mut tx, caller, Some(&scope), false).await?;
    let column = |of: fn(&Located) -> i64| located.iter().map(of).collect::<Vec<_>>();
    // A later fork is a new session, so with every copy the mask is the owner's.
    let store = sqlx::query(
        "insert into line_masks (redaction_id, owner_id, session_id, frame, print)
         select distinct $1, s.owner_id, case when not ($6 and m.is_distinctive = 1) then s.id end, m.frame, m.print
         from unnest($2, $3, $4, $5) m (session_id, frame, print, is_distinctive) join sessions s on s.id = m.session_id",
    );
    let store =
        store.bind(id).bind(column(|it| it.session.0)).bind(column(|it| it.print.frame.into()));
    let store = store.bind(column(|it| it.print.print)).bind(column(|it| it.is_distinctive.into()));
    store.bind(request.all_copies).execute(tx.conn()).await?;
    let copies = if request.all_copies { ", and its copies" } else { "" };
    let what = format!("message {}{copies}", selection.number);
    Action::Redact.by(caller).about(what).on(&scope).commit(tx).await?;
    state(app, caller, &id.to_string()).await
}

async fn select(tx: &mut TenantTx, session: SessionId, address: &Address<'_>) -> Result<Selection> {
    let hint = "write SESSION/N, SESSION/N:LINE or SESSION/N:FIRST-LAST, as `read` shows them";
    let missing = |what: &str| Error::from(Code::NotFound.because(what, hint));
    let number = address
        .number
        .ok_or_else(|| Code::BadRequest.because("the address names no message", hint))?;
    let mut messages = Messages::of(tx, session).await?;
    let position = messages.position(number).unwrap_or(usize::MAX);
    let (_, text) = messages
        .at(tx, position)
        .await?
        .ok_or_else(|| missing("the session has no such message"))?;
    let (first, last) = address.lines.unwrap_or((1, usize::MAX));
    let end_of = |lines: usize| text.split_inclusive('\n').take(lines).map(str::len).sum::<usize>();
    let span = end_of(first.saturating_sub(1))..end_of(last);
    if first == 0 || text.get(span.clone()).is_none_or(|chosen| chosen.trim().is_empty()) {
        return Err(missing("the message has no text on those lines"));
    }
    Ok(Selection { number, text: text.into(), span })
}

pub async fn value(app: &App, Admin(admin): &Admin, value: &str) -> Result<Redaction> {
    let value = value.trim_start_matches('\u{feff}').trim();
    if !(SHORTEST_VALUE..=LONGEST_VALUE).contains(&value.len()) || is_ordinary(value) {
        let hint = format!("give the secret itself, of {SHORTEST_VALUE} to {LONGEST_VALUE} bytes");
        return Err(Code::BadRequest
            .because("that value is too short, too long or too ordinary to mask", hint)
            .into());
    }
    let mut tx = app.db.begin(admin.org).await?;
    let id = start(&mut tx, admin, None, false).await?;
    let unix = value.replace("\r\n", "\n");
    for form in BTreeSet::from([unix.replace('\n', "\r\n"), unix, value.into()]) {
        let Some(print) = ValuePrint::of(Key::of(admin.org), form.as_bytes()) else { continue };
        let store = sqlx::query(
            "insert into value_masks (redaction_id, length, opening, print) values ($1, $2, $3, $4)",
        );
        store
            .bind(id)
            .bind(print.length)
            .bind(print.opening)
            .bind(print.print)
            .execute(tx.conn())
            .await?;
    }
    let policy =
        serde_json::to_string(&policy::read(&mut tx).await?.policy).map_err(Error::internal)?;
    super::refuse_masked_values(&mut tx, &policy).await?;
    Action::Redact.by(admin).about("a value, everywhere").commit(tx).await?;
    state(app, admin, &id.to_string()).await
}

/// Applies the built-in rules and the policy's patterns, as they are now, to all that is stored.
pub async fn patterns(app: &App, Admin(admin): &Admin) -> Result<Redaction> {
    let mut tx = app.db.begin(admin.org).await?;
    let id = start(&mut tx, admin, None, true).await?;
    Action::Redact.by(admin).about("the patterns, everywhere").commit(tx).await?;
    state(app, admin, &id.to_string()).await
}

/// Each upload is either stored before this commits, or checked against its masks.
async fn start(
    tx: &mut TenantTx,
    caller: &Caller,
    scope: Option<&[SessionId]>,
    patterns: bool,
) -> Result<Uuid> {
    let id = Uuid::new_v4();
    policy::hold_alone(tx).await?;
    queue(tx, id, Some(caller.user), scope, patterns).await.map(|()| id)
}

pub(super) async fn queue(
    tx: &mut TenantTx,
    id: Uuid,
    by: Option<UserId>,
    scope: Option<&[SessionId]>,
    patterns: bool,
) -> Result<()> {
    let queue = sqlx::query(
        "with raised as (update orgs set mask_counter = mask_counter + 1 where id = current_org())
         insert into redactions (id, org_id, requested_by, scope, applies_patterns) values ($1, current_org(), $2, $3, $4)
         returning pg_notify($5, '')::text",
    );
    let queue = queue.bind(id).bind(by).bind(scope).bind(patterns).bind(erasure::CHANNEL);
    queue.execute(tx.conn()).await?;
    Ok(())
}

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(try_from = "String")]
    state: RedactionState,
    places: i64,
    unreadable: i64,
    counter: i64,
    sessions: Vec<String>,
}

/// For whoever asked for it, or an admin.
pub async fn state(app: &App, caller: &Caller, id: &str) -> Result<Redaction> {
    let missing =
        || Code::NotFound.because("there is no such redaction", "use the id that `redact` gave");
    let id: Uuid = id.trim().parse().map_err(|_| missing())?;
    let is_admin = caller.clone().admin().is_ok();
    app.reads.flush(&app.db).await?;
    let mut tx = app.db.begin(caller.org).await?;
    let query = sqlx::query_as(
        "select state, places, unreadable, counter, array(select short_id from sessions where id = any(touched)) as sessions
         from redactions where id = $1 and org_id = current_org() and (requested_by = $2 or $3)",
    );
    let row: Row = query
        .bind(id)
        .bind(caller.user)
        .bind(is_admin)
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(missing)?;
    let is_purged = app.indexes.purged(caller.org) >= row.counter.cast_unsigned();
    let state = if row.state == RedactionState::Index && is_purged {
        RedactionState::Done
    } else {
        row.state
    };
    let readers = if is_admin { Some(readers(&mut tx, id).await?) } else { None };
    let (places, unreadable) = (row.places.cast_unsigned(), row.unreadable.cast_unsigned());
    Ok(Redaction { id, state, masks: places, sessions: row.sessions, unreadable, readers })
}

async fn readers(tx: &mut TenantTx, redaction: Uuid) -> Result<Vec<Reader>> {
    let query = sqlx::query_as(
        "select u.email, count(*), max(a.at) from redactions r
         join audit a on a.org_id = r.org_id and a.sessions && r.touched and a.at <= r.created_at
         join users u on u.id = a.user_id
         where r.id = $1 and starts_with(a.action, 'read.') group by u.email order by u.email",
    );
    let rows: Vec<(String, i64, Time)> = query.bind(redaction).fetch_all(tx.conn()).await?;
    let reader = |(user, reads, Time(last_at)): (_, i64, _)| Reader {
        user,
        reads: reads.cast_unsigned(),
        last_at,
    };
    Ok(rows.into_iter().map(reader).collect())
}
