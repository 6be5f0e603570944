//! Devin CLI: one database, in which a session is a forest of messages with one active chain.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::database::{Database, Listed, decoded};
use super::store::{Export, picked};
use super::{Loose, Search};

pub fn discover(search: &mut Search) {
    search.add_database(&search.root.join("cli/sessions.db"), list, read);
}

pub fn adopt(search: &mut Search, file: &Loose) -> Option<()> {
    file.has_table("message_nodes").then(|| search.add_database(file.path, list, read))
}

fn list(database: &Database) -> io::Result<Vec<Listed>> {
    let finished = match database.has_table("tool_call_state") {
        true => {
            "(select count(tool_call_update_json) from tool_call_state where session_id = s.id)"
        }
        false => "0",
    };
    let query = format!(
        "select id, last_activity_at, main_chain_id, title, nodes, newest, {finished} as finished from sessions s
         join (select session_id, count(*) as nodes, max(rowid) as newest from message_nodes group by session_id) on session_id = id"
    );
    let listed = |row: Value| {
        let active_at =
            row["last_activity_at"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
        Some((
            row["id"].as_str()?.into(),
            blake3::hash(row.to_string().as_bytes()).to_string(),
            active_at,
        ))
    };
    Ok(database.rows(&query, [])?.into_iter().filter_map(listed).collect())
}

fn read(database: &Database, id: &str) -> io::Result<Export> {
    let query = "select working_directory as cwd, model, title, created_at as time, main_chain_id from sessions where id = ?1";
    let session = database.rows(query, [id])?.pop().ok_or(ErrorKind::NotFound)?;
    let nodes = database.rows("select node_id, parent_node_id, created_at, chat_message from message_nodes where session_id = ?1 order by rowid", [id])?;
    let parents: HashMap<&Value, &Value> =
        nodes.iter().map(|it| (&it["node_id"], &it["parent_node_id"])).collect();
    let tip = Some(&session["main_chain_id"])
        .filter(|it| parents.contains_key(it))
        .or(nodes.last().map(|it| &it["node_id"]));
    let chain: HashSet<&Value> =
        std::iter::successors(tip, |it| parents.get(it).copied()).take(nodes.len()).collect();
    let states = database
        .rows(
            "select tool_call_id, tool_call_update_json from tool_call_state where session_id = ?1",
            [id],
        )
        .unwrap_or_default();
    let states: HashMap<&Value, Value> = states
        .iter()
        .map(|it| (&it["tool_call_id"], decoded(&it["tool_call_update_json"])))
        .collect();

    // A message has several nodes. It stands where it first did, with the words of the active one.
    let mut rows = Vec::<(String, Value)>::new();
    let mut places = HashMap::new();
    for node in &nodes {
        let message = decoded(&node["chat_message"]);
        let is_off_chain = !chain.contains(&node["node_id"]);
        let mut row =
            picked(&message, &["role", "content", "thinking", "tool_calls", "tool_call_id"]);
        let state = states.get(&message["tool_call_id"]).unwrap_or(&Value::Null);
        let end = state["_meta"]
            .get("terminal_exit")
            .unwrap_or(&state["_meta"]["cognition.ai/terminal_exit"]);
        (row["time"], row["is_off_chain"]) = (node["created_at"].clone(), is_off_chain.into());
        (row["status"], row["exit_code"]) = (state["status"].clone(), end["exit_code"].clone());
        (row["is_user_input"], row["metrics"]) = (
            json!(message["metadata"].get("is_user_input").is_none_or(|it| *it == true)),
            message["metadata"]["metrics"].clone(),
        );
        let id = message["message_id"]
            .as_str()
            .map_or_else(|| format!("node {}", node["node_id"]), Into::into);
        match *places.entry(id.clone()).or_insert(rows.len()) {
            place if place == rows.len() => rows.push((id, row)),
            place if !is_off_chain => rows[place].1 = row,
            _ => {}
        }
    }
    Ok(Export { head: picked(&session, &["cwd", "model", "title", "time"]), rows })
}
