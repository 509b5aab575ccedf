//! Checks what a component says that it is and needs, before any of it runs.

use wasmtime::component::Component;

use crate::error::LoadError;

const PACKAGE: &str = "trapline:plugin/";
/// The major and minor version of `wit/`. A module may be of an earlier minor version.
const VERSION: (u32, u32) = (1, 1);
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Gives the likely cause where the compiler would only name a byte.
pub(crate) fn check_header(bytes: &[u8]) -> Result<(), LoadError> {
    let cause = match bytes {
        _ if bytes.starts_with(CORE_MODULE) => {
            "it is a core module; `trapline module build` makes a component of one"
        }
        [0, b'a', b's', b'm', ..] => return Ok(()),
        _ => "it is not WebAssembly at all",
    };
    Err(LoadError::NotComponent(cause.into()))
}

pub(crate) fn check_exports(component: &Component) -> Result<(), LoadError> {
    let kind = component.component_type();
    let names: Vec<_> = kind.exports(component.engine()).map(|(name, _)| name).collect();
    let ours = names.iter().filter_map(|name| name.strip_prefix(PACKAGE));
    let versions: Vec<_> = ours
        .map(|name| name.split_once('@').unwrap_or((name, "no version")))
        .filter(|(interface, _)| ["filtering", "formatting"].contains(interface))
        .collect();
    let [(_, version)] = versions[..] else {
        let exports = if names.is_empty() {
            "nothing".into()
        } else {
            names[..names.len().min(5)].join(", ")
        };
        return Err(LoadError::World(format!(
            "it must be either a filter or a formatter of trapline:plugin, but it exports {exports}"
        )));
    };
    let mut numbers = version.split('.').map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor)))
            if major == VERSION.0 && (0..=VERSION.1).contains(&minor) =>
        {
            Ok(())
        }
        _ => Err(LoadError::Version(format!(
            "it is built for trapline:plugin@{version}, and this host has {}.{}",
            VERSION.0, VERSION.1
        ))),
    }
}
