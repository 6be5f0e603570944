//! What a resolved session tells others about its folders, commits, files and branches.

use std::collections::BTreeSet;

use super::claims::Claim;
use super::folders::{self, last_name};
use super::key::ClaimKey;
use super::rules::{Found, LOCAL_STAGE, Rule, root_of, topic_branches};
use super::subject::{Folder, Subject, without_host};

pub fn of(subject: &Subject, found: &[Option<Found>]) -> BTreeSet<Claim> {
    let disk = subject.disk;
    let mut claims = BTreeSet::new();
    let claim = |key, repo: &str, stage| Claim {
        key,
        repo: repo.into(),
        stage,
        time: None,
        device: None,
        former_name: None,
    };
    for (index, (folder, found)) in subject.folders.iter().zip(found).enumerate() {
        let Some(Found { repo, stage, rule }) = found else {
            let own = folder.place.as_ref().filter(|_| index == 0 && subject.has_branch());
            let own = own
                .map(|place| folders::main_checkout(&place.directory).unwrap_or(&place.directory));
            let root =
                folder.checkout().or(own).and_then(|root| Some((root, folders::canonical(root)?)));
            claims.extend(
                root.map(|(root, path)| claim(disk.local_folder(&path), root, LOCAL_STAGE)),
            );
            continue;
        };
        let mut keys = Vec::from_iter((index == 0).then(|| ClaimKey::session(subject.id)));
        if *rule != Rule::Parent {
            keys.extend(&folder.commits);
            let branches = topic_branches(subject).filter(|_| index == 0);
            keys.extend(branches.map(|branch| disk.branch(branch)));
            let files = subject.files.iter().filter(|_| index == 0);
            keys.extend(files.map(|file| file.within(last_name(repo))));
            keys.extend(
                (*rule == Rule::Stated).then(|| ClaimKey::owner_and_name(without_host(repo))),
            );
            claims.extend(folder_keys(subject, folder, repo, *rule).into_iter().map(|key| Claim {
                time: Some(subject.time),
                device: Some(subject.device),
                ..claim(key, repo, *stage)
            }));
        }
        claims.extend(keys.into_iter().map(|key| claim(key, repo, *stage)));
    }
    claims.extend(subject.renames.iter().map(|rename| Claim {
        time: Some(rename.time),
        former_name: Some(rename.from.clone()),
        ..claim(ClaimKey::name(&rename.from), &rename.to, 0)
    }));
    claims
}

/// A folder that was itself told by another folder passes on only the worktrees that git showed it.
fn folder_keys(subject: &Subject, folder: &Folder, repo: &str, rule: Rule) -> Vec<ClaimKey> {
    let disk = subject.disk;
    let mut keys = Vec::from_iter(folder.worktrees.iter().map(|path| disk.related_folder(path)));
    if matches!(rule, Rule::SameFolder | Rule::RelatedFolder) || folders::is_general(&folder.path) {
        return keys;
    }
    keys.push(disk.folder(&folder.path));
    if let Some(place) = folder.place.as_ref().filter(|place| place.checkout.is_some()) {
        let roots = [&place.worktree, &place.checkout].into_iter().flatten();
        keys.extend(roots.filter_map(|root| Some(disk.folder(&folders::canonical(root)?))));
        keys.push(disk.checkout_name(last_name(&root_of(folder))));
        return keys;
    }
    let has_repos_name = |path: &&str| last_name(path).eq_ignore_ascii_case(last_name(repo));
    let named_root = folders::self_and_parents(&folder.path).find(has_repos_name);
    // A folder with the repository's name inside a worktree is a repository of its own.
    let main = folders::main_checkout(&folder.path).filter(|main| {
        has_repos_name(main) || named_root.is_none_or(|root| root.len() <= main.len())
    });
    let root = main.or(named_root);
    keys.extend(root.map(|root| disk.related_folder(root)));
    let name = folders::main_checkout_name(&folder.path);
    keys.push(disk.checkout_name(name.unwrap_or(last_name(root.unwrap_or(&folder.path)))));
    keys
}
