//! What must be masked, and how.

use serde_json::json;

use super::invented::{Inventor, TOKENS};
use super::{Syntax, forms, redacted, redacted_text};

/// Each secret stands between `‹` and `›`. Everything else must stay visible.
pub const IN_CONTEXT: &[&str] = &[
    "postgres://app:‹«a14»›@db.internal:5432/app",
    "redis://:‹hunter2›@cache:6379",
    "amqp://me@corp.io:‹p/ss@«a6»›@mq/vhost",
    "https://‹«h40»›@git.host.io/a/b.git",
    "https://hooks.slack.com/services/‹T«C8»/B«C10»/«a24»›",
    "https://api.telegram.org/bot«d10»‹:AA«u33»›/getMe",
    "Authorization: Bearer ‹«u40»›",
    "authorization: Basic ‹«b22»==›",
    "-H 'Authorization: token ‹«h40»›' -v",
    r#"{"Authorization": "Bearer ‹«h32»›"}"#,
    "send Bearer ‹«a32»› with it",
    "X-Api-Key: ‹«a32»›",
    "Cookie: theme=dark; sid=‹«a26»›; csrf=‹«h32»›",
    "Set-Cookie: sid=‹«u32»›; Path=/; HttpOnly",
    "tool --password ‹opensesame› --verbose",
    "tool --token=‹«a20»› run",
    r#"["tool","--api-key","‹«h32»›"]"#,
    "curl -s \\\n  -u admin:‹hunter2› https://host.io",
    "curl --user 'admin:‹two words›' host.io",
    "mysql -u root -p‹«a10»› shop",
    "sshpass -p '‹«a10»›' ssh host",
    "DB_PASSWORD=‹hunter2hunter2›",
    "DB_PASSWORD=‹my_secret_pass›",
    "DB_PASSWORD=‹x7«a9».k«a4»›",
    "export DB_PASSWORD=‹correct.horse.battery›",
    "mysql --password=‹blue_falcon_dance› shop",
    "PGPASSWORD=‹swordfish› psql",
    "export SMTP_PASS=‹Tr0ub4dor&3›",
    "PASSPHRASE='‹correct horse battery staple›'",
    "export AWS_SECRET_ACCESS_KEY=‹«a5»«b35»›",
    "aws_secret_access_key = ‹«a5»«b35»›",
    "aws configure set aws_secret_access_key ‹«a5»«b35»›",
    "SECRET_KEY_BASE=‹«h300»›",
    "MAPS_KEY=‹«h32»›",
    "HEROKU_API_KEY=‹«h8»-«h4»-«h4»-«h4»-«h12»›",
    "  password: ‹hunter2hunter2›",
    "  password: ‹opensesame›",
    "- name: DB_PASSWORD\n  value: ‹swordfish›",
    r#"{"name":"API_TOKEN","value":"‹«a24»›"}"#,
    r#"client_secret = "‹«u32»›""#,
    r#"{"password":"‹pä\"ss\\«a8»›","user":"ann"}"#,
    r#"{"apiKey": "‹«h32»›", "n": 3}"#,
    r#"const API_KEY: &str = "‹«a32»›";"#,
    r#"token := "‹«a24»›""#,
    "os.environ['API_TOKEN'] = '‹«a24»›'",
    "connect(user='ann', password='‹s3cret!›')",
    "CREATE ROLE ann PASSWORD '‹swordfish›';",
    "<password>‹«a12»›</password>",
    "https://host.io/v1?access_token=‹«u32»›&page=2",
    "https://host.io/blob?sv=2&sig=‹«a40»%3D›",
    "Server=db;Password=‹«a9»!x›;User Id=sa",
    "Server=db;Uid=sa;Pwd=‹swordfish›;",
    "AccountName=shop;AccountKey=‹«a5»«b81»==›;EndpointSuffix=host.io",
    "//registry.host.io/:_authToken=‹«a36»›",
];

/// The forms of `marked` in which something other than exactly its secrets was masked.
fn failures(marked: &str) -> Vec<String> {
    let is_right = |output: &String| {
        let output = output.trim_start_matches("first\n").trim_end_matches("\n\tlast");
        let visible: Vec<_> = marked.split(['‹', '›']).step_by(2).map(regex::escape).collect();
        let pattern = format!("^{}$", visible.join(r"(\[REDACTED[-:a-z0-9]*\]|\*)\**"));
        regex::Regex::new(&pattern).unwrap().is_match(output)
    };
    let mut outputs: Vec<_> =
        forms(&marked.replace(['‹', '›'], "")).iter().map(redacted_text).collect();
    outputs.dedup();
    outputs.retain(|output| !is_right(output));
    outputs
}

fn assert_all_masked(marked: impl IntoIterator<Item = String>) {
    let wrong: Vec<_> = marked.into_iter().filter_map(|text| failures(&text).pop()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn tokens_are_masked_whole_in_every_form() {
    let mut inventor = Inventor(1);
    assert_all_masked(TOKENS.split(' ').map(|token| inventor.fill(&format!("‹{token}›"))));
}

#[test]
fn secrets_are_masked_and_their_context_is_kept() {
    let mut inventor = Inventor(2);
    assert_all_masked(IN_CONTEXT.iter().map(|template| inventor.fill(template)));
}

#[test]
fn recall_holds_over_many_random_values() {
    let mut inventor = Inventor(3);
    let templates = || TOKENS.split(' ').chain(IN_CONTEXT.iter().copied());
    let texts: Vec<_> = (0..50)
        .flat_map(|_| templates())
        .map(|t| inventor.fill(t).replace(['‹', '›'], ""))
        .collect();
    let missed: Vec<_> =
        texts.iter().filter(|&text| redacted(text, Syntax::Text) == *text).collect();
    assert!(missed.len() * 500 <= texts.len(), "{} of {}: {missed:#?}", missed.len(), texts.len());
}

#[test]
fn private_keys_lose_their_body_however_they_are_shown() {
    let mut inventor = Inventor(4);
    for label in ["RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        let mark =
            |line: String| if line.starts_with('-') { line } else { format!("‹{line}›") };
        let lines: Vec<_> = inventor.private_key(label).into_iter().map(mark).collect();
        let numbered = |separator| {
            let number = |(n, line)| format!("{:>6}{separator}{line}", n + 98);
            lines.iter().enumerate().map(number).collect::<Vec<_>>().join("\n")
        };
        assert_all_masked([
            lines.join("\n"),
            lines.join("\r\n"),
            lines.join(" "),
            lines.join("\ncerts/server.pem:12:"),
            numbered("→"),
            numbered("\t"),
            json!(lines).to_string(),
            lines[..3].join("\n"),
            lines[..5].join("\n"),
            lines[2..].join("\n"),
            format!("{}\nProc-Type: 4,ENCRYPTED\n\n{}", lines[0], lines[1..].join("\n")),
        ]);
    }
}

#[test]
fn a_token_may_follow_an_escape_or_a_colour() {
    let mut inventor = Inventor(5);
    let leads = ["\t", "\"", "→", "\u{1b}[1;32m", "q%3D", "C:\\"];
    assert_all_masked(leads.map(|lead| inventor.fill(&format!("{lead}‹ghp_«a36»›"))));
}

#[test]
fn a_mask_shrinks_to_fit() {
    let mask_of = |template| redacted(&Inventor(6).fill(template), Syntax::Text);
    assert_eq!(mask_of("TOKEN=ghp_«a20»"), "TOKEN=[REDACTED:github]*******");
    assert_eq!(mask_of("PASSWORD=«a20»"), "PASSWORD=[REDACTED:password]*");
    assert_eq!(mask_of("PASSWORD=«a12»"), "PASSWORD=[REDACTED]**");
    assert_eq!(mask_of("PASSWORD=«a8»"), "PASSWORD=********");
}

#[test]
fn an_opaque_name_hides_no_secret() {
    let values =
        ["ghp_«a36»", "sk-«u200»", "«b200» ghp_«a36»", "«u200»-sk-ant-«u90»", "«u9»-ghp_«a36»"];
    for value in values {
        let line = json!({"signature": Inventor(7).fill(value)}).to_string();
        assert!(redacted(&line, Syntax::Json).contains("[REDACTED"), "{line}");
    }
}
