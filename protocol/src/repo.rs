//! One identity for a repository, however its remote is spelled.

use serde::{Deserialize, Serialize};

/// A fork or a former name that counts as another repository.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RepoAlias {
    /// A remote's URL, `host/owner/name`, or the path of a folder that has no known remote.
    pub alias: String,
    /// The repository that it counts as.
    pub repo: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RepoAliases {
    pub aliases: Vec<RepoAlias>,
}

/// `host/owner/name` for a remote URL: no scheme, credentials, port or `.git`, in lower case.
///
/// A remote that is a local path has no identity that holds on other devices.
pub fn identity(remote: &str) -> Option<String> {
    let remote = remote.trim();
    let (authority, path) = match remote.split_once("://") {
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("file") => return None,
        // A password may hold a slash, so the host starts after the last `@`.
        Some((_, rest)) => after_user(rest).split_once('/')?,
        None => {
            let (host, path) = after_user(remote).split_once(':')?;
            let is_path = host.len() < 2 || host.contains(['/', '\\']);
            (!is_path).then_some((host, path))?
        }
    };
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    let host = host.to_lowercase();
    let path = path.split(['?', '#']).next()?.trim_matches('/').to_lowercase();
    let path = path.strip_suffix(".git").unwrap_or(&path);
    if host.is_empty() || path.is_empty() {
        return None;
    }
    Some(match (host.as_str(), path.strip_prefix("v3/")) {
        ("ssh.github.com" | "www.github.com", _) => format!("github.com/{path}"),
        ("altssh.gitlab.com", _) => format!("gitlab.com/{path}"),
        ("ssh.dev.azure.com", Some(path)) => format!("dev.azure.com/{path}"),
        ("dev.azure.com", _) => format!("{host}/{}", path.replace("/_git/", "/")),
        _ => format!("{host}/{path}"),
    })
}

fn after_user(text: &str) -> &str {
    text.rsplit_once('@').map_or(text, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::identity;

    #[test]
    fn every_spelling_is_one_identity() {
        for remote in [
            "git@github.com:Acme/Shop.git",
            "github.com:acme/shop",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "https://someone:pa/ss@GitHub.com/acme/shop.git/",
            " git://github.com/acme/shop\r\n",
        ] {
            assert_eq!(identity(remote).as_deref(), Some("github.com/acme/shop"), "{remote}");
        }
        assert_eq!(
            identity("git@ssh.dev.azure.com:v3/acme/web/shop"),
            identity("https://acme@dev.azure.com/acme/web/_git/shop"),
        );
    }

    #[test]
    fn a_local_path_has_none() {
        for remote in ["/srv/git/shop.git", "../shop", "file:///srv/shop", r"C:\git\shop", ""] {
            assert_eq!(identity(remote), None, "{remote}");
        }
    }
}
