//! Says which of Cursor's stores a source is from, since Cursor writes one chat to several.

/// From the store that records least to the one that records most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Store {
    TextTranscript,
    JsonTranscript,
    Workspace,
    Cli,
    Editor,
}

#[derive(Clone)]
pub struct ChatCopy {
    pub store: Store,
    /// How many prompts it has, if that is known without reading it.
    pub prompts: Option<usize>,
    /// For a transcript, the name of its project's folder.
    pub slug: Option<String>,
}
