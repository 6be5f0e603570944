//! Makes Cargo rebuild this crate when a migration is added, which `sqlx::migrate!` cannot notice.

fn main() {
    println!("cargo::rerun-if-changed=../../migrations");
}
