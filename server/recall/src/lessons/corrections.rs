//! Finds the messages in which a person corrects their agent, so that repeated ones can be suggested
//! as lessons.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_protocol::recall::{NOTE_START, RecallKey};
use rookery_transcript::block::Entry;

/// A longer message is a task, and not a correction.
const MAX_BYTES: usize = 300;
const MAX_PER_PARSE: usize = 200;
const MIN_WORDS: usize = 2;
const CUES: &[&str] =
    &["always", "avoid", "don't", "dont", "instead", "never", "no", "not", "shouldn't", "stop"];
const COMMON_WORDS: &str = "again all and any are but can did does for have here just need now our please \
    should than that the them then there this told use want was what when why with you your";

#[derive(Default)]
pub struct Corrections(Vec<(u32, i64, Vec<RecallKey>)>);

impl Corrections {
    pub fn observe(&mut self, entry: &Entry, text: &str) {
        // The first message sets the task, and an answer replies to a question.
        let is_answer = entry.tool.as_ref().is_some_and(|tool| {
            let tool = tool.to_lowercase();
            ["ask", "question", "input"].iter().any(|word| tool.contains(word))
        });
        if text.len() > MAX_BYTES
            || entry.number == 1
            || is_answer
            || text.contains(NOTE_START)
            || self.0.len() >= MAX_PER_PARSE
        {
            return;
        }
        if let Some(words) = telling_words(text, entry.tool.is_some()) {
            self.0.push((entry.number, entry.time, words));
        }
    }

    pub async fn save(self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        for (number, time, words) in self.0 {
            let query = sqlx::query!(
                "insert into corrections (session_id, number, words, said_at) values ($1, $2, $3, $4)
                 on conflict do nothing",
                session.0,
                number.cast_signed(),
                words as _,
                Time(Timestamp::from_millisecond(time).unwrap_or_default()),
            );
            query.execute(tx.conn()).await?;
        }
        Ok(())
    }
}

/// `None` unless it is a correction. The reason for declining a call always is one.
fn telling_words(text: &str, declines_call: bool) -> Option<Vec<RecallKey>> {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '\'');
    let is_correction =
        declines_call || !text.contains('?') && words.clone().any(|word| CUES.contains(&word));
    let is_telling = |word: &&str| {
        word.len() > 2
            && !CUES.contains(word)
            && !COMMON_WORDS.split(' ').any(|common| common == *word)
    };
    let keys: BTreeSet<_> = words
        .filter(is_telling)
        .map(|word| RecallKey::of("word", word.trim_end_matches('s')))
        .collect();
    (is_correction && keys.len() >= MIN_WORDS).then(|| keys.into_iter().collect())
}

/// Whether two corrections have at least half of all their words in common.
pub fn are_alike(one: &[RecallKey], other: &[RecallKey]) -> bool {
    let shared = one.iter().filter(|word| other.binary_search(word).is_ok()).count();
    shared >= MIN_WORDS && 2 * shared >= one.len() + other.len() - shared
}
