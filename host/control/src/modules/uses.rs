//! Where a configuration names a module, and whether the module fits there.

use serde_json::Value;
use trapline_config::{Config, Name, Problems, Role};
use trapline_sandbox::{Module, ParamError, World};

use super::ModuleError;

pub fn filters_in_use(config: &Config) -> impl Iterator<Item = &Name> + Clone {
    let of_values = config.monitors.values().flat_map(|monitor| monitor.modules());
    let of_traps = config.trap_monitors.values().flat_map(|monitor| &monitor.filters);
    of_values.chain(of_traps).map(|filter| &filter.module)
}

/// One place in the configuration that names a module.
pub struct Use<'a> {
    pub path: String,
    pub role: Role,
    pub params: &'a Value,
}

pub fn uses<'a>(config: &'a Config, module: &str) -> Vec<Use<'a>> {
    let of_values = config.monitors.iter().flat_map(|(name, one)| {
        [("transforms", &one.transforms), ("filters", &one.filters)]
            .map(|uses| ("monitors", name, Role::ValueFilter, uses))
    });
    let of_traps = config
        .trap_monitors
        .iter()
        .map(|(name, one)| ("trap-monitors", name, Role::TrapFilter, ("filters", &one.filters)));
    let filters = of_values.chain(of_traps).flat_map(|(kind, name, role, (key, filters))| {
        let named = filters.iter().enumerate().filter(|(_, filter)| &*filter.module == module);
        named.map(move |(at, filter)| Use {
            path: format!("{kind}.{name}.{key}[{at}]"),
            role,
            params: &filter.params,
        })
    });
    let outputs = config.outputs.iter().filter(|(_, output)| output.formatter() == Some(module));
    filters
        .chain(outputs.map(|(name, output)| Use {
            path: format!("outputs.{name}"),
            role: Role::Formatter,
            params: &output.params,
        }))
        .collect()
}

pub fn check_role(name: &str, module: &Module, role: Role) -> Result<(), String> {
    let has = |word| module.description().has_trait(word);
    let fault = match (role, module.world()) {
        (Role::Formatter, World::Formatter) => return Ok(()),
        (Role::Formatter, World::Filter) => "is a filter, not a formatter",
        (_, World::Formatter) => "is a formatter, not a filter",
        (Role::ValueFilter, _) if has("traps-only") => {
            "filters only traps; use it in a trap monitor"
        }
        (Role::TrapFilter, _) if has("values-only") => {
            "filters only polled values; use it in a monitor"
        }
        _ => return Ok(()),
    };
    Err(format!("{name:?} {fault}"))
}

pub fn check_uses(name: &str, module: &Module, uses: &[Use<'_>]) -> Result<(), ModuleError> {
    let (mut check, mut problems) = ("parameters", Problems::default());
    for Use { path, role, params } in uses {
        if let Err(message) = check_role(name, module, *role) {
            check = "world";
            problems.add(path, format_args!("the new {message}"));
            continue;
        }
        for ParamError { path: key, message } in module.check_params(params) {
            problems.add(format!("{path}.params.{key}").trim_end_matches('.'), message);
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(ModuleError::Unfit(check, problems)) }
}
