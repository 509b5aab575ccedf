//! Takes a feed as Prometheus would, and is as strict.

use std::collections::BTreeMap;
use std::time::Duration;

use trapline_model::batch::{Record, flag};
use trapline_model::time::Micros;
use trapline_model::{Feed, Subscription};

use crate::lab::Lab;

pub struct Consumer {
    pub subscription: Subscription,
    /// Each sample's millisecond, and its value unless it is a marker.
    pub series: BTreeMap<String, Vec<(Micros, Option<String>)>>,
}

/// `NAME{AGENT,MONITOR,FILTER,INDEX,KEY=VALUE}`, less what is empty.
pub fn series_of(record: Record<'_>, (monitor, filter): (&str, &str)) -> String {
    let own = [record.agent(), monitor, filter, record.index()].map(String::from);
    let labels = record.labels().map(|(key, value)| format!("{key}={value}"));
    let parts = Vec::from_iter(own.into_iter().filter(|part| !part.is_empty()).chain(labels));
    let name = if record.name().is_empty() { record.oid() } else { record.name() };
    format!("{name}{{{}}}", parts.join(","))
}

impl Consumer {
    pub fn new(lab: &mut Lab, feed: Feed, repeat: u64) -> Self {
        let repeat = Duration::from_secs(repeat);
        let subscription =
            Subscription { feed, monitors: vec!["*".into()], repeat, is_scraped: false };
        lab.replan(|plan| plan.subscriptions.push(subscription.clone()));
        Self { subscription, series: BTreeMap::new() }
    }

    /// Text counts as part of its series, as with `text-as-info`.
    pub fn take(&mut self, lab: &Lab) -> &Self {
        let Subscription { feed, repeat, .. } = self.subscription;
        for (batch, own, interval) in std::mem::take(&mut *lab.sink.published.lock().unwrap()) {
            assert!(batch.is_sound());
            for record in
                batch.records().filter(|_| own == feed && interval.is_none_or(|one| one == repeat))
            {
                let (mut series, value) =
                    (series_of(record, (&batch.monitor, &batch.filter)), record.value());
                if value.as_f64().is_none() {
                    series += &value.to_string();
                }
                let (time, samples) =
                    (record.time() / 1000, self.series.entry(series.clone()).or_default());
                assert!(
                    samples.last().is_none_or(|last| last.0 < time),
                    "{series} at {time}: {samples:?}"
                );
                let has_ended = record.flags() & flag::ENDED != 0;
                assert!(
                    !has_ended || samples.last().is_some_and(|last| last.1.is_some()),
                    "{series} ends unbegun"
                );
                samples.push((time, (!has_ended).then(|| value.to_string())));
            }
        }
        self
    }

    /// Those that begin so and have not ended, each with its value.
    pub fn live(&self, prefix: &str) -> Vec<String> {
        let own = self.series.iter().filter(|(series, _)| series.starts_with(prefix));
        own.filter_map(|(series, samples)| {
            Some(format!("{series} {}", samples.last()?.1.as_ref()?))
        })
        .collect()
    }

    /// Seconds between its samples.
    pub fn gaps(&self, series: &str) -> Vec<Micros> {
        self.series[series].windows(2).map(|pair| (pair[1].0 - pair[0].0 + 500) / 1000).collect()
    }
}
