//! What a provider's tokens prove.

use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use rookery_protocol::{Code, Problem};
use serde::Deserialize;
use serde_json::Value;

use super::provider::Client;
use super::remote::{Keys, Remote, Tokens};
use crate::error::Result;
use crate::identity::normal_email;

/// How far the two clocks may differ, in seconds.
pub const LEEWAY: u32 = 60;

pub struct Identity {
    pub subject: String,
    pub email: String,
    /// When the provider last checked who this is, if it says.
    pub signed_in_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    azp: Option<String>,
    auth_time: Option<i64>,
    email: Option<String>,
    /// Some providers write it as a string.
    #[serde(default)]
    email_verified: Value,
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
    // A provider may keep the address out of the token.
    if claims.email.is_none() || claims.email_verified.is_null() {
        let info: Option<Claims> = remote.user_info(&tokens.access_token).await?;
        if let Some(info) = info.filter(|info| info.sub == claims.sub) {
            (claims.email, claims.email_verified) = (info.email, info.email_verified);
        }
    }
    let is_verified = claims.email_verified == true || claims.email_verified == "true";
    let email = claims.email.filter(|_| is_verified).ok_or_else(|| {
        Code::Unauthorized.because(
            "the provider gave no verified e-mail address",
            "verify yours there, then start again",
        )
    })?;
    let signed_in_at = claims.auth_time.and_then(|it| Timestamp::from_second(it).ok());
    Ok(Identity { subject: claims.sub, email: normal_email(&email)?, signed_in_at })
}

fn verify(token: &str, Keys { keys }: Keys, client: &Client) -> Result<Claims, Problem> {
    let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&client.issuer]);
    validation.set_audience(&[&client.client_id]);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    (validation.leeway, validation.validate_nbf) = (LEEWAY.into(), true);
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
