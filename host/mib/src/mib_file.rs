//! A MIB file in memory.

use std::sync::Arc;

/// A larger file is reported, and not loaded.
pub const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MibFile {
    /// Only for reports: the content says which modules the file holds.
    pub name: String,
    pub bytes: Arc<[u8]>,
}
