//! Where agents come from, other than a document.

mod inventory;

pub use inventory::{Inventory, Options, Skipped};
