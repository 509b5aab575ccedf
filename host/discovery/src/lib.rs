//! Where agents come from, other than a document. Nothing here opens a socket or reads a clock.
//!
//! A [`Scanner`] asks addresses, [`merge`] makes devices of those that answer, and [`plan_scan`]
//! makes agents of the devices. [`netbox`] and [`http_sd`] read a [`Listing`], of which
//! [`plan_sync`] makes agents. [`Inventory`] reads a CSV file.

mod address_set;
mod devices;
pub mod http_sd;
mod inventory;
mod listing;
mod names;
pub mod netbox;
mod scan;
mod scan_plan;
mod sync_plan;

pub use address_set::AddressSet;
pub use devices::{Device, merge};
pub use inventory::{Inventory, Options, Skipped};
pub use listing::{Get, Listed, Listing, Response};
pub use scan::{Facts, Findings, Progress, Refusal, ScanSettings, Scanner, Signs, Target};
pub use scan_plan::{Liveness, Placement, ScanPlan, Scene, plan_scan};
pub use sync_plan::{SyncPlan, plan_sync};
