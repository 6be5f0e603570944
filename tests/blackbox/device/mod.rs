//! The uploader on a device: its daemon, hooks, setup and personal server.

mod daemon;
mod health;
mod hooks;
mod local;
mod service;
mod setup;
