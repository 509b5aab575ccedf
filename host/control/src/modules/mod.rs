//! Deploying and inspecting modules.

mod deploy;
mod inspect;

pub use self::deploy::{Deployed, LimitChanges, ModuleError};
pub use self::inspect::{LoadState, ModuleInspection, RunningModule};
