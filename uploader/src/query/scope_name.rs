//! Names the scope in the answers that this program writes itself.

use std::time::Duration;

use rookery_protocol::ServerScope;
use rookery_protocol::identity::ServerInfo;

use crate::enrollment::Enrollment;
use crate::http::is_loopback;

const TIMEOUT: Duration = Duration::from_secs(2);

/// What the server of this scope calls itself. Only one on loopback has to be asked, since it may
/// be personal. If it does not answer, the name is unknown.
pub fn scope_name(scope: ServerScope) -> Option<ServerScope> {
    let enrollment = Enrollment::load_in(scope).ok()?;
    if scope == ServerScope::Local || !is_loopback(&enrollment.url) {
        return Some(scope);
    }
    let info: ServerInfo = enrollment.client().ok()?.with_timeout(TIMEOUT).get("/v1/info").ok()?;
    info.scope.or(Some(scope))
}
