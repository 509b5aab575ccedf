//! Which outputs get a monitor's records.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::batch::Kind;
use trapline_model::{Batch, Feed, Name};

use crate::Delivery;

/// An output that takes a monitor's records.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Taker {
    pub name: String,
    /// `news` is what the filters pass, and `all` every value.
    pub takes: String,
    /// Why it is not delivering, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Delivery {
    /// With no errors, which are in the status. Outputs of metrics take only values.
    pub fn takers(&self, monitor: &Name, kind: Kind) -> Vec<Taker> {
        let sample = Batch { kinds: vec![kind as u8], ..Batch::new(monitor.clone(), 0) };
        let routes = self.routes.read();
        let takers =
            routes.outputs.iter().filter(|route| route.wants(&sample)).filter_map(|route| {
                let takes = match (kind, route.subscription.as_ref().map(|own| own.feed)) {
                    (Kind::Value, Some(Feed::Values | Feed::Samples)) => "all",
                    (Kind::Value, _) | (_, None | Some(Feed::Values)) => "news",
                    _ => return None,
                };
                Some(Taker { name: route.name.clone(), takes: takes.into(), error: None })
            });
        takers.collect()
    }
}
