//! The ignored tests check real models against the figures that their makers publish. Their margins
//! allow for 8-bit arithmetic.

use std::path::PathBuf;

use crate::model_files::{ModelFiles, VOCABULARY};
use crate::wordpiece::WordPiece;
use crate::{CrossEncoder, Embedder, Vector};

const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

fn model(name: &str) -> PathBuf {
    let tools = std::env::var_os("ROOKERY_TEST_TOOLS").expect("use tests/run");
    PathBuf::from(tools).join("models").join(name)
}

#[test]
#[ignore = "needs the models that tests/run downloads"]
fn similarities_are_those_of_the_sentence_transformers_readme() -> crate::Result<()> {
    let texts =
        ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."];
    let vectors = Embedder::load(&model(EMBEDDER))?.embed(&texts.map(String::from))?;
    for (a, b, expected) in [(0, 1, 0.6660), (0, 2, 0.1046), (1, 2, 0.1411)] {
        let found = vectors[a].similarity(&vectors[b]);
        assert!(
            found.is_some_and(|similarity| (similarity - expected).abs() < 0.015),
            "{found:?}, not {expected}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs the models that tests/run downloads"]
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
#[ignore = "needs the models that tests/run downloads"]
fn empty_and_very_long_texts_are_embedded() -> crate::Result<()> {
    let extremes = [String::new(), "? ".repeat(5000)];
    assert_eq!(Embedder::load(&model(EMBEDDER))?.embed(&extremes)?.len(), 2);
    Ok(())
}

#[test]
fn odd_text_is_split_as_bert_expects() -> crate::Result<()> {
    let vocabulary = "[UNK] [CLS] [SEP] [ ] sep cafe — 中 文 a ##b x ##x word".replace(' ', "\n");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(VOCABULARY), &vocabulary).unwrap();
    let tokenizer = WordPiece::load(&mut ModelFiles::new(folder.path()), usize::MAX)?;
    let names: Vec<&str> = vocabulary.lines().collect();
    let tokens = |text: &str| -> Vec<&str> {
        tokenizer.encode(text, 50).into_iter().map(|token| names[token]).collect()
    };
    assert_eq!(tokens("CAFÉ—中文\u{a0}a\0b"), ["cafe", "—", "中", "文", "a", "##b"]);
    assert_eq!(tokens("[SEP]"), ["[", "sep", "]"]);
    assert_eq!(tokens("xx 🦀"), ["x", "##x", "[UNK]"]);
    assert_eq!(tokens(&"x".repeat(101)), ["[UNK]"]);
    assert_eq!(tokens(&"word ".repeat(1000)).len(), 50);
    Ok(())
}

#[test]
fn similarity_is_the_cosine_and_needs_equal_dimensions() {
    let vector = |values: &[f32]| Vector::new(values).unwrap();
    let similarity = vector(&[3.0, 0.0]).similarity(&vector(&[-1.0, 1.0])).unwrap();
    assert!((similarity + 0.5_f32.sqrt()).abs() < 0.001, "{similarity}");
    assert_eq!(vector(&[1.0]).similarity(&vector(&[1.0, 1.0])), None);
    assert!(Vector::new(&[0.0, 0.0]).is_none() && Vector::new(&[1.0, f32::NAN]).is_none());
}
