//! Follows the team's server to a new certificate or URL. The change must be signed with the key
//! that the server gave at enrollment.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{ED25519, UnparsedPublicKey};
use rookery_protocol::address::{SignedAddress, address_payload, endorsement_payload};
use rookery_protocol::identity::ServerInfo;
use rookery_protocol::{Code, ServerScope};

use super::Enrollment;
use crate::error::Result;
use crate::http::Client;

const TIMEOUT: Duration = Duration::from_secs(5);

fn is_signed(key: &str, text: &[u8], signature: &str) -> bool {
    let key = STANDARD.decode(key).unwrap_or_default();
    let signature = STANDARD.decode(signature).unwrap_or_default();
    UnparsedPublicKey::new(&ED25519, key).verify(text, &signature).is_ok()
}

/// Asks the server for its signed address. A successor key in the answer is kept only if
/// `server_key` has endorsed it.
fn ask(url: &str, server_key: &str, timeout: Duration) -> Result<SignedAddress> {
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    let client = Client::unverified(url)?.with_timeout(timeout.min(TIMEOUT));
    let mut address: SignedAddress = client.get(&format!("/v1/address?nonce={nonce}"))?;
    let text = address_payload(&nonce, &address.url, address.pin.as_deref());
    let signature = match &address.successor {
        Some(successor) if successor.key == server_key => &successor.signature,
        _ => &address.signature,
    };
    if !is_signed(server_key, &text, signature) {
        let detail = format!("the server at {url} is not the one that this device enrolled with");
        let hint = "check the URL; after a restore, add the `--server-key` that its operator gives \
                    you; to join another server, enroll with its token";
        return Err(Code::Forbidden.because(detail, hint));
    }
    address.successor = address.successor.filter(|successor| {
        is_signed(server_key, &endorsement_payload(&nonce, &successor.key), &successor.endorsement)
    });
    Ok(address)
}

/// The key that the server has moved on to, if it has.
pub fn successor_key(enrollment: &Enrollment) -> Option<String> {
    let key =
        enrollment.device.server_key.as_ref().filter(|_| enrollment.scope == ServerScope::Team)?;
    Some(ask(&enrollment.url, key, TIMEOUT).ok()?.successor?.key)
}

/// Returns the pin of the server's present certificate, and saves it if the enrollment is in a
/// file.
pub fn follow_certificate(
    url: &str,
    server_key: &str,
    timeout: Duration,
) -> Result<Option<String>> {
    let SignedAddress { pin, url: announced, .. } = ask(url, server_key, timeout)?;
    let _ = Enrollment::update(ServerScope::Team, |saved| {
        let is_news = saved.url == url
            && saved.device.server_key.as_deref() == Some(server_key)
            && saved.pin != pin;
        saved.pin = pin.clone();
        Ok(is_news)
    });
    // If the new certificate covers only a new name, this is the only way to learn that name.
    let is_ours =
        |enrollment: &Enrollment| enrollment.device.server_key.as_deref() == Some(server_key);
    if let Some(saved) =
        Enrollment::load().ok().filter(|enrollment| pin.is_none() && is_ours(enrollment))
    {
        follow_url(&saved, Some(&announced));
    }
    Ok(pin)
}

/// Saves the new URL once the server has answered there.
/// With a key, it is trusted in place of the one from enrollment.
pub fn relocate(url: &str, server_key: Option<&str>) -> Result<()> {
    let url = url.trim().trim_end_matches('/');
    Enrollment::update(ServerScope::Team, |saved| {
        if let Some(key) = server_key {
            saved.device.server_key = Some(key.trim().into());
        }
        let address = ask(url, saved.device.server_key.as_deref().unwrap_or_default(), TIMEOUT)?;
        // Without a pin, anyone could relay the signed answer from a name of their own, so the
        // names must match.
        if (address.pin.is_none() || !url.starts_with("https:")) && address.url != url {
            let detail = format!("the server gives its address as {}", address.url);
            return Err(Code::Forbidden.because(detail, "use that one"));
        }
        saved.url = url.into();
        saved.pin = address.pin;
        saved.device.public_url = Some(address.url);
        match saved.client()?.with_timeout(TIMEOUT).get::<ServerInfo>("/v1/info") {
            // After a restore, the organization may still be closed.
            Err(problem) if problem.code == Code::Unavailable && server_key.is_some() => Ok(true),
            answer => answer.map(|_| true),
        }
    })
}

/// Moves to the URL that the server announces. If that cannot be reached from here, the old one is
/// kept.
pub fn follow_url(enrollment: &Enrollment, announced: Option<&str>) {
    let is_news = |url: &&str| {
        *url != enrollment.url && Some(*url) != enrollment.device.public_url.as_deref()
    };
    if let Some(url) = announced.filter(is_news).filter(|_| enrollment.scope == ServerScope::Team) {
        let _ = relocate(url, None);
    }
}
