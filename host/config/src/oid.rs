//! OIDs in entries.

/// An OID as the user wrote it.
pub type OidText = Box<str>;

/// What an entry does with an OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OidRole {
    Get,
    /// Reads all that lies at or below it.
    Walk,
    /// Looks a row's index up in it.
    Column,
    /// Compares trap OIDs with it.
    Trap,
    /// Compares other OIDs with it.
    Prefix,
}
