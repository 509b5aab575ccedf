//! Scrapes, and the targets that Prometheus is to make them of.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use trapline_config::Quoted;
use trapline_delivery::Scraper;
use trapline_sandbox::Fault;

use crate::Control;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScrapeError {
    #[error("there is no output {} of the type `scrape`", Quoted(.0))]
    NoOutput(String),
    #[error("there is no agent {}", Quoted(.0))]
    NoAgent(String),
    /// With the host and port of that node's API.
    #[error("another node polls this agent")]
    Elsewhere(String),
    #[error("no node polls this agent at the moment")]
    Unowned,
    #[error("this node polls nothing, since it has no lease; its values would be out of date")]
    NoLease,
    #[error("the formatter failed: {0}")]
    Formatter(#[from] Fault),
}

/// As `http_sd_configs` takes it.
#[derive(Serialize, JsonSchema)]
pub struct ScrapeTarget {
    /// The API of the node that polls the agent.
    targets: Vec<String>,
    labels: BTreeMap<&'static str, String>,
}

impl Control {
    pub fn scraper(&self, output: &str) -> Result<Arc<Scraper>, ScrapeError> {
        self.delivery.scraper(output).ok_or_else(|| ScrapeError::NoOutput(output.into()))
    }

    /// Call before a scrape.
    pub fn check_polling(&self) -> Result<(), ScrapeError> {
        self.engine.may_poll().then_some(()).ok_or(ScrapeError::NoLease)
    }

    pub fn scrape_agent(&self, scraper: &Scraper, agent: &str) -> Result<Vec<u8>, ScrapeError> {
        let Some(batches) = self.engine.scrape_agent(scraper.subscription.clone(), agent.into())
        else {
            let config = self
                .engine
                .agent(agent.into())
                .ok_or_else(|| ScrapeError::NoAgent(agent.into()))?;
            // An error would make Prometheus call a paused agent down.
            if !config.enabled {
                return Ok(Vec::new());
            }
            let apis = self.cluster.as_ref().map(|cluster| cluster.apis());
            let other = apis
                .as_ref()
                .and_then(|apis| apis.of(agent, &config).filter(|api| *api != apis.own));
            return Err(
                other.map_or(ScrapeError::Unowned, |api| ScrapeError::Elsewhere(api.into()))
            );
        };
        let mut exposition = scraper.begin();
        let text = exposition.write(&batches)?;
        exposition.finish();
        Ok(text)
    }

    /// Gives `deliver` the text of all agents that this node polls, in parts, until it returns false.
    pub fn scrape_all(
        &self,
        scraper: &Scraper,
        mut deliver: impl FnMut(Vec<u8>) -> bool,
    ) -> Result<(), ScrapeError> {
        let (mut exposition, mut outcome) = (scraper.begin(), Ok(()));
        self.engine.scrape_all(&scraper.subscription, |batches| match exposition.write(&batches) {
            Ok(text) => text.is_empty() || deliver(text),
            Err(fault) => {
                outcome = Err(fault.into());
                false
            }
        });
        exposition.finish();
        outcome
    }

    /// `path` is that of the scrapes, and `host` is how the caller has reached this node.
    pub fn scrape_targets(&self, path: &str, host: &str) -> Vec<ScrapeTarget> {
        let (apis, mut targets) =
            (self.cluster.as_ref().map(|cluster| cluster.apis()), BTreeMap::new());
        self.engine.survey(|agent| {
            if !agent.config.enabled {
                return;
            }
            let owner = apis.as_ref().and_then(|apis| apis.of(&agent.name, &agent.config));
            let own = |wanted| {
                agent.config.labels.iter().find(|&(key, _)| key == wanted).map(|(_, value)| value)
            };
            let labels = [
                ("__metrics_path__", path),
                ("__param_target", &agent.name),
                ("instance", own("instance").unwrap_or(&agent.name)),
            ];
            let labels = labels.map(|(key, value)| (key, value.into())).into();
            targets.insert(
                agent.name.clone(),
                ScrapeTarget { targets: vec![owner.unwrap_or(host).into()], labels },
            );
        });
        targets.into_values().collect()
    }
}
