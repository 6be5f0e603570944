//! Reads what is in a harness's input box from the text on its screen.

use rookery_protocol::Agent;

/// Only status lines come below the box. More lines mean that a dialog is showing.
const MAX_LINES_BELOW: usize = 4;
const GEMINI_PLACEHOLDER: &str = "Type your message or @path/to/file";

/// Whether the box holds this text and nothing else. It is false for a screen that is not
/// understood.
pub fn contains_only(agent: Agent, screen: &str, text: &str) -> bool {
    let (prompts, shown): (&[char], _) = match agent {
        Agent::Claude => (&['❯'], text),
        // Its other modes, in which keys are commands, have other placeholders.
        Agent::Gemini => (&['>', '*'], if text.is_empty() { GEMINI_PLACEHOLDER } else { text }),
        _ => return false,
    };
    // Wrapping moves the spaces about.
    let letters = |text: &str| {
        text.replace(|character: char| character.is_whitespace() || character == '│', "")
    };
    let boxed = last_box(screen).map(|inside| letters(&inside)).unwrap_or_default();
    boxed.strip_prefix(prompts) == Some(&letters(shown))
}

/// The text between the last two horizontal lines.
fn last_box(screen: &str) -> Option<String> {
    let lines: Vec<&str> = screen.trim_end().lines().collect();
    let is_rule = |line: &&str| {
        line.trim().chars().take(10).filter(|character| "─╭╰▀▄".contains(*character)).count() == 10
    };
    let mut parts = lines.rsplitn(3, is_rule);
    let below = parts.next()?;
    let inside = parts.next()?;
    let _above = parts.next()?;
    (below.len() <= MAX_LINES_BELOW).then(|| inside.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screen(inside: &str, below: &str) -> String {
        let rule = "─".repeat(40);
        format!("❯ an earlier prompt\n{rule}\n{inside}\n{rule}\n{below}\n\n\n")
    }

    #[test]
    fn only_an_empty_box_at_the_foot_of_the_screen_is_empty() {
        let is_empty = |agent, inside, below| contains_only(agent, &screen(inside, below), "");
        assert!(is_empty(Agent::Claude, "❯\u{a0}", "? for shortcuts"));
        assert!(is_empty(Agent::Gemini, " >   Type your message or @path/to/file", "~/shop"));
        assert!(!is_empty(Agent::Claude, "❯ half a thou", ""));
        assert!(!is_empty(Agent::Claude, "❯\n  on the second line", ""));
        assert!(!is_empty(Agent::Claude, "❯", "Allow?\n1\n2\n3\n4"));
        assert!(!is_empty(Agent::Gemini, " !   Type your shell command", ""));
        assert!(!is_empty(Agent::Gemini, " >", ""));
        assert!(!contains_only(Agent::Claude, "❯ ", ""));
    }

    #[test]
    fn wrapped_text_is_recognized_unless_something_was_added() {
        assert!(contains_only(Agent::Claude, &screen("❯ one two\n  three", ""), "one two three"));
        assert!(!contains_only(
            Agent::Claude,
            &screen("❯ one two\n  three x", ""),
            "one two three"
        ));
    }
}
