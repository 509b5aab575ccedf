//! Modules in JavaScript and Python. An interpreter is slow to compile, so each test does much with one.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::Arc;

use trapline_model::batch::Row;
use trapline_model::time::{Now, SECOND};
use trapline_model::{Batch, Value as Reading};
use trapline_sandbox::{Grouping, Limits, Module, Origin, Sandbox};

use super::containment::{assert_steady, beside_a_steady_monitor};
use super::*;

const NOW: Now = Now { steady: 0, offset: 0 };

impl Scaffold {
    fn in_language(language: &str, flags: &[&str]) -> Self {
        let scaffold = Self::new("mine", &[&["--language", language], flags].concat());
        share_compiled_code(&scaffold.path.join("target/compiled"));
        scaffold
    }

    /// The fixture, on the example, with the test that is the same in both languages.
    fn with_every_hook(language: &str, main: &str, example: &str) -> Self {
        let scaffold = Self::in_language(language, &[]);
        let fixture = repository().join("tests/fixtures/every-hook");
        for (from, name, to) in [
            (&repository().join("examples/modules").join(language), example, "src"),
            (&fixture, main, "src"),
            (&fixture, "input.jsonl", "tests"),
            (&fixture, "expected.jsonl", "tests"),
        ] {
            fs::copy(from.join(name), scaffold.path.join(to).join(name)).unwrap();
        }
        scaffold
    }

    fn component(&self) -> Vec<u8> {
        fs::read(self.path.join("mine.wasm")).unwrap()
    }

    fn load(&self) -> Arc<Module> {
        let sandbox = Sandbox::new(Some(&self.path.join("target/compiled"))).unwrap();
        sandbox.load("mine", &self.component(), Limits::default()).unwrap()
    }
}

/// Each row is a name, an index and a value.
fn batch(rows: impl IntoIterator<Item = (&'static str, &'static str, i64)>) -> Batch {
    let mut batch = Batch::new("monitor".into(), 0);
    let subject = batch.add_subject("sw1", []);
    for (name, index, value) in rows {
        let object = batch.add_object("1.3.9", name, index);
        batch.push(Row { subject, object, value: Reading::Integer(value), ..Row::default() });
    }
    batch
}

fn check_recordings(scaffold: &Scaffold, main: &str) {
    let tested = scaffold.module(&["test", "--params", "{ margin = 2, forget-after = '1m 30s' }"]);
    assert_says(&tested.stderr, &["log info: caught at retry"]);
    assert_says(&tested.success(), &["ok: 35 records in, 31 out, 16 events"]);

    let raises = r#"{"agent": "sw1", "oid": "1.3.9.1", "name": "raise", "value": 1}"#;
    fs::write(scaffold.path.join("raises.jsonl"), raises).unwrap();
    let source = fs::read_to_string(scaffold.path.join(main)).unwrap();
    let line = source.lines().position(|line| line.contains("on purpose")).unwrap() + 1;
    let fault = scaffold.module(&["test", "raises.jsonl"]).refusal();
    assert_says(&fault, &["line 1: the filter failed: ", "Error: on purpose"]);
    assert_says(&fault, &[&format!("({main}:{line}")]);
    assert!(!fault.contains("trapline/") && !fault.contains("compiling"), "{fault}");
}

fn check_parameters_and_polls(module: &Module) {
    for (params, cause) in [
        (json!({"margin": 13}), "margin: any other will do"),
        (json!({"margin": -1}), "less than the minimum"),
        (json!({"margins": 1}), "the nearest known one is `margin`"),
        (json!({"forget-after": "1M"}), "forget-after: \"1M\" is not a duration"),
        (json!({"forget-after": "5"}), "is not a duration"),
    ] {
        assert_says(&module.check_params(&params)[0].message, &[cause]);
    }
    assert_eq!(module.names_after(&json!({}), &[]), Ok(Some(vec!["gain".into()])));

    let poll =
        |whole| [("used", "1", 3), ("used", "2", 1), ("size", "1", 4), ("whole", "0", whole)];
    let rows = batch([poll(100), poll(1000)].concat());
    let table_rows = &[0, 1, 0, Grouping::SCALAR, 2, 3, 2, Grouping::SCALAR];
    let grouping = Grouping { polls: &[0, 0, 0, 0, 1, 1, 1, 1], table_rows };
    let mut filter = module.filter(&json!({})).unwrap();
    let verdict = filter.process(NOW, &rows, &Vec::from_iter(0..8), grouping).unwrap();
    let named = verdict.entries().filter(|one| (one.name, one.unit) == (Some("full"), Some("%")));
    assert_eq!(
        Vec::from_iter(named.map(|one| (one.origin, one.value.unwrap()))),
        [(Origin::Row(2), Reading::Float(75.0)), (Origin::Row(6), Reading::Float(750.0))]
    );
}

/// Timers are set, moved and cancelled at random, and must come in order in the next version.
fn check_timers_and_snapshots(module: &Module) {
    const SERIES: u32 = 3000;
    let (mut random, mut old) = (fastrand::Rng::with_seed(1), module.filter(&json!({})).unwrap());
    let mut waits = std::collections::BTreeMap::new();
    for _ in 0..6 {
        let series = Vec::from_iter((0..1024).map(|_| random.u32(1..SERIES)));
        let seconds = Vec::from_iter((0..1024).map(|_| random.i64(-200..1000).max(0)));
        let rows = batch(seconds.iter().map(|&seconds| ("wait", "", seconds)));
        old.process(NOW, &rows, &series, Grouping::default()).unwrap();
        waits.extend(series.into_iter().zip(seconds));
    }
    waits.retain(|_, seconds| *seconds > 0);
    let (retired, _) = waits.pop_first().unwrap();
    assert_eq!(old.retire(0, &[retired]).unwrap().entries().count(), 1);
    let keep = batch([("keep", "", 1)]);
    old.process(NOW, &keep, &[0], Grouping::default()).unwrap();

    let mut new = module.filter(&json!({})).unwrap();
    let foreign = new.restore(b"of another").unwrap_err().to_string();
    assert_says(&foreign, &["the state of another filter"]);
    new.restore(&old.snapshot().unwrap().unwrap()).unwrap();
    let kept = new.process(NOW, &keep, &[0], Grouping::default()).unwrap();
    assert_eq!(
        Vec::from_iter(kept.entries().next().unwrap().fields()),
        [("big", Reading::Counter64(u64::MAX)), ("octets", Reading::Bytes(&[0, 10, 255]))]
    );
    let reused = new.process(NOW, &keep, &[retired], Grouping::default()).unwrap();
    assert_eq!(reused.entries().count(), 0);

    let (mut wake_at, mut latest) = (reused.wake_at, 0);
    while wake_at.is_some() {
        let verdict = new.wake(1000 * SECOND, false).unwrap();
        for entry in verdict.entries() {
            let Origin::Series(series) = entry.origin else { panic!() };
            let seconds = waits.remove(&series).unwrap();
            assert_eq!(entry.value, Some(Reading::Gauge32(seconds as u64)));
            assert!(std::mem::replace(&mut latest, seconds) <= seconds);
        }
        wake_at = verdict.wake_at;
    }
    assert!(waits.is_empty(), "{waits:?}");
}

#[test]
fn a_filter_in_javascript_has_every_hook() {
    let scaffold = Scaffold::with_every_hook("js", "index.js", "high-water.js");
    check_recordings(&scaffold, "src/index.js");
    let module = scaffold.load();
    check_parameters_and_polls(&module);
    check_timers_and_snapshots(&module);
}

#[test]
fn a_filter_in_python_has_every_hook_and_finds_nothing_to_pry_into() {
    let scaffold = Scaffold::with_every_hook("python", "main.py", "high_water.py");
    check_recordings(&scaffold, "src/main.py");
    let module = scaffold.load();
    check_parameters_and_polls(&module);
    check_timers_and_snapshots(&module);

    let snmpd = Snmpd::start();
    let host = beside_a_steady_monitor(&snmpd);
    host.deploy("mine", &scaffold.component(), &["--time=10s"]).success();
    host.apply("trap-monitors.traps.filters = ['mine']");
    let secret = scaffold.path.join("secret");
    fs::write(&secret, "hidden").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for (count, (deed, argument, expected)) in (1..).zip([
        ("file", secret.to_str().unwrap(), json!({"refused": true})),
        ("socket", &port, json!({"refused": true})),
        ("environment", "-", json!({"got": "{}"})),
        ("sleep", "-", json!({"unfiltered": true})),
        ("unknown", "-", json!({"unfiltered": true})),
    ]) {
        host.client().trap(LINK_DOWN, &[[WORD, "s", deed], [MISSING, "s", argument]]);
        assert_has(&host.wait_for("traps", count)[count - 1], expected);
        assert_steady(&host);
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_says(&host.module(&["logs", "mine"]).success(), &["info  trying file", "may not sleep"]);
    let shown = host.module(&["inspect", "mine"]).success();
    assert_says(&shown, &["KeyError: 'unknown'", "at pry (src/main.py:"]);
}

fn check_formatter(scaffold: &Scaffold) {
    assert_says(&scaffold.module(&["test"]).success(), &["ok: 5 records in, 5 out"]);
    let mut formatter = scaffold.load().formatter(&json!({})).unwrap();
    assert_eq!(formatter.framing().content_encoding.as_deref(), Some("reversed"));
    assert_eq!(formatter.encode(&[1, 2, 255]).unwrap(), [255, 2, 1]);
    let rows = batch([("a", "", 1), ("unfit", "", 2), ("a", "", 3)]);
    let formatted = formatter.format(&rows, "é", 7).unwrap();
    assert_eq!(formatted.rejections, [(1, "no place for é-8".into())]);
    assert_eq!(formatted.row(2), b"1970-01-01T00:00:00.000000Z value sw1 1.3.9 \"3\"\n");
}

#[test]
fn a_formatter_in_javascript_writes_rejects_and_encodes() {
    let scaffold = Scaffold::in_language("js", &["--formatter"]);
    scaffold.edit("src/index.js", "{ formatter }", "{ formatter, Rejected }");
    scaffold.edit(
        "src/index.js",
        "format(record) {",
        "contentEncoding: 'reversed', encode: (body) => body.reverse(), format(record, id) {
        if (record.name === 'unfit') throw new Rejected(`no place for ${id}`);",
    );
    check_formatter(&scaffold);
}

#[test]
fn a_formatter_in_python_writes_rejects_and_encodes() {
    let scaffold = Scaffold::in_language("python", &["--formatter"]);
    scaffold.edit("src/main.py", "Formatter, Row", "Formatter, Rejected, Row");
    scaffold.edit(
        "src/main.py",
        "        head =",
        "        if record.name == 'unfit': raise Rejected(f'no place for {id}')\n        head =",
    );
    scaffold.edit(
        "src/main.py",
        "    def format",
        "    content_encoding = 'reversed'\n    def encode(self, body): return body[::-1]\n    def format",
    );
    check_formatter(&scaffold);
}

#[test]
fn a_slip_in_a_script_is_shown_with_its_place() {
    let scaffold = Scaffold::in_language("js", &[]);
    scaffold.edit("src/index.js", "sample(", "samples(");
    let refusal = scaffold.module(&["build"]).refusal();
    assert_says(&refusal, &["a filter has no `samples`", "(src/index.js:3", "mine does not build"]);
    scaffold.edit("src/index.js", "= row.value", "= ");
    assert_says(
        &scaffold.module(&["build"]).refusal(),
        &["unexpected token", "at src/index.js:12"],
    );
}

#[test]
fn a_missing_toolchain_is_named() {
    for (language, causes) in
        [("js", ["cannot run npm", "Node.js 18"]), ("python", ["cannot run python3", "venv"])]
    {
        let (scaffold, tools) = (Scaffold::in_language(language, &[]), TempDir::new().unwrap());
        let mut build = trapline(&["module", "build"]);
        build.current_dir(scaffold.path.join("src")).env("PATH", tools.path());
        assert_says(&finish(&mut build).refusal(), &causes);
    }
}
