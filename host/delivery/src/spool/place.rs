//! The position of a frame in a spool.

use super::segment::SegmentName;

/// Where a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub segment: SegmentName,
    pub(super) offset: u32,
    pub(super) length: u32,
}
