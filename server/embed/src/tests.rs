//! The real models, against the figures that their makers publish. The margins are for
//! 8-bit arithmetic.

use std::path::PathBuf;

use crate::folder::Folder;
use crate::wordpiece::WordPiece;
use crate::{CrossEncoder, Embedder};

const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

fn model(name: &str) -> PathBuf {
    let tools = std::env::var_os("ROOKERY_TEST_TOOLS").expect("use tests/run");
    PathBuf::from(tools).join("models").join(name)
}

#[test]
fn similarities_are_those_of_the_sentence_transformers_readme() -> crate::Result<()> {
    let texts =
        ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."];
    let vectors = Embedder::load(&model(EMBEDDER))?.embed(&texts.map(String::from))?;
    for (a, b, expected) in [(0, 1, 0.6660), (0, 2, 0.1046), (1, 2, 0.1411)] {
        let found = vectors[a].similarity(&vectors[b]);
        assert!(found.is_some_and(|it| (it - expected).abs() < 0.015), "{found:?}, not {expected}");
    }
    Ok(())
}

#[test]
fn scores_are_those_of_the_cross_encoders_model_card() -> crate::Result<()> {
    let passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ];
    let scores = CrossEncoder::load(&model("cross-encoder/ms-marco-MiniLM-L6-v2"))?
        .score("How many people live in Berlin?", &passages.map(String::from))?;
    assert!((scores[0] - 8.607_138).abs() + (scores[1] + 4.320_078).abs() < 0.3, "{scores:?}");
    Ok(())
}

#[test]
fn odd_text_is_split_as_bert_expects() -> crate::Result<()> {
    let tokenizer = WordPiece::load(&mut Folder::new(&model(EMBEDDER)), usize::MAX)?;
    let tokens = |text: &str| tokenizer.encode(text, 50);
    assert_eq!(tokens("CAFÉ—中文\u{a0}a\0b"), tokens("cafe — 中 文 ab"));
    assert_eq!(tokens("[SEP]"), tokens("[ sep ]"));
    assert_eq!(tokens(&"x".repeat(101)), tokens("🦀"));
    assert_eq!(tokens(&"word ".repeat(1000)).len(), 50);
    let extremes = [String::new(), "? ".repeat(5000)];
    assert_eq!(Embedder::load(&model(EMBEDDER))?.embed(&extremes)?.len(), 2);
    Ok(())
}
