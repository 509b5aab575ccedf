//! A method for each route that a command calls.

use serde_json::{Map, Value};
use trapline_config::Kind;
use trapline_control::{
    AgentCheck, Applied, Caller, ChangedMibs, Deployed, Enabled, Fleet, Imported, MibListing,
    ModuleInspection, Restored, RevisionWithDiff, Revisions, Search, Status, Token,
};
use trapline_control::{ChangedLibrary, LibraryListing};
use trapline_delivery::{Affected, Backlog, TailFilter};
use trapline_discovery::Options;
use trapline_mib::Lookup;
use trapline_sandbox::LogLine;
use ureq::http::Method;

use super::error::Result;
use super::reply::{Records, Reply};
use super::request::{Request, named};
use super::transport::Client;
use crate::messages::{LibraryFiles, List, MibFiles, NamedEntry, NewToken, Page, RemovedModule};

/// The longest that a collector gives.
const PAGE_LENGTH: usize = 10_000;

/// An entry as a document has it. Its secrets are masked, so it is no valid entry.
pub type EntryKeys = Map<String, Value>;

/// As a user writes them; the collector reads and checks them. One that is absent stays as it was.
#[derive(Default)]
pub struct ModuleLimits {
    pub memory: Option<String>,
    pub time: Option<String>,
    pub output: Option<String>,
    pub log_rate: Option<String>,
}

/// The configuration and its history.
impl Client {
    /// The document is TOML or JSON.
    pub fn apply(&self, document: &[u8], dry_run: bool, prune: bool) -> Result<Reply<Applied>> {
        self.call(
            Request::post("/v1/apply").with("dry-run", dry_run).with("prune", prune).body(document),
        )
    }

    /// What an apply would change, with each entry before and after.
    pub fn compare(&self, document: &[u8], prune: bool) -> Result<Reply<Applied>> {
        let request = Request::post("/v1/apply").with("dry-run", true).with("detail", true);
        self.call(request.with("prune", prune).body(document))
    }

    pub fn enable_sets(
        &self,
        names: &[&str],
        replace: bool,
        dry_run: bool,
    ) -> Result<Reply<Enabled>> {
        let request = Request::post("/v1/sets/enable").with("sets", names.join(","));
        self.call(request.with("replace", replace).with("dry-run", dry_run))
    }

    pub fn import(&self, csv: &[u8], options: Options, dry_run: bool) -> Result<Reply<Imported>> {
        let request = Request::post("/v1/import").with("dry-run", dry_run);
        let request = request.with_any("credential", options.credential);
        self.call(request.with_any("charset", options.charset).body(csv))
    }

    pub fn config(&self) -> Result<Reply<Map<String, Value>>> {
        self.call(Request::get("/v1/config"))
    }

    pub fn config_as_toml(&self) -> Result<Vec<u8>> {
        self.download(Request::get("/v1/config").with("format", "toml"))
    }

    /// Those of every page, in order of name.
    pub fn entries(&self, kind: Kind) -> Result<Vec<NamedEntry<EntryKeys>>> {
        let (mut entries, mut after) = (Vec::new(), None);
        loop {
            let request =
                Request::get(format!("/v1/{}", kind.list_key())).with("limit", PAGE_LENGTH);
            let page: Page<EntryKeys> = self.call(request.with_any("after", after))?.read()?;
            entries.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(entries);
            }
        }
    }

    pub fn entry(&self, kind: Kind, name: &str) -> Result<Reply<EntryKeys>> {
        self.call(Request::get(named(kind.key(), name)?))
    }

    pub fn delete_entry(&self, kind: Kind, name: &str, dry_run: bool) -> Result<Reply<Applied>> {
        self.call(Request::delete(named(kind.key(), name)?).with("dry-run", dry_run))
    }

    pub fn revisions(&self, limit: usize) -> Result<Reply<Revisions>> {
        self.call(Request::get("/v1/revisions").with("limit", limit))
    }

    /// With its first `limit` changes.
    pub fn revision(&self, revision: u64, limit: usize) -> Result<Reply<RevisionWithDiff>> {
        self.call(Request::get(format!("/v1/revisions/{revision}")).with("limit", limit))
    }

    pub fn roll_back(&self, revision: u64, dry_run: bool) -> Result<Reply<Applied>> {
        self.call(
            Request::post(format!("/v1/revisions/{revision}/rollback")).with("dry-run", dry_run),
        )
    }

    pub fn back_up(&self, passphrase: &[u8]) -> Result<Vec<u8>> {
        self.download(Request::post("/v1/backup").passphrase(passphrase))
    }

    pub fn restore(
        &self,
        backup: &[u8],
        passphrase: &[u8],
        dry_run: bool,
    ) -> Result<Reply<Restored>> {
        let request = Request::post("/v1/restore").with("dry-run", dry_run);
        self.call(request.passphrase(passphrase).body(backup))
    }
}

/// How the collector and its agents are doing.
impl Client {
    pub fn status(&self) -> Result<Reply<Status>> {
        self.call(Request::get("/v1/status"))
    }

    pub fn reset_status(&self) -> Result<Reply<Status>> {
        self.call(Request::post("/v1/status/reset"))
    }

    pub fn cluster(&self) -> Result<Reply<trapline_cluster::Status>> {
        self.call(Request::get("/v1/cluster"))
    }

    pub fn search_agents(&self, search: &Search) -> Result<Reply<Fleet>> {
        let Search { words, state, slowest_first, offset, limit } = search;
        let state = serde_json::to_value(state).map_err(|error| self.invalid(error))?;
        let request = Request::get("/v1/fleet").with("q", words).with_any("state", state.as_str());
        let request = request.with("sort", if *slowest_first { "rtt" } else { "name" });
        self.call(request.with("offset", offset).with("limit", limit))
    }

    pub fn check_agent(&self, name: &str) -> Result<Reply<AgentCheck>> {
        self.call(Request::post(named("agents", name)? + "/check"))
    }

    pub fn tail(&self, TailFilter { monitor, agent, kind }: TailFilter) -> Result<Records> {
        let request = Request::get("/v1/tail").with_any("monitor", monitor);
        self.stream(request.with_any("agent", agent).with_any("kind", kind))
    }
}

/// Backlogs.
impl Client {
    pub fn backlogs(&self) -> Result<Reply<List<Backlog>>> {
        self.call(Request::get("/v1/backlogs"))
    }

    pub fn retry_backlog(&self, name: &str) -> Result<Reply<Affected>> {
        self.call(Request::post(named("backlogs", name)? + "/retry"))
    }

    pub fn move_backlog(&self, name: &str, to: &str) -> Result<Reply<Affected>> {
        self.call(Request::post(named("backlogs", name)? + "/move").with("to", to))
    }

    pub fn discard_backlog(&self, name: &str, only_rejected: bool) -> Result<Reply<Affected>> {
        self.call(Request::delete(named("backlogs", name)?).with("rejected", only_rejected))
    }
}

/// Modules. With `shadow`, a call is about the candidate.
impl Client {
    pub fn modules(&self) -> Result<Reply<List<ModuleInspection>>> {
        self.call(Request::get("/v1/modules"))
    }

    pub fn module(&self, name: &str) -> Result<Reply<ModuleInspection>> {
        self.call(Request::get(named("modules", name)?))
    }

    pub fn module_log(&self, name: &str, shadow: bool) -> Result<Reply<List<LogLine>>> {
        self.call(Request::get(named("modules", name)? + "/logs").with("shadow", shadow))
    }

    pub fn deploy_module(
        &self,
        name: &str,
        component: &[u8],
        limits: ModuleLimits,
        shadow: bool,
    ) -> Result<Reply<Deployed>> {
        let ModuleLimits { memory, time, output, log_rate } = limits;
        let request = Request::new(Method::PUT, named("modules", name)?).with("shadow", shadow);
        let request = request.with_any("memory", memory).with_any("time", time);
        self.call(request.with_any("output", output).with_any("log-rate", log_rate).body(component))
    }

    pub fn promote_module(&self, name: &str) -> Result<Reply<Deployed>> {
        self.call(Request::post(named("modules", name)? + "/promote"))
    }

    pub fn roll_back_module(&self, name: &str) -> Result<Reply<Deployed>> {
        self.call(Request::post(named("modules", name)? + "/rollback"))
    }

    pub fn remove_module(&self, name: &str, shadow: bool) -> Result<Reply<RemovedModule>> {
        self.call(Request::delete(named("modules", name)?).with("shadow", shadow))
    }
}

/// MIBs.
impl Client {
    pub fn mibs(&self) -> Result<Reply<MibListing>> {
        self.call(Request::get("/v1/mibs"))
    }

    pub fn change_mibs(&self, files: &MibFiles) -> Result<Reply<ChangedMibs>> {
        self.call(Request::post("/v1/mibs").body(&self.to_json(files)?))
    }

    /// Takes numbers or a name.
    pub fn look_up(&self, oid: &str) -> Result<Reply<Lookup>> {
        self.call(Request::get("/v1/lookup").with("oid", oid))
    }
}

/// Libraries of profiles.
impl Client {
    pub fn libraries(&self) -> Result<Reply<List<LibraryListing>>> {
        self.call(Request::get("/v1/profiles"))
    }

    /// With all of its profiles, or only one, in full.
    pub fn library(&self, name: &str, profile: Option<&str>) -> Result<Reply<LibraryListing>> {
        self.call(Request::get(named("profiles", name)?).with_any("profile", profile))
    }

    pub fn library_files(&self, name: &str) -> Result<Reply<LibraryFiles>> {
        self.call(Request::get(named("profiles", name)? + "/files"))
    }

    pub fn change_library(
        &self,
        name: &str,
        files: &LibraryFiles,
        prune: bool,
        dry_run: bool,
    ) -> Result<Reply<ChangedLibrary>> {
        let request = Request::post(named("profiles", name)?).with("prune", prune);
        self.call(request.with("dry-run", dry_run).body(&self.to_json(files)?))
    }

    pub fn remove_library(&self, name: &str) -> Result<Reply<ChangedLibrary>> {
        self.call(Request::delete(named("profiles", name)?))
    }
}

/// Tokens.
impl Client {
    pub fn caller(&self) -> Result<Reply<Caller>> {
        self.call(Request::get("/v1/whoami"))
    }

    pub fn tokens(&self) -> Result<Reply<List<Token>>> {
        self.call(Request::get("/v1/tokens"))
    }

    pub fn create_token(&self, token: &NewToken) -> Result<Reply<Token>> {
        self.call(Request::post("/v1/tokens").body(&self.to_json(token)?))
    }

    pub fn revoke_token(&self, name: &str) -> Result<Reply<Token>> {
        self.call(Request::delete(named("tokens", name)?))
    }
}
