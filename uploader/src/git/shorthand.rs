//! Finds the remote that an SSH host alias or git's `insteadOf` stands for on this device.
//!
//! It reads the settings itself, because `ssh -G` would run the commands of `Match exec` lines.

use std::fs;
use std::path::{Path, PathBuf};

use rookery_protocol::repo;

use super::config::{entries, read};
use crate::home;

/// An alias of one of these is followed even if it looks like a host's own name.
const FORGES: &[&str] = &["github.com", "gitlab.com", "bitbucket.org", "codeberg.org"];
const MAX_INCLUDE_DEPTH: u8 = 3;

/// The identity of `url` once its shorthands are expanded. `config` is the repository's own.
pub fn expanded_identity(url: &str, config: &str) -> Option<String> {
    let home = home::variable("HOME").unwrap_or_default();
    let settings = home::variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let global = [settings.join("git/config"), home.join(".gitconfig")];
    let global: Vec<String> = global.iter().filter_map(|path| read(path)).collect();
    let url = rewritten(url, global.iter().map(String::as_str).chain([config]));
    let name = repo::identity(&url)?;
    let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
    Some(is_ssh.then(|| behind_ssh_alias(&name)).flatten().unwrap_or(name))
}

/// Git applies the longest `insteadOf` that matches. One that replaces a real host leads to a mirror
/// or a proxy, which is not the repository's name.
fn rewritten<'a>(url: &str, configs: impl Iterator<Item = &'a str>) -> String {
    let has_real_host = repo::identity(url).is_some_and(|name| !is_alias(host_of(&name)));
    let rules = configs.flat_map(|config| entries(config, "url", "insteadof"));
    let matching = rules.filter_map(|(base, prefix)| Some((base, url.strip_prefix(prefix)?)));
    let longest = matching.min_by_key(|(_, rest)| rest.len()).filter(|_| !has_real_host);
    longest.map_or(url.into(), |(base, rest)| format!("{base}{rest}"))
}

fn host_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// Whether this cannot be a host's public name, as with `work` or `github.com-work`.
fn is_alias(host: &str) -> bool {
    host.rsplit_once('.').is_none_or(|(_, last)| last.contains(['-', '_']))
}

/// The identity with its host replaced, if the user's SSH settings make that an alias of another.
pub fn behind_ssh_alias(name: &str) -> Option<String> {
    let (alias, path) = name.split_once('/').filter(|(host, _)| !FORGES.contains(host))?;
    let folder = home::variable("HOME")?.join(".ssh");
    let host = host_name(&folder, &folder.join("config"), alias, MAX_INCLUDE_DEPTH)?;
    let real = repo::identity(&format!("ssh://{}/{path}", host.replace("%h", alias)))?;
    // A host's own name is kept where the settings only give its address.
    (real != name && (is_alias(alias) || FORGES.contains(&host_of(&real)))).then_some(real)
}

/// The first `HostName` that applies, as SSH takes it.
fn host_name(folder: &Path, file: &Path, alias: &str, depth: u8) -> Option<String> {
    let mut applies = true;
    for line in read(file)?.lines() {
        let words = line.split([' ', '\t', '=']).map(|word| word.trim_matches('"'));
        let mut words =
            words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'));
        match words.next().map(str::to_lowercase).as_deref() {
            Some("host") => {
                let (excluded, named): (Vec<_>, Vec<_>) =
                    words.partition(|word| word.starts_with('!'));
                applies = named.iter().any(|pattern| matches(pattern, alias))
                    && !excluded.iter().any(|pattern| matches(&pattern[1..], alias));
            }
            Some("match") => applies = false,
            Some("hostname") if applies => return words.next().map(Into::into),
            Some("include") if applies && depth > 0 => {
                let mut files = words.flat_map(|pattern| included(folder, pattern));
                if let Some(host) =
                    files.find_map(|file| host_name(folder, &file, alias, depth - 1))
                {
                    return Some(host);
                }
            }
            _ => {}
        }
    }
    None
}

fn included(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let path =
        folder.join(pattern.strip_prefix("~/").map_or(pattern.into(), |rest| format!("../{rest}")));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let listed = path.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten();
    let named =
        listed.flatten().filter(|entry| matches(&name, &entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = named.map(|entry| entry.path()).collect();
    files.sort();
    files
}

fn matches(pattern: &str, name: &str) -> bool {
    let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    let is_glob = pattern.contains(['*', '?']);
    pattern.eq_ignore_ascii_case(name)
        || is_glob
            && regex::Regex::new(&format!("(?i)^{expression}$"))
                .is_ok_and(|glob| glob.is_match(name))
}
