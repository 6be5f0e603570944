//! Services whose keys have no prefix, so that the service's name is all that tells of them.

use super::cursor::Cursor;
use super::heuristics::{self, is_listed};
use super::name::QUALIFIERS;

/// Each has four letters or more, or ends in the underscore that follows a shorter name.
pub(super) const SERVICES: &str = "\
    adafruit adobe airtable aiven algolia alibaba aliyun amplitude artifactory asana assemblyai \
    atlassian beamer bintray bitbucket bitly bitrise bittrex box_ capella circleci civo clickup \
    cloudflare cloudinary codecov cohere coinbase configcat confluence confluent contentful \
    contribsys couchbase coveralls data_gov databento datadog datagov deepgram discord disqus \
    droneci dropbox ebay etsy exoscale facebook fastly finicity finnhub flickr freshbooks \
    fullstory gitea gitter glm_ gocardless greptile gumroad heroku highnote honeycomb hubspot \
    ibm_ influx infomaniak intercom jfrog jira jumpcloud kagi klaviyo kraken kucoin lark \
    launchdarkly lighton linear linked_in linkedin lob_ looker mailchimp mailgun mapbox \
    mattermost meraki message_bird messagebird mistral netlify new-relic new_relic newrelic \
    newyorktimes nytimes okta ollama openweather ovh_ pinecone plaid plivo polymarket private_ai \
    privateai pyowm rapidapi scaleway scw_ sendbird sentry snowflake snyk sonar sourcegraph \
    squarespace sslmate sumo telegr telnyx travis twitch twitter typeform upstage vercel \
    waka_time wakatime wandb weatherstack weightsandbiases workos xray yandex z_ai zai_ zendesk";

/// What may follow a service in the name of its credential: `influxDB`, `SONAR_LOGIN`.
const SUFFIXES: &str = "api app sdk access client login pat key com cloud db suite logic am";
/// Ids are no secrets, but these are half of a credential, and scanners report them.
const CREDENTIAL_IDS: &str = "client access api";

/// Whether `service` is at `start`, in a name that says no more than whose credential it is.
pub(super) fn names_credential(service: &str, start: Cursor) -> bool {
    let Some((text, rest)) = start.rest().split_at_checked(service.len()) else { return false };
    if !text.eq_ignore_ascii_case(service.as_bytes())
        || !(start.starts_word()
            || text[0].is_ascii_uppercase() && start.previous().is_ascii_lowercase())
    {
        return false;
    }
    let length = rest.iter().take(64).take_while(|&&byte| heuristics::is_base64url(byte)).count();
    let mut previous: &[u8] = b"";
    heuristics::words(&rest[..length]).all(|word| {
        let is_id = is_listed("id", word) && is_listed(CREDENTIAL_IDS, previous);
        previous = word;
        is_id || is_listed(SUFFIXES, word) || is_listed(QUALIFIERS, word)
    })
}
