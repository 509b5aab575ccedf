use std::time::Duration;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Panic(String),
    #[error("ran for more than its limit of {0:?}")]
    Time(Duration),
    #[error("wanted more than its limit of {0} bytes of memory")]
    Memory(u64),
    #[error("overflowed its stack")]
    Stack,
    #[error("returned {0}")]
    Invalid(String),
    /// It would not take its parameters, or a snapshot.
    #[error("{0}")]
    Refused(String),
    #[error("stopped: {0}")]
    Trap(String),
    /// Another use has brought down the instance that they shared, with this fault.
    #[error("it shared an instance with a use that failed: {0}")]
    Shared(Box<Fault>),
    /// The process has as many instances as this cause allows.
    #[error("there is no room for another instance: {0}")]
    NoRoom(String),
}

/// Which check a module failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("the sandbox cannot start: {0}")]
    Setup(String),
    #[error("not a valid WebAssembly component: {0}")]
    NotComponent(String),
    #[error("wrong world: {0}")]
    World(String),
    #[error("incompatible WIT version: {0}")]
    Version(String),
    #[error("an import is not allowed: {0}")]
    Import(String),
    #[error("it does not start: {0}")]
    Start(#[from] Fault),
    #[error("its parameter schema is not valid: {0}")]
    Schema(String),
}

impl LoadError {
    /// The name of the check, for programs.
    pub fn check(&self) -> &'static str {
        match self {
            Self::NotComponent(_) => "component",
            Self::World(_) => "world",
            Self::Version(_) => "wit-version",
            Self::Import(_) => "imports",
            Self::Setup(_) | Self::Start(_) => "start",
            Self::Schema(_) => "schema",
        }
    }
}
