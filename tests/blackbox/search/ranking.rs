//! Ranked search, end to end. The index's own tests cover scoring in detail.

use crate::support::*;

#[test]
fn it_finds_prose_phrases_identifier_parts_and_cjk() {
    let (_server, laptop) = team();
    let mut noisy = Claude::new("output");
    laptop.write(&noisy.path(), noisy.shell("cat log", "uploads retried after timeout"));
    laptop.prompts("prose", &["Some context.\nWe retried uploads after a timeout.\nMore context."]);
    laptop.prompts("code", &["rename parseRetryBudget please"]);
    laptop.prompts("chinese", &["修复数据库连接超时的问题"]);
    laptop.prompts("japanese", &["キャッシュの無効化に失敗しました"]);
    laptop.sync();
    let sessions = |query| column(&laptop.json(&["search", query])["hits"], "session_id");

    assert_eq!(sessions("why do uploads time out with a timeout")[..2], ["prose", "output"]);
    assert_eq!(sessions("\"uploads retried\""), ["output"]);
    assert_eq!(sessions("budget"), ["code"]);
    assert_eq!(sessions("数据库"), ["chinese"]);
    assert_eq!(sessions("無効化"), ["japanese"]);
    let best = &laptop.json(&["search", "retry", "upload", "--kind", "user"])["hits"][0];
    assert_eq!(best["text"], "We retried uploads after a timeout.");
    assert!(best["address"].as_str().unwrap().ends_with("/1:2"));
    assert_eq!(
        laptop.run(&["search", "zebra"]).text(),
        "warning: nothing matches: zebra\nno matches\nscope: team\n"
    );
}
