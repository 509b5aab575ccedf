//! Deploying and inspecting modules.

mod deploy;
mod inspect;
pub(crate) mod stored;
pub(crate) mod uses;

pub use self::deploy::{Deployed, LimitChanges, ModuleError};
pub use self::inspect::{LoadState, ModuleInspection, RunningModule};
pub use self::stored::ModuleVersion;
