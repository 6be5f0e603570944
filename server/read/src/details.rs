//! Lists what a JSON export needs besides the messages: a session's folders and model replies.

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_common::paging::List;
use rookery_history::messages::message_address;
use rookery_protocol::answer::Tokens;
use rookery_protocol::export::{DetailsRequest, ModelReply, SessionDetails};
use rookery_sessions::names;

use crate::Transcripts;

const REPLIES_PER_PAGE: usize = 5000;

pub async fn details(
    transcripts: &Transcripts,
    asker: &QueryCaller,
    request: &DetailsRequest,
) -> Result<SessionDetails> {
    let first_key: Option<i64> = List::Replies.position(request.cursor.as_deref())?;
    let mut tx = transcripts.db.snapshot(asker.caller.org).await?;
    let id = names::resolve(&mut tx, &asker.caller, &request.session).await?;
    transcripts.reads.note(&asker.caller, Action::Read, &[id]);
    let session = sqlx::query!(
        r#"select short_id, within, recorded_repo, array(
               select directory from places where session_id = s.id and not is_named order by id
           ) as "directories!"
           from sessions s where id = $1"#,
        id.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let rows = sqlx::query!(
        "select key, message_number, replied_at, model,
             input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
             cache_write_1h_tokens, service_tier, prompt_tokens, branch, directory
         from replies where session_id = $1 and key >= $2 and not copied
         order by key limit $3",
        id.0,
        first_key.unwrap_or(i64::MIN),
        REPLIES_PER_PAGE as i64 + 1,
    )
    .fetch_all(tx.conn())
    .await?;
    let next_cursor = rows.get(REPLIES_PER_PAGE).map(|next| List::Replies.cursor(&next.key));
    let replies = rows.into_iter().take(REPLIES_PER_PAGE).map(|row| ModelReply {
        id: format!("{:016x}", row.key),
        after: (row.message_number > 0)
            .then(|| message_address(&session.short_id, row.message_number.cast_unsigned())),
        time: row.replied_at.map(|time| time.0),
        model: row.model,
        tokens: Tokens {
            input: row.input_tokens.cast_unsigned(),
            output: row.output_tokens.cast_unsigned(),
            cache_read: row.cache_read_tokens.cast_unsigned(),
            cache_write: row.cache_write_tokens.cast_unsigned(),
        },
        cache_write_1h: row.cache_write_1h_tokens.cast_unsigned(),
        tier: row.service_tier,
        prompt_tokens: row.prompt_tokens.cast_unsigned(),
        branch: row.branch,
        directory: row.directory,
    });
    let replies = replies.collect();
    Ok(SessionDetails {
        top_session_id: session.within,
        remote: session.recorded_repo,
        directories: session.directories,
        replies,
        next_cursor,
    })
}
