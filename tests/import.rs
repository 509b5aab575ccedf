//! `trapline import`

use std::fs;

use crate::support::*;

fn import(host: &Host, sheet: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, sheet).unwrap();
    host.cli(&[&["import", file.path().to_str().unwrap()], flags].concat())
}

#[test]
fn the_agents_of_a_spreadsheet_are_polled_with_their_labels_and_no_secret() {
    let snmpd = Snmpd::start();
    let host =
        Host::start("monitors.m = { select.role = 'server', get = 'sysLocation', on = 'start' }");
    let sheet = format!(
        "\u{feff}sep=;\r\nOur servers;;;;\r\n;;;;\r\nHostname;IP Address;Port;ROLE;SNMP Community\r\n\
        box;127.0.0.1;{};server;hunter2\r\n;;;;\r\n",
        snmpd.port
    );
    assert!(import(&host, &sheet, &[]).refusal().contains("--credential"));
    let dry = import(&host, &sheet, &["--credential", "lab", "--dry-run"]).success();
    assert!(dry.contains("would create 1"), "{dry}");
    assert_eq!(host.get("/v1/agents")["total"], 0);

    let done = import(&host, &sheet, &["--credential", "lab"]);
    assert!(done.stderr.contains("\"SNMP Community\" looks like a secret"), "{done:?}");
    assert!(done.success().contains("create agents.box"));
    assert_has(
        &host.wait_for("m", 1)[0],
        json!({"agent": "box", "value": "rack 7", "labels": {"role": "server"}}),
    );
    assert!(!host.get("/v1/config").to_string().contains("hunter2"));
    assert!(import(&host, &sheet, &["--credential", "lab"]).success().contains("no changes"));
}

#[test]
fn every_bad_row_is_named_by_its_line_and_nothing_is_applied() {
    let host = Host::start("{}");
    let (header, good) = ("name,address,credential,max-oids\n", "good,127.0.0.1,lab\n");
    let bad = [
        ("a.b,127.0.0.2,lbb\n", "credential: there is no credential \"lbb\""),
        ("c,127.0.0.256,lab\n", "address: must be"),
        ("d,127.84.0.1-14,lab\n", "address: must be one address, not a range"),
        ("f,127.0.0.4,lab,0\n", "max-oids: must be"),
        ("g,127.0.0.5\n", "the credential is empty"),
    ];
    let all: String = bad.iter().map(|(row, _)| *row).collect();
    let refusal = import(&host, format!("{header}{good}\n{all}"), &[]).refusal();
    let listed: Vec<_> = refusal.lines().skip(1).collect();
    assert_eq!(listed.len(), bad.len(), "{refusal}");
    for ((fault, (row, cause)), line) in listed.iter().zip(bad).zip(4..) {
        assert!(fault.starts_with(&format!("  line {line}: {cause}")), "{refusal}");
        import(&host, format!("{header}{good}{row}"), &[]).refusal();
    }
    assert_eq!(host.get("/v1/agents")["total"], 0);
}

#[test]
fn an_export_in_a_code_page_is_polled_and_its_rows_with_no_address_are_named() {
    let snmpd = Snmpd::start();
    let host = Host::start("monitors.m = { get = 'sysLocation', on = 'start' }");
    let rows =
        format!("Name,Primary IPv4,Port,Site\npanel1\nHall (core),127.0.0.1/8,{}", snmpd.port);
    let sheet = [rows.as_bytes(), b",Z\xfcrich\n"].concat();
    assert!(import(&host, &sheet, &["--credential", "lab"]).refusal().contains("--charset"));
    let done = import(&host, &sheet, &["--credential", "lab", "--charset", "windows-1252"]);
    assert!(done.stderr.contains("line 2: \"panel1\" has no address"), "{done:?}");
    done.success();
    assert_has(
        &host.wait_for("m", 1)[0],
        json!({"agent": "Hall-core", "value": "rack 7", "labels": {"site": "Zürich"}}),
    );

    let token = host.token("importer", "admin");
    let reply = host.call("POST", "/v1/import?credential=lab&dry-run", Some(&token), &rows).json();
    assert_has(&reply, json!({"skipped": [{"line": 2, "name": "panel1"}], "skipped_omitted": 0}));
}

#[test]
fn a_file_may_have_more_cells_than_a_document_may_have_values() {
    let host = Host::start("{}");
    let headings: String = (0..61).map(|n| format!(",l{n}")).collect();
    let cells = ",x".repeat(61);
    let rows: String = (0..80_000).map(|n| format!("a{n},127.0.0.1{cells}\n")).collect();
    let (sheet, token) = (format!("name,ip{headings}\n{rows}"), host.token("importer", "admin"));
    let reply = host.call("POST", "/v1/import?credential=lab&dry-run", Some(&token), &sheet);
    assert_eq!(reply.status, 200, "{}", reply.body);
    assert_eq!(reply.json()["diff"].as_array().unwrap().len(), 80_000);
}
