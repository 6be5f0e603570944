//! Decides which prices are an admin's own, and merges a newer list with them.

use std::collections::{BTreeSet, HashMap};

use rookery_protocol::usage::{Price, PriceRefresh, PriceTable, normalize_id};

use super::price_lookup::PriceLookup;

/// An organization's table, which has listed prices and its own side by side.
pub struct OwnTable {
    pub table: PriceTable,
    /// The ids of the models whose prices an admin chose.
    pub own_models: BTreeSet<String>,
}

impl OwnTable {
    /// For a table that was stored without saying which prices are its own. It may have been copied
    /// from the built-in one before that had tiers, so only its ordinary prices are compared.
    pub fn compared_with(table: PriceTable, built_in: &PriceTable) -> Self {
        let listed = PriceLookup::new(&built_in.models);
        let ordinary =
            |price: &Price| (price.input, price.output, price.cache_read, price.cache_write);
        let is_own = |id: &str, price| listed.find(id).map(ordinary) != Some(ordinary(price));
        let own = table.models.iter().filter(|(id, price)| is_own(id, price));
        let own_models = own.map(|(id, _)| id.clone()).collect();
        Self { table, own_models }
    }

    /// Admins edit a copy of the whole table, so a price is their own only if they changed it.
    pub fn replaced_by(&self, table: PriceTable, built_in: &PriceTable) -> Self {
        let is_own = |id: &String, price| match self.table.models.get(id) {
            Some(before) if before == price => self.own_models.contains(id),
            _ => built_in.models.get(id) != Some(price),
        };
        let own = table.models.iter().filter(|(id, price)| is_own(id, *price));
        let own_models = own.map(|(id, _)| id.clone()).collect();
        Self { table, own_models }
    }

    /// Takes the list's prices, except where they would replace or hide an admin's. A model that has
    /// left the list keeps its last price, since history still has its replies.
    pub fn refresh(&mut self, list: PriceTable) -> PriceRefresh {
        let before = self.table.models.clone();
        let own = PriceLookup::new(before.iter().filter(|(id, _)| self.own_models.contains(*id)));
        let spellings: HashMap<String, &String> =
            before.keys().map(|id| (normalize_id(id), id)).collect();
        let mut added = Vec::new();
        let mut changed = Vec::new();
        for (id, price) in list.models {
            match spellings.get(&normalize_id(&id)).copied() {
                Some(known)
                    if self.own_models.contains(known) || before.get(known) == Some(&price) => {}
                Some(known) => {
                    changed.push(known.clone());
                    self.table.models.insert(known.clone(), price);
                }
                None if own.find(&id).is_some() => {}
                None => {
                    added.push(id.clone());
                    self.table.models.insert(id, price);
                }
            }
        }
        self.table.as_of = list.as_of;
        PriceRefresh {
            as_of: list.as_of,
            added,
            changed,
            kept: self.own_models.iter().cloned().collect(),
        }
    }
}
