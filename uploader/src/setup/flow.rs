//! Writes Flow's plugin in each harness's format. It has no hooks, because it uses those of the
//! core plugin.

use rookery_protocol::Agent;
use serde_json::{Value, json};

use crate::flow::REVIEWER;
use crate::flow::tools::{REVIEW_GUIDE, REVIEWER_TOOLS};

pub const NAME: &str = "rookery-flow";
const DESCRIPTION: &str =
    "Planned work that closes only on observed evidence and an independent review";
const REVIEWERS_JOB: &str =
    "Gives the verdict on a Flow review. Start it only with the id of a pending review.";

/// Each has its description on its first line, and its prompt below.
const COMMANDS: [(&str, &str); 5] = [
    ("flow-auto", include_str!("../../plugins/flow/commands/flow-auto.md")),
    ("flow-plan", include_str!("../../plugins/flow/commands/flow-plan.md")),
    ("flow-run", include_str!("../../plugins/flow/commands/flow-run.md")),
    ("flow-review", include_str!("../../plugins/flow/commands/flow-review.md")),
    ("flow-status", include_str!("../../plugins/flow/commands/flow-status.md")),
];

fn commands() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    COMMANDS.into_iter().filter_map(|(name, text)| {
        text.split_once('\n').map(|(about, prompt)| (name, about, prompt))
    })
}

/// Writes the front matter's values as JSON, which is also valid YAML.
fn markdown(front_matter: Value, body: &str) -> String {
    let fields = front_matter
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name}: {value}\n"));
    format!("---\n{}---\n\n{body}", fields.collect::<String>())
}

/// The reading tools of a harness, and the reviewer's own as it spells them.
fn reviewers_tools(reading: &[&str], prefix: &str) -> Vec<String> {
    reading
        .iter()
        .map(|tool| tool.to_string())
        .chain(REVIEWER_TOOLS.map(|tool| format!("{prefix}{tool}")))
        .collect()
}

/// Relative paths, and their contents.
pub fn files(agent: Agent, launcher: &str) -> Vec<(String, String)> {
    let mut server =
        json!({ "command": launcher, "args": ["mcp", "--agent", agent, "--tools", "flow"] });
    let mut manifest = json!({ "name": NAME, "version": "1.0.0", "description": DESCRIPTION });
    let mut files = Vec::new();
    let mut add = |path: &str, text: String| files.push((path.to_owned(), text));
    match agent {
        Agent::Claude => {
            for (name, about, prompt) in commands() {
                let head =
                    json!({ "name": name, "description": about, "disable-model-invocation": true });
                add(
                    &format!("skills/{name}/SKILL.md"),
                    markdown(head, &format!("{prompt}\n$ARGUMENTS\n")),
                );
            }
            let tools =
                reviewers_tools(&["Read", "Grep", "Glob"], &format!("mcp__plugin_{NAME}_{NAME}__"))
                    .join(", ");
            let head = json!({ "name": REVIEWER, "description": REVIEWERS_JOB, "tools": tools });
            add(&format!("agents/{REVIEWER}.md"), markdown(head, REVIEW_GUIDE));
        }
        Agent::Codex => {
            server["tool_timeout_sec"] = 660.into();
            for (name, about, prompt) in commands() {
                let prompt = prompt.replace("below", "in your person's message");
                add(
                    &format!("skills/{name}/SKILL.md"),
                    markdown(json!({ "name": name, "description": about }), &prompt),
                );
                add(
                    &format!("skills/{name}/agents/openai.yaml"),
                    "policy:\n  allow_implicit_invocation: false\n".into(),
                );
            }
        }
        Agent::Gemini => {
            for (name, about, prompt) in commands() {
                let prompt = json!(format!("{prompt}\n{{{{args}}}}\n"));
                add(
                    &format!("commands/{name}.toml"),
                    format!("description = {}\nprompt = {prompt}\n", json!(about)),
                );
            }
            let tools = reviewers_tools(
                &["read_file", "grep_search", "glob", "list_directory"],
                "mcp_rookery-review_",
            );
            let head = json!({ "name": REVIEWER, "description": REVIEWERS_JOB, "tools": tools, "mcp_servers": { "rookery-review": server } });
            add(&format!("agents/{REVIEWER}.md"), markdown(head, REVIEW_GUIDE));
            server["timeout"] = 660_000.into();
            manifest["mcpServers"] = json!({ NAME: server });
            add("gemini-extension.json", format!("{manifest:#}\n"));
        }
        Agent::Opencode => add(&format!("{NAME}.js"), for_opencode(launcher)),
        _ => {}
    }
    if matches!(agent, Agent::Claude | Agent::Codex) {
        add(".claude-plugin/plugin.json", format!("{manifest:#}\n"));
        add(".mcp.json", format!("{:#}\n", json!({ "mcpServers": { NAME: server } })));
    }
    files
}

fn for_opencode(launcher: &str) -> String {
    let command = |(name, about, prompt)| {
        (name, json!({ "description": about, "template": format!("{prompt}\n$ARGUMENTS\n") }))
    };
    let allowed = reviewers_tools(&["grep", "glob", "list"], &format!("{NAME}_"))
        .into_iter()
        .map(|tool| (tool, json!("allow")));
    // The last rule that matches decides.
    let reading = json!({ "*": "allow", "*.env": "deny", "*.env.*": "deny" });
    let permission: Value = [("*".into(), json!("deny")), ("read".into(), reading)]
        .into_iter()
        .chain(allowed)
        .collect();
    let reviewer = json!({ "mode": "subagent", "hidden": true, "description": REVIEWERS_JOB, "prompt": REVIEW_GUIDE, "permission": permission });
    let values = [
        ("COMMANDS", commands().map(command).collect::<Value>().to_string()),
        ("REVIEWER", reviewer.to_string()),
        ("LAUNCHER", launcher.into()),
    ];
    values.into_iter().fold(
        include_str!("../../plugins/flow/opencode.js").into(),
        |text: String, (blank, value)| {
            text.replace(&format!("\"@{blank}@\""), &json!(value).to_string())
        },
    )
}

/// Codex takes no agents from a plugin, so this goes into its own folder.
pub fn codex_reviewer() -> String {
    let fields = [
        ("name", REVIEWER),
        ("description", REVIEWERS_JOB),
        ("sandbox_mode", "read-only"),
        ("developer_instructions", REVIEW_GUIDE),
    ];
    let lines = fields.map(|(name, value)| format!("{name} = {}\n", json!(value)));
    format!("# Written by `rookery setup --flow`, which replaces any edit.\n{}", lines.concat())
}
