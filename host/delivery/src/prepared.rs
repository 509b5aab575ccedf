//! Opens an output, so that one that cannot work is refused before anything changes.

use std::sync::Arc;

use trapline_config::{Destination, Output};
use trapline_model::Subscription;
use trapline_sandbox::Module;

use crate::dead_letters::DeadLetters;
use crate::formatting::{Formatters, Formatting};
use crate::repeats::Repeater;
use crate::sinks::{self, OpenError};
use crate::transmitter::Transmitter;
use crate::writer::Writer;
use crate::{Delivery, Scraper, subscription};

/// An output that is known to work, and has written nothing yet.
pub struct Prepared {
    pub(crate) name: String,
    pub(crate) output: Arc<Output>,
    /// None for a scrape, and for a stream, whose subscribers bring their own.
    pub(crate) transmitter: Option<Box<dyn Transmitter>>,
    pub(crate) subscription: Option<Subscription>,
    pub(crate) scraper: Option<Arc<Scraper>>,
    pub(crate) unopened: Option<String>,
}

impl Prepared {
    fn new(name: &str, output: Arc<Output>, formatter: Option<&Module>) -> Self {
        let subscription = subscription(&output, formatter);
        Self {
            name: name.into(),
            output,
            transmitter: None,
            subscription,
            scraper: None,
            unopened: None,
        }
    }

    /// One that does not work, and so keeps its records until it is installed again.
    pub fn unopened(
        name: &str,
        output: Arc<Output>,
        formatter: Option<&Module>,
        cause: String,
    ) -> Self {
        Self { unopened: Some(cause), ..Self::new(name, output, formatter) }
    }
}

impl Delivery {
    pub fn prepare(
        &self,
        name: &str,
        output: Arc<Output>,
        Formatters { current, candidate, json }: Formatters,
    ) -> Result<Prepared, OpenError> {
        let mut prepared = Prepared::new(name, output.clone(), Some(&current));
        if let Some(subscription) = prepared.subscription.clone().filter(|one| one.is_scraped) {
            prepared.scraper = Some(Scraper::new(subscription, current, &output.params)?.into());
            return Ok(prepared);
        } else if matches!(output.destination, Destination::Flight { .. }) {
            return Ok(prepared);
        }
        let formatting = Formatting::new(current, candidate, &output.params)?;
        let endpoint = sinks::open(&output, &formatting.framing, &self.settings, &self.collector)?;
        let mut writer = Writer::new(formatting, endpoint);
        writer.dead_letters =
            Some(DeadLetters::new(self.settings.data_dir.join("dead-letter").join(name), json));
        let transmitter: Box<dyn Transmitter> = match &output.destination {
            Destination::Alertmanager(spec) => {
                Box::new(Repeater::new(writer, &output, spec, self.collector.clone()))
            }
            _ => Box::new(writer),
        };
        Ok(Prepared { transmitter: Some(transmitter), ..prepared })
    }
}
