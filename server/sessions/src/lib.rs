//! Sessions: their rows, their lineage, whether they are running, and who may see them.

pub mod address;
pub mod after_erasure;
pub mod bitmaps;
pub mod cache;
pub mod calling;
pub mod changes;
pub mod chosen_name;
pub mod erase;
pub mod filters;
pub mod flow_record;
pub mod joined;
pub mod key;
pub mod known_values;
pub mod lineage;
pub mod membership;
pub mod named_paths;
pub mod names;
pub mod parsed;
pub mod presence;
pub mod register;
pub mod repos;
pub mod tombstone;
pub mod upload;
pub mod visibility;
pub mod visible;
