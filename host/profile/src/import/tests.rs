//! What is refused, listed and kept. `tests/other_profiles.rs` checks what devices then give.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::*;
use crate::Library;

fn take(files: &[(&str, &str)]) -> (Library, Vec<SourceFile>) {
    let files = Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_bytes())));
    Library::take("it", &files, &|_| Vec::new())
}

fn notes(library: &Library) -> Vec<String> {
    library.skipped.iter().map(ToString::to_string).collect()
}

fn names(library: &Library) -> Vec<&str> {
    library.profiles().map(|profile| &*profile.name).collect()
}

fn sections(library: &Library, profile: &str) -> Vec<Value> {
    library.profile(profile).unwrap().sections.iter().map(|section| section.keys()).collect()
}

const SCALAR: &str = "metrics: [{ symbol: { OID: 1.3.9.1.0, name: one } }]";
const MODULE: &str = "{ walk: [1.3.9], metrics: [{ name: one, oid: 1.3.9.1, type: gauge }]";

#[test]
fn a_profile_that_reads_its_own_memory_usage_is_honoured_whole() {
    let (library, _) = take(&[("p.yaml", &SCALAR.replace("one", "memory.usage"))]);
    assert_eq!((names(&library), notes(&library)), (vec!["p"], vec![]));
}

#[test]
fn no_secret_of_either_layout_is_stored_or_repeated() {
    let texts = [
        format!(
            "auths:\n  a: {{ community: hunter2, password: hunter2 }}\nmodules:\n  m: {MODULE} }}"
        ),
        format!("m: {MODULE}, version: 3, auth: {{ priv_password: hunter2 }} }} # hunter2"),
        format!("shared: &s {{ auth: {{ community: hunter2 }} }}\nm: {MODULE}, <<: *s }}"),
        "m:\n  walk: [1.3.9]\n  metrics:\n  - name: a\n    oid: 1.3.9.1\n    community: hunter2"
            .into(),
        format!("{SCALAR}\ninstances: [{{ community_string: hunter2 }}]"),
    ];
    for text in &texts {
        let (library, stored) = take(&[("snmp.yml", text)]);
        assert_eq!((names(&library).len(), stored.len()), (1, 1), "{:?}", notes(&library));
        assert!(!format!("{stored:?} {:?}", notes(&library)).contains("hunter2"), "{text}");
        assert!(!library.skipped.is_empty(), "what is left out is listed: {text}");
        assert_eq!(Library::open("it", &stored).skipped, library.skipped);
    }
    for broken in [
        "auths: { a: { community: @hunter2 } }",
        "auths: { a: { community: *hunter2 } }",
        "auths: { a: { community: \"\\hunter2\" } }",
        "auths: { a: { community: hunter2 } }",
        "auths: { a: { community: hunter2 } }\nmodules: { m: { walk: [ifTable] } }",
        "hunter2",
    ] {
        let (library, stored) = take(&[("snmp.yml", broken)]);
        let [note] = &library.skipped[..] else { panic!("{:?}", notes(&library)) };
        assert!(note.is_whole_file() && stored.is_empty());
        assert!(!note.reason.contains("hunter") && !note.reason.contains('@'), "{note}");
    }
}

#[test]
fn a_bomb_is_refused_and_honest_aliases_are_followed() {
    let levels =
        (1..12).map(|at| format!("a{at}: &a{at} [{}]\n", format!("*a{}, ", at - 1).repeat(9)));
    let wide = format!("a0: &a0 x\n{}{SCALAR}", String::from_iter(levels));
    let levels = (1..99).map(|at| format!("a{at}: &a{at} [*a{}]\n", at - 1));
    let high = format!("a0: &a0 x\n{}{SCALAR}", String::from_iter(levels));
    for (text, cause) in [
        (wide, "its aliases make it more than 32 times as large"),
        (high, "nested deeper than 32"),
        ("- ".repeat(100_000), "nested deeper than 32"),
        ("[".repeat(100_000), "line 1"),
        ("metrics: &a [*a]".into(), "inside its own anchor"),
        (format!("{SCALAR}\n---\n{SCALAR}"), "a second document"),
        ("# nothing".into(), "is empty"),
        (" ".repeat(crate::MAX_FILE_BYTES + 1), "is larger than 16 MiB"),
    ] {
        let (library, _) = take(&[("bad.yaml", &text), ("good.yaml", SCALAR)]);
        assert_eq!(names(&library), ["good"]);
        assert!(notes(&library).concat().contains(cause), "{:?}", notes(&library));
    }
    let (library, _) =
        take(&[("snmp.yml", &format!("a: &a {MODULE} }}\nb: {{ <<: *a, walk: [1.3] }}"))]);
    assert_eq!(sections(&library, "b")[0]["get"], json!(["1.3.9.1.0"]));
}

#[test]
fn a_cycle_costs_its_own_files_and_a_missing_base_only_its_metrics() {
    let extending = |base: &str| format!("extends: [{base}]\n{SCALAR}");
    let (library, stored) = take(&[
        ("a.yaml", &extending("b.yaml")),
        ("b.yaml", &extending("a.yaml")),
        ("c.yaml", &extending("a.yaml")),
        ("d.yaml", &extending("generic.yaml, c.yaml")),
    ]);
    assert_eq!((names(&library), stored.len()), (vec!["c", "d"], 2));
    assert_eq!(library.sections("d").count(), 2);
    let expected = [
        "a.yaml: extends: a cycle: a -> b -> a",
        "b.yaml: extends: a cycle: b -> a -> b",
        "c.yaml: extends[0]: \"a.yaml\" is not among the files, so its metrics are missing",
        "d.yaml: extends[0]: \"generic.yaml\" is not among the files, so its metrics are missing",
    ];
    assert_eq!(notes(&library), expected);
}

#[test]
fn what_cannot_be_honoured_is_listed_by_its_key_and_the_rest_is_read() {
    let text = "
        sysobjectid: [1.3.9.*, acme]
        colour: red
        metrics:
          - symbol: { OID: 1.3.9.1.0, name: good }
          - symbol: { OID: sysUpTime, name: named }
          - symbol: { OID: 1.3.9.2.0, name: odd, extract_value: '(' }
          - symbol: { OID: 1.3.9.3.0, name: scripted, script: x }
          - symbols: [{ OID: 1.3.9.4.1.1, name: half labelled }]
            metric_tags: [{ tag: a }, { tag: b, index: 1 }]";
    let imported = read(&[SourceFile { name: "p.yaml".into(), text: text.into() }]);
    let keys = Vec::from_iter(imported.skipped.iter().map(|note| &*note.key));
    let expected = [
        "colour",
        "sysobjectid[1]",
        "metrics[1].symbol.OID",
        "metrics[2].symbol.extract_value",
        "metrics[3].symbol.script",
        "metrics[4].metric_tags[0]",
        "metrics[4].symbols[0]",
    ];
    assert_eq!(keys, expected);
    assert_eq!((imported.metrics, imported.honoured), (5, 1));
    let (library, _) = take(&[("p.yaml", text)]);
    let read = Vec::from_iter(library.sections("p").flat_map(|section| section.names()));
    assert_eq!(read, ["good", "scripted", "half_labelled"]);
}

#[test]
fn the_columns_of_a_table_share_a_section() {
    let metric = |name, oid| {
        format!(
            "{{ name: {name}, oid: {oid}, type: gauge, indexes: [{{ labelname: i, type: gauge }}] }}"
        )
    };
    let metrics =
        [metric("a", "1.3.9.1.1.2"), metric("b", "1.3.9.2.1.2"), metric("c", "1.3.9.1.1.3")];
    let text = format!("modules: {{ m: {{ walk: [1.3.9], metrics: [{}] }} }}", metrics.join(","));
    let walks =
        sections(&take(&[("snmp.yml", &text)]).0, "m").into_iter().map(|keys| keys["walk"].clone());
    assert_eq!(Value::from_iter(walks), json!([["1.3.9.1.1.2", "1.3.9.1.1.3"], ["1.3.9.2.1.2"]]));
}

#[test]
fn a_file_is_read_alike_however_it_was_saved() {
    let text = "metrics:\n  - symbol:\n      OID: 1.3.9.1.0\n      name: one\n      description: \"a\\x01\\x7f\\x85\\u2028é\"\n";
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let expected = read(&[SourceFile { name: "p.yml".into(), text: text.into() }]);
    for bytes in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', " \t\r\n")).into_bytes(),
        format!("%YAML 1.1\n---\n{}...\n---\n", text.replace("1.3.9", ".1.3.9")).into_bytes(),
        utf16.collect(),
    ] {
        let (library, _) = Library::take("it", &[("folder\\p.YML", &bytes)], &|_| Vec::new());
        assert_eq!(library.skipped, []);
        assert_eq!(sections(&library, "p"), [expected.profiles[0].sections[0].keys()]);
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    let files = |path: PathBuf| if path.is_dir() { files_below(&path) } else { vec![path] };
    paths.into_iter().flat_map(files).collect()
}

#[test]
fn every_file_of_the_published_libraries_loads_and_nearly_all_metrics_are_honoured() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/profiles");
    // The harness would hide what `eprintln!` prints.
    if !corpus.is_dir() {
        _ = writeln!(io::stderr(), "skipped: there is no corpus at {}", corpus.display());
        return;
    }
    for name in ["datadog", "kentik", "snmp-exporter"] {
        let read_file = |path: PathBuf| {
            let name = path.strip_prefix(&corpus).unwrap().to_str().unwrap().to_owned();
            (name, fs::read(path).unwrap())
        };
        let files = Vec::from_iter(files_below(&corpus.join(name)).into_iter().map(read_file));
        let given = Vec::from_iter(files.iter().map(|(name, bytes)| (&**name, &bytes[..])));
        let (library, stored) = Library::take(name, &given, &|_| Vec::new());
        library.skipped.iter().for_each(|note| println!("{note}"));
        let is_lost =
            |note: &&crate::Skipped| note.is_whole_file() || note.key.starts_with("sections.");
        assert_eq!(library.skipped.iter().find(is_lost), None);
        assert_eq!(stored.len(), files.len());
        assert_eq!(Library::open(name, &stored).skipped, library.skipped);

        let Imported { metrics, honoured, profiles, .. } = read(&stored);
        let (files, profiles) = (files.len(), profiles.len());
        _ = writeln!(
            io::stderr(),
            "{name}: {files} files, {profiles} profiles, {honoured} of {metrics} metrics"
        );
        assert!(metrics > 2_000 && honoured * 100 >= metrics * 98);
    }
}
