//! Who may call what, and what keeps organizations apart.

mod changes;
mod console;
mod console_requests;
mod private_data;
mod requests;
mod rest;
mod routes;
mod team;
mod tenants;
