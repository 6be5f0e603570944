//! Files that several live sessions are changing at once.

pub(crate) mod collision;
pub(crate) mod edited;
mod git_actions;
pub(crate) mod live;

use std::collections::BTreeMap;

use jiff::Timestamp;
use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_history::catalog;
use rookery_protocol::recall::{Overlap, OverlappingSession, Overlaps, OverlapsRequest};
use rookery_protocol::text::one_line;

pub(crate) use self::collision::note;
use self::live::{LiveEdit, MAX_EDITS};
use crate::answer::Listing;
use crate::wording::ago;
use crate::{Recall, repo_filter};

/// Lists them by repository and path.
pub async fn list(
    recall: &Recall,
    asker: &QueryCaller,
    request: &OverlapsRequest,
) -> Result<Listing<Overlaps>> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 50)?;
    let after: Option<(String, String)> = List::Overlaps.position(request.cursor.as_deref())?;
    let mut tx = recall.db.begin(caller.org).await?;
    let repos =
        repo_filter::check(&recall.bus.bitmaps, &mut tx, caller, request.repo.as_deref()).await?;
    let repos = repos.map(|repo| [repo]);
    let edits =
        live::edits(&mut tx, caller.viewer.group, repos.as_ref().map(|repos| &repos[..])).await?;
    let is_complete = edits.len() < MAX_EDITS;
    let mut files = BTreeMap::<(String, String), Vec<LiveEdit>>::new();
    for edit in edits {
        let sessions = files.entry((edit.repo.clone(), edit.path.clone())).or_default();
        if sessions.iter().all(|known| known.top != edit.top) {
            sessions.push(edit);
        }
    }
    let shared =
        files.into_iter().filter(|(file, edits)| edits.len() > 1 && Some(file) > after.as_ref());
    let mut page: Vec<_> = shared.take(limit + 1).collect();
    let next_cursor =
        paging::truncate_to_page(&mut page, limit).map(|last| List::Overlaps.cursor(&last.0));
    let cursors = page.iter().map(|(file, _)| List::Overlaps.cursor(file)).collect();
    let ids: Vec<_> = page.iter().flat_map(|(_, edits)| edits).map(|edit| edit.top).collect();
    let headings = catalog::headings(&mut tx, caller, &ids).await?;
    recall.reads.note(caller, Action::Recall, &ids);

    let session = |edit: &LiveEdit| {
        let heading = headings.get(&edit.top)?;
        Some(OverlappingSession {
            session_id: heading.session_id.clone(),
            address: heading.address.clone(),
            agent: heading.agent,
            user: heading.user.clone(),
            branch: heading.branches.last().cloned(),
            edited_at: edit.edited_at.0,
        })
    };
    let overlap = |((repo, path), edits): (_, Vec<LiveEdit>)| Overlap {
        repo,
        path,
        sessions: edits.iter().filter_map(session).collect(),
    };
    let overlaps: Vec<Overlap> = page.into_iter().map(overlap).collect();
    let items = overlaps.iter().map(render).collect();
    let json = Overlaps {
        scope: asker.scope,
        overlaps,
        complete: is_complete,
        next_cursor: next_cursor.clone(),
    };
    let warning = (!is_complete).then(|| {
        format!("incomplete: only the latest {MAX_EDITS} edits were compared; name a repository")
    });
    let listing =
        Listing::new(json, asker.scope, items, "no two live sessions have changed the same file");
    Ok(Listing { cursors, next_cursor, warning, ..listing })
}

fn render(overlap: &Overlap) -> String {
    let mut text =
        format!("## {} in {}\n", one_line(&overlap.path, 300), one_line(&overlap.repo, 200));
    for OverlappingSession { address, agent, user, branch, edited_at, .. } in &overlap.sessions {
        let branch = branch.as_ref().map(|branch| format!(" on {}", one_line(branch, 100)));
        let when = ago(*edited_at, Timestamp::now());
        text += &format!(
            "{address} {agent} {}{}, {when}\n",
            one_line(user, 100),
            branch.unwrap_or_default()
        );
    }
    text
}
