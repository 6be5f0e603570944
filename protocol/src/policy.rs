//! An organization's policy, as admins write it and devices fetch it.

use serde::{Deserialize, Serialize};

use crate::bus::control::ApproveMessages;
use crate::flow::Approver;
use crate::identity::Visibility;
use crate::recall::NoteSwitches;
use crate::redact::Redactor;
use crate::rules::{Mode, Rule, RuleError, Rules};
use crate::text::pluralize;
use crate::{Code, Problem};

pub const DEFAULT_MAX_TOKEN_SECONDS: u32 = 24 * 3600;

/// A field that is left out has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Policy {
    /// Each is `MODE PATTERN`. Of those that cover a place, the strictest wins.
    pub path_rules: Vec<String>,
    /// For a place that no rule covers. A document that leaves it out keeps the present one.
    pub default_mode: Mode,
    /// For a session that names no directory; by default, the strictest mode in the policy.
    pub unplaced_mode: Option<Mode>,
    pub team_rules: Vec<TeamRule>,
    /// Archived bytes, as stored.
    pub org_quota_bytes: Option<u64>,
    pub user_quota_bytes: Option<u64>,
    /// The longest life of a minted token.
    pub max_token_seconds: u32,
    /// Sessions that have been idle for longer are erased.
    pub retention_days: Option<u32>,
    /// Audit records of reads are deleted at this age. Null keeps them.
    pub audit_read_days: Option<u32>,
    /// Regular expressions for more secrets. The match is masked, or its group named `secret`.
    pub redaction_patterns: Vec<String>,
    /// Regular expressions. What one of them matches whole is not masked.
    pub redaction_allowlist: Vec<String>,
    /// No device's `approve_messages` is looser than this.
    pub approve_messages_floor: ApproveMessages,
    pub max_message_characters: u32,
    /// For one session.
    pub max_unread: u32,
    /// From one sender to one device.
    pub max_messages_per_minute: u32,
    pub message_expiry_seconds: u32,
    /// In one conversation, until a person restarts it.
    pub max_replies: u32,
    /// Between two sessions, in any conversations.
    pub max_pair_messages_per_hour: u32,
    /// Who may approve a flow's plan.
    pub plan_approver: Approver,
    /// Which kinds of note agents are given.
    pub notes: NoteSwitches,
}

/// Sessions in this repository are seen by these teams alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct TeamRule {
    /// `owner/name`, `host/owner/name` or a glob.
    pub repo: String,
    pub teams: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            path_rules: Vec::new(),
            default_mode: Mode::Private,
            unplaced_mode: None,
            team_rules: Vec::new(),
            org_quota_bytes: None,
            user_quota_bytes: None,
            max_token_seconds: DEFAULT_MAX_TOKEN_SECONDS,
            retention_days: None,
            audit_read_days: Some(400),
            redaction_patterns: Vec::new(),
            redaction_allowlist: Vec::new(),
            approve_messages_floor: ApproveMessages::Never,
            max_message_characters: 16_384,
            max_unread: 50,
            max_messages_per_minute: 20,
            message_expiry_seconds: 24 * 3600,
            max_replies: 8,
            max_pair_messages_per_hour: 60,
            plan_approver: Approver::Anyone,
            notes: NoteSwitches::default(),
        }
    }
}

impl Policy {
    pub fn redactor(&self) -> Result<Redactor, String> {
        Redactor::new(&self.redaction_patterns, &self.redaction_allowlist)
    }

    /// `home` is the folder that `~` stands for on the device in question.
    pub fn rules(&self, home: &str) -> Result<Rules, RuleError> {
        let rules = self.path_rules.iter().filter_map(|line| Rule::parse(line, home).transpose());
        Ok(Rules::new(rules.collect::<Result<_, _>>()?, self.default_mode, self.unplaced_mode))
    }
}

/// The error for a stored rule that this version cannot parse, although another version accepted
/// it.
pub fn invalid_rule_problem(error: &RuleError) -> Problem {
    Code::BadConfiguration.because(
        format!("a rule of the organization's policy cannot be used: {error}"),
        "nothing is shipped until an admin corrects it with `rookery admin policy set`",
    )
}

impl TeamRule {
    pub fn rule(&self) -> Option<Rule> {
        Rule::parse(&format!("allow repo:{}", self.repo), "").ok()?
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CurrentPolicy {
    pub version: u64,
    pub policy: Policy,
}

/// A session whose audience a policy would change.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Affected {
    pub address: String,
    pub user: String,
    /// Its repository, or else its directory.
    pub place: Option<String>,
    pub from: Visibility,
    pub to: Visibility,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DryRun {
    /// Every session whose audience would change, but for the private ones that stay so.
    pub affected_count: u64,
    /// The first 500 of those that the admin can see.
    pub affected: Vec<Affected>,
    /// How many sessions the retention age would erase.
    pub past_retention: u64,
    /// How many of the affected sessions the admin cannot see.
    pub unseen_count: u64,
    /// How many of them would be shown to people who cannot see them now.
    pub widened_count: u64,
    /// How many sessions would be hidden in all, which a purge would erase.
    pub hidden_count: u64,
}

impl DryRun {
    /// What saving the policy would do, in a sentence for each kind of effect.
    pub fn to_text(&self) -> String {
        let sessions = |count| pluralize(count, "session");
        let mut text = format!("It would change the audience of {}", sessions(self.affected_count));
        text += &match self.unseen_count {
            0 => ".".into(),
            unseen => format!(", of which you cannot see {unseen}."),
        };
        for (count, effect) in [
            (self.widened_count, "would be shown to more people"),
            (self.hidden_count, "would be hidden from everyone, and due to be erased"),
            (self.past_retention, "would be erased for age"),
        ] {
            if count > 0 {
                text += &format!(" {} {effect}.", sessions(count));
            }
        }
        text
    }
}

/// What an erasure would remove.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ErasurePreview {
    /// With subagents.
    pub session_count: u64,
}

/// An owner's choice. Policy may be stricter, and then holds.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Audience {
    pub visibility: Visibility,
    #[serde(default)]
    pub teams: Vec<String>,
}

crate::names::named_enum! {
    /// What an erasure has yet to remove. It is gone from answers from the start.
    ErasureState as "erasure state" {
        Rows = "rows",
        Archive = "archive",
        Index = "index",
        Done = "done",
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Erasure {
    pub id: uuid::Uuid,
    /// With subagents.
    pub session_count: u64,
    pub state: ErasureState,
}
