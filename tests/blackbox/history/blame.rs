//! `blame` credits a session only with the lines that it wrote.

use serde_json::{Value, json};

use super::trace::{CodingSession, ask, shop, source};
use crate::support::*;

/// `FIRST-LAST SESSION` for each span.
#[track_caller]
fn blamed(device: &Device, file: &str) -> Vec<String> {
    device.sync();
    let describe = |span: &Value| {
        let session = span["session"]["session_id"].as_str().unwrap_or("nobody");
        format!("{}-{} {session}", span["first_line"], span["last_line"])
    };
    let answer = ask(device, &["blame", "--json", "--", file]).json();
    answer["spans"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_write_is_credited_only_with_the_lines_that_it_changed() {
    let (_server, laptop) = shop();
    let mut agent = CodingSession::start(&laptop, "agent", "shop");
    let kept = "fn typed_by_a_person() {\n    let total = sum_of_all_items();\n}\n";
    let content = format!("{kept}four\n");
    laptop.write("shop/cart", &content);
    let input = json!({ "file_path": laptop.path("shop/cart"), "content": content });
    agent.calls("Write", input, "Done", json!({ "originalFile": format!("{kept}4\n") }));
    assert_eq!(blamed(&laptop, "cart"), ["1-3 nobody", "4-4 agent"]);

    laptop.append("shop/cart", "\nconst ADDED_BY_A_PERSON: bool = true;\n");
    agent.runs("git add .; git commit -m Cart");
    assert_eq!(blamed(&laptop, "cart"), ["1-3 nobody", "4-4 agent", "5-6 nobody"]);
    assert!(ask(&laptop, &["blame", "cart:6"]).text().contains("only committed it"));
}

#[test]
fn an_edit_is_credited_with_the_line_around_its_text_and_not_with_its_context() {
    let (_server, laptop) = shop();
    let mut agent = CodingSession::start(&laptop, "agent", "shop");
    laptop.write("shop/cart", "let first = 1;\nlet timeout = 30;\nlet last = 3;\n");
    laptop.sh("shop", "git add .; git commit -qm Cart");
    laptop.write(
        "shop/cart",
        "let first = 1;\nlet timeout = 60;\nlet last = 3;\nlet typed = 4;\nlet new = 5;\n",
    );
    let edit = |old, new| json!({ "file_path": laptop.path("shop/cart"), "old_string": old, "new_string": new });
    agent.calls("Edit", edit("30", "60"), "Done", Value::Null);
    let patch = json!({ "structuredPatch": [{ "lines": [" let typed = 4;", "+let new = 5;"] }] });
    agent.calls("Edit", edit("= 4;", "= 4;\nlet new = 5;"), "Done", patch);
    assert_eq!(
        blamed(&laptop, "cart"),
        ["1-1 nobody", "2-2 agent", "3-3 nobody", "4-4 nobody", "5-5 agent"]
    );
}

#[test]
fn an_edit_that_fails_wrote_nothing_even_if_its_result_comes_later() {
    let (_server, laptop) = shop();
    let mut agent = CodingSession::start(&laptop, "agent", "shop");
    for (name, is_late) in [("cart", false), ("tax", true)] {
        laptop.write(&format!("shop/{name}"), source(name));
        let input = json!({ "file_path": laptop.path("shop").join(name), "content": source(name) });
        let records = agent.transcript.tool("Write", input, "Exit code 1");
        for record in records.split_inclusive('\n') {
            laptop.append(&agent.transcript.path(), record);
            if is_late {
                laptop.sync();
            }
        }
        assert_eq!(blamed(&laptop, name), ["1-3 nobody"]);
    }
}

#[test]
fn a_file_is_followed_through_renames_whatever_its_name_and_line_ends() {
    let (_server, laptop) = shop();
    let mut agent = CodingSession::start(&laptop, "agent", "shop");
    let names = ["my cart", "say \"hi\"", "größe", "-n", "[a]*", "a\tb", "back\\slash"];
    for (index, name) in names.into_iter().enumerate() {
        let content = source(&format!("item{index}"));
        laptop.write(&format!("shop/{name}"), format!("\u{feff}{}", content.replace('\n', "\r\n")));
        let input = json!({ "file_path": laptop.path("shop").join(name), "content": content });
        agent.calls("Write", input, "Done", Value::Null);
        assert_eq!(blamed(&laptop, name), ["1-3 agent"], "{name}");
        laptop.sh("shop", "git add -A; git commit -qm Add");
        assert_eq!(blamed(&laptop, name), ["1-3 agent"], "{name}");
        let moved = format!("{name} moved");
        laptop.sh("shop", &format!("mv -- '{name}' '{moved}'; git add -A"));
        assert_eq!(blamed(&laptop, &moved), ["1-3 agent"], "{name}");
        laptop.sh("shop", "git commit -qm Move");
        assert_eq!(blamed(&laptop, &moved), ["1-3 agent"], "{name}");
    }
}

#[test]
fn a_persons_copy_of_a_line_and_a_secret_are_not_the_agents() {
    let (_server, laptop) = shop();
    let mut agent = CodingSession::start(&laptop, "agent", "shop");
    let kept = "def first():\n    pass\n";
    let content = format!("{kept}def second():\n    return compute_value(1)\n\n");
    laptop.write("shop/cart", &content);
    let input = json!({ "file_path": laptop.path("shop/cart"), "content": content });
    agent.calls("Write", input, "Done", json!({ "originalFile": kept }));
    let typed = "DB_PASSWORD=swordfish42xyz\ndef third():\n    return compute_value(1)\n";
    laptop.write("shop/cart", format!("{}\n{typed}", content.trim_end()));
    agent.runs("git add .; git commit -m Cart");
    assert_eq!(blamed(&laptop, "cart"), ["1-2 nobody", "3-4 agent", "5-7 nobody"]);
    laptop.run(&["trace", "main..topic"]).fails_with("inside a clone");
}
