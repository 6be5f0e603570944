//! Reads Devin CLI's database, in which a session is a tree of messages with one active branch.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::discover::database::{Database, ListedSession, parse_cell};
use crate::discover::loose_file::LooseFile;
use crate::discover::row_export::{RowExport, pick_fields};
use crate::discover::search::SearchContext;

pub fn discover(search: &mut SearchContext) {
    search.add_database(&search.root.join("cli/sessions.db"), list, read);
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    file.has_table("message_nodes").then(|| search.add_database(file.path, list, read))
}

fn list(database: &Database) -> io::Result<Vec<ListedSession>> {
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
            row["last_activity_at"].as_i64().and_then(|time| Timestamp::from_second(time).ok());
        Some((
            row["id"].as_str()?.into(),
            blake3::hash(row.to_string().as_bytes()).to_string(),
            active_at,
        ))
    };
    Ok(database.rows(&query, [])?.into_iter().filter_map(listed).collect())
}

fn read(database: &Database, id: &str) -> io::Result<RowExport> {
    let query = "select working_directory as cwd, model, title, created_at as time, main_chain_id from sessions where id = ?1";
    let session = database.rows(query, [id])?.pop().ok_or(ErrorKind::NotFound)?;
    let nodes = database.rows("select node_id, parent_node_id, created_at, chat_message from message_nodes where session_id = ?1 order by rowid", [id])?;
    let parents: HashMap<&Value, &Value> =
        nodes.iter().map(|node| (&node["node_id"], &node["parent_node_id"])).collect();
    let tip = Some(&session["main_chain_id"])
        .filter(|id| parents.contains_key(id))
        .or(nodes.last().map(|node| &node["node_id"]));
    let chain: HashSet<&Value> =
        std::iter::successors(tip, |id| parents.get(id).copied()).take(nodes.len()).collect();
    let states = database
        .rows(
            "select tool_call_id, tool_call_update_json from tool_call_state where session_id = ?1",
            [id],
        )
        .unwrap_or_default();
    let states: HashMap<&Value, Value> = states
        .iter()
        .map(|state| (&state["tool_call_id"], parse_cell(&state["tool_call_update_json"])))
        .collect();

    // A message can have several nodes. It keeps the position of its first, and the text of the
    // active one.
    let mut rows = Vec::<(String, Value)>::new();
    let mut places = HashMap::new();
    for node in &nodes {
        let message = parse_cell(&node["chat_message"]);
        let is_off_chain = !chain.contains(&node["node_id"]);
        let mut row =
            pick_fields(&message, &["role", "content", "thinking", "tool_calls", "tool_call_id"]);
        let state = states.get(&message["tool_call_id"]).unwrap_or(&Value::Null);
        let end = state["_meta"]
            .get("terminal_exit")
            .unwrap_or(&state["_meta"]["cognition.ai/terminal_exit"]);
        row["time"] = node["created_at"].clone();
        row["is_off_chain"] = is_off_chain.into();
        row["status"] = state["status"].clone();
        row["exit_code"] = end["exit_code"].clone();
        row["is_user_input"] =
            json!(message["metadata"].get("is_user_input").is_none_or(|flag| *flag == true));
        row["metrics"] = message["metadata"]["metrics"].clone();
        let id = message["message_id"]
            .as_str()
            .map_or_else(|| format!("node {}", node["node_id"]), Into::into);
        match *places.entry(id.clone()).or_insert(rows.len()) {
            place if place == rows.len() => rows.push((id, row)),
            place if !is_off_chain => rows[place].1 = row,
            _ => {}
        }
    }
    Ok(RowExport { head: pick_fields(&session, &["cwd", "model", "title", "time"]), rows })
}
