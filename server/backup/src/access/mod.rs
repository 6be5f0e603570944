//! Keeps a restore from giving back access that was taken away after its snapshot.
//!
//! Triggers queue each changed row, [`record`] writes those rows to the object store, and [`replay`]
//! puts them into a restored database. If the record is incomplete, [`review`] keeps the
//! organization closed.

pub mod keys;
mod listing;
pub mod notes;
pub mod record;
pub mod replay;
pub mod review;
mod tables;

pub use self::notes::FOLDER;
