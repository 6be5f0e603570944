//! Tests of the bus's rules, which need no database.

mod properties;
mod rules;
mod transitions;
