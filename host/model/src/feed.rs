//! What outputs can take in place of the news.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    /// Every value that was read or computed, as a record.
    Values,
    /// The same for a metric output: each under the name and labels of its series, with rising
    /// times, and marked when the series ends.
    Samples,
    /// What the filters pass, likewise.
    NewsSamples,
}

/// What one output takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub feed: Feed,
    /// Globs.
    pub monitors: Vec<Box<str>>,
    pub repeat: Duration,
    /// It asks for the latest values, and is sent none.
    pub is_scraped: bool,
}
