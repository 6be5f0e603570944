//! Finds which nodes of a Devin session still count, and which a revert or a retry left behind.

use std::collections::HashMap;

use serde_json::Value;

pub struct Node {
    pub id: Value,
    pub parent: Value,
    /// For a summary, the last node of the chain that it replaced.
    pub summarized_from: Value,
    pub saved_at: Value,
    pub message: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Chain {
    Main,
    Subagent,
}

/// The chain of each active node. A compaction starts a new chain, but undoes nothing of the old.
pub fn active<'a>(
    nodes: &'a [Node],
    main_tip: &'a Value,
    subagent_tips: impl Iterator<Item = &'a Value>,
) -> HashMap<&'a Value, Chain> {
    let by_id: HashMap<&Value, &Node> = nodes.iter().map(|node| (&node.id, node)).collect();
    let main_tip =
        Some(main_tip).filter(|id| by_id.contains_key(id)).or(nodes.last().map(|node| &node.id));
    let mut chains = HashMap::new();
    let mut subagent_nodes: Vec<&Value> = subagent_tips.collect();
    let mut main_nodes = Vec::from_iter(main_tip);
    // The main chain goes first, since a subagent's may share its start.
    loop {
        let (id, chain) = match main_nodes.pop() {
            Some(id) => (id, Chain::Main),
            None => match subagent_nodes.pop() {
                Some(id) => (id, Chain::Subagent),
                None => return chains,
            },
        };
        let Some(node) = by_id.get(id).copied().filter(|_| !chains.contains_key(id)) else {
            continue;
        };
        chains.insert(id, chain);
        subagent_nodes.push(&node.message["metadata"]["extensions"]["subagent/chain_node_id"]);
        let same_chain = if chain == Chain::Main { &mut main_nodes } else { &mut subagent_nodes };
        same_chain.extend([&node.parent, &node.summarized_from]);
    }
}
