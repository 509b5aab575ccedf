//! A flipped bit, a cut and a deletion, in each kind of file that a data folder has. The host is
//! right, or refuses clearly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use trapline_snmp::PduType;

use crate::cluster::config::upload;
use crate::outages::wait_for_web;
use crate::support::notifier::Notifier;
use crate::support::receiver::{DOWN, OK, Receiver, trap_number};
use crate::support::*;

/// No other file keeps a host from starting.
const IRREPLACEABLE: [&str; 2] = ["secret.key", "admin.token"];
const BACKLOG: std::ops::RangeInclusive<u64> = 11..=40;
const VIEWS: [&str; 4] = ["/v1/config", "/v1/tokens", "/v1/mibs", "/v1/lookup?oid=acmeThing"];

/// By their paths below the data folder.
type Files = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    Flip,
    Cut,
    Deletion,
}

pub fn read_files(folder: &Path) -> Files {
    let (mut files, mut paths) = (Files::new(), vec![folder.to_owned()]);
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(
                fs::read(&path).map(|bytes| (path.strip_prefix(folder).unwrap().into(), bytes)),
            ),
        }
    }
    files
}

/// Its first folder and its name, in which a part that has a digit counts for any such part.
fn kind_of(path: &Path) -> String {
    let name = path.file_name().unwrap().to_str().unwrap();
    let general = |part: &str| match part.contains(|char: char| char.is_ascii_digit()) {
        true => "*".to_owned(),
        false => part.to_owned(),
    };
    let name = Vec::from_iter(name.split('.').map(general)).join(".");
    match path.parent().unwrap().iter().next() {
        Some(folder) => format!("{}/{name}", folder.display()),
        None => name,
    }
}

/// A host that was killed with a bit of everything, and what it showed.
struct Scene {
    host: Host,
    receiver: Receiver,
    files: Files,
    token: String,
    revoked: String,
    views: [Value; VIEWS.len()],
    revisions: Vec<Value>,
    varbinds: BTreeMap<u64, Value>,
}

impl Scene {
    fn new() -> Self {
        let receiver = Receiver::start(|request| {
            let is_bad = request.records.iter().any(|record| trap_number(record) == Some(2));
            if is_bad { (400, "") } else { OK }
        });
        let mut host = Host::with_own_cache(|command| {
            let data_dir = PathBuf::from(command.get_args().last().unwrap());
            fs::create_dir(&data_dir).unwrap();
            fs::write(data_dir.join("admin.token"), TOKEN).unwrap();
            command.env_remove("TRAPLINE_TOKEN");
        })
        .with(&receiver.output("alerts = false"));
        let [token, revoked] = ["noc", "former"].map(|name| host.token(name, "admin"));
        upload(&host, 0);
        // No monitor polls them.
        for round in 1..8 {
            let agent = |number| {
                format!(
                    "agents.sw{round}-{number} = {{ address = '192.0.2.{round}{number}', credential = 'lab' }}\n"
                )
            };
            host.apply(&String::from_iter((0..10).map(agent)));
        }
        host.cli(&["token", "revoke", "former"]).success();

        let notifier = Notifier::new();
        notifier.traps(&host, 1..=3, |_| LINK_UP);
        receiver.numbers_up_to(3);
        wait_for_web(&host, |web| web["queued_records"] == 0);
        receiver.answer(|_| DOWN);
        for (count, number) in (1..).zip(BACKLOG) {
            notifier.send(&host, PduType::Inform, LINK_UP, number);
            if count % 10 == 0 {
                wait_for_web(&host, |web| {
                    web["queued_records"] == count && web["memory_bytes"] == 0
                });
            }
        }
        let records = host.wait_for("all", 3 + BACKLOG.count());
        let varbinds = |record: &Value| (trap_number(record).unwrap(), record["varbinds"].clone());
        let varbinds = records.iter().map(varbinds).collect();
        let views = VIEWS.map(|path| host.get(path));
        let revisions = host.get("/v1/revisions")["items"].as_array().unwrap().clone();
        host.process.kill();
        receiver.answer(|_| OK);
        let files = read_files(&host.data_dir());
        Self { host, receiver, files, token, revoked, views, revisions, varbinds }
    }

    /// Gives what was wrong.
    fn damage_each_kind(&mut self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.files.keys().filter(|path| is_wanted(&kind_of(path))) {
            kinds.entry(kind_of(path)).or_default().push(path.clone());
        }
        assert!(!kinds.is_empty());
        let (mut random, mut faults) = (fastrand::Rng::with_seed(14), Vec::new());
        for paths in kinds.values() {
            for damage in [Damage::Flip, Damage::Cut, Damage::Deletion] {
                let (path, mut files) = (random.choice(paths).unwrap(), self.files.clone());
                let bytes = files.get_mut(path).unwrap();
                // sled's file ends in zeros that mean nothing.
                let used =
                    bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |at| at + 1);
                let at = random.usize(..used.max(1));
                match damage {
                    Damage::Deletion => drop(files.remove(path)),
                    _ if bytes.is_empty() => continue,
                    Damage::Flip => bytes[at] ^= 1 << random.u8(..8),
                    Damage::Cut => bytes.truncate(at),
                }
                if let Err(fault) = self.judge(&files, path) {
                    faults.push(format!("{damage:?} at {at} of {}: {fault}", path.display()));
                }
                self.host.process.kill();
            }
        }
        faults
    }

    fn judge(&mut self, files: &Files, damaged: &Path) -> Result<(), String> {
        let (data_dir, name) = (self.host.data_dir(), damaged.to_str().unwrap());
        fs::remove_dir_all(&data_dir).unwrap();
        for (path, bytes) in files {
            fs::create_dir_all(data_dir.join(path).parent().unwrap()).unwrap();
            fs::write(data_dir.join(path), bytes).unwrap();
        }
        let delivered_before = self.receiver.accepted(trap_number).len();
        if !self.start() {
            let message = self.host.process.wait().refusal();
            let is_clear = message.contains(name) && message.contains("back");
            ensure(IRREPLACEABLE.contains(&name) && is_clear, &message)?;
            let after = read_files(&data_dir);
            // The database is made from the journal, and the reserve is only zeros.
            let mut kept =
                files.iter().filter(|(path, _)| !path.starts_with("config") && *path != "reserve");
            return ensure(
                kept.all(|(path, bytes)| after.get(path) == Some(bytes)),
                "the refusal changed a file",
            );
        }

        for (path, expected) in VIEWS.iter().zip(&self.views) {
            ensure(self.get(path) == *expected, &format!("{path} differs"))?;
        }
        ensure(
            self.get("/v1/status")["revision"] == self.revisions[0]["revision"],
            "an older revision",
        )?;
        let revoked = self.host.call("GET", "/v1/status", Some(&self.revoked), "");
        ensure(revoked.status == 401, "a revoked token is back")?;
        let is_logged = self.host.process.stderr().contains(name);
        let own = fs::read_to_string(data_dir.join("admin.token")).unwrap();
        ensure(own == TOKEN || (is_logged && own.len() > 64), "another admin token")?;

        let listed = self.get("/v1/revisions")["items"].as_array().unwrap().clone();
        let is_marked = |one: &Value| one["note"].as_str().is_some_and(|note| note.contains(name));
        ensure(
            listed.iter().all(|one| self.revisions.contains(one) || is_marked(one)),
            "a false revision",
        )?;
        ensure(
            listed.len() == self.revisions.len() || is_logged || name == "history/1",
            "a revision is gone",
        )?;

        let engine = Path::new("engine.json");
        let [before, after]: [Value; 2] =
            [&self.files[engine], &fs::read(data_dir.join(engine)).unwrap()]
                .map(|json| serde_json::from_slice(json).unwrap());
        ensure(
            after["id"] == before["id"] && after["boots"].as_u64() > before["boots"].as_u64(),
            "another engine",
        )?;
        if kind_of(damaged) == "cache/*" {
            ensure(
                fs::read(data_dir.join(damaged)).ok().as_ref() != files.get(damaged),
                "not compiled again",
            )?;
        }
        self.judge_backlog(delivered_before)
    }

    /// Damage may cost records, but not in silence, and makes none false.
    fn judge_backlog(&self, delivered_before: usize) -> Result<(), String> {
        let web = eventually(|| {
            let outputs = self.get("/v1/status")["outputs"].as_array()?.clone();
            outputs.into_iter().find(|one| one["name"] == "web" && one["queued_records"] == 0)
        });
        let web = web.ok_or("the backlog is stuck")?;
        let delivered = self
            .receiver
            .accepted(|record| Some((trap_number(record)?, record["varbinds"].clone())));
        let delivered = &delivered[delivered_before..];
        ensure(
            delivered.iter().all(|(number, varbinds)| self.varbinds.get(number) == Some(varbinds)),
            "a false record",
        )?;
        let numbers = BTreeSet::from_iter(delivered.iter().map(|(number, _)| *number));
        let lost = BACKLOG.filter(|number| !numbers.contains(number)).count();
        ensure(
            lost == 0 || web["damaged_batches"].as_u64() > Some(0),
            &format!("{lost} records are lost in silence"),
        )
    }

    /// False if it has ended instead.
    fn start(&mut self) -> bool {
        let Host { process, command, api, .. } = &mut self.host;
        *process = Process::start(command);
        let outcome = eventually(|| {
            let has_ended = process.has_ended();
            (has_ended || process.stderr().contains("API listening")).then_some(!has_ended)
        });
        let is_running = outcome.expect("it neither starts nor ends");
        if is_running {
            *api = process.announced("API listening on http://", 1).remove(0);
        }
        is_running
    }

    /// With a named token, since the host's own may be lost.
    fn get(&self, path: &str) -> Value {
        self.host.call("GET", path, Some(&self.token), "").json()
    }
}

fn ensure(holds: bool, fault: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| fault.into())
}

fn is_spool(kind: &str) -> bool {
    kind.starts_with("spool/")
}

#[test]
fn damage_to_any_other_file_is_repaired_or_refused() {
    let mut scene = Scene::new();
    let kinds = BTreeSet::from_iter(scene.files.keys().map(|path| kind_of(path)));
    for kind in ["config/db", "history/*", "files/*", "cache/*", "engine.json", "secret.key"] {
        assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
    }
    assert_eq!(scene.damage_each_kind(|kind| !is_spool(kind)), [""; 0]);
}

#[test]
fn damage_to_a_spool_loses_nothing_in_silence() {
    assert_eq!(Scene::new().damage_each_kind(is_spool), [""; 0]);
}

#[test]
fn a_store_that_is_gone_is_refused_and_its_history_stays() {
    let mut host = Host::with_own_cache(|_| {}).with("schedules.more = { every = '1h' }");
    host.stop();
    let data_dir = host.data_dir();
    fs::remove_dir_all(data_dir.join("config")).unwrap();
    for name in ["config.journal", "config.head", "reserve"] {
        let _ = fs::remove_file(data_dir.join(name));
    }
    let before = read_files(&data_dir);
    let message = finish(&mut host.command).refusal();
    for part in [data_dir.join("config").to_str().unwrap(), "goes on to 2", "restore a backup"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(read_files(&data_dir) == before);
}
