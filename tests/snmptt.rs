//! `trapline import snmptt`

use std::fs;

use crate::support::*;

fn fixture() -> String {
    repository().join("tests/fixtures/snmptt.conf").to_str().unwrap().into()
}

fn print(bytes: &[u8], flags: &[&str]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    finish(trapline(&["import", "snmptt", "--print"]).args(flags).arg(file.path()))
}

#[test]
fn imported_events_give_traps_their_severity_and_message() {
    let host = Host::start("agents.sw1 = { address = '127.0.0.1:9', credential = 'lab' }");
    let import = || host.cli(&["import", "snmptt", &fixture()]).success();
    assert!(import().contains("4 created"));
    assert!(import().contains("no changes"));

    host.client().trap(LINK_DOWN, &[[IF_INDEX, "i", "1"], [IF_OPER_STATUS, "i", "2"]]);
    host.client().v1_trap("1.3.6.1.4.1.32473", "6", "1", &[[DIAL, "i", "7"]]);
    host.client().trap("1.3.6.1.4.1.32473.0.9", &[[DIAL, "s", "x"]]);
    assert_has(
        &host.wait_for("snmptt-linkDown", 1)[0],
        json!({"severity": "major", "message": "Port 1 of sw1 is down {linkDown}, for $5"}),
    );
    assert_eq!(host.wait_for("snmptt-shelfFan", 1)[0]["severity"], Value::Null);
    let rest = host.wait_for("snmptt-shelfDoor", 1);
    assert_eq!(column(&rest, "oid"), json!(["1.3.6.1.4.1.32473.0.9"]));
    assert_eq!(rest[0]["severity"], "warning");
}

#[test]
fn what_has_no_equivalent_is_listed_with_its_line() {
    let Finished { stdout, stderr, status } = print(&fs::read(fixture()).unwrap(), &[]);
    assert!(status.success() && stdout.contains(r#""Tür {10} is open at ?: ?""#), "{stdout}");
    let expected = [
        r#"line 4: "linkDown": EXEC has no equivalent"#,
        r#"line 12: "shelfFan": MATCH has no equivalent"#,
        r#"line 15: "shelfFan": MATCH has no equivalent"#,
        r#"line 17: "shelfDoor": the severity "Puzzling" is not known"#,
        r#"line 18: "shelfDoor": $X has no equivalent"#,
        r#"line 18: "shelfDoor": $p1 has no equivalent"#,
        r#"line 19: "shelfDoor": PREEXEC has no equivalent"#,
        r#"line 20: "shelfDoor": NODES has no equivalent; the monitor takes these traps from every"#,
        r#"line 22: "shelfHello": IGNORE gives no monitor"#,
        r#"line 28: "broken": its OID is not valid"#,
    ];
    assert_eq!(stderr.lines().count(), expected.len(), "{stderr}");
    stderr.lines().zip(expected).for_each(|(line, part)| assert!(line.contains(part), "{line}"));
    assert!(!stderr.contains("hunter2") && !stdout.contains("hunter2"));
}

#[test]
fn a_file_from_windows_gives_the_same_or_names_its_fault() {
    let text = fs::read_to_string(fixture()).unwrap();
    let (clean, text) = (print(text.as_bytes(), &[]).success(), text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(print(&utf16, &[]).success(), clean);
    let latin = Vec::from_iter(text.chars().map(|c| c as u8));
    assert!(print(&latin, &[]).refusal().contains("line 11: cannot be decoded"));
    assert_eq!(print(&latin, &["--charset", "windows-1252"]).success(), clean);
    assert!(print(b"[General]\nmode = daemon\n", &[]).refusal().contains("found no EVENT"));
}
