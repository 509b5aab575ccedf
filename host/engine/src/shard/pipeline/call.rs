use trapline_model::Batch;
use trapline_model::time::Micros;

/// What a filter is asked.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    /// With the series of each row, and the batch's clock offset.
    Process(&'a Batch, &'a [u32], Micros),
    Retire(&'a [u32]),
    /// If it has asked to be woken by now.
    Wake,
    Close,
}
