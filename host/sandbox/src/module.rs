//! A compiled, checked module, from which instances are made.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmtime::component::InstancePre;

use crate::bindings::{computing, filtering, formatting, types};
use crate::capacity::{Claim, Permit};
use crate::comparison::Comparison;
use crate::error::{Fault, LoadError};
use crate::filter::{FilterInstance, Place};
use crate::formatter::FormatterInstance;
use crate::guest::{Guest, MAX_MEMORIES, SLOW_CALL_TIME, State};
use crate::health::Health;
use crate::instance::Instance;
use crate::limits::Limits;
use crate::log::{Log, LogLine, shorten};
use crate::params::{self, ParamError};
use crate::sharing::Pools;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum World {
    Filter,
    Formatter,
}

/// What a module says about itself.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub about: String,
    pub params_schema: serde_json::Value,
    pub traits: Vec<String>,
}

impl Description {
    pub fn has_trait(&self, name: &str) -> bool {
        self.traits.iter().any(|known| known == name)
    }
}

enum Exports {
    Filter(filtering::GuestIndices),
    Formatter(formatting::GuestIndices),
}

impl Exports {
    fn world(&self) -> World {
        match self {
            Self::Filter(_) => World::Filter,
            Self::Formatter(_) => World::Formatter,
        }
    }
}

/// All that it takes to start an instance.
struct Code {
    pre: InstancePre<State>,
    exports: Exports,
    /// The optional interface of a filter.
    computing: Option<computing::GuestIndices>,
    /// The linear memories of one instance.
    memories: u64,
    limits: Limits,
    log: Arc<Log>,
    health: Arc<Health>,
}

pub struct Module {
    code: Code,
    description: Description,
    validator: jsonschema::Validator,
    comparison: Comparison,
    pools: Pools,
}

impl Module {
    pub(crate) fn new(
        name: &str,
        pre: InstancePre<State>,
        limits: impl FnOnce(World) -> Limits,
    ) -> Result<Self, LoadError> {
        let exports = filtering::GuestIndices::new(&pre)
            .map(Exports::Filter)
            .or_else(|_| formatting::GuestIndices::new(&pre).map(Exports::Formatter))
            .map_err(|_| LoadError::World("its export lacks functions of its interface".into()))?;
        let limits = limits(exports.world());
        let resources = pre.component().resources_required();
        let code = Code {
            computing: computing::GuestIndices::new(&pre).ok(),
            pre,
            exports,
            memories: resources.map_or(MAX_MEMORIES, |needed| needed.num_memories).into(),
            limits,
            log: Arc::new(Log::new(name, limits.log_rate)),
            health: Arc::default(),
        };
        let said = code.describe()?;
        let (params_schema, validator) =
            params::compile(&said.params_schema).map_err(LoadError::Schema)?;
        let [name, version, about] = [said.name, said.version, said.about].map(shorten);
        let traits = said.traits.into_iter().take(32).map(shorten).collect();
        Ok(Self {
            code,
            description: Description { name, version, about, params_schema, traits },
            validator,
            comparison: Comparison::default(),
            pools: Pools::default(),
        })
    }

    pub fn world(&self) -> World {
        self.code.exports.world()
    }

    pub fn limits(&self) -> Limits {
        self.code.limits
    }

    /// As it was loaded, which need not be what it calls itself.
    pub(crate) fn name(&self) -> &str {
        self.code.log.module()
    }

    pub(crate) fn memories(&self) -> u64 {
        self.code.memories
    }

    pub(crate) fn shares(&self) -> bool {
        self.description.has_trait("shares-instance")
    }

    /// Whether it wants whole polls, and their [`Grouping`](crate::Grouping).
    pub fn sees_table_rows(&self) -> bool {
        self.code.computing.is_some() && self.description.has_trait("sees-table-rows")
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub fn health(&self) -> &Health {
        &self.code.health
    }

    /// For a candidate: how it differs from the version that it shadows.
    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    /// For a fault at work, as against a refusal of parameters.
    pub fn note_fault(&self, fault: &Fault) {
        if matches!(fault, Fault::Shared(_) | Fault::NoRoom(_)) {
            self.code.health.excuse();
        }
        // The use that caused it has noted it.
        if !matches!(fault, Fault::Shared(_)) {
            self.code.health.note_fault(fault);
            self.code.log.write_fault(fault.to_string());
        }
    }

    /// The latest lines, oldest first.
    pub fn log_lines(&self) -> Vec<LogLine> {
        self.code.log.lines()
    }

    /// Every error that the schema finds or, if it finds none, what the module itself objects to.
    pub fn check_params(&self, params: &serde_json::Value) -> Vec<ParamError> {
        let errors = params::check(&self.validator, &self.description.params_schema, params);
        if !errors.is_empty() {
            return errors;
        }
        let refusal = match self.world() {
            // With no permit, so that a configuration can be mended while there is no room.
            World::Filter => {
                self.filter_json(params).and_then(|json| self.code.configured(&json, None)).err()
            }
            World::Formatter => self.formatter(params).err(),
        };
        refusal
            .map(|fault| ParamError { path: String::new(), message: fault.to_string() })
            .into_iter()
            .collect()
    }

    /// The names of the values that leave the filter, given those that come in. None if it does
    /// not say.
    pub fn names_after(
        &self,
        params: &serde_json::Value,
        names: &[String],
    ) -> Result<Option<Vec<String>>, ParamError> {
        if self.code.computing.is_none() {
            return Ok(None);
        }
        self.filter_json(params)
            .and_then(|json| self.code.configured(&json, None)?.names_after(names))
            .map_err(|fault| params::place(&fault.to_string(), params))
    }

    /// A new use of the filter. Call it on the thread that will run the use.
    pub fn filter(&self, params: &serde_json::Value) -> Result<FilterInstance, Fault> {
        let (json, code) = (self.filter_json(params)?, &self.code);
        let permit = |claim| Permit::take(code.memories, claim);
        let own = |permit, count| {
            let instance = code.configured(&json, Some(permit))?.into();
            Ok::<_, Fault>(Place::Own { instance, _count: count })
        };
        let place = if !self.shares() {
            own(permit(Claim::Own)?, None)?
        } else if let Some(count) = self.pools.count_own()
            && let Ok(permit) = permit(Claim::Own)
        {
            own(permit, Some(count))?
        } else {
            let start = || code.start_filter(Some(permit(Claim::Shared)?));
            Place::Shared(self.pools.share(&json, start)?)
        };
        Ok(FilterInstance::new(place, code.limits.output, self.sees_table_rows()))
    }

    /// A module that shares would take anything but an object for a command.
    fn filter_json(&self, params: &serde_json::Value) -> Result<String, Fault> {
        if self.shares() && !params.is_object() {
            return Err(Fault::Refused("parameters must be a JSON object".into()));
        }
        Ok(params.to_string())
    }

    pub fn formatter(&self, params: &serde_json::Value) -> Result<FormatterInstance, Fault> {
        let (guest, exports) = self.code.start_formatter()?;
        FormatterInstance::configure(guest, exports, &params.to_string())
    }
}

impl Code {
    fn configured(&self, params: &str, permit: Option<Permit>) -> Result<Instance, Fault> {
        let mut instance = self.start_filter(permit)?;
        instance.configure(params)?.map(|()| instance)
    }

    fn start_filter(&self, permit: Option<Permit>) -> Result<Instance, Fault> {
        let Exports::Filter(indices) = &self.exports else {
            return Err(Fault::Refused("it is not a filter".into()));
        };
        let (mut guest, instance) =
            Guest::start(&self.pre, self.limits, self.log.clone(), self.health.clone())?;
        let exports = guest.call(|store| indices.load(store, &instance))?;
        let computing = self.computing.as_ref();
        let computing = computing.map(|indices| guest.call(|store| indices.load(store, &instance)));
        Ok(Instance { guest, exports, computing: computing.transpose()?, _permit: permit })
    }

    fn start_formatter(&self) -> Result<(Guest, formatting::Guest), Fault> {
        let Exports::Formatter(indices) = &self.exports else {
            return Err(Fault::Refused("it is not a formatter".into()));
        };
        let (mut guest, instance) =
            Guest::start(&self.pre, self.limits, self.log.clone(), self.health.clone())?;
        guest.call(|store| indices.load(store, &instance)).map(|exports| (guest, exports))
    }

    fn describe(&self) -> Result<types::Description, Fault> {
        if let Exports::Filter(_) = self.exports {
            let Instance { mut guest, exports, .. } = self.start_filter(None)?;
            guest.call_within(SLOW_CALL_TIME, |store| exports.call_describe(store))
        } else {
            let (mut guest, exports) = self.start_formatter()?;
            guest.call_within(SLOW_CALL_TIME, |store| exports.call_describe(store))
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.description.name, self.description.version)
    }
}
