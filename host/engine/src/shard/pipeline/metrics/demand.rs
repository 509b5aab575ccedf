//! What the outputs want of one monitor.

use std::time::Duration;

use trapline_config::{Monitor, START_EVENT};
use trapline_model::{Feed, Subscription};
use wildmatch::WildMatch;

use crate::plan::Plan;

#[derive(Default)]
pub struct Demand {
    pub subscriptions: Vec<Subscription>,
    /// By feed.
    pushed: [bool; 3],
    /// It has a schedule, or is polled at the start.
    pub is_polled_unprompted: bool,
    /// A poll at any time goes against no schedule's window.
    pub may_read_again: bool,
}

impl Demand {
    pub fn new(subscriptions: Vec<Subscription>) -> Self {
        let is_pushed = |feed| subscriptions.iter().any(|one| one.feed == feed && !one.is_scraped);
        let pushed = [Feed::Values, Feed::Samples, Feed::NewsSamples].map(is_pushed);
        Self { subscriptions, pushed, ..Self::default() }
    }

    /// None if no output takes more of it than the news.
    pub fn of_monitor(name: &str, spec: &Monitor, plan: &Plan) -> Option<Self> {
        let takes = |one: &&Subscription| {
            one.monitors.iter().any(|glob| WildMatch::new(glob).matches(name))
        };
        let subscriptions = Vec::from_iter(plan.subscriptions.iter().filter(takes).cloned());
        subscriptions.first()?;
        let mut schedules = plan
            .schedules
            .iter()
            .filter(|(name, schedule)| spec.on.contains(schedule.event.as_ref().unwrap_or(name)));
        let starts = spec.on.iter().any(|event| &**event == START_EVENT);
        let is_scheduled = schedules.clone().next().is_some();
        Some(Self {
            is_polled_unprompted: starts || is_scheduled,
            may_read_again: starts
                || !is_scheduled
                || schedules.any(|(_, one)| one.window.is_none()),
            ..Self::new(subscriptions)
        })
    }

    #[inline]
    pub fn pushes(&self, feed: Feed) -> bool {
        self.pushed[feed as usize]
    }

    pub fn repeats(&self, feed: Feed, interval: Duration) -> bool {
        self.subscriptions
            .iter()
            .any(|one| (one.feed, one.repeat, one.is_scraped) == (feed, interval, false))
    }

    /// Each once.
    pub fn intervals(&self) -> Vec<Duration> {
        let pushed = self.subscriptions.iter().filter(|one| !one.is_scraped);
        let mut intervals = Vec::from_iter(pushed.map(|one| one.repeat));
        intervals.sort_unstable();
        intervals.dedup();
        intervals
    }

    /// Whether an output has come, which has none of the values that were read before.
    pub fn exceeds(&self, earlier: &Self) -> bool {
        let count = |demand: &Self, like: &Subscription| {
            let alike =
                |one: &&Subscription| (one.feed, one.is_scraped) == (like.feed, like.is_scraped);
            demand.subscriptions.iter().filter(alike).count()
        };
        self.subscriptions.iter().any(|one| count(self, one) > count(earlier, one))
    }
}
