//! Which of a device's two servers a request, an answer or an error belongs to.

/// Request header: the scope that the device keeps this server for. Without it, the server decides.
pub const SCOPE_HEADER: &str = "rookery-scope";

crate::names::named_enum! {
    ServerScope as "scope" {
        /// The server of the device's first enrollment.
        Team = "team",
        /// The personal server on loopback, which alone gets `local` sessions.
        Local = "local",
        /// What the server of the first enrollment calls itself when it serves one person.
        Personal = "personal",
    }
}

impl ServerScope {
    /// A device keeps one enrollment for each of these. The first may be with a personal server.
    pub const ENROLLMENTS: [Self; 2] = [Self::Team, Self::Local];
}
