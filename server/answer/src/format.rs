//! The formats in which an answer can be read.

/// Who reads an answer. This decides the size of its text, and how the text spells a further call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A program reads the JSON, so there is no limit on the text.
    Json,
    /// The `rookery` command prints the text.
    Cli,
    /// The same for a person or a script, so there is no limit on the text.
    CliUnlimited,
    /// An MCP tool returns the text.
    Mcp,
    /// A harness's hook prints the text inside a JSON string. Calls are spelled as MCP tools.
    Hook,
}

impl Format {
    /// Picks the spelling of a call or an argument that this reader can use.
    pub fn spell<T>(self, command_line: T, tool_call: T) -> T {
        if matches!(self, Self::Cli | Self::CliUnlimited) { command_line } else { tool_call }
    }

    pub fn cursor_argument(self, cursor: &str) -> String {
        self.spell(format!("--cursor {cursor}"), format!("cursor=\"{cursor}\""))
    }
}
