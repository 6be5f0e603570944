//! Who may call what, and what keeps organizations apart.

mod private_data;
mod tenants;
