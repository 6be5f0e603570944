//! Conditions on the messages `m` that vary with the mailbox. Each expects its person to be `$1`.

use rookery_accounts::Viewer;
use sqlx::{Postgres, QueryBuilder};

use crate::mailbox::Mailbox;

pub type Sql = QueryBuilder<Postgres>;

/// Leaves out the mail of the person's other trust groups, ready for a further condition.
pub fn push_in_trust_group(sql: &mut Sql, reader: Viewer) {
    if reader.has_other_groups {
        sql.push(" holds_mail(").push_bind(reader.group).push(", m) and ");
    }
}

/// Matches the messages that are addressed to this very mailbox.
pub fn push_is_for(sql: &mut Sql, mailbox: &Mailbox) {
    match mailbox.session {
        Some(session) => sql.push(" m.recipient_session = ").push_bind(session),
        None => {
            sql.push(" m.recipient_id = $1 and m.recipient_session is null and not m.to_person")
        }
    };
}

/// Matches the messages that this mailbox has sent.
pub fn push_is_from(sql: &mut Sql, mailbox: &Mailbox) {
    match mailbox.session {
        Some(session) => sql.push(" m.sender_session = ").push_bind(session),
        None => sql.push(" m.sender_id = $1 and m.sender_session is null"),
    };
}

/// A person may see all their mail. Any other caller sees what it sent, and what has been let
/// through to it, so that no request shows a model a message that still needs approval.
pub fn push_may_read(sql: &mut Sql, mailbox: &Mailbox) {
    sql.push(" $1 in (m.sender_id, m.recipient_id)");
    if !mailbox.is_person {
        sql.push(" and ((");
        push_is_from(sql, mailbox);
        sql.push(") or (");
        push_is_for(sql, mailbox);
        sql.push(" and m.state in ('delivered', 'read'").push(if mailbox.is_subagent {
            ")))"
        } else {
            ", 'queued')))"
        });
    }
}
