//! Why an order failed, and what the operator can do about it.

use instant_acme::Error as Protocol;
use rookery_common::error;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Protocol(#[from] Protocol),
    #[error("the authority's validation failed, and it gave no reason")]
    Validation,
    #[error("the issued certificate is unusable: {0}")]
    Unusable(String),
    #[error(transparent)]
    Server(#[from] error::Error),
}

impl Failure {
    pub fn unusable(cause: impl std::fmt::Display) -> Self {
        Self::Unusable(cause.to_string())
    }

    /// The last part of the error type that the authority gave (RFC 8555, 6.7).
    fn refusal(&self) -> Option<&str> {
        let Self::Protocol(Protocol::Api(problem)) = self else { return None };
        problem.r#type.as_deref()?.rsplit(':').next()
    }

    pub fn is_account_lost(&self) -> bool {
        self.refusal() == Some("accountDoesNotExist")
    }

    pub fn hint(&self) -> &'static str {
        match (self, self.refusal()) {
            (Self::Validation, _) | (_, Some("connection" | "dns" | "tls" | "unauthorized")) => {
                "the name must resolve to this server, and its port 443 must reach `--listen` with TLS untouched"
            }
            (_, Some("accountDoesNotExist")) => {
                "none is needed; the next attempt makes a new account"
            }
            (_, Some("rateLimited")) => "wait until the authority's limit has passed",
            (_, Some("invalidContact" | "unsupportedContact")) => "correct `--acme-contact`",
            (_, Some("caa")) => "allow this authority in the name's CAA records",
            (_, Some("rejectedIdentifier" | "malformed")) => {
                "give `--public-url` a name that this authority certifies"
            }
            (Self::Protocol(Protocol::Unsupported(_)), _)
            | (_, Some("externalAccountRequired")) => {
                "choose another `--acme-directory`, or use `--tls-cert`"
            }
            (Self::Unusable(_), _) => "check this machine's clock, and `--acme-directory`",
            (Self::Server(_), _) => "check that the database is up",
            (Self::Protocol(_), _) => {
                "check that `--acme-directory` is right and answers from here; a private one needs `--acme-root`"
            }
        }
    }
}
