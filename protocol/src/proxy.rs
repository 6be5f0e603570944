//! Which proxy a request goes through, according to the usual environment variables.

use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::{Code, Problem};

const FOR_HTTPS: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy"];
const FOR_HTTP: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const EXEMPTIONS: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// Every variable that [`choose`] reads.
pub fn variables() -> impl Iterator<Item = &'static str> {
    FOR_HTTPS.into_iter().chain(EXEMPTIONS)
}

/// Where a request is going.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub is_https: bool,
    pub host: &'a str,
    pub port: Option<u16>,
}

/// It has no `Debug`, because `url` may hold a password.
#[derive(Clone)]
pub struct ChosenProxy {
    /// The variable that names it.
    pub variable: &'static str,
    /// Its host and port, which are safe to show.
    pub address: String,
    /// With the user and password percent-encoded.
    pub url: String,
}

/// `read` gives a variable's value. SOCKS proxies are passed over, and loopback gets no proxy.
pub fn choose(
    target: Target,
    read: impl Fn(&str) -> Option<String>,
) -> Result<Option<ChosenProxy>, Problem> {
    let host = target.host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let port = target.port.unwrap_or(if target.is_https { 443 } else { 80 });
    let exemptions = EXEMPTIONS.into_iter().filter_map(&read).collect::<Vec<_>>().join(",");
    let exemptions = exemptions.to_ascii_lowercase();
    let mut entries = exemptions.split(|letter: char| letter == ',' || letter.is_whitespace());
    if is_this_machine(&host) || entries.any(|entry| exempts(entry, &host, port)) {
        return Ok(None);
    }
    let names: &[_] = if target.is_https { &FOR_HTTPS } else { &FOR_HTTP };
    let is_usable = |value: &str| {
        let scheme = value.split_once("://").map_or("", |halves| halves.0);
        !value.is_empty() && !scheme.to_ascii_lowercase().starts_with("socks")
    };
    let mut values = names.iter().filter_map(|&name| Some((name, read(name)?)));
    let Some((variable, value)) = values.find(|(_, value)| is_usable(value.trim())) else {
        return Ok(None);
    };
    parse(variable, value.trim()).map(Some).ok_or_else(|| unusable(variable))
}

/// The error never quotes the value, which may hold a password.
pub fn unusable(variable: &str) -> Problem {
    Code::BadConfiguration.because(
        format!("{variable} is not the address of a proxy"),
        "write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, or unset it",
    )
}

/// The host name is in lower case and has no brackets.
pub fn is_this_machine(host: &str) -> bool {
    let address = host.parse::<IpAddr>().map(|address| address.to_canonical());
    host == "localhost"
        || host.ends_with(".localhost")
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// An entry is `*`, an address, a network, or a domain with all below it. It may name a port.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let network = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
    if let Ok(network) = network {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    if let Some(start) = name.strip_suffix('*') {
        return host.starts_with(start);
    }
    let domain = name.trim_start_matches('*').trim_matches('.');
    let below = host.strip_suffix(domain).filter(|_| !domain.is_empty());
    below.is_some_and(|below| below.is_empty() || (below.ends_with('.') && address.is_none()))
}

/// People write passwords as they are, so the last `@` ends the password whatever it holds.
fn parse(variable: &'static str, value: &str) -> Option<ChosenProxy> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    let scheme = scheme.to_ascii_lowercase();
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let address = place.split('/').next()?;
    let (host, port) = match address.rsplit_once(':') {
        Some(halves) if !address.ends_with(']') => halves,
        _ => (address, "0"),
    };
    let is_host = !host.is_empty()
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._[]:".contains(&byte));
    let encode = |part: &str| {
        percent_encode(&percent_decode_str(part).collect::<Vec<_>>(), NON_ALPHANUMERIC).to_string()
    };
    let login = login.splitn(2, ':').map(encode).collect::<Vec<_>>().join(":");
    let url = format!("{scheme}://{login}{}{address}", if login.is_empty() { "" } else { "@" });
    (matches!(&*scheme, "http" | "https") && is_host && port.parse::<u16>().is_ok())
        .then(|| ChosenProxy { variable, address: address.into(), url })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(host: &str, variables: &[(&str, &str)]) -> Result<Option<String>, Problem> {
        let read = |name: &str| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        };
        Ok(choose(Target { is_https: true, host, port: None }, read)?.map(|proxy| proxy.url))
    }

    fn is_direct(host: &str, no_proxy: &str) -> bool {
        chosen(host, &[("https_proxy", "proxy:3128"), ("no_proxy", no_proxy)]).unwrap().is_none()
    }

    #[test]
    fn loopback_never_goes_through_a_proxy() {
        for host in
            ["localhost", "LocalHost.", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]"]
        {
            assert!(is_direct(host, ""), "{host}");
        }
        assert!(!is_direct("localhost.acme.test", ""));
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        for list in ["*", "acme.test", ".acme.test", "*.acme.test", "a, ACME.test", "acme.test:443"]
        {
            assert!(is_direct("rookery.acme.test", list), "{list}");
        }
        for list in [",", ".", "me.test", "acme.test:8443", "www.acme.test", "10.0.0.0/8"] {
            assert!(!is_direct("rookery.acme.test", list), "{list}");
        }
        for list in ["10.0.0.0/8", "10.1.2.3", "10.1.2.3:443", "10.1.*"] {
            assert!(is_direct("10.1.2.3", list), "{list}");
        }
        assert!(!is_direct("10.1.2.3", "2.3,11.0.0.0/8"));
        assert!(is_direct("[fd00::1]", "fd00::/8") && is_direct("[fd00::1]", "[fd00::1]:443"));
    }

    #[test]
    fn the_most_specific_usable_variable_wins() {
        let variables = [
            ("ALL_PROXY", "socks5://all:1080"),
            ("HTTPS_PROXY", " "),
            ("http_proxy", "http://plain:1"),
            ("https_proxy", "HTTP://secure:2/"),
        ];
        assert_eq!(chosen("acme.test", &variables).unwrap().unwrap(), "http://secure:2");
        assert_eq!(chosen("acme.test", &variables[..3]).unwrap().unwrap(), "http://plain:1");
        assert_eq!(chosen("acme.test", &variables[..2]).unwrap(), None);
    }

    #[test]
    fn a_password_may_hold_anything_and_is_in_no_error() {
        let url = chosen("acme.test", &[("HTTPS_PROXY", "http://ana:a/b@c:%40 $@proxy:8080")]);
        assert_eq!(url.unwrap().unwrap(), "http://ana:a%2Fb%40c%3A%40%20%24@proxy:8080");
        for broken in
            ["http://ana:hunter2", "ftp://ana:hunter2@proxy", "ana:hunter2@", "a b:hunter2"]
        {
            let text = chosen("acme.test", &[("HTTPS_PROXY", broken)]).unwrap_err().to_text();
            assert!(text.contains("HTTPS_PROXY") && !text.contains("hunter2"), "{text}");
        }
    }
}
