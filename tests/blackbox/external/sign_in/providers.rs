//! Tokens in the shapes that Entra ID, Okta, authentik and Google document.

use serde_json::{Value, json};

use super::vendor::{PendingSignIn, Vendor};
use super::{ANA, BO, accept};
use crate::support::*;

const TENANT: &str = "aaaabbbb-0000-cccc-1111-dddd2222eeee";
const UNVERIFIED: &str = "no verified e-mail address";

fn with(mut claims: Value, more: Value) -> Value {
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    claims
}

#[test]
fn entra_id_answers_for_its_own_tenants_members_and_for_verified_domains() {
    let (server, ana, _bo) = team_of_two();
    let discovery = json!({ "cloud_instance_name": "microsoftonline.com", "subject_types_supported": ["pairwise"] });
    let entra = Vendor::start(&format!("/{TENANT}/v2.0"), discovery);
    entra.set(&ana, "right", &[]).exits(0);
    let sign_in = |sub: &str, more: Value| {
        let token = json!({ "sub": sub, "tid": TENANT, "ver": "2.0", "oid": "00aa00aa-bb11-cc22-dd33-44ee44ee44ee", "uti": "x" });
        PendingSignIn::of(&server, "org=acme").signs_in(with(token, more), json!({}))
    };
    let guest = "https://sts.windows.net/99998888-0000-cccc-1111-dddd2222eeee/";
    for claims in [
        json!({ "email": BO, "idp": guest }),
        json!({ "email": BO, "idp": "live.com" }),
        json!({ "email": BO, "xms_edov": false }),
        json!({ "email": BO, "tid": "99998888-0000-cccc-1111-dddd2222eeee" }),
    ] {
        assert!(sign_in("impostor", claims).unwrap_err().contains(UNVERIFIED));
    }
    sign_in("bo", json!({ "email": BO })).unwrap();
    sign_in("ana", json!({ "preferred_username": ANA })).unwrap();
    server.invite("acme", "cy@partner.test");
    sign_in("cy", json!({ "email": "cy@partner.test", "idp": guest, "xms_edov": true })).unwrap();
    assert_eq!(
        PendingSignIn::of(&server, "org=acme").parameter("scope").unwrap(),
        "openid email profile"
    );

    // Another client gets other subjects.
    ana.run(&["admin", "oidc", "set", &entra.issuer, "second"]).exits(0);
    sign_in("bo-at-second", json!({ "email": BO })).unwrap();
}

#[test]
fn an_address_that_okta_or_authentik_does_not_verify_is_shown_to_be_ones_own_once() {
    let (server, ana, _bo) = team_of_two();
    let okta = Vendor::start("/oauth2/default", json!({}));
    okta.set(&ana, "right", &[]).exits(0);
    let thin = |sub: &str, email: &str| json!({ "sub": sub, "email": email, "ver": 1, "amr": ["pwd"], "idp": "00o1", "jti": "ID.x" });
    let away = || PendingSignIn::of(&server, "org=acme");
    away().signs_in(thin("00u1", ANA), json!({ "email": ANA, "email_verified": true })).unwrap();

    let mut bo = away();
    let form = bo.returns(thin("00u2", BO), json!({ "email": BO }));
    form.says(UNVERIFIED);
    let for_another = server.invite("acme", "cy@acme.test");
    for wrong in ["a guess", &for_another] {
        bo.browser.submit(&server, &form, "proof", wrong).says("neither the password");
    }
    away().browser.submit(&server, &form, "proof", PASSWORD).says("used, expired or unknown");
    assert_eq!(bo.browser.submit(&server, &form, "proof", PASSWORD).location.unwrap(), "/");
    away().signs_in(thin("00u2", BO), json!({ "email": BO })).unwrap();

    let authentik = Vendor::start("/application/o/rookery/", json!({}));
    authentik.set(&ana, "right", &[]).exits(0);
    let token = |email: &str| json!({ "sub": format!("hash of {email}"), "email": email, "email_verified": false, "acr": "goauthentik.io/providers/oauth2/default" });
    let mut cy = away();
    let form = cy.returns(token("cy@acme.test"), json!({}));
    assert_eq!(cy.browser.submit(&server, &form, "proof", &for_another).location.unwrap(), "/");
    Device::new().run(&["enroll", &for_another]).exits(0);

    assert!(away().signs_in(token(BO), json!({})).unwrap_err().contains(UNVERIFIED));
    authentik.set(&ana, "right", &["--trust-email"]).exits(0);
    away().signs_in(token(BO), json!({})).unwrap();
}

#[test]
fn someone_who_enrolled_without_a_password_shows_their_used_token() {
    let (server, ana) = team();
    let ana = ana.logged_in();
    let okta = Vendor::start("/oauth2/default", json!({}));
    okta.set(&ana, "right", &[]).exits(0);
    let token = server.invite("acme", BO);
    server.sql("update oidc_providers set is_required = true");
    Device::new().run(&["enroll", &token]).exits(0);

    let mut bo = PendingSignIn::of(&server, "org=acme");
    let form = bo.returns(json!({ "sub": "00u2", "email": BO }), json!({}));
    assert_eq!(bo.browser.submit(&server, &form, "proof", &token).location.unwrap(), "/");
    let mut other = PendingSignIn::of(&server, "org=acme");
    let form = other.returns(json!({ "sub": "00u3", "email": BO }), json!({}));
    other.browser.submit(&server, &form, "proof", &token).says("neither the password");
}

#[test]
fn google_answers_only_for_the_domains_it_hosts_and_is_asked_afresh_in_its_own_way() {
    let (server, ana, _bo) = team_of_two();
    // Only a browser would go to this address, and the test's does not.
    let google = Vendor::start(
        "",
        json!({ "authorization_endpoint": "https://accounts.google.com/o/oauth2/v2/auth" }),
    );
    google.set(&ana, "right", &[]).exits(0);
    let token = |sub: &str, email: &str| json!({ "sub": sub, "azp": "rookery", "email": email, "email_verified": true, "at_hash": "x" });
    let sign_in = |token| PendingSignIn::of(&server, "org=acme").signs_in(token, json!({}));
    assert!(sign_in(token("1", BO)).unwrap_err().contains(UNVERIFIED));
    assert!(
        sign_in(with(token("2", BO), json!({ "hd": "other.test" })))
            .unwrap_err()
            .contains(UNVERIFIED)
    );
    server.invite("acme", "cy@gmail.com");
    sign_in(token("3", "cy@gmail.com")).unwrap();

    let bo = with(token("4", BO), json!({ "hd": "acme.test" }));
    assert_eq!(accept(&server, &sign_in(bo.clone()).unwrap(), None), 400);
    let fresh = PendingSignIn::of(&server, "org=acme&fresh=true");
    assert_eq!(
        [fresh.parameter("prompt"), fresh.parameter("max_age")],
        [Some("select_account consent".into()), None]
    );
    assert_eq!(accept(&server, &fresh.signs_in(bo.clone(), json!({})).unwrap(), None), 200);

    google.set(&ana, "right", &["--hosted-domain", "acme.test"]).exits(0);
    assert!(sign_in(token("3", "cy@gmail.com")).unwrap_err().contains("not one of"));
    sign_in(bo).unwrap();
}
