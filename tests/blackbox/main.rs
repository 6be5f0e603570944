//! Tests of the real binaries against real PostgreSQL. `tests/run` starts them.
#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking")]

mod access;
mod archive;
mod bad_input;
mod bus;
mod caller;
mod cloud;
mod daemon;
mod delivery;
mod device_health;
mod erasure;
mod grep;
mod harnesses;
mod hooks;
mod identity;
mod local;
mod masks;
mod mcp;
mod network;
mod operating;
mod people;
mod policy;
mod queue;
mod quickstart;
mod reading;
mod real;
mod redaction;
mod repositories;
mod rest;
mod search;
mod semantic;
mod setup;
mod stores;
mod support;
mod sync;
mod tenants;
