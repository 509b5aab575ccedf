//! What an output takes.

use trapline_config::{Destination, Output, Take};
use trapline_model::{Feed, Subscription};
use trapline_sandbox::Module;

/// None for one that takes the news as records, as most do.
pub fn subscription(output: &Output, formatter: Option<&Module>) -> Option<Subscription> {
    let formatter = formatter.filter(|_| output.formatter().is_some());
    let is_scraped = output.destination == Destination::Scrape;
    let of_metrics =
        is_scraped || formatter.is_some_and(|one| one.description().has_trait("metrics"));
    let feed = match (output.take, of_metrics) {
        (Some(Take::All) | None, true) => Feed::Samples,
        (Some(Take::News), true) => Feed::NewsSamples,
        (Some(Take::All), false) => Feed::Values,
        (Some(Take::News) | None, false) => return None,
    };
    Some(Subscription {
        feed,
        monitors: output.monitors.clone(),
        repeat: output.repeat,
        is_scraped,
    })
}
