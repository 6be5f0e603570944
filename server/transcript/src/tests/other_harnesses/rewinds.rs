use super::*;

fn pi(id: &str, parent: Option<&str>) -> Value {
    json!({ "type": "message", "id": id, "parentId": parent, "message": { "role": "user", "content": id } })
}

#[test]
fn pi_supersedes_the_branch_that_it_left_until_it_returns() {
    let mut records = vec![pi("one", None), pi("two", Some("one")), pi("three", Some("one"))];
    assert_eq!(stored(Agent::Pi, &records).withdrawn_texts(), ["two"]);
    records.push(pi("four", Some("two")));
    assert_eq!(stored(Agent::Pi, &records).withdrawn_texts(), ["three"]);
    records.push(pi("five", Some("unreadable")));
    assert_eq!(stored(Agent::Pi, &records).withdrawn_texts(), ["three"]);
    records.push(pi("six", None));
    assert_eq!(
        stored(Agent::Pi, &records).withdrawn_texts(),
        ["one", "two", "three", "four", "five"]
    );
}

#[test]
fn qwen_supersedes_what_follows_the_parent_of_a_rewind() {
    let say =
        |text| json!({ "type": "user", "uuid": text, "message": { "parts": [{ "text": text }] } });
    let rewind = json!({ "type": "system", "subtype": "rewind", "uuid": "r", "parentUuid": "one" });
    let records = [say("one"), say("two"), say("three"), rewind, say("four")];
    assert_eq!(stored(Agent::Qwen, &records).withdrawn_texts(), ["two", "three"]);
}

#[test]
fn an_answer_goes_with_its_row() {
    let answered = json!({ "status": "completed", "metadata": { "answers": [["Blue"]] } });
    let mut records = call_and_result(Agent::Opencode, "question", answered);
    records.push(json!({ "type": "gone", "id": "prt_1" }));
    assert!(stored(Agent::Opencode, &records).withdrawn_texts().contains(&"Blue"));

    let denied = "The user denied this operation.\nThe user provided the following feedback:\n<feedback>\nLater\n</feedback>";
    let mut records =
        call_and_result(Agent::Cline, "execute_command", json!({ "content": denied }));
    records.push(json!({ "type": "gone", "id": "2" }));
    assert_eq!(stored(Agent::Cline, &records).withdrawn_texts(), [denied, "Later"]);
}
