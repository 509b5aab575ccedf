//! The security levels.

/// As the bits of msgFlags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    NoAuth = 0,
    Auth = 1,
    Privacy = 3,
}
