//! Chooses which copy of a chat to ship, and gives it what the other copies know.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use rookery_protocol::sync::LATER_TURNS_KEY_SUFFIX;
use serde_json::Value;

use super::transcripts;
use crate::discover::content::{Content, RowSink};
use crate::discover::found::{FolderAccess, LocalSource};
use crate::discover::lenient_json;
use crate::discover::reading::items;

/// Keeps the richest copy of each chat. A poorer one is kept too if the chat went on in it, and the
/// server then takes only those later turns from it. Returns the files of the other copies.
pub fn choose_copies(found: &mut Vec<LocalSource>) -> Vec<PathBuf> {
    let mut chats = BTreeMap::<String, Vec<LocalSource>>::new();
    for copy in found.extract_if(.., |source| source.cursor_copy.is_some()) {
        chats.entry(copy.source.session_id.clone()).or_default().push(copy);
    }
    let parents: HashMap<String, String> = chats
        .iter()
        .filter_map(|(id, copies)| {
            Some((id.clone(), copies.iter().find_map(|copy| copy.source.within.clone())?))
        })
        .collect();
    let mut folders: HashMap<String, _> =
        chats.iter().map(|(id, copies)| (id.clone(), folders(copies))).collect();
    let mut unused = Vec::new();
    for (id, mut copies) in chats {
        // The limit ends a walk through chats that name each other as their parent.
        let ancestors = std::iter::successors(parents.get(&id), |id| parents.get(*id));
        let top = ancestors.take(parents.len()).last().filter(|top| **top != id);
        let own = folders.get(&id).filter(|(directories, _)| !directories.is_empty());
        let known = own.or(top.and_then(|top| folders.get(top))).cloned();
        let (directories, folder_access) = known.unwrap_or((Vec::new(), FolderAccess::Named));
        folders.insert(id, (directories.clone(), folder_access));
        for copy in &mut copies {
            copy.source.within = top.cloned();
            copy.directories.clone_from(&directories);
            copy.folder_access = folder_access;
        }
        found.extend(choose(&mut copies));
        unused.extend(copies.iter().map(|copy| copy.content.path().to_owned()));
    }
    unused
}

/// Takes the copies to ship out of `copies`.
fn choose(copies: &mut Vec<LocalSource>) -> Vec<LocalSource> {
    let store = |copy: &LocalSource| copy.cursor_copy.as_ref().map(|copy| copy.store);
    copies.sort_by_key(|copy| (store(copy), copy.snapshot.modified_at));
    let Some(richest) = copies.pop() else { return Vec::new() };
    copies.retain(|copy| copy.content.path() != richest.content.path());
    let poorer = copies.iter().enumerate().filter(|(_, copy)| store(copy) < store(&richest));
    let longest = poorer.map(|(index, copy)| (prompts(copy), index)).max();
    match longest.filter(|(count, _)| *count > prompts(&richest)) {
        None => vec![richest],
        Some((_, index)) => {
            let mut longer = copies.remove(index);
            longer.source.key += LATER_TURNS_KEY_SUFFIX;
            vec![richest, longer]
        }
    }
}

/// Every folder that any copy names. A project's name counts only if it fits none of them.
fn folders(copies: &[LocalSource]) -> (Vec<String>, FolderAccess) {
    let mut directories: Vec<String> = Vec::new();
    for directory in copies.iter().flat_map(|copy| &copy.directories) {
        if !directories.contains(directory) {
            directories.push(directory.clone());
        }
    }
    let mut access = FolderAccess::Named;
    for slug in copies.iter().filter_map(|copy| copy.cursor_copy.as_ref()?.slug.as_deref()) {
        if directories.iter().all(|known| transcripts::slug(known) != transcripts::slug(slug)) {
            let existing = transcripts::folder_for_slug(slug);
            if existing.is_none() {
                access = FolderAccess::GuessedFromSlug;
            }
            directories.push(existing.unwrap_or_else(|| format!("/{}", slug.replace('-', "/"))));
        }
    }
    (directories, access)
}

/// A copy that cannot be read has none, and shipping it reports why.
fn prompts(copy: &LocalSource) -> usize {
    if let Some(known) = copy.cursor_copy.as_ref().and_then(|copy| copy.prompts) {
        return known;
    }
    let mut count = PromptCount(0);
    let _ = match &copy.content {
        Content::Rows(rows) => rows.export(&mut count),
        file => file.open().and_then(|input| {
            BufReader::new(input).split(b'\n').try_for_each(|line| count.put(&line?))
        }),
    };
    count.0
}

struct PromptCount(usize);

impl RowSink for PromptCount {
    fn wants(&mut self, _: &str, _: &str) -> bool {
        true
    }

    fn put(&mut self, line: &[u8]) -> io::Result<()> {
        let marks = ["\"user", "\"type\":1"];
        if marks.iter().any(|mark| memchr::memmem::find(line, mark.as_bytes()).is_some()) {
            let record = lenient_json::parse(line).unwrap_or_default();
            self.0 += usize::from(is_prompt(record.get("row").unwrap_or(&record)));
        }
        Ok(())
    }
}

fn is_prompt(message: &Value) -> bool {
    let content = message.get("content").unwrap_or(&message["message"]["content"]);
    let mut texts = items(content).map(|block| &block["text"]).chain([content]);
    let is_typed = |text: &str| text.contains("<user_query>") || !text.starts_with('<');
    message["type"] == 1
        || message.as_str().is_some_and(|text| text.starts_with("user:"))
        || message["role"] == "user" && texts.any(|text| text.as_str().is_some_and(is_typed))
}
