//! Where a backlog is heading.

use trapline_model::time::{Micros, SECOND};

/// The weight of each second's change against the trend so far.
const SMOOTHING: f64 = 0.25;
/// A longer gap means that the queue was empty.
const LONGEST_GAP: Micros = 60 * SECOND;

#[derive(Default)]
pub struct Forecast {
    latest: Option<(Micros, [f64; 3])>,
    /// Records, bytes and chunks a second.
    growth: Option<[f64; 3]>,
}

impl Forecast {
    pub fn next_sample(&self) -> Micros {
        self.latest.map_or(0, |(time, _)| time + SECOND)
    }

    pub fn sample(&mut self, now: Micros, sizes: [u64; 3]) {
        if now < self.next_sample() {
            return;
        }
        let (records, sizes) = (sizes[0], sizes.map(|size| size as f64));
        let before = self
            .latest
            .replace((now, sizes))
            .filter(|(then, _)| records > 0 && now - then < LONGEST_GAP);
        self.growth = before.map(|(then, old)| {
            [0, 1, 2].map(|at| {
                let change = (sizes[at] - old[at]) * SECOND as f64 / (now - then) as f64;
                // A turn, as when the consumer comes back, shows at once.
                let trend = self
                    .growth
                    .map(|trend| trend[at])
                    .filter(|trend| trend * change >= 0.0 && *trend != 0.0);
                trend.map_or(change, |trend| trend + SMOOTHING * (change - trend))
            })
        });
    }

    /// None unless the backlog is shrinking.
    pub fn seconds_until_empty(&self, records: u64) -> Option<u64> {
        if records == 0 { Some(0) } else { seconds(records, -self.growth?[0]) }
    }

    /// Takes the room that is left. None unless it is growing.
    pub fn seconds_until_full(&self, bytes: u64, chunks: u64) -> Option<u64> {
        let growth = self.growth?;
        [seconds(bytes, growth[1]), seconds(chunks, growth[2])].into_iter().flatten().min()
    }
}

fn seconds(distance: u64, speed: f64) -> Option<u64> {
    (speed >= 0.01).then(|| (distance as f64 / speed).ceil() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_an_outage_and_the_replay() {
        let mut forecast = Forecast::default();
        (1..=10).for_each(|second| {
            forecast.sample(second * SECOND, [100, 2000, 1].map(|growth| growth * second as u64))
        });
        assert_eq!(
            (forecast.seconds_until_full(80_000, 999), forecast.seconds_until_empty(1000)),
            (Some(40), None)
        );
        assert_eq!(forecast.seconds_until_full(80_000, 7), Some(7));
        forecast.sample(11 * SECOND, [800, 16_000, 8]);
        assert_eq!(
            (forecast.seconds_until_full(84_000, 999), forecast.seconds_until_empty(800)),
            (None, Some(4))
        );
    }
}
