//! A batch with its place in a queue.

use std::sync::Arc;

use trapline_model::Batch;

#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    pub records: Arc<Batch>,
    /// Its place in the order of the whole queue.
    pub number: u64,
    /// The two parts of the `id` of its first record.
    pub id_prefix: u64,
    pub first_id: u64,
}

impl Queued {
    pub fn id_prefix(&self) -> String {
        format!("{:012x}", self.id_prefix)
    }
}
