//! Resolves one session's repositories, and stores the names and the claims that follow.

use std::collections::BTreeSet;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

use super::claims::Readership;
use super::names::{Names, Reader};
use super::subject::Subject;
use super::{claims, new_claims, rules};

/// The session's row must be locked, so that its audience cannot change meanwhile.
pub async fn session(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    let Some(subject) = Subject::load(tx, session).await? else {
        let nobody = Readership::default();
        return claims::replace(tx, session, &nobody, &BTreeSet::new(), &BTreeSet::new()).await;
    };
    let mut lookups = rules::lookups(&subject);
    let matches = claims::find(tx, &subject, &lookups).await?;
    let mut remotes = rules::remotes(&subject, &matches);

    let mut names = Names::new(Reader::Session(&subject.readership));
    let mut repos = Vec::new();
    for (folder, remote) in subject.folders.iter().zip(&mut remotes) {
        repos.push(match (remote, rules::local_root(&subject, folder, &matches)) {
            (Some(found), _) => {
                found.repo = names.resolve(tx, &found.repo).await?;
                Some(found.repo.clone())
            }
            (None, Some(root)) => Some(names.resolve(tx, &root).await?),
            (None, None) => None,
        });
    }
    let own = own_repo(tx, &subject, &repos, &mut names).await?;
    store(tx, &subject, own.as_deref(), &repos).await?;

    lookups.extend(names.lookups);
    let made = if subject.is_hidden { BTreeSet::new() } else { new_claims::of(&subject, &remotes) };
    claims::replace(tx, session, &subject.readership, &made, &lookups).await
}

/// The repository of the first folder. If that is in none, that of a later folder or a pull request.
async fn own_repo(
    tx: &mut TenantTx,
    subject: &Subject,
    repos: &[Option<String>],
    names: &mut Names<'_>,
) -> Result<Option<String>> {
    if let Some(Some(first)) = repos.first() {
        return Ok(Some(first.clone()));
    }
    // An admin may have given the folder itself an alias.
    if let Some(start) = &subject.start().place {
        let aliased = names.resolve(tx, &start.directory).await?;
        if aliased != start.directory {
            return Ok(Some(aliased));
        }
    }
    let later = subject.folders.iter().zip(repos).find_map(|(folder, repo)| {
        let place = folder.place.as_ref()?;
        let is_recorded = place.remote.is_some() || place.checkout.is_some();
        repo.clone().filter(|_| is_recorded || !subject.has_branch())
    });
    match subject.pull_request.as_deref().filter(|_| later.is_none() && !subject.has_branch()) {
        Some(linked) => names.resolve(tx, linked).await.map(Some),
        None => Ok(later),
    }
}

async fn store(
    tx: &mut TenantTx,
    subject: &Subject,
    own: Option<&str>,
    repos: &[Option<String>],
) -> Result<()> {
    let places = subject.folders.iter().zip(repos).filter_map(|(folder, repo)| {
        Some((folder.place.as_ref()?.directory.as_str(), repo.as_deref()))
    });
    let (directories, repos): (Vec<&str>, Vec<Option<&str>>) = places.unzip();
    sqlx::query!(
        "with renamed as (
             update places p set repo = resolved.repo
             from unnest($4::text[], $5::text[]) resolved (directory, repo)
             where p.session_id = $1 and p.directory = resolved.directory and not p.is_named
             and p.repo is distinct from resolved.repo
         )
         update sessions set repo = $2, spans_repos = $3
         where id = $1 and (repo, spans_repos) is distinct from ($2, $3)",
        subject.id.0,
        own,
        repos.iter().any(|repo| repo.is_some() && *repo != own),
        &directories as _,
        &repos as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
