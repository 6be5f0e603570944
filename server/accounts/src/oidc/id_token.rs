//! Verifies a provider's ID token, and reads who signed in.

use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use rookery_common::error::Result;
use rookery_protocol::{Code, Problem};
use serde::Deserialize;

use super::client::Client;
use super::email::EmailClaims;
use super::remote::{Keys, Remote, Tokens};
use crate::names::normalize_email;

/// How far the two clocks may differ, in seconds.
pub const LEEWAY_SECONDS: u32 = 60;

pub struct Identity {
    pub subject: String,
    pub email: String,
    /// The provider has verified the address, or an admin has said that it can be believed.
    pub is_verified: bool,
    /// When the provider last checked who this is, if it says.
    pub signed_in_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    azp: Option<String>,
    auth_time: Option<i64>,
    #[serde(flatten)]
    about: EmailClaims,
}

pub async fn identify(
    remote: &Remote,
    client: &Client,
    tokens: &Tokens,
    nonce: &str,
) -> Result<Identity> {
    let mut claims = verify(&tokens.id_token, remote.keys().await?, client)?;
    if claims.nonce.as_deref() != Some(nonce) {
        return Err(invalid("its nonce is another sign-in's").into());
    }
    if claims.azp.as_ref().is_some_and(|party| *party != client.client_id) {
        return Err(invalid("it was issued to another client").into());
    }
    if claims.sub.is_empty() || claims.sub.len() > 255 || claims.sub.contains('\0') {
        return Err(invalid("its subject is unusable").into());
    }
    let issuer = &client.issuer;
    if let Some(domain) = &client.hosted_domain
        && claims.about.hd.as_str().is_none_or(|hosted| !hosted.eq_ignore_ascii_case(domain))
    {
        let detail = format!("that account is not one of `{domain}`");
        return Err(Code::Forbidden.because(detail, "sign in with your work account").into());
    }
    // A provider may keep these out of the token, as Okta does.
    if claims.about.are_incomplete(issuer) {
        let info: Option<Claims> = remote.user_info(&tokens.access_token).await?;
        if let Some(info) = info.filter(|info| info.sub == claims.sub && info.about.email.is_some())
        {
            claims.about.email = info.about.email;
            claims.about.email_verified = info.about.email_verified;
        }
    }
    let email = claims.about.address(issuer).ok_or_else(|| {
        Code::Unauthorized
            .because("the provider gave no e-mail address", "add yours there, then start again")
    })?;
    Ok(Identity {
        email: normalize_email(email)?,
        is_verified: client.trusts_email || claims.about.is_verified(issuer, remote.vendor()),
        signed_in_at: claims.auth_time.and_then(|time| Timestamp::from_second(time).ok()),
        subject: claims.sub,
    })
}

fn verify(token: &str, Keys { keys }: Keys, client: &Client) -> Result<Claims, Problem> {
    let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
    let mut validation = Validation::new(header.alg);
    // Google documents both spellings of its issuer.
    let is_google = client.issuer == "https://accounts.google.com";
    validation.set_issuer(&[
        &*client.issuer,
        if is_google { "accounts.google.com" } else { &client.issuer },
    ]);
    validation.set_audience(&[&client.client_id]);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    (validation.leeway, validation.validate_nbf) = (LEEWAY_SECONDS.into(), true);
    // A published key that is symmetric would let anyone sign.
    let keys = keys
        .into_iter()
        .filter(|key| {
            key["use"] != "enc" && header.kid.as_deref().is_none_or(|kid| key["kid"] == kid)
        })
        .filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key).ok()?).ok())
        .filter(|key| key.family() != AlgorithmFamily::Hmac);
    let mut refusal = invalid("none of the provider's keys signed it");
    for key in keys {
        match jsonwebtoken::decode(token, &key, &validation) {
            Ok(verified) => return Ok(verified.claims),
            Err(error) => refusal = invalid(error),
        }
    }
    Err(refusal)
}

fn invalid(why: impl std::fmt::Display) -> Problem {
    Code::Unauthorized.because(
        format!("the provider's ID token is refused: {why}"),
        "start again; if it keeps failing, tell an admin",
    )
}
