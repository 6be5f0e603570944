//! Reads a policy document, with a message for each thing that is wrong in it.

use rookery_protocol::policy::Policy;
use rookery_protocol::redact::Redactor;
use rookery_protocol::rules::{Mode, Rule};
use rookery_protocol::{Code, FieldError, Problem, text};
use serde_json::{Map, Value, json};

const MAX_RULES: usize = 1000;
const MAX_PATTERNS: usize = 100;
const MAX_RULE_BYTES: usize = 1024;
const MAX_TOKEN_SECONDS: u32 = 90 * 24 * 3600;

/// The policy of a new organization.
pub fn initial(default_mode: Mode, shared: &[Rule]) -> Result<Policy, Problem> {
    let path_rules: Vec<String> = shared.iter().map(Rule::to_string).collect();
    let fields = [("default_mode", json!(default_mode)), ("path_rules", json!(path_rules))];
    validate(fields.into_iter().map(|(name, value)| (name.into(), value)).collect(), &[])
}

pub fn validate(document: Map<String, Value>, teams: &[String]) -> Result<Policy, Problem> {
    let mut errors = Vec::new();
    let mut report = |field: String, message: String| {
        errors.push(FieldError {
            field: text::one_line(&field, 80),
            message: text::one_line(&message, 200),
        })
    };
    let Ok(Value::Object(mut valid_fields)) = serde_json::to_value(Policy::default()) else {
        return Ok(Policy::default());
    };
    // Each field is parsed alone, so that one mistake does not hide the next.
    for (field, value) in document {
        let value = match value {
            Value::String(mode) => mode.trim().to_lowercase().into(),
            value => value,
        };
        match serde_json::from_value::<Policy>(Value::from_iter([(&field, value.clone())])) {
            _ if !valid_fields.contains_key(&field) => {
                report(field, "there is no such field".into())
            }
            Ok(_) => valid_fields[&field] = value,
            Err(error) => report(field, error.to_string()),
        }
    }
    let policy: Policy = serde_json::from_value(valid_fields.into()).unwrap_or_default();

    for (field, count) in
        [("path_rules", policy.path_rules.len()), ("team_rules", policy.team_rules.len())]
    {
        if count > MAX_RULES {
            report(field.into(), format!("there may be {MAX_RULES} at most"));
        }
    }
    for (index, rule) in policy.path_rules.iter().enumerate().take(MAX_RULES) {
        match Rule::parse(rule, "/") {
            Err(error) => report(format!("path_rules[{index}]"), error.to_string()),
            Ok(_) if rule.len() > MAX_RULE_BYTES || rule.trim().contains('\n') => {
                report(
                    format!("path_rules[{index}]"),
                    format!("a rule is one line of {MAX_RULE_BYTES} bytes at most"),
                );
            }
            Ok(_) => {}
        }
    }
    for (index, rule) in policy.team_rules.iter().enumerate().take(MAX_RULES) {
        if rule.rule().is_none() || rule.teams.is_empty() || rule.repo.len() > MAX_RULE_BYTES {
            report(format!("team_rules[{index}]"), "it needs a repository and a team".into());
        }
        if let Some(unknown) = rule.teams.iter().find(|team| !teams.contains(team)) {
            report(format!("team_rules[{index}].teams"), format!("there is no team `{unknown}`"));
        }
    }
    let check_pattern: fn(&[String]) -> _ = |patterns| Redactor::new(patterns, &[]);
    for (field, patterns, check) in [
        ("redaction_patterns", &policy.redaction_patterns, check_pattern),
        ("redaction_allowlist", &policy.redaction_allowlist, |allowed| Redactor::new(&[], allowed)),
    ] {
        if patterns.len() > MAX_PATTERNS
            || patterns.iter().any(|pattern| pattern.len() > MAX_RULE_BYTES)
        {
            report(
                field.into(),
                format!("there may be {MAX_PATTERNS} of {MAX_RULE_BYTES} bytes at most"),
            );
            continue;
        }
        for (index, pattern) in patterns.chunks(1).enumerate() {
            if let Err(error) = check(pattern) {
                report(format!("{field}[{index}]"), error);
            }
        }
    }
    for (field, value, max) in [
        ("max_token_seconds", policy.max_token_seconds, MAX_TOKEN_SECONDS),
        ("max_message_characters", policy.max_message_characters, 131_072),
        ("max_unread", policy.max_unread, 1_000),
        ("max_messages_per_minute", policy.max_messages_per_minute, 100_000),
        ("message_expiry_seconds", policy.message_expiry_seconds, 30 * 24 * 3600),
        ("max_replies", policy.max_replies, 1_000),
        ("max_pair_messages_per_hour", policy.max_pair_messages_per_hour, 100_000),
    ] {
        if !(1..=max).contains(&value) {
            report(field.into(), format!("use 1 to {max}"));
        }
    }
    for (field, days) in
        [("retention_days", policy.retention_days), ("audit_read_days", policy.audit_read_days)]
    {
        if days.is_some_and(|days| !(1..=36_500).contains(&days)) {
            report(field.into(), "use 1 to 36500, or null to keep everything".into());
        }
    }
    if errors.is_empty() {
        return Ok(policy);
    }
    let listed: String = errors
        .iter()
        .take(20)
        .map(|error| format!("\n  {}: {}", error.field, error.message))
        .collect();
    Err(Problem {
        errors,
        ..Code::BadRequest
            .because(format!("the policy is unusable:{listed}"), "mend each; nothing was changed")
    })
}
