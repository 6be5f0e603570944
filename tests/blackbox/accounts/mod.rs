//! People, their logins and their devices.

mod identity;
mod people;
mod recovery;
