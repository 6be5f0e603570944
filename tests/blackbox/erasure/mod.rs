//! Deleting sessions for good.

mod after_erasure;
mod sessions;
