//! Keeps a restore from giving back access that was taken away after its snapshot.
//!
//! Triggers queue each changed row, `record` writes those rows to the object store, and `replay`
//! puts them into a restored database. Where no whole record is found, `review` keeps the
//! organization closed.

pub mod keys;
pub mod notes;
pub mod record;
pub mod review;
pub mod tables;

pub use self::notes::FOLDER;
