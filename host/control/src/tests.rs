use std::path::Path;

use tempfile::tempdir;
use trapline_config::{Document, Kind};
use trapline_delivery::Delivery;
use trapline_engine::Engine;
use trapline_sandbox::Sandbox;
use trapline_store::Store;

use super::*;

const LAB: &str = r#"
    credentials.lab = { version = "2c", community = "hunter2" }
    agents.sw1 = { address = "127.0.0.1:9", credential = "lab" }
"#;
const SW1: (Kind, &str) = (Kind::Agents, "sw1");

fn real() -> ApplyOptions {
    ApplyOptions::by("test")
}

fn document(text: &str) -> Document {
    Document::read(text.as_bytes()).unwrap()
}

fn start(folder: &Path) -> Control {
    let (store, config) = Store::open(folder, None).unwrap();
    let output_dir = folder.join("output");
    let delivery = Delivery::new(trapline_delivery::Settings {
        data_dir: output_dir.with_file_name("data"),
        output_dir,
        buffer_limit: 1 << 20,
        spool_limit: 1 << 20,
        serves_streams: false,
    });
    let local_engine = trapline_engine::LocalEngine { id: [0x80; 5].into(), boots: 1 };
    let settings =
        trapline_engine::Settings { workers: 1, traps: vec![], throttle: None, local_engine };
    let engine = Engine::bind(settings, delivery.clone()).unwrap();
    let sandbox = Sandbox::new(None).unwrap();
    let parts = Parts {
        store,
        config,
        mib_files: vec![],
        sandbox,
        delivery,
        engine: engine.into(),
        cluster: None,
        token: "token".into(),
    };
    Control::start(parts, Some(document(LAB))).unwrap()
}

fn refused_paths(control: &Control, text: &str) -> Vec<String> {
    let Err(ApplyError::Invalid(problems)) = control.apply(document(text), &real()) else {
        panic!()
    };
    problems.listed().iter().map(|problem| problem.path.clone()).collect()
}

#[test]
fn only_a_real_change_makes_a_revision() {
    let folder = tempdir().unwrap();
    let control = start(folder.path());
    let same = control.apply(document(LAB), &real()).unwrap();
    assert_eq!((same.revision, same.diff.len()), (1, 0));

    let output = "outputs.log = { type = 'file', path = 'log' }";
    let dry = control.apply(document(output), &ApplyOptions { dry_run: true, ..real() }).unwrap();
    assert_eq!((dry.revision, dry.diff.len()), (1, 1));
    assert!(!folder.path().join("output/log").exists());

    assert_eq!(control.apply(document(output), &real()).unwrap().revision, 2);
    let status = control.status();
    assert_eq!((status.revision, status.entries[&Kind::Outputs]), (2, 1));
    assert!(status.ledger.iter().any(|stage| stage.name == "log"));

    control.apply(document(LAB).pruning(), &real()).unwrap();
    assert!(control.status().delivery.outputs.is_empty());
    control.stop();
    assert!(matches!(control.apply(document(output), &real()), Err(ApplyError::Stopping)));
}

#[test]
fn a_refused_document_changes_nothing() {
    let folder = tempdir().unwrap();
    let control = start(folder.path());
    let unfit = r#"
        outputs.o = { type = "stdout", format = "band" }
        monitors.m = { get = "1.3.6", on = "start", filters = { use = "band", params.mx = 1 } }
        trap-monitors.t.filters = ["json", "bandd", "band"]
    "#;
    let paths = refused_paths(&control, unfit);
    for path in [
        "monitors.m.filters[0].params.mx",
        "trap-monitors.t.filters[0].use",
        "trap-monitors.t.filters[1].use",
        "trap-monitors.t.filters[2].use",
        "outputs.o.format",
    ] {
        assert!(paths.iter().any(|found| found == path), "{path} in {paths:?}");
    }

    std::fs::create_dir_all(folder.path().join("output/taken")).unwrap();
    let unwritable = "trap-monitors.t = {}\noutputs.o = { type = 'file', path = 'taken' }";
    assert_eq!(refused_paths(&control, unwritable), ["outputs.o.path"]);
    assert_eq!(control.read(|config, revision| (config.trap_monitors.len(), revision)), (0, 1));
    control.stop();
}

#[test]
fn a_stale_editor_is_refused() {
    let folder = tempdir().unwrap();
    let control = start(folder.path());
    let put = |port: u16, condition: &Precondition| {
        let keys = format!("address = '127.0.0.1:{port}'\ncredential = 'lab'");
        let entry = Document::read_entry(SW1.0, SW1.1, keys.as_bytes()).unwrap();
        control.put(SW1, entry, condition, &real()).map(|(_, revision)| revision)
    };
    let read = Precondition {
        if_match: Some(etag(control.get(SW1.0, SW1.1).unwrap().1)),
        if_none_match: None,
    };
    let absent = Precondition { if_match: None, if_none_match: Some("*".into()) };

    control.apply(document("trap-monitors.unrelated = {}"), &real()).unwrap();
    assert_eq!(put(10, &read).unwrap(), Some(3));
    assert!(matches!(put(11, &read), Err(ApplyError::Precondition(_))));
    assert!(matches!(put(11, &absent), Err(ApplyError::Precondition(_))));
    assert!(matches!(control.delete(SW1, &read, &real()), Err(ApplyError::Precondition(_))));

    control.delete(SW1, &Precondition::default(), &real()).unwrap();
    assert!(matches!(control.delete(SW1, &read, &real()), Err(ApplyError::NotFound(..))));
    assert_eq!(put(11, &absent).unwrap(), Some(5));
    control.stop();
}

#[test]
fn status_does_not_wait_for_an_apply() {
    let folder = tempdir().unwrap();
    let control = start(folder.path());
    let applying = control.state.lock();
    assert_eq!(control.status().entries[&Kind::Agents], 1);
    drop(applying);
    control.stop();
}
