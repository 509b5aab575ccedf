//! What the server and the client agree on, beside the types of the crates behind the API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Name, Problem};
use trapline_control::{Discovered, Role, ScanProgress};

/// The largest request body, which holds some 500,000 agents. Only a backup may be larger.
pub const MAX_BODY_BYTES: usize = 64 << 20;
/// It holds the passphrase of a backup, percent-encoded.
pub(crate) const PASSPHRASE_HEADER: &str = "Trapline-Passphrase";

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct List<T> {
    pub items: Vec<T>,
}

/// Some of the entries of one kind.
#[derive(Deserialize, Serialize)]
pub(crate) struct Page<E> {
    pub items: Vec<NamedEntry<E>>,
    pub total: usize,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Name>,
}

#[derive(Deserialize, Serialize)]
pub struct NamedEntry<E> {
    pub name: Name,
    #[serde(flatten)]
    pub entry: E,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MibFiles {
    /// The text of each upload, by name. Null deletes one.
    pub files: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ProfileFiles")]
pub struct LibraryFiles {
    /// The text of each file, by its path. In a request, null deletes one.
    pub files: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct RemovedModule {
    pub name: String,
    pub shadow: bool,
}

/// The data of one event of a scan. The last is its result, or an error.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ScanEvent {
    Progress(ScanProgress),
    Result(Discovered),
    Error(String),
}

/// An error, as in RFC 9457.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemDocument {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub detail: String,
    /// The first 100 faults.
    pub errors: Vec<Problem>,
    /// How many more there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors_omitted: Option<usize>,
    /// The check that a module failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}
