//! A running `trapline run`, on free ports and in a folder of its own.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::{
    COMMUNITY, Client, Finished, Process, Value, eventually, finish, parse_lines, trapline,
};

pub const TOKEN: &str = "token-of-the-test-host-0123456789";

/// The credential `lab`, the schedule `often`, and the output that [`Host::records`] reads.
fn basics() -> String {
    format!(
        "credentials.lab = {{ version = '2c', community = '{COMMUNITY}' }}
        schedules.often = {{ every = '100ms' }}
        outputs.log = {{ type = 'file', path = 'records.jsonl' }}"
    )
}

pub fn run_command(data_dir: &Path, api: &str, traps: &str) -> Command {
    let mut command =
        trapline(&["run", "--workers", "2", "--api", api, "--traps", traps, "--data-dir"]);
    command.arg(data_dir).env("TRAPLINE_TOKEN", TOKEN);
    command
}

pub struct Host {
    /// Address and port.
    pub api: String,
    /// Address and port.
    pub traps: String,
    pub process: Process,
    /// For the next start.
    pub command: Command,
    folder: TempDir,
}

pub struct Reply {
    pub status: u16,
    pub content_type: String,
    pub body: String,
}

impl Host {
    /// With the basics and then `document` applied.
    pub fn start(document: &str) -> Self {
        let host = Self::customized(|_| {});
        host.deploy_other_builds(document);
        host.with(document)
    }

    /// With no configuration.
    pub fn customized(customize: impl FnOnce(&mut Command)) -> Self {
        let host = Self::with_own_cache(customize);
        host.share_compiled_modules();
        host
    }

    /// As [`customized`](Self::customized), for a test that reads or damages all of the data folder.
    pub fn with_own_cache(customize: impl FnOnce(&mut Command)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = run_command(&folder.path().join("data"), "127.0.0.1:0", "127.0.0.1:0");
        customize(&mut command);
        let (process, api, traps) = Self::launch(&mut command);
        Self { api, traps, process, command, folder }
    }

    pub fn with(self, document: &str) -> Self {
        self.apply(&basics());
        self.apply(document);
        self
    }

    /// Compiling its modules would be most of a test's work.
    fn share_compiled_modules(&self) {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled-by-hosts");
        fs::create_dir_all(&shared).unwrap();
        // This fails for a host that has compiled some at its start, and keeps those.
        let _ = symlink(shared, self.data_dir().join("cache/modules"));
    }

    /// If `TRAPLINE_TEST_MODULES` names a folder, its modules take the place of the built-in ones
    /// that the basics and `document` use.
    fn deploy_other_builds(&self, document: &str) {
        let Some(folder) = env::var_os("TRAPLINE_TEST_MODULES") else { return };
        let is_used = |name: &&str| *name == "json" || document.contains(name);
        for name in trapline_sandbox::Sandbox::builtin_names().filter(is_used) {
            let file = Path::new(&folder).join(name).with_extension("wasm");
            self.cli(&["module", "deploy", file.to_str().unwrap(), "--name", name]).success();
        }
    }

    fn launch(command: &mut Command) -> (Process, String, String) {
        let mut process = Process::start(command);
        let api = process.announced("API listening on http", 1).remove(0);
        // A line of a JSON log goes on after the address.
        let address =
            |rest: &str| rest.rsplit("://").next().unwrap().split('"').next().unwrap().to_owned();
        let traps = process.announced("traps listening on ", 1).remove(0);
        (process, address(&api), address(&traps))
    }

    /// Sends SIGKILL, and starts again on the same folder and other ports.
    pub fn crash_and_restart(&mut self) {
        self.process.kill();
        (self.process, self.api, self.traps) = Self::launch(&mut self.command);
    }

    /// Sends SIGTERM. From then on the records are complete.
    #[track_caller]
    pub fn stop(&mut self) {
        self.process.signal("TERM");
        self.process.wait().success();
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn client(&self) -> Client {
        Client::to(&self.traps)
    }

    /// A command of the binary that calls this host.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = trapline(arguments);
        command.args(["--api", &format!("http://{}", self.api)]).env("TRAPLINE_TOKEN", TOKEN);
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments))
    }

    pub fn try_apply(&self, document: &str) -> Finished {
        let file = self.folder.path().join("document.toml");
        fs::write(&file, document).unwrap();
        self.cli(&["apply", file.to_str().unwrap()])
    }

    #[track_caller]
    pub fn apply(&self, document: &str) {
        self.try_apply(document).success();
    }

    /// Makes a named token.
    #[track_caller]
    pub fn token(&self, name: &str, role: &str) -> String {
        self.cli(&["token", "create", name, "--role", role]).success().trim().into()
    }

    /// The body is TOML.
    pub fn call(&self, method: &str, path: &str, token: Option<&str>, body: &str) -> Reply {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.api));
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut reply = agent
            .run(request.header("content-type", "application/toml").body(body).unwrap())
            .unwrap();
        let content_type = reply.body().mime_type().unwrap_or_default().to_owned();
        Reply {
            status: reply.status().as_u16(),
            content_type,
            body: reply.body_mut().read_to_string().unwrap(),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let reply = self.call("GET", path, Some(TOKEN), "");
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.json()
    }

    /// The first stage of this kind in the ledger, once `ready` says so.
    #[track_caller]
    pub fn wait_for_stage(&self, kind: &str, ready: impl Fn(&Value) -> bool) -> Value {
        let ledger = || self.get("/v1/status")["ledger"].as_array().unwrap().clone();
        let found =
            eventually(|| ledger().into_iter().find(|stage| stage["stage"] == kind).filter(&ready));
        found.unwrap_or_else(|| panic!("the stage {kind} never got there: {:#?}", ledger()))
    }

    /// Its entry in the status, once `ready` says so.
    #[track_caller]
    pub fn wait_for_output(&self, name: &str, ready: impl Fn(&Value) -> bool) -> Value {
        let outputs = || self.get("/v1/status")["outputs"].as_array().unwrap().clone();
        let found = eventually(|| {
            outputs().into_iter().find(|output| output["name"] == name).filter(&ready)
        });
        found.unwrap_or_else(|| panic!("the output {name} never got there: {:#?}", outputs()))
    }

    /// Until at least this many polls have ended well.
    #[track_caller]
    pub fn wait_for_polls(&self, count: usize) {
        let polls = || self.get("/v1/status")["polls"].take();
        let done =
            eventually(|| (polls()["answered"].as_u64() >= Some(count as u64)).then_some(()));
        assert!(done.is_some(), "{count} polls were never answered: {:#}", polls());
    }

    pub fn records_text(&self) -> String {
        let bytes = fs::read(self.data_dir().join("output/records.jsonl")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }

    /// What the monitor has written so far. Alerts have the monitor "".
    pub fn records(&self, monitor: &str) -> Vec<Value> {
        let mut records = parse_lines(&self.records_text());
        records.retain(|record| record["monitor"].as_str().unwrap_or_default() == monitor);
        records
    }

    #[track_caller]
    pub fn wait_until(&self, monitor: &str, ready: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let found = eventually(|| Some(self.records(monitor)).filter(|records| ready(records)));
        found.unwrap_or_else(|| {
            panic!("{monitor:?} never got there: {:#}", Value::from(self.records(monitor)))
        })
    }

    /// At least this many records.
    #[track_caller]
    pub fn wait_for(&self, monitor: &str, count: usize) -> Vec<Value> {
        self.wait_until(monitor, |records| records.len() >= count)
    }

    /// Until the last three records of a monitor that has no filter have this value. By then each
    /// other monitor on the same schedule has seen it more than once.
    #[track_caller]
    pub fn wait_for_repeats(&self, monitor: &str, value: i64) {
        let before = self.records(monitor).len();
        self.wait_until(monitor, |records| {
            records[before..]
                .last_chunk::<3>()
                .is_some_and(|last| last.iter().all(|record| record["value"] == value))
        });
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.body))
    }
}
