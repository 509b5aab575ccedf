//! Reading variables and subtrees from a device, with its stored credential.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trapline_config::{OidRole, Problems, Quoted};
use trapline_engine::{Failure, Query};
use trapline_mib::{Mibs, Place};
use trapline_model::Oid;
use trapline_model::oid::Subtree;

use super::poll_error::PollError;
use crate::{ApplyError, Control, ReadError, names};

const MOST_OIDS: usize = 100;
/// A query ends by itself well before this, unless its requests cannot be sent.
const PATIENCE: Duration = Duration::from_secs(90);

/// OIDs are names or numbers.
pub enum ReadRequest {
    Get(Vec<String>),
    Walk { oid: String, after: Option<String>, limit: usize },
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Read {
    /// Records. One that stands for secrets has `masked`.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub items: Vec<Box<RawValue>>,
    pub missing: Vec<MissingVariable>,
    /// The walk was cut short by its limit or its time; give this as `after` to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Why the items are not all, where there is no way to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<PollError>,
    /// The same values as lines of a .snmprec file, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snmprec: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct MissingVariable {
    pub oid: String,
    #[serde(flatten)]
    pub error: PollError,
}

fn resolve(mibs: &Mibs, text: &str, role: OidRole) -> Result<(Subtree, Place), String> {
    names::fault(mibs, text, role).map_or(Ok(()), Err)?;
    let resolved = mibs.resolve(text).map_err(|error| error.to_string())?;
    let subtree = Subtree::from_arcs(&resolved.arcs).map_err(|error| error.to_string())?;
    Ok((subtree, resolved.place))
}

/// A scalar's name stands for its one instance.
fn variable(mibs: &Mibs, text: &str) -> Result<Oid, String> {
    let (subtree, place) = resolve(mibs, text, OidRole::Get)?;
    let instance: &[u32] = if place == Place::Scalar { &[0] } else { &[] };
    subtree.root().child(instance).ok_or_else(|| format!("{} is too long", Quoted(text)))
}

impl ReadRequest {
    fn query(&self, mibs: &Mibs) -> Result<Query, Problems> {
        match self {
            Self::Get(oids) if !(1..=MOST_OIDS).contains(&oids.len()) => {
                Err(Problems::one("oids", format_args!("give from 1 to {MOST_OIDS}")))
            }
            Self::Get(oids) => {
                let oids = oids.iter().map(|text| variable(mibs, text)).collect::<Result<_, _>>();
                oids.map(Query::Get).map_err(|fault| Problems::one("oids", fault))
            }
            Self::Walk { oid, after, limit } => {
                let resolved = resolve(mibs, oid, OidRole::Walk);
                let (subtree, _) = resolved.map_err(|fault| Problems::one("oid", fault))?;
                let inside = |text: &String| {
                    let oid = text.parse().ok().filter(|oid: &Oid| subtree.contains(oid.ber()));
                    oid.ok_or_else(|| {
                        Problems::one("after", "must be an OID below `oid`, in numbers")
                    })
                };
                let after = after.as_ref().map(inside).transpose()?;
                Ok(Query::Walk { subtree, after, limit: *limit as u64 })
            }
        }
    }
}

impl Control {
    /// Blocks until the device has answered, or has been given up on.
    pub fn read_agent(
        &self,
        name: &str,
        request: &ReadRequest,
        with_snmprec: bool,
    ) -> Result<Read, ReadError> {
        self.polled_here(name)?;
        let mibs = self.state.lock().library.mibs.clone();
        let query = request.query(&mibs).map_err(ApplyError::from)?;
        let (monitor, order) = match &query {
            Query::Get(oids) => ("snmp-get", oids.clone()),
            Query::Walk { .. } => ("snmp-walk", Vec::new()),
        };
        let answers =
            self.engine.query(name.into(), query).and_then(|it| it.recv_timeout(PATIENCE).ok());
        let mut answers = answers.ok_or_else(|| {
            ApplyError::Conflict("No request can be sent to this agent at the moment.".into())
        })?;
        answers.sort_as(&order);
        let (prefix, mut records) =
            (format!("{:012x}", fastrand::u64(..1 << 48)), self.json_records()?);
        for batch in answers.records(monitor) {
            records.add(&batch, &prefix, records.items.len() as u64)?;
        }
        let missing = answers.missing.iter().map(|(oid, reason)| MissingVariable {
            oid: oid.to_string(),
            error: Failure::from(*reason).into(),
        });
        Ok(Read {
            items: records.items,
            missing: missing.collect(),
            snmprec: with_snmprec.then(|| answers.snmprec()),
            next: answers.next.as_ref().map(Oid::to_string),
            error: answers.failure.clone().map(PollError::from),
        })
    }
}
